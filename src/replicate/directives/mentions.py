"""Making each mention of another chapter a link."""

import re

from docutils import nodes
from sphinx.application import Sphinx

from replicate.directives.anchors import section_about

# Such as "Chapter 3", "chapters 2, 3 and 6" or "chapters 5 to 9"
MENTION = re.compile(r"\b[Cc]hapters? \d+(?:(?:,? and |,? or | to |, )\d+\b(?![.,]\d))*")
LINK_TEXT = re.compile(r"(?:[Cc]hapter )?(\d+)")  # each part of a mention that becomes a link
POSSESSIVE = re.compile(r"['\u2019]s\s+([\w\s-]+)")  # the words up to the next punctuation
LEFT_ALONE = (nodes.reference, nodes.title, nodes.literal, nodes.FixedTextElement, nodes.raw)


def link_chapters(app: Sphinx, tree: nodes.document, page: str) -> None:
    """Turn each mention of another chapter in the page's prose into a link.

    A mention such as "chapter 5's bound" leads to the section on that thing, if there is one.
    """
    chapters = _other_chapters(app, page)
    for text in list(tree.findall(nodes.Text)):
        if _is_prose(text):
            _link_mentions(app, page, text, chapters)


def _other_chapters(app: Sphinx, page: str) -> dict[str, str]:
    """Return the page of each chapter but this one, by its number."""
    chapters = {}
    for name in app.env.found_docs - {page}:
        match = re.fullmatch(r"notebooks/(\d+)_.*", name)
        if match:
            chapters[str(int(match[1]))] = name
    return chapters


def _is_prose(text: nodes.Text) -> bool:
    ancestor = text.parent
    while ancestor is not None:
        if isinstance(ancestor, LEFT_ALONE):
            return False
        ancestor = ancestor.parent
    return True


def _link_mentions(app: Sphinx, page: str, text: nodes.Text, chapters: dict[str, str]) -> None:
    parts: list[nodes.Node] = []
    position = 0
    for mention in MENTION.finditer(text):
        for match in LINK_TEXT.finditer(text, mention.start(), mention.end()):
            chapter = chapters.get(match[1])
            if chapter is None:
                continue
            address = app.builder.get_relative_uri(page, chapter)
            possessive = POSSESSIVE.match(_text_after(text, match.end()))
            if possessive:
                address += section_about(app, chapter, possessive[1])
            parts.append(nodes.Text(text[position : match.start()]))
            parts.append(nodes.reference("", match[0], refuri=address, internal=True))
            position = match.end()
    if parts:
        parts.append(nodes.Text(text[position:]))
        text.parent.replace(text, parts)


def _text_after(text: nodes.Text, position: int) -> str:
    """Return the rest of the paragraph, which a line break or emphasis puts in further nodes."""
    siblings = text.findall(include_self=False, descend=False, siblings=True)
    return text[position:] + "".join(sibling.astext() for sibling in siblings)
