"""Making the data folder's missing files from their sources."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from replicate.datasets.downloads import Download, DownloadError, Members
from replicate.datasets.origins import file_digest, read_origins, record_origin
from replicate.datasets.status import notice
from replicate.folders import atomic_write, data_folder


@dataclass(frozen=True)
class Source:
    """One way to make one file of the data folder."""

    title: str  # what the user is told is being fetched
    file: str
    downloads: Sequence[Download | Members]
    convert: Callable[[list[Path], Path], None]  # reads the downloads, and writes the given path
    official: bool = True


def copy_unchanged(downloads: list[Path], target: Path) -> None:
    """Copy an official file that is read as it is."""
    shutil.copyfile(downloads[0], target)


def files_of(sources: Sequence[Source]) -> list[str]:
    return list(dict.fromkeys(source.file for source in sources))


def missing_files(sources: Sequence[Source]) -> list[str]:
    return [file for file in files_of(sources) if not (data_folder() / file).is_file()]


def fetch(sources: Sequence[Source], mirrors: Sequence[str] = (), force: bool = False) -> None:
    """Make each missing file from the first of its sources that works.

    A file that is present is left alone, unless ``force`` is set. ``mirrors`` are addresses or
    folders to try before the sources' own.
    """
    if not force and not missing_files(sources):
        return
    with _locked(Path(sources[0].file).name):
        # Another process may have made the files while this one waited.
        files = files_of(sources) if force else missing_files(sources)
        if not files:
            return
        read_origins()  # fail before the download if it cannot be recorded
        choices = [_sources_of(file, sources, mirrors) for file in files]
        with notice(_plan([choice[0] for choice in choices], mirrors)):
            for choice in choices:
                _make_from_any(choice, mirrors)


@contextmanager
def _locked(name: str) -> Iterator[None]:
    """Keep other processes out of the block. The system frees the lock of one that is killed."""
    from filelock import FileLock, Timeout

    folder = data_folder() / ".locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / f"{name}.lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        with notice(f"Waiting for another process that is fetching {name}."):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _sources_of(file: str, sources: Sequence[Source], mirrors: Sequence[str]) -> list[Source]:
    """Return the file's sources in order, except that any with nothing to download come first."""
    own = [source for source in sources if source.file == file]
    return sorted(own, key=lambda source: download_size(source, mirrors) > 0)


def download_size(source: Source, mirrors: Sequence[str]) -> int:
    """Return about how many bytes of the source are not on the disk yet."""
    return sum(download.size for download in source.downloads if not download.find(mirrors))


def _plan(sources: Sequence[Source], mirrors: Sequence[str]) -> str:
    """Say what will be downloaded, how large it is, and where it goes."""
    title = sources[0].title
    size = sum(download_size(source, mirrors) for source in sources)
    if size == 0:
        return f"Converting {title}, which is on the disk already, into {data_folder()}."
    amount = f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"
    return f"Downloading {title}, about {amount}, into {data_folder()}. This happens only once."


def _make_from_any(sources: Sequence[Source], mirrors: Sequence[str]) -> None:
    first, *others = sources
    try:
        _make(first, mirrors)
    except DownloadError as error:
        if not others:
            raise
        with notice(f"Trying another source: {error}. {_plan(others[:1], mirrors)}"):
            _make_from_any(others, mirrors)


def _make(source: Source, mirrors: Sequence[str]) -> None:
    """Download, convert and record. The file appears last, so it never lacks its record."""
    found_before = [download.find(mirrors) for download in source.downloads]
    digests: dict[Path, str] = {}
    for download in source.downloads:
        digests |= download.obtain(mirrors)
    with atomic_write(data_folder() / source.file) as draft:
        try:
            source.convert(list(digests), draft)
        except DownloadError:  # what arrived is of no use, and must not be found next time
            for path in digests.keys() - found_before:
                path.unlink()
            raise
        made_from = {path.name: digest for path, digest in digests.items()}
        digest = file_digest(draft)
        with _locked("origin.json"):
            record_origin(source.file, digest, made_from, source.official)
