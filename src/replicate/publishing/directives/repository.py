"""What the one setting ``repository.url`` turns on."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config


def turn_on_buttons(app: Sphinx, config: Config) -> None:
    options = config.html_theme_options
    if options.get("repository_url"):
        options |= {"use_repository_button": True, "use_source_button": True}
        options["launch_buttons"] = {"colab_url": "https://colab.research.google.com"}
    else:
        options["launch_buttons"] = {}


def add_colab_advice(app: Sphinx, tree: nodes.document) -> None:
    """Colab lacks the library, and the package called replicate is someone else's."""
    address = app.config.html_theme_options.get("repository_url")
    if address and app.env.docname.startswith("notebooks/"):
        command = nodes.literal(text=f"%pip install git+{address}")
        advice = nodes.paragraph("", "In Colab, first run ", command, nodes.Text("."))
        next(tree.findall(nodes.section)).insert(1, advice)
