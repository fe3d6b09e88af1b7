"""A style of bibliography that labels and sorts the sources as the chapters cite them."""

from collections.abc import Iterable, Iterator

from pybtex.database import Entry, Person
from pybtex.plugin import register_plugin
from pybtex.style.formatting import unsrt
from pybtex.style.labels import BaseLabelStyle
from pybtex.style.sorting import BaseSortingStyle


def label_of(entry: Entry) -> str:
    """Return a label such as "Roweis and Saul, 2000" or "Tian et al., 2020a"."""
    people = entry.persons.get("author") or entry.persons.get("editor") or []
    names = [_surname(person) for person in people] or [entry.key]
    authors = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
    return f"{authors}, {entry.fields.get('year', 'no date')}"


def _surname(person: Person) -> str:
    return " ".join(str(word) for word in person.rich_prelast_names + person.rich_last_names)


class Labels(BaseLabelStyle):
    def format_labels(self, sorted_entries: Iterable[Entry]) -> Iterator[str]:
        return map(label_of, sorted_entries)


class ByLabel(BaseSortingStyle):
    def sorting_key(self, entry: Entry) -> str:
        return label_of(entry).casefold()


class AuthorYear(unsrt.Style):
    default_label_style = Labels
    default_sorting_style = ByLabel


def register_style() -> None:
    """Offer the style to ``bibtex_default_style``, under the name ``author_year``."""
    register_plugin("pybtex.style.formatting", "author_year", AuthorYear)
