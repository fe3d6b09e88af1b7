"""The site's search, in Chromium."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

pytest_plugins = ["site_fixtures"]
pytestmark = pytest.mark.slow


def results(page, query):
    """Search on the open page, and return the address and the text of each result."""
    page.evaluate("query => Search.performSearch(query)", query)
    return page.eval_on_selector_all(
        "#search-results li", "items => items.map(item => [item.firstChild.href, item.innerText])"
    )


@pytest.mark.parametrize("place", ["folder", pytest.param("server", marks=pytest.mark.thorough)])
def test_search_finds_sections_and_marks_the_term(visit, place):
    page = visit("search", place)
    page.locator(".bd-search-container input").fill("memory bank")
    page.keyboard.press("Enter")
    found = page.locator("#search-results li", has_text="A bank remembers")
    expect(found.locator("p mark").first).to_have_text(re.compile("memory|bank", re.I))
    found.get_by_role("link").click()
    expect(page.get_by_role("heading", name="A bank remembers")).to_be_in_viewport(timeout=60_000)
    assert page.faults == []


@pytest.mark.thorough
def test_a_query_is_only_text(revisit):
    page = revisit("search")
    page.goto(f"{page.url}?{urlencode({'q': '<img src=x onerror=alert(1)>'})}")
    expect(page.locator("#search-results")).to_contain_text("No results")
    assert results(page, "qq( [zz\\*") == []
    assert results(page, "--no-crops")
    assert page.faults == []


@pytest.mark.thorough
def test_search_forgives_and_puts_the_thing_itself_first(revisit):
    page = revisit("search")
    among_first_three = {
        '"memory bank"': "#a-bank-remembers",
        "memory-bank": "#a-bank-remembers",
        "What is a memory bank?": "#a-bank-remembers",
        "azimuth?": "04_norb.html",
        "temperatures": "#the-temperature-decides",
        "temperat": "#the-temperature-decides",
        "temprature": "#the-temperature-decides",
        "NCE": "#on-a-small-bank-nce-does-as-well",
        "STL-10": "06_stl10.html",
    }
    for query, place in among_first_three.items():
        assert any(place in address for address, _ in results(page, query)[:3]), query
    first = {
        "info_nce": ("#replicate.losses.info_nce", "InfoNCE"),
        "info_nce()": ("#replicate.losses.info_nce", "InfoNCE"),
        "replicate.losses.info_nce": ("#replicate.losses.info_nce", "InfoNCE"),
        "drlim.norb.lle": ("#drlim-norb-lle", "Every claim"),
    }
    for query, (place, word) in first.items():
        address, text = results(page, query)[0]
        assert address.endswith(place) and word in text, query
    results(page, "NCE")
    marks = page.locator("#search-results mark").all_text_contents()
    assert marks and all(mark.lower().startswith("nce") for mark in marks)
    assert results(page, "?!") == results(page, "zzzzzz constructor") == []
    assert page.faults == []
