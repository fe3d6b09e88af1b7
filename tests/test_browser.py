"""The published edition in Chromium, from a folder and from a server's sub-path.

One build serves these tests, and those in test_site_*.py. `make test` opens a few pages, and the
rest are marked ``thorough``.
"""

import pkgutil
import re
from dataclasses import is_dataclass
from pathlib import Path
from urllib.parse import unquote, urldefrag

import nbformat
import pytest
from browsing import PHONE, overflow
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from replicate.claims import CLAIMS
from replicate.records import read_records
from replicate.runs.chapters import chapters
from replicate.runs.editions import Edition

pytest_plugins = ["site_fixtures"]
pytestmark = pytest.mark.slow

SOURCE = Path(__file__).parents[1]
PAGES = re.findall(r"(?:root|file): (\S+)", (SOURCE / "_toc.yml").read_text())
ADDRESS = "https://github.com/example/example"


def pages(*always):
    """Return every page as a parameter. All but the named ones are marked ``thorough``."""
    others = [
        pytest.param(name, marks=pytest.mark.thorough) for name in PAGES if name not in always
    ]
    return [*always, *others]


def on_disk(address):
    return Path(unquote(urldefrag(address).url.removeprefix("file://").split("?")[0]))


def article_of(site, name):
    html = (site / f"{name}.html").read_text("utf-8")
    return BeautifulSoup(html, "html.parser").select_one("article.bd-article")


def dead_links(page, site):
    links = set(page.eval_on_selector_all("a[href]", "links => links.map(a => a.href)"))
    dead = []
    for link in links:
        if not link.startswith("file:"):
            continue
        path = on_disk(link)
        anchor = unquote(urldefrag(link).fragment)
        exists = path.is_file() and path.is_relative_to(site)
        if not exists or (anchor and f'id="{anchor}"' not in path.read_text()):
            dead.append(link)
    return dead


def cut_off(page):
    """Equations and tables that would have to be scrolled, and equations too small to read."""
    return page.evaluate("""() => {
        document.querySelectorAll("details:not([class])").forEach((fold) => (fold.open = true));
        fitEquations();
        const boxes = [...document.querySelectorAll("article div.math, article table")];
        return boxes.filter((box) => box.scrollWidth > box.parentElement.clientWidth + 2 ||
            parseFloat(getComputedStyle(box).fontSize) < 10
        ).map((box) => box.outerHTML.slice(0, 200));
    }""")


def unlinked_chapters(page, name):
    text = page.evaluate("""() => {
        const copy = document.querySelector("article.bd-article").cloneNode(true);
        copy.querySelectorAll("a, pre, code, script, h1, h2, h3").forEach((node) => node.remove());
        return copy.textContent;
    }""")
    own = re.findall(r"/0?(\d+)_", name)
    return set(re.findall(r"[Cc]hapter (\d+)", text)) - set(own)


@pytest.mark.parametrize("name", pages("book/index", "book/claims", "notebooks/05_infonce"))
def test_a_page_works_from_a_folder_on_a_phone(visit, site, name):
    page = visit(name, size=PHONE)
    assert dead_links(page, site) == []
    assert overflow(page) == cut_off(page) == []
    assert not unlinked_chapters(page, name)
    assert page.locator("article .math:not(:has(mjx-container)), mjx-merror").count() == 0
    assert page.locator("article img:not([alt]), article img[alt$='.png']").count() == 0
    assert page.locator("article figure:not(:has(figcaption))").count() == 0
    page.eval_on_selector_all("article code", "quoted => quoted.forEach(code => code.remove())")
    prose = page.locator("article.bd-article").inner_text()
    assert not re.search(r"\{(glue|doc|cite)|\$\$|<Figure", prose)
    own = [on_disk(address) for address in page.fetched if "/_static/" not in address]
    assert 0 < sum(path.stat().st_size for path in own) <= 3_000_000
    assert page.faults == []


@pytest.mark.parametrize("name", pages("notebooks/01_springs"))
def test_a_page_loads_under_a_sub_path_in_the_dark(visit, name):
    page = visit(name, "server", theme="dark")
    expect(page.locator("html[data-theme=dark] article h1").first).to_be_visible()
    assert overflow(page) == cut_off(page) == []
    assert page.faults == []


def test_those_checks_can_fail(visit, site):
    page = visit("book/notation", size=PHONE)
    page.locator("article.bd-article").evaluate("""article => article.insertAdjacentHTML(
        "beforeend", `<p style="width: 500px"><a href="nowhere.html"></a>
        <a href="claims.html#nothing"></a>Chapter 3</p>
        <div class="math"><p style="min-width: 500px">x</p></div>`)""")
    with page.expect_console_message():
        page.evaluate("console.error('broken')")
    assert len(dead_links(page, site)) == 2
    assert overflow(page) and cut_off(page) and unlinked_chapters(page, "") == {"3"}
    assert page.faults == ["broken"]


def test_the_site_names_its_address_keeps_a_record_as_text_and_holds_no_solution(site):
    runs = (site / "book/runs.html").read_text()
    assert "&lt;script&gt;x&lt;/script&gt; | {download}`/_toc.yml` **$a$**" in runs
    assert "6 of 6 numbers agree" in runs
    chapter = (site / "notebooks/01_springs.html").read_text()
    assert "google.com/github/example/example/blob/main/notebooks/01_springs.ipynb" in chapter
    assert f"{ADDRESS}/blob/main/notebooks/01_springs.ipynb" in chapter
    assert "make lab" in re.sub(r"<[^>]*>", "", chapter)
    assert "under CC BY 4.0" in chapter
    assert ADDRESS in (site / "book/install.html").read_text()
    handouts = [path for path in site.rglob("*.ipynb") if path.stem[0].isalpha()]
    assert len(handouts) == 4
    assert not any("SOLUTION" in path.read_text() for path in handouts)


@pytest.mark.parametrize("chapter", chapters())
def test_a_page_has_each_caption_once_and_its_citations_and_boxes(site, chapter):
    path = Edition(SOURCE).notebook(chapter)
    cells = nbformat.read(path, 4).cells
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    article = article_of(site, f"notebooks/{path.stem}")
    captions = [caption.text for caption in article.select("figcaption .caption-text")]
    assert len(captions) == sum("mystnb" in cell.metadata for cell in cells)
    assert len(article.select("figcaption .caption-number")) == len(captions)
    for caption in captions:
        assert article.text.count(caption) == 1
    citations = re.findall(r"\d{4}[ab]?\)?\]\(http", text)
    assert len(article.select("a[href*='bibliography.html#']")) == len(citations) > 0
    assert len(article.select(".admonition.warning")) == text.count("common misreading")
    assert "install_on_colab" not in article.text


@pytest.mark.thorough
def test_equations_render(visit):
    equations = visit("notebooks/05_infonce").locator("div.math mjx-container")
    assert equations.count() >= 8
    assert equations.first.bounding_box()["height"] > 10


@pytest.mark.thorough
def test_the_front_page_has_its_findings_on_one_screen_and_each_picture_leads_on(visit):
    page = visit("book/index", size={"width": 1440, "height": 900})
    cards = page.locator(".finding")
    assert cards.count() == 6
    assert "not replicated" in cards.filter(has_text="prediction").inner_text()
    expect(cards.last).to_be_in_viewport(ratio=1)
    picture = cards.nth(1).locator("img").get_attribute("alt")
    cards.nth(1).click(position={"x": 50, "y": 50})
    page.wait_for_url("**/06_stl10.html#*")
    page.wait_for_selector("html[data-fitted] .is-playable", timeout=60_000)
    expect(page.get_by_alt_text(picture)).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize(
    ("name", "words", "section"),
    [
        ("06_stl10", "5's bound", "05_infonce.html#the-loss-gives-a-lower-bound-with-a-ceiling"),
        ("03_shifts", "2's softer", "02_mnist.html#a-softer-push-separates-the-digits-better"),
        ("02_mnist", "1's springs", "01_springs.html#there-are-two-kinds-of-spring"),
        ("04_norb", "1's ring", "01_springs.html#free-points-settle-where-the-forces-cancel"),
        ("03_shifts", "2, though", "02_mnist.html"),
    ],
)
def test_a_mention_of_a_chapters_thing_leads_to_its_section(site, name, words, section):
    links = article_of(site, f"notebooks/{name}").select("a")
    found = set()
    for link in links:
        if words in f"{link.text}{link.next_sibling}".replace("\u2019", "'"):
            found.add(link["href"])
    assert found == {section}


@pytest.mark.thorough
def test_a_stacked_table_gives_each_value_its_own_label(visit):
    page = visit("book/bibliography", size=PHONE)
    names = ["Width", "Note", "Core view", "untrained", "Full graph", "untrained"]
    head = "".join(f"<th>{name}</th>" for name in names)
    row = "".join(f"<td><p>{value}</p></td>" for value in ["2", "", "0.4", "0.5", "0.6", "0.7"])
    table = f"<div><table><thead><tr>{head}</thead><tr>{row}</table></div>"
    page.locator("article.bd-article").evaluate("(node, table) => node.innerHTML = table", table)
    page.add_style_tag(content="th { min-width: 100px }")
    page.evaluate("fitTables()")
    cells = page.locator("td:visible").all()
    assert [cell.get_attribute("data-column") for cell in cells] == [
        "Width",
        "Core view",
        "untrained (beside Core view)",
        "Full graph",
        "untrained (beside Full graph)",
    ]
    assert len({cell.bounding_box()["y"] for cell in cells}) == 5


def test_the_reference_has_plain_names_and_each_source_its_own_label_and_address(site):
    text = article_of(site, "book/reference/estimators").text
    assert "loss_curve_" in text and "ArrayLike" in text and "_SupportsArray" not in text
    entries = [entry.text for entry in article_of(site, "book/bibliography").select(".citation")]
    assert len(entries) == sum("https://" in entry for entry in entries) > 20
    assert [sum(f"2020{letter}" in entry for entry in entries) for letter in "ab"] == [1, 1]
    assert "Tian et al., 2020a" in article_of(site, "book/index").text


def test_the_bibliography_is_labelled_as_the_chapters_cite(site):
    entries = article_of(site, "book/bibliography").select(".citation")
    labels = {entry["id"]: entry.select_one(".label").text.strip("[]") for entry in entries}
    assert list(labels.values()) == sorted(labels.values(), key=str.casefold)
    cited = set()
    for notebook in chapters().values():
        for link in article_of(site, f"notebooks/{notebook}").select("a[href*='graphy.html#']"):
            label = labels[urldefrag(link["href"]).fragment]
            assert label.endswith(link.text.replace("\xa0", " "))  # or only the year is the link
            cited.add(label)
    assert {"Tian et al., 2020a", "Roweis and Saul, 2000"} <= cited


@pytest.mark.parametrize("name", [name for name in PAGES if re.match("book/reference/[^i]", name)])
def test_the_reference_has_plain_types_and_describes_each_field_and_links_to_its_source(site, name):
    article = article_of(site, name)
    assert not re.search(
        r"~\w+\.|Alias for field|<function|<factory|Annotated|\.abc\.", article.text
    )
    assert not article.select("dl.attribute")
    for entry in article.select("dl.function, dl.class"):
        source, anchor = urldefrag(entry.dt.select_one("a:has(.viewcode-link)")["href"])
        assert f'id="{anchor}"' in (site / "book/reference" / source).read_text("utf-8")
        described = pkgutil.resolve_name(entry.dt["id"])
        has_fields = is_dataclass(described) or hasattr(described, "_fields")
        if has_fields and entry.dt.select(".sig-param"):  # else the page keeps some private
            listed = {field.text for field in entry.select(".field-list strong")}
            assert set(described.__annotations__) <= listed


@pytest.mark.thorough
def test_copying_an_example_gives_only_its_code(visit):
    permissions = ["clipboard-read", "clipboard-write"]
    page = visit("book/reference/losses", "server", permissions=permissions)
    example = page.locator(".highlight", has_text=">>>").first
    example.hover()
    example.get_by_role("button").click()
    shown = example.locator("pre").inner_text().splitlines()
    code = [line[4:] for line in shown if line.startswith((">>> ", "... "))]
    assert page.evaluate("navigator.clipboard.readText()").strip().splitlines() == code


def test_each_claim_shows_every_seed_and_links_to_its_section(visit):
    page = visit("book/claims")
    records = read_records(SOURCE / "book/results")
    tested = [claim for claim in CLAIMS if claim.test]
    for claim in tested:
        card = page.locator("#" + re.sub("[._]", "-", claim.id))
        record = records.get(claim.record_name)
        if record is None:
            assert "not run" in card.inner_text()
        for name in claim.test.names if record else []:
            values = ", ".join(f"{value:.3g}" for value in record.values(name))
            assert f"{name} {values}" in card.inner_text()
        link = card.get_by_role("link", name="Chapter").get_attribute("href")
        assert f"{chapters()[claim.chapter]}.html#" in link
