"""Putting a notebook's interactive figures into its page, beside their static pictures."""

import shutil
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

from replicate.directives.anchors import is_cell


def add_figures(app: Sphinx, tree: nodes.document) -> None:
    """Put each interactive figure's scenes into the page, as JSON for ``interactive.js``."""
    path = Path(app.env.doc2path(app.env.docname))
    if path.suffix != ".ipynb":
        return
    cells = nbformat.read(path, 4).cells
    for container in tree.findall(is_cell):
        scenes = _scenes_of(cells[container["cell_index"]])
        for figure, text in zip(container.findall(nodes.figure), scenes, strict=False):
            data = text.replace("<", "\\u003c")  # so that no label can end the script
            html = f'<script type="application/json" class="interactive">{data}</script>'
            figure.insert(0, nodes.raw("", html, format="html"))
            tree["has_interactive"] = True


def _scenes_of(cell: nbformat.NotebookNode) -> list[str]:
    metadata = [output.get("metadata", {}) for output in cell.outputs]
    return [entry["interactive"] for entry in metadata if "interactive" in entry]


def add_scripts(app: Sphinx, page: str, template: str, context: Any, tree: Any) -> None:
    """Load plotly on the pages that have an interactive figure, and on no other."""
    if tree and tree.get("has_interactive"):
        for script in ("plotly.min.js", "interactive.js"):
            app.add_js_file(script, loading_method="defer")


def copy_plotly(app: Sphinx, error: Exception | None) -> None:
    """Copy plotly's script into the site, so that it works without a network."""
    if error is None and app.builder.format == "html":
        with as_file(files("plotly") / "package_data/plotly.min.js") as script:
            shutil.copy(script, Path(app.outdir, "_static"))
