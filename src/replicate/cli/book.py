"""The commands that run, build and judge the book. Each imports what it alone needs."""

import sys
from argparse import Namespace

from replicate.errors import InputError
from replicate.folders import own_book
from replicate.records import Record, read_records, write_record
from replicate.runs.chapters import chapters, check_profile
from replicate.runs.editions import build_folder, last_run, new_book, published
from replicate.runs.parts import all_parts, find_part


def _changes(arguments: Namespace) -> dict[str, str]:
    """Return the settings that ``-p NAME=VALUE`` changes."""
    for text in arguments.parameter:
        if "=" not in text:
            raise InputError(f"parameter {text!r} has no value: write NAME=VALUE")
    return dict(text.split("=", 1) for text in arguments.parameter)


def _records(profile: str | None) -> dict[str, Record]:
    """Read the records of a profile's last run or, with None, the published ones."""
    if profile is None:
        return read_records(published().results)
    records = read_records(last_run(profile).results)
    if not records:
        raise InputError(f"no run to judge: start with `replicate run --profile {profile}`")
    return records


def new(arguments: Namespace) -> None:
    new_book(arguments.folder)
    print(f"The book is in {arguments.folder}. In that folder, try `replicate run`.")


def run(arguments: Namespace) -> None:
    from replicate.publishing.runner import run_chapters

    named = [find_part(text) for text in arguments.chapters or all_parts()]
    chosen = list(dict.fromkeys(named))  # each once, in the order given
    check_profile(arguments.profile)
    edition = run_chapters(
        chosen,
        arguments.profile,
        arguments.device,
        resume=arguments.resume,
        publish=arguments.publish,
        keep_record=arguments.keep_record,
        changes=_changes(arguments),
    )
    option = "" if arguments.publish else f" --profile {arguments.profile}"
    print(f"The records are in {edition.results}")
    if not any(name in chapters() for name in chosen) and not arguments.publish:
        return  # only named parts ran, and they have no notebook
    print(f"The notebooks are in {edition.root / 'notebooks'}")
    print(f"`replicate book{option}` builds their HTML.")


def book(arguments: Namespace) -> None:
    from replicate.publishing.book import build_book

    print(f"The book is at {build_book(arguments.profile)}")


def slides(arguments: Namespace) -> None:
    from replicate.publishing.slides import write_slides

    count = write_slides(published(), arguments.out)
    print(f"{count} slides are in {arguments.out}")


def claims(arguments: Namespace) -> None:
    from replicate.claims import reports, verdicts
    from replicate.publishing.outputs_hash import overwritten_chapters

    findings = verdicts.judge_all(_records(arguments.profile))
    print(reports.as_json(findings) if arguments.json else reports.as_text(findings))
    if arguments.profile is None:
        for advice in overwritten_chapters(published(), chapters()).values():
            print(f"warning: {advice}", file=sys.stderr)


def compare(arguments: Namespace) -> int:
    from replicate.claims.comparison import Changes

    fresh = _records(arguments.profile)
    chosen = [find_part(text) for text in arguments.chapters] or list(fresh)
    for chapter in chosen:
        if chapter not in fresh:
            command = f"replicate run {chapter} --profile {arguments.profile}"
            raise InputError(f"no run of {chapter} to compare: start with `{command}`")
    run = last_run(arguments.profile)
    kept = [chapter for chapter in chosen if run.kept_marker(chapter).exists()]
    trained = {chapter: fresh[chapter] for chapter in chosen if chapter not in kept}
    changes = Changes(_records(None), trained, kept)
    if arguments.strict and not changes.numbers and not kept:
        raise InputError(f"these chapters have no published {arguments.profile} run: drop --strict")
    print(changes.as_json() if arguments.json else changes.as_text())
    return 1 if changes.fails(arguments.strict) else 0


def refresh(arguments: Namespace) -> int:
    from replicate.publishing.refresh import refresh_edition

    if own_book() is None:
        raise InputError("there is no book here to refresh: make one with `replicate new DIR`")
    reasons = dict(refresh_edition(published()))
    for chapter, reason in reasons.items():
        print(f"{chapter}: {reason or 'up to date'}")
    return 1 if any(reasons.values()) else 0


def experiment(arguments: Namespace) -> None:
    from replicate.claims import check_claims, elsewhere, reports, verdicts
    from replicate.runs import lifecycle
    from replicate.setups import multi_gpu
    from replicate.training.distributed import process_count

    if arguments.elsewhere and own_book() is None:
        raise InputError("there is no book here to keep the record: run this in a clone")
    if arguments.elsewhere and arguments.profile == "quick":
        raise InputError("a quick run is no evidence: add --profile cpu or --profile gpu")
    run = lifecycle.open_run(
        arguments.chapter,
        arguments.profile,
        arguments.device,
        arguments.resume,
        _changes(arguments),
    )
    check_claims(run.name)
    path = arguments.out or build_folder() / "records" / run.profile / f"{run.name}.json"
    if path.is_dir():
        raise InputError(f"{path} is a folder: give --out a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if process_count() > 1:
        is_first_process = multi_gpu.train_together(run)
        if not is_first_process:
            return
    record = lifecycle.record_run(run)
    if arguments.elsewhere:
        path = elsewhere.free_path(published(), record)
    write_record(record, path)
    print(reports.as_text(verdicts.judge_record(record)))
    if arguments.elsewhere:
        published_record = _records(None).get(run.name)
        print("\n".join(elsewhere.agreement(record, published_record)))
    print(f"The record is at {path}")
