"""Links that download the handouts, made afresh from the masters."""

from pathlib import Path

import nbformat
from docutils import nodes
from sphinx.util.docutils import SphinxDirective

from replicate.coursework.masters import read_assignments


class Handouts(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        self.env.note_reread()
        book, links = Path(self.env.srcdir), []
        (book / "_build/handouts").mkdir(parents=True, exist_ok=True)
        for assignment in read_assignments(book / "assignments"):
            name = f"{assignment.name}.ipynb"
            nbformat.write(assignment.handout, book / "_build/handouts" / name)
            links.append(f"{{download}}`{name} </_build/handouts/{name}>`")
        return self.parse_text_to_nodes(", ".join(links))
