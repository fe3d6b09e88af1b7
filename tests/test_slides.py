import csv

import nbformat
from PIL import Image

from replicate.cli import main
from replicate.publishing import slides
from replicate.runs.editions import Edition


def test_every_figure_has_a_caption_and_a_credit(root):
    found = [slide for slide, _ in slides.figures(Edition(root))]
    stored = sum(
        path.read_text().count('"image/png": "') for path in root.glob("notebooks/*.ipynb")
    )
    assert len({slide.file for slide in found}) == stored
    for slide in found:
        assert slide.caption and slide.description
        assert "$" not in slide.caption and "web page" not in slide.caption
        assert "CC BY" in slide.credit
        uses_stl10 = slide.file[:2] in ("06", "07", "09", "11", "13")
        assert ("Coates" in slide.credit) == uses_stl10


def keep_two_figures(book):
    """Cut the book down to chapter 1's first two figures. Return that notebook and its path."""
    path = Edition(book).notebook("springs")
    notebook = nbformat.read(path, 4)
    notebook.cells = [cell for cell in notebook.cells if "mystnb" in cell.metadata][:2]
    for other in book.glob("notebooks/*.ipynb"):
        nbformat.write(nbformat.v4.new_notebook(), other)
    nbformat.write(notebook, path)
    return notebook, path


def test_one_command_writes_slides_figures_and_captions(book):
    notebook, _ = keep_two_figures(book)
    assert main(["slides", "--out", "talk"]) == 0
    with (book / "talk/captions.csv").open(encoding="utf-8-sig") as file:
        first, _ = csv.DictReader(file)
    assert first["caption"] == notebook.cells[0].metadata.mystnb.figure.caption
    assert Image.open(book / "talk" / first["file"]).size == (1920, 1080)
    assert (book / "talk/figures" / first["file"]).is_file()


def test_a_damaged_picture_is_refused_by_its_notebooks_name(book, refused):
    notebook, path = keep_two_figures(book)
    notebook.cells[0].outputs[-1].data["image/png"] = "cut"
    nbformat.write(notebook, path)
    assert "01_springs.ipynb holds a damaged picture" in refused("slides", "--out", "talk")
