"""Fetch Tiny ImageNet (248 MB). ImageNet's terms allow research and teaching."""

from collections.abc import Sequence

from fetching import parser_for, run

from replicate.datasets.tiny_imagenet import load_tiny_imagenet, sources


def main(argv: Sequence[str] | None = None) -> int:
    return run(parser_for(__doc__).parse_args(argv), sources(), load_tiny_imagenet)


if __name__ == "__main__":
    raise SystemExit(main())
