"""Ten of UCF-101's actions (Soomro, Zamir and Shah 2012), as short, small clips."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from PIL import Image

from replicate.datasets.storage import Arrays, Dataset, load_files, read_metadata

FILE = "ucf101-ten.zip"
CLASSES = (
    *("BodyWeightSquats", "HandstandPushups", "HandstandWalking", "JumpRope", "JumpingJack"),
    *("Lunges", "PullUps", "PushUps", "TrampolineJumping", "WallPushups"),
)
FRAMES, HEIGHT, WIDTH = 24, 60, 80
GROUPS = 25
COLUMNS = ["file_name", "split", "label", "group"]


def load_ucf101() -> Dataset:
    """Columns: ``frames`` (n, 24, 60, 80, 3) as bytes, every second frame of a clip's middle,
    ``labels`` (an index into CLASSES), ``groups`` (1 to 25), and ``test``.

    A class's clips of one group share a person and a room, so split validation data by group.
    """
    return load_files("ucf101", [FILE], _decode)


def _decode(paths: list[Path]) -> Arrays:
    with ZipFile(paths[0]) as archive:
        table = read_metadata(archive, COLUMNS).sort_values("file_name")
        if set(table["split"]) != {"train", "test"}:
            raise ValueError("metadata.csv needs the splits train and test, and no other")
        labels = pd.Index(CLASSES).get_indexer(table["label"]).astype(np.int64)
        if (labels < 0).any():
            raise ValueError(f"metadata.csv has a label outside {', '.join(CLASSES)}")
        groups = pd.to_numeric(table["group"], errors="coerce")
        if not groups.isin(range(1, GROUPS + 1)).all():
            raise ValueError(f"metadata.csv has a group outside 1 to {GROUPS}")
        if (table.groupby([labels, groups])["split"].nunique() > 1).any():
            raise ValueError("metadata.csv has clips of one group in both splits")
        frames = np.empty((len(table), FRAMES, HEIGHT, WIDTH, 3), np.uint8)
        for row, name in enumerate(table["file_name"]):
            picture = Image.open(archive.open(name))
            if picture.size != (WIDTH, FRAMES * HEIGHT):
                raise ValueError(f"{name} is not {FRAMES} frames of {HEIGHT}x{WIDTH}, stacked")
            frames[row] = np.asarray(picture.convert("RGB")).reshape(frames.shape[1:])
    test = (table["split"] == "test").to_numpy()
    return {"frames": frames, "labels": labels, "groups": groups.to_numpy(np.int64), "test": test}
