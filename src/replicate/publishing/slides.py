"""Every figure of the book as a slide, with its caption and credit."""

import base64
import re
import textwrap
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from nbformat import NotebookNode
from PIL import Image

from replicate.errors import InputError
from replicate.files.spreadsheets import write_rows
from replicate.folders import atomic_write
from replicate.publishing.notebook_file import read_notebook
from replicate.records import Record, read_records
from replicate.runs.chapters import chapters
from replicate.runs.editions import Edition

MAKERS = {
    "mnist": "MNIST (LeCun, Cortes and Burges)",
    "norb": "small NORB (LeCun, Huang and Bottou)",
    "stl10": "STL-10 (Coates, Lee and Ng)",
    "nyu": "NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus)",
    "ucf101": "UCF-101 (Soomro, Zamir and Shah)",
    "tiny_imagenet": "Tiny ImageNet, from ImageNet (Deng and others)",
}
OTHER_SOURCES = {"your_data": ["a slide by the Center for Microscopy And Molecular Imaging"]}


class Slide(NamedTuple):
    file: str
    caption: str
    description: str  # for those who cannot see it
    credit: str


def write_slides(edition: Edition, folder: Path) -> int:
    """Write a slide for every figure, and return their number.

    The folder also gets each figure alone and a table of captions, for a layout of one's own.
    """
    slides = []
    for slide, png in figures(edition):
        with atomic_write(folder / slide.file) as draft:
            draw_slide(slide, png).savefig(draft, metadata={"Description": slide.description})
        with atomic_write(folder / "figures" / slide.file) as draft:
            draft.write_bytes(png)
        slides.append(slide)
    with atomic_write(folder / "captions.csv") as draft:
        write_rows(draft, [Slide._fields, *slides], encoding="utf-8-sig")
    return len(slides)


def figures(edition: Edition) -> Iterator[tuple[Slide, bytes]]:
    """Yield each figure of the book as a PNG file, after the text of its slide."""
    records = read_records(edition.results)
    for chapter, stem in chapters().items():
        credit = _credit(chapter, int(stem[:2]), records.get(chapter))
        for number, (cell, png) in enumerate(_pictures(edition.notebook(chapter)), 1):
            notes = cell.metadata.get("mystnb", {})
            caption = _slide_caption(notes.get("figure", {}).get("caption", ""))
            description = notes.get("image", {}).get("alt", "")
            yield Slide(f"{stem}-{number:02}.png", caption, description, credit), png


def _pictures(notebook: Path) -> Iterator[tuple[NotebookNode, bytes]]:
    """Yield each picture among a notebook's outputs, after the cell that drew it."""
    for cell in read_notebook(notebook).cells:
        for output in cell.get("outputs", []):
            if "image/png" not in output.get("data", {}):
                continue
            try:
                png = base64.b64decode(output.data["image/png"])
            except ValueError as error:
                raise InputError(
                    f"{notebook} holds a damaged picture: restore it or run the chapter again"
                ) from error
            yield cell, png


def _credit(chapter: str, number: int, record: Record | None) -> str:
    credit = f"From replicate, chapter {number}, CC BY 4.0."
    sources = [MAKERS.get(name, name) for name in record.data] if record else []
    sources += OTHER_SOURCES.get(chapter, [])
    if sources:
        credit += f" The chapter's data: {'; '.join(sources)}."
    return credit


def _slide_caption(caption: str) -> str:
    """Return the caption as plain text, without its sentence about the interactive figure."""
    caption = caption.replace("$R^2$", "R²")
    return re.sub(r" ?On the web page[^.]*\.", "", caption)


def draw_slide(slide: Slide, png: bytes) -> Figure:
    """Draw the figure above its caption and credit, on 1920 by 1080 pixels."""
    page = Figure((16, 9), dpi=120)
    caption = textwrap.wrap(slide.caption, 108)
    top_of_text = 0.075 + 0.042 * len(caption)
    ax = page.add_axes((0.04, top_of_text + 0.03, 0.92, 0.93 - top_of_text))
    ax.imshow(Image.open(BytesIO(png)).convert("RGB"), interpolation="lanczos")
    ax.set_axis_off()
    page.text(0.04, top_of_text, "\n".join(caption), size=19, va="top", parse_math=False)
    page.text(0.04, 0.025, slide.credit, size=12, color="0.35", parse_math=False)
    return page
