"""A folder or zip of pictures, as people keep them."""

import re
import unicodedata
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import FileIO
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from replicate.estimators.readers.samples import Samples, check_size, shrunk
from replicate.progress import progress

MOST_PIXELS = 150_000_000  # of one picture
MOST_UNPACKED = 20 * 10**9  # bytes of a zip
LONGEST_SIDE = 48  # pictures are shrunk to this as they are read
FORMATS = ("AVIF", "BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
LITTER = {"__macosx", "thumbs.db", "desktop.ini"}
DAMAGE = (OSError, SyntaxError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

Opener = Callable[[], IO[bytes]]


def read_pictures(path: Path, shape: tuple[int, ...] | None = None) -> Samples:
    """Every picture, in natural order, as values from 0 to 255.

    ``shape`` is (height, width) for grey or (height, width, 3) for colour. By default it is the
    commonest picture's, shrunk, and grey if every picture is.
    """
    with _listing(path) as files:
        known = {
            ending for ending, kind in Image.registered_extensions().items() if kind in FORMATS
        }
        names = sorted((n for n in files if PurePosixPath(n).suffix.lower() in known), key=_natural)
        if not names:
            raise ValueError(f"{path} has no pictures: the formats are {', '.join(FORMATS)}")
        check_size(path, len(names))
        sizes = Counter(_upright_size(f"{name} in {path}", files[name]) for name in names)
        height, width = shape[:2] if shape else shrunk(sizes.most_common(1)[0][0], LONGEST_SIDE)
        check_size(path, len(names), height * width * 3)
        # float16 is exact for bytes, and keeps the fine steps of a dark 16-bit picture.
        values = np.empty((len(names), height, width, 3), np.float16)
        for row in progress(len(names), "reading"):
            with _opened(f"{names[row]} in {path}", files[names[row]]) as picture:
                values[row] = _pixels(picture, (width, height))
    if len(shape) == 2 if shape else all((v == v[..., :1]).all() for v in values):
        values = (values @ np.array([0.299, 0.587, 0.114], np.float32)).astype(np.float16)
    notes = [f"{len(names):,} picture(s), read at {width}x{height}"]
    if others := sorted(set(files) - set(names)):
        notes.append(f"left out {len(others):,} file(s) in other formats, such as {others[0]}")
    folders = [str(PurePosixPath(name).parent) for name in names]
    return Samples(path, values, names, groups=folders, are_pictures=True, notes=notes)


@contextmanager
def _listing(path: Path) -> Iterator[dict[str, Opener]]:
    """A way to open each file by its name, less hidden files and systems' litter."""
    if path.is_dir():
        files = _files_under(path, ())
        yield _visible([(f.relative_to(path).as_posix(), partial(FileIO, f)) for f in files])
        return
    try:
        archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
    except (zipfile.BadZipFile, UnicodeDecodeError) as error:
        raise ValueError(f"cannot read {path} as a zip ({error}): try unpacking it") from error
    with archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if (size := sum(member.file_size for member in members)) > MOST_UNPACKED:
            raise ValueError(
                f"{path} unpacks to {size:,} bytes, and the limit is {MOST_UNPACKED:,}"
            )
        yield _visible([(m.filename.replace("\\", "/"), partial(archive.open, m)) for m in members])


def _files_under(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links to folders are followed, unless they lead back up."""
    above = (*above, folder.resolve())
    for entry in folder.iterdir():
        if not entry.is_dir():
            yield entry
        elif not entry.name.startswith(".") and entry.resolve() not in above:
            yield from _files_under(entry, above)


def _visible(files: list[tuple[str, Opener]]) -> dict[str, Opener]:
    kept: dict[str, Opener] = {}
    for name, opener in files:
        name = unicodedata.normalize("NFC", name)  # macOS stores an accent as a second character
        if not any(p.startswith(".") or p.lower() in LITTER for p in PurePosixPath(name).parts):
            if name in kept:
                raise ValueError(f"two files are called {name}")
            kept[name] = opener
    return kept


def _natural(name: str) -> tuple[list[list[str | int]], str]:
    """Folder by folder, with frame2 before frame10."""
    parts = [re.split(r"(\d+)", part) for part in name.casefold().split("/")]
    return [[int(run) if at % 2 else run for at, run in enumerate(part)] for part in parts], name


@contextmanager
def _opened(name: str, opener: Opener) -> Iterator[Image.Image]:
    too_large = f"it has more pixels than the limit of {MOST_PIXELS:,}"
    try:
        with warnings.catch_warnings(action="ignore"), opener() as file:
            picture = Image.open(file, formats=FORMATS)
            if picture.width * picture.height > MOST_PIXELS:
                raise ValueError(too_large)
            yield picture
    except Image.DecompressionBombError as error:
        raise ValueError(f"cannot read {name}: {too_large}") from error
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"cannot read {name}: it is damaged, or not a picture") from error
    except DAMAGE as error:
        raise ValueError(f"cannot read {name}: {error}") from error


def _upright_size(name: str, opener: Opener) -> tuple[int, int]:
    """Height and width, from the header where the format allows."""
    with _opened(name, opener) as picture:
        if getattr(picture, "is_animated", False) and picture.format != "MPO":
            raise ValueError("it has several frames: save each as a picture of its own")
        # Pillow turns a TIFF by itself.
        orientation = picture.format != "TIFF" and picture.getexif().get(ExifTags.Base.Orientation)
        return picture.size if orientation in (5, 6, 7, 8) else picture.size[::-1]


def _pixels(picture: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """Upright, on white where it is transparent, and resized. Shape (height, width, 3)."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode == "F" or picture.mode.startswith("I"):
        levels = np.asarray(picture)
        if picture.mode == "F" or levels.min() < 0 or levels.max() > 65535:
            raise ValueError("32-bit pixels have no fixed range: save the pictures as one .npy")
        channels = [Image.fromarray(levels.astype(np.float32) / 257)] * 3
    else:
        if picture.has_transparency_data:
            white = Image.new("RGBA", picture.size, "white")
            picture = Image.alpha_composite(white, picture.convert("RGBA"))
        channels = list(picture.convert("RGB").split())
    small = [channel.convert("F").resize(size, Image.Resampling.BILINEAR) for channel in channels]
    return np.stack([np.asarray(channel) for channel in small], axis=2)
