"""The command line. Commands import what they need, so that ``--help`` answers at once."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path
from typing import NoReturn

from replicate.coursework.options import add_commands as add_coursework
from replicate.experiments import CHAPTERS, PROFILES, check_profile, find_chapter
from replicate.own_data_options import add_commands as add_own_data
from replicate.records import Record, read_records, write_record
from replicate.shortage import is_shortage, shortage_advice
from replicate.sources import build_folder, last_run, new_book, published

__all__: list[str] = []


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}: see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog="replicate", description="Run the book, fit your data, or set coursework."
    )
    parser.add_argument("--version", action="version", version=version("replicate-book"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    new = commands.add_parser("new", help="write the book's sources to a folder")
    new.add_argument("folder", metavar="DIR", type=Path)
    new.set_defaults(command=_new)

    run = commands.add_parser("run", help="execute chapters into _build/PROFILE")
    run.add_argument("chapters", metavar="CHAPTER", nargs="*", help=", ".join(CHAPTERS))
    _add_run_options(run)
    run.add_argument("--publish", action="store_true", help="replace the published chapters")
    run.set_defaults(command=_run)

    book = commands.add_parser("book", help="build the HTML, without training")
    book.add_argument("--profile", help="build your last run of it, not the published edition")
    book.set_defaults(command=_book)

    claims = commands.add_parser("claims", help="list every claim with its verdict")
    claims.add_argument("--json", action="store_true", help="print JSON")
    claims.add_argument("--profile", help="judge your last run of it, not the published edition")
    claims.set_defaults(command=_claims)

    compare = commands.add_parser("compare", help="say what moved since the published edition")
    compare.add_argument("--profile", default="cpu", help="whose last run (default: cpu)")
    compare.set_defaults(command=_compare)

    add_own_data(commands)
    add_coursework(commands)
    return _dispatch(parser, argv)


def experiment_main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(
        prog="python -m replicate.experiments", description="Run a chapter without Jupyter."
    )
    parser.add_argument("chapter", metavar="CHAPTER", help=", ".join(CHAPTERS))
    _add_run_options(parser)
    parser.add_argument("--out", type=Path, help="default: _build/records/PROFILE/CHAPTER.json")
    parser.set_defaults(command=_experiment)
    return _dispatch(parser, argv)


def _add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--profile", default="quick", help=f"{', '.join(PROFILES)} (default: quick)"
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda, mps (default: auto)")
    parser.add_argument("--resume", action="store_true", help="reuse finished trainings")
    parser.add_argument(
        "-p",
        "--parameter",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one of the chapter's settings; may be repeated",
    )


def _dispatch(parser: ArgumentParser, argv: Sequence[str] | None) -> int:
    arguments = Namespace()
    if isinstance(sys.stdout, TextIOWrapper):  # users' names may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = parser.parse_args(argv)
        return arguments.command(arguments) or 0
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        return 0
    except (ValueError, OSError, FloatingPointError) as error:
        print("error:", *str(error).split(), file=sys.stderr)
        return 2
    except (MemoryError, RuntimeError) as error:
        if not is_shortage(type(error).__name__, str(error)):
            raise
        chapter = find_chapter(arguments.chapter) if "chapter" in arguments else None
        print("error:", shortage_advice(chapter), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        advice = ": add --resume to keep the finished trainings" * hasattr(arguments, "resume")
        print(f"interrupted{advice}", file=sys.stderr)
        return 130


def _changes(arguments: Namespace) -> dict[str, str]:
    for text in arguments.parameter:
        if "=" not in text:
            raise ValueError(f"parameter {text!r} has no value: write NAME=VALUE")
    return dict(text.split("=", 1) for text in arguments.parameter)


def _records(profile: str | None) -> dict[str, Record]:
    if profile is None:
        return read_records(published().results)
    records = read_records(last_run(profile).results)
    if not records:
        raise ValueError(f"no run to judge: start with `replicate run --profile {profile}`")
    return records


def _new(arguments: Namespace) -> None:
    new_book(arguments.folder)
    print(f"The book is in {arguments.folder}. In that folder, try `replicate run`.")


def _run(arguments: Namespace) -> None:
    chapters = list(dict.fromkeys(map(find_chapter, arguments.chapters or CHAPTERS)))
    check_profile(arguments.profile)
    from replicate.runner import run_chapters

    edition = run_chapters(
        chapters,
        arguments.profile,
        arguments.device,
        resume=arguments.resume,
        publish=arguments.publish,
        changes=_changes(arguments),
    )
    option = "" if arguments.publish else f" --profile {arguments.profile}"
    print(f"The notebooks are in {edition.root / 'notebooks'}")
    print(f"`replicate book{option}` builds their HTML.")


def _book(arguments: Namespace) -> None:
    from replicate.book import build_book

    print(f"The book is at {build_book(arguments.profile)}")


def _claims(arguments: Namespace) -> None:
    from replicate.claims.reports import as_json, as_text
    from replicate.claims.verdicts import judge_all

    findings = judge_all(_records(arguments.profile))
    print(as_json(findings) if arguments.json else as_text(findings))


def _compare(arguments: Namespace) -> int:
    from replicate.claims.reports import what_moved

    report, changed = what_moved(_records(None), _records(arguments.profile))
    print(f"{report}\nVerdicts changed: {changed}")
    return 1 if changed else 0


def _experiment(arguments: Namespace) -> None:
    from replicate.claims.reports import as_text
    from replicate.claims.verdicts import judge_chapter
    from replicate.distributed import process_count
    from replicate.experiments.conduct import open_run, record_run
    from replicate.experiments.together import train_together

    run = open_run(
        arguments.chapter,
        arguments.profile,
        arguments.device,
        arguments.resume,
        _changes(arguments),
    )
    path = arguments.out or build_folder() / "records" / run.profile / f"{run.chapter}.json"
    if path.is_dir():
        raise ValueError(f"{path} is a folder: give --out a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if process_count() > 1 and not train_together(run):
        return
    record = record_run(run)
    write_record(record, path)
    print(f"{as_text(judge_chapter(record))}\nThe record is at {path}")
