"""The page that goes through the papers' results, against the claims, records and figures."""

import re
from pathlib import Path

import pytest

from replicate.claims import CLAIMS
from replicate.directives.evidence import figure_cell
from replicate.publishing.notebook_file import read_notebook
from replicate.records import read_records
from replicate.runs.editions import Edition

BOOK = Edition(Path(__file__).parents[1])
PAGE = (BOOK.root / "book/papers.md").read_text("utf-8")
_, DRLIM, CMC = PAGE.split("\n## ")


def sections(text):
    return dict(re.findall(r"(?ms)^### ([^:]+):(.*?)(?=^### |\Z)", text))


def listed_ids(text):
    return " ".join(re.findall(r"{verdict-list} (.*)", text)).split()


def test_it_has_drlims_ten_figures_and_cmcs_twelve_results():
    assert list(sections(DRLIM)) == [f"Figure {number}" for number in range(1, 11)]
    assert len(sections(CMC)) == 12
    for text in [*sections(DRLIM).values(), *sections(CMC).values()]:
        has_counterpart = "{counterpart}" in text or "{beside-paper}" in text
        assert has_counterpart != ("We have no counterpart" in text)


def test_it_lists_only_claims_that_exist():
    assert set(listed_ids(PAGE)) <= {claim.id for claim in CLAIMS}


@pytest.mark.parametrize("claim", [c for c in CLAIMS if c.kind == "paper"], ids=lambda c: c.id)
def test_a_claim_of_the_papers_stands_under_the_result_that_it_names(claim):
    by_result = sections(DRLIM if claim.id.startswith("drlim") else CMC)
    results = {"Tables 1 and 8": ["Table 1", "Table 8"], "Appendix B.1": ["Figure 6"]}
    results["Tables 7 and 8"] = ["Table 7", "Table 8"]
    for result in results.get(claim.paper_result, [claim.paper_result]):
        assert claim.id in listed_ids(by_result[result])


def test_each_measurement_beside_the_papers_is_in_its_record():
    records = read_records(BOOK.results)
    wanted = re.findall(r"(?m)\| ([\w.]+):(\w+)$", PAGE)
    assert len(wanted) > 20
    assert [pair for pair in wanted if pair[1] not in records[pair[0]].names] == []


@pytest.mark.parametrize("page", ["papers", "index", "introduction"])
def test_each_picture_is_found_by_its_caption(page):
    text = (BOOK.root / f"book/{page}.md").read_text("utf-8")
    chapter_of = {claim.id: claim.chapter for claim in CLAIMS}
    wanted = re.findall(r"{(?:counterpart|finding)} (\S+) (.*)", text)
    assert wanted
    for name, words in wanted:
        notebook = read_notebook(BOOK.notebook(chapter_of.get(name, name)))
        caption = figure_cell(notebook, words).metadata.mystnb.figure.caption
        assert re.search(rf"{re.escape(words)}\b", caption)
