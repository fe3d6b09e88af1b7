"""What the data scripts share: verified downloads, and the record of where data came from."""

import json
import logging
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pooch

from replicate.datasets.storage import file_digest, read_origins
from replicate.folders import data_folder, replacing


class Source(Protocol):
    def obtain(self, extra_mirrors: Sequence[str]) -> dict[Path, str]:
        """Bring official files into ``downloads``, and return each with its SHA-256."""


@dataclass(frozen=True)
class Download:
    name: str
    sha256: str
    mirrors: Sequence[str]  # folders, tried in order

    def obtain(self, extra_mirrors: Sequence[str]) -> dict[Path, str]:
        return {download(self, extra_mirrors): self.sha256}


def download(file: Download, extra_mirrors: Sequence[str] = ()) -> Path:
    """Fetch a file from the first mirror that has it whole. A verified copy is reused."""
    pooch.get_logger().setLevel(logging.WARNING)
    folder = data_folder() / "downloads"
    failures = []
    for mirror in (*extra_mirrors, *file.mirrors):
        url = f"{mirror.rstrip('/')}/{file.name}"
        downloader = pooch.HTTPDownloader(sys.stderr.isatty(), chunk_size=2**20, timeout=60)
        try:
            return Path(pooch.retrieve(url, file.sha256, file.name, folder, downloader=downloader))
        except OSError as error:  # which covers every error of `requests`
            failures.append(f"{mirror}: {in_brief(error)}")
        except ValueError:
            failures.append(f"{mirror}: wrong checksum")
    raise not_fetched(file.name, failures)


def in_brief(error: BaseException) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    return str(status or getattr(error, "strerror", None) or type(error).__name__)


def not_fetched(name: str, failures: Sequence[str]) -> ValueError:
    return ValueError(
        f"could not fetch {name} ({'; '.join(failures)}): "
        f"try --mirror URL, or put the file in {data_folder() / 'downloads'} yourself"
    )


def record_origin(files: Sequence[str], official: dict[Path, str]) -> None:
    """Note in ``origin.json`` that these files were made from the official release."""
    made_from = {path.name: sha256 for path, sha256 in official.items()}
    entries = {f: {"sha256": file_digest(data_folder() / f), "from": made_from} for f in files}
    origin = {"format": 1, "files": read_origins() | entries}
    with replacing(data_folder() / "origin.json") as draft:
        draft.write_text(json.dumps(origin, indent=1) + "\n", encoding="utf-8")


def fetch(
    description: str | None,
    sources: Sequence[Source],
    files: Sequence[str],
    convert: Callable[[list[Path]], None],
    load: Callable[[], object],
    argv: Sequence[str] | None = None,
) -> int:
    """A script's command line: download ``sources`` and convert them, unless ``files`` exist."""
    parser = ArgumentParser(description=description)
    parser.add_argument("--force", action="store_true", help="replace data that are present")
    parser.add_argument("--mirror", action="append", default=[], metavar="URL", help="try it first")
    arguments = parser.parse_args(argv)
    try:
        if arguments.force or not all((data_folder() / file).is_file() for file in files):
            read_origins()  # fail before the download if it cannot be recorded
            official: dict[Path, str] = {}
            for source in sources:
                official |= source.obtain(arguments.mirror)
            convert(list(official))
            record_origin(files, official)
        load()
    except (ValueError, OSError) as error:
        print("error:", *str(error).split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted: finished downloads are kept", file=sys.stderr)
        return 130
    print(f"Ready in {data_folder()}: {', '.join(files)}")
    return 0
