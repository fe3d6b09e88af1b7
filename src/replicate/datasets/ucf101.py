"""Ten of UCF-101's actions (Soomro, Zamir and Shah 2012): sources, reader, stand-in and split.

The clips are short and small. Their stand-in is films of moving digits.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import Generator, Tensor, nn
from torch.nn.functional import interpolate

from replicate.datasets.array_cache import Arrays
from replicate.datasets.downloads import Download, Members
from replicate.datasets.image_zip import png, write_image_zip
from replicate.datasets.sources import Source
from replicate.datasets.storage import Dataset, HeldOut, check_held_out, load_files, read_metadata
from replicate.errors import InputError
from replicate.progress import progress
from replicate.views.crops import resample

FILE = "ucf101-ten.zip"
COLUMNS = ["file_name", "split", "label", "group"]
CLASSES = (
    "BodyWeightSquats",
    "HandstandPushups",
    "HandstandWalking",
    "JumpRope",
    "JumpingJack",
    "Lunges",
    "PullUps",
    "PushUps",
    "TrampolineJumping",
    "WallPushups",
)
FRAMES = 24
HEIGHT = 60
WIDTH = 80
GROUPS = 25

ARCHIVE = Download(
    "UCF101_videos.zip",
    "dabf56f573cd19c79e096563529fec8126a2a34e18e10c72eb621dd687532b0d",
    6_960_400_115,
    ("https://storage.googleapis.com/thumos14_files/",),
)
CLIP_BYTES = 400_000_000  # an estimate, for all the clips that are kept
# The clips of the published edition's copy, which follow no rule. Each class has a byte for each
# group from 1 to 25, whose lowest bit stands for clip 1.
KEPT = {
    "BodyWeightSquats": "0b030c020b100f03630f0e070503080f0f0f0b3f0f0c07054f",
    "HandStandPushups": "070d070d04070b040c062d4259023c62185f021e2f1c160b1f",
    "HandstandWalking": "060c0b1f7f0c36050a0b010f0a07030d0e5d010a0f0f0f0107",
    "JumpRope": "07520d420b090d7e1e0f04170109291e1c5005085726026e33",
    "JumpingJack": "1d070f0f1d51080b2515010d560f040d030d6b050d090b0656",
    "Lunges": "34070307005b79050b2a45133639090b090c4e0715030f090f",
    "PullUps": "0f0f0e0d0f0f0a070e05070f0b0f01070b010f040f0e0b0e06",
    "PushUps": "110605190f0d0f07060f0d0b0e0f0f01020f0f0c040e0f0d0f",
    "TrampolineJumping": "0b17081d070c1b0f39112f0f07070a220e0c1a0f0636080903",
    "WallPushups": "0f0c1c070f3b2a190813221d01190f3b0b161b325402040e1c",
}
LABELS = {label.lower(): label for label in CLASSES}  # file names write HandStandPushups
SPAN = 2 * FRAMES - 1  # the frames that a clip needs, since every second one is kept
LAST_TEST_GROUP = 7  # as in the first official split

FOLDS = 4
# The stand-in's films.
SIZE = 32  # pixels
FILM_FRAMES = 10
SPEED = 0.75  # pixels a frame
SCALE = 0.8  # of a digit, to leave it room to move
REACH = 4  # pixels from the middle of the frame to the middle of a path, at most, along each axis


def load_ucf101() -> Dataset:
    """Read the ten actions from the data folder. The first call downloads them (about 0.4 GB).

    Columns: ``frames`` (n, 24, 60, 80, 3) as bytes, every second frame of a clip's middle,
    ``labels`` (an index into CLASSES), ``groups`` (1 to 25), and ``test``.

    A class's clips of one group share a person and a room, so split validation data by group.
    """
    return load_files("ucf101", sources(), _decode)


def _decode(paths: list[Path]) -> Arrays:
    with ZipFile(paths[0]) as archive:
        table = read_metadata(archive, COLUMNS).sort_values("file_name")
        if set(table["split"]) != {"train", "test"}:
            raise InputError("metadata.csv needs the splits train and test, and no other")
        labels = pd.Index(CLASSES).get_indexer(table["label"]).astype(np.int64)
        if (labels < 0).any():
            raise InputError(f"metadata.csv has a label outside {', '.join(CLASSES)}")
        groups = pd.to_numeric(table["group"], errors="coerce")
        if not groups.isin(range(1, GROUPS + 1)).all():
            raise InputError(f"metadata.csv has a group outside 1 to {GROUPS}")
        if (table.groupby([labels, groups])["split"].nunique() > 1).any():
            raise InputError("metadata.csv has clips of one group in both splits")
        frames = np.empty((len(table), FRAMES, HEIGHT, WIDTH, 3), np.uint8)
        for row, name in enumerate(table["file_name"]):
            picture = Image.open(archive.open(name))
            if picture.size != (WIDTH, FRAMES * HEIGHT):
                raise InputError(f"{name} is not {FRAMES} frames of {HEIGHT}x{WIDTH}, stacked")
            frames[row] = np.asarray(picture.convert("RGB")).reshape(frames.shape[1:])
    test = (table["split"] == "test").to_numpy()
    return {"frames": frames, "labels": labels, "groups": groups.to_numpy(np.int64), "test": test}


def sources() -> list[Source]:
    clips = Members(ARCHIVE, kept_clips(), CLIP_BYTES)
    return [Source("ten of UCF-101's actions", FILE, [clips], convert)]


def kept_clips() -> list[str]:
    """Return the file names that KEPT stands for."""
    names = []
    for action, groups in KEPT.items():
        for group, clips in enumerate(bytes.fromhex(groups), start=1):
            for bit in range(8):
                if clips & (1 << bit):
                    names.append(f"v_{action}_g{group:02}_c{bit + 1:02}.avi")
    return names


def convert(downloads: list[Path], target: Path) -> None:
    """Write the clips as a zip of pictures, with one clip in memory at a time."""
    rows = []

    def pictures() -> Iterator[tuple[str, bytes]]:
        for number in progress(len(downloads), "converting clips"):
            path = downloads[number]
            picture = middle_frames(path)
            if picture is None:
                print(f"left out {path.name}: it has under {SPAN} frames")
                continue
            _, action, group_code, _ = path.stem.split("_")  # as in v_JumpRope_g08_c02
            group = int(group_code.removeprefix("g"))
            name = f"{path.stem}.png"
            split = "test" if group <= LAST_TEST_GROUP else "train"
            rows.append([name, split, LABELS[action.lower()], group])
            yield name, png(picture)

    write_image_zip(target, pictures(), lambda: pd.DataFrame(rows, columns=COLUMNS))


def middle_frames(path: Path) -> np.ndarray | None:
    """Return every second frame of the middle, shrunk and stacked. None for a short clip."""
    import av

    try:
        with av.open(str(path), mode="r", format="avi") as video:
            frames = list(video.decode(video=0))  # a header's count of frames can be wrong
    except (av.FFmpegError, IndexError) as error:
        raise InputError(f"cannot decode {path} as a video ({error})") from error
    if len(frames) < SPAN:
        return None
    start = (len(frames) - SPAN) // 2
    pictures = [frame.to_image() for frame in frames[start : start + SPAN : 2]]
    return np.vstack(
        [picture.resize((WIDTH, HEIGHT), Image.Resampling.BOX) for picture in pictures]
    )


class Filming(NamedTuple):
    """How many digits to film, and over what background."""

    training_clips: int = 200
    test_clips: int = 100
    scenery: float = 0.5  # the greatest brightness of the background


def film(digits: Tensor, scenery: float, generator: Generator) -> Tensor:
    """Set each digit (n, 1, 28, 28) moving in a straight line over a still, blotchy background.

    Returns grey frames (n, FILM_FRAMES, SIZE, SIZE), from 0 to 1.
    """
    count = len(digits)
    heading = 2 * torch.pi * torch.rand(count, generator=generator)
    velocity = SPEED * torch.stack([heading.cos(), heading.sin()])  # (2, n)
    middle = REACH * (2 * torch.rand(2, count, generator=generator) - 1)
    blotches = torch.rand(count, 1, SIZE // 4, SIZE // 4, generator=generator)
    background = scenery * interpolate(blotches, SIZE, mode="bicubic").clamp(0, 1)
    framed = nn.functional.pad(digits, (2, 2, 2, 2))
    zoom = torch.full((count,), 1 / SCALE)

    def frame(time: int) -> Tensor:
        x, y = -(middle + (time - FILM_FRAMES / 2) * velocity) / (SCALE * SIZE / 2)
        ink = resample(framed, x, y, zoom, zoom, SIZE)
        return ink + (1 - ink) * background

    return torch.cat([frame(time) for time in range(FILM_FRAMES)], dim=1).clamp(0, 1)


def filmed(mnist: Dataset, filming: Filming) -> Arrays:
    """Return films of moving digits, with the columns of ``load_ucf101``."""
    random = np.random.default_rng(0)
    train = random.permutation(np.flatnonzero(~mnist["test"]))
    test = random.permutation(np.flatnonzero(mnist["test"]))
    if len(train) < filming.training_clips or len(test) < filming.test_clips:
        raise InputError(
            f"there are too few digits for {filming.training_clips} and {filming.test_clips} "
            f"clips: set training_clips and test_clips to at most {len(train)} and {len(test)}"
        )
    rows = np.concatenate([train[: filming.training_clips], test[: filming.test_clips]])
    digits = torch.as_tensor(mnist["images"][rows])[:, None]
    grey = film(digits, filming.scenery, Generator().manual_seed(0))
    grey_bytes = (255 * grey).round().byte().numpy()
    return {
        "frames": grey_bytes[..., None].repeat(3, axis=4),
        "labels": mnist["labels"][rows],
        "groups": np.argsort(rows),  # each film is a group of its own
        "test": mnist["test"][rows],
    }


class Clips(NamedTuple):
    frames: np.ndarray  # (n, frames, 3, side, side) bytes
    labels: np.ndarray
    groups: np.ndarray  # clips of one group and label were cut from one film


def split_clips(
    dataset: Dataset, side: int, held_out: HeldOut, filming: Filming | None = None, fold: int = 0
) -> tuple[Clips, Clips]:
    """Return a fold's split, or hold out every third group of its training clips for validation.

    Fold 0 is the data set's own split. In UCF-101 it tests groups 1 to 7, and folds 1 to 3 test
    the groups that follow, seven at a time. Frames are squeezed into squares. A data set of digits
    is filmed first.
    """
    check_held_out(held_out)
    if "frames" in dataset.arrays:
        if filming is not None:
            raise InputError(f"{dataset.name} has clips already: filming is only for digits")
        columns = dataset.arrays
    elif "images" in dataset.arrays and dataset["images"].shape[1:] == (28, 28):
        columns = filmed(dataset, filming or Filming())
    else:
        raise InputError(f"{dataset.name} needs frames (n, frames, h, w, 3), or MNIST's digits")
    is_held = columns["test"]
    if fold:
        is_held = (columns["groups"] - 1) // LAST_TEST_GROUP == fold
    is_train = ~is_held
    if held_out == "validation":
        is_held = is_train & (columns["groups"] % 3 == 0)
        is_train = is_train & ~is_held
    return _clips(columns, is_train, side), _clips(columns, is_held, side)


def _clips(columns: Arrays, chosen: np.ndarray, side: int) -> Clips:
    squares = []
    for row in np.flatnonzero(chosen):
        frames = torch.tensor(columns["frames"][row]).permute(0, 3, 1, 2)
        squares.append(interpolate(frames, (side, side), mode="bilinear", antialias=True))
    return Clips(
        frames=torch.stack(squares).numpy(),
        labels=np.asarray(columns["labels"][chosen]),
        groups=np.asarray(columns["groups"][chosen]),
    )
