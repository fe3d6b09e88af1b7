"""The files that data sets are made from: finding each on the disk, or else downloading it."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from zipfile import ZipFile

from replicate.datasets.origins import file_digest
from replicate.errors import InputError
from replicate.folders import atomic_write, data_folder
from replicate.progress import progress


class DownloadError(InputError):
    """A source gave no usable file. The message names the cause, and the caller adds the remedy."""


def downloads_folder() -> Path:
    return data_folder() / "downloads"


@dataclass(frozen=True)
class Download:
    """A file, and where to find it.

    The methods take the user's ``extra_mirrors``, which are addresses or folders to try first.
    """

    name: str
    sha256: str
    size: int  # in bytes; an estimate will do
    mirrors: Sequence[str]  # addresses of folders, tried in order
    keeps_its_name: bool = False  # in the data folder, so a file there is the one to be replaced

    def find(self, extra_mirrors: Sequence[str]) -> Path | None:
        """Return the file, if an earlier run or the user left it on the disk."""
        folders = [Path(mirror).expanduser() for mirror in extra_mirrors if "://" not in mirror]
        for folder in folders:
            if not folder.is_dir():
                raise InputError(f"--mirror {folder} is neither an address nor a folder")
        folders.append(downloads_folder())
        if not self.keeps_its_name:
            folders.append(data_folder())
        for folder in folders:
            if (folder / self.name).is_file():
                return folder / self.name
        return None

    def addresses(self, extra_mirrors: Sequence[str]) -> list[str]:
        mirrors = [mirror for mirror in (*extra_mirrors, *self.mirrors) if "://" in mirror]
        return [f"{mirror.rstrip('/')}/{self.name}" for mirror in mirrors]

    def obtain(self, extra_mirrors: Sequence[str]) -> dict[Path, str]:
        """Find or download the file, and check it. Return its path with its SHA-256."""
        path = self.find(extra_mirrors)
        if path is None:
            from replicate.datasets import transfer

            path = downloads_folder() / self.name
            save = partial(transfer.save_file, path, self.sha256)
            transfer.try_addresses(self.name, self.addresses(extra_mirrors), save)
            return {path: self.sha256}
        digest = file_digest(path)
        if digest != self.sha256:
            raise InputError(f"{path} has the wrong checksum: delete it and fetch again")
        return {path: digest}


@dataclass(frozen=True)
class Members:
    """Some of the files in an official zip, which are taken from it by HTTP range requests.

    The archive's SHA-256 would need all of it. So we check the archive's exact size, that it has
    all the ``names``, and each member's CRC-32 against the archive's own directory.
    """

    archive: Download
    names: Sequence[str]  # without their folders
    size: int  # of these members, in bytes; an estimate will do

    def find(self, extra_mirrors: Sequence[str]) -> Path | None:
        """Return the whole archive, if the user left it on the disk."""
        return self.archive.find(extra_mirrors)

    def obtain(self, extra_mirrors: Sequence[str]) -> dict[Path, str]:
        """Extract or download the members. Return their paths, each with its SHA-256."""
        folder = downloads_folder() / PurePosixPath(self.archive.name).stem
        extract = partial(self._extract, folder)
        if self.find(extra_mirrors):
            (whole,) = self.archive.obtain(extra_mirrors)
            with ZipFile(whole) as archive:
                extract(archive)
        else:
            from replicate.datasets import transfer

            read = partial(transfer.read_remote_zip, self.archive.size, extract)
            transfer.try_addresses(self.archive.name, self.archive.addresses(extra_mirrors), read)
        return {folder / name: file_digest(folder / name) for name in self.names}

    def _extract(self, folder: Path, archive: ZipFile) -> None:
        """Write the members to ``folder``, but for those already there with the right CRC-32."""
        members = {PurePosixPath(member.filename).name: member for member in archive.infolist()}
        missing = [name for name in self.names if name not in members]
        if missing:
            raise InputError(f"the archive lacks {missing[0]}")
        for number in progress(len(self.names), self.archive.name):
            name = self.names[number]
            path = folder / name
            if not path.is_file() or zlib.crc32(path.read_bytes()) != members[name].CRC:
                with atomic_write(path) as draft:
                    draft.write_bytes(archive.read(members[name]))  # which checks the CRC-32
