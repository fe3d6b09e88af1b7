"""From master notebooks to handouts, solutions and checks."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from otter.assign import main as otter_assign
from otter.assign.blocks import (
    BlockType,
    extract_all_fenced_otter_cells,
    get_cell_config,
    is_block_boundary_cell,
)
from otter.nbmeta_config import NBMetadataConfig
from otter.test_files import TestFile, create_test_file

from replicate.folders import own_book, replacing
from replicate.runs.sources import packaged_book


@dataclass(frozen=True)
class Assignment:
    name: str
    handout: nbformat.NotebookNode
    solution: nbformat.NotebookNode  # its metadata has every check, hidden ones too
    questions: list[str]  # in order, written ones included

    @property
    def autograded(self) -> list[str]:
        return [name for name in self.questions if name in self.solution.metadata.otter.tests]

    def checks(self, question: str) -> TestFile:
        config = NBMetadataConfig.from_notebook(self.solution)
        return create_test_file(f"{self.name}.ipynb", config, question)


def masters_folder(chosen: Path | None = None) -> Path:
    books = (Path.cwd(), own_book() or packaged_book())
    folders = [book / "assignments" for book in books]
    return chosen or next(filter(Path.is_dir, folders), packaged_book() / "assignments")


def read_assignments(folder: Path) -> list[Assignment]:
    masters = sorted(folder.glob("[!.]*.ipynb"))
    if not masters:
        raise ValueError(f"{folder} has no master notebook: name their folder with --assignments")
    return [_assigned(master) for master in masters]


def write_assignments(assignments: list[Assignment], out: Path) -> None:
    """Write every notebook in full before the first replaces anything."""
    with ExitStack() as renames:
        for assignment in assignments:
            for folder, notebook in (
                ("student", assignment.handout),
                ("solutions", assignment.solution),
            ):
                path = out / folder / f"{assignment.name}.ipynb"
                nbformat.write(notebook, renames.enter_context(replacing(path)))


def _assigned(master: Path) -> Assignment:
    with TemporaryDirectory() as scratch:
        try:
            copy = shutil.copyfile(master, Path(scratch, master.name))
            otter_assign(str(copy), scratch, no_pdfs=True, no_run_tests=True)
            handout, solution = (
                nbformat.read(Path(scratch, folder, master.name), 4)
                for folder in ("student", "autograder")
            )
        except Exception as error:  # otter reports a malformed master in many ways
            raise ValueError(f"otter cannot read the master {master}: {error}") from error
    if not solution.metadata.get("otter", {}).get("tests"):
        raise ValueError(f"{master} is not a master: it needs checks, kept in the notebook")
    questions = [
        get_cell_config(cell)["name"]
        for cell in extract_all_fenced_otter_cells(nbformat.read(master, 4).cells)
        if is_block_boundary_cell(cell, BlockType.QUESTION)
    ]
    if len(set(questions)) < len(questions):
        raise ValueError(f"{master} gives two questions the same name")
    for cell in handout.cells:  # otter passes on a solution that lies outside a SOLUTION block
        if cell.cell_type == "code" and "# BEGIN SOLUTION" in cell.source:
            raise ValueError(f"{master} has a solution outside the raw cells that mark one")
    return Assignment(master.stem, handout, solution, questions)
