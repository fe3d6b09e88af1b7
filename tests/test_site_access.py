"""The site by keyboard and by touch, and what axe-core finds in it."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from browsing import PHONE, overflow
from playwright.sync_api import expect

pytest_plugins = ["site_fixtures"]
pytestmark = [pytest.mark.slow, pytest.mark.thorough]

KINDS_OF_PAGE = [
    "book/index",
    "notebooks/01_springs",
    "book/claims",
    "docs/publishing",
    "book/reference/losses",
    "book/bibliography",
    "_modules/replicate/losses/springs",
    "search",
]
# To save time, axe sees the frame on the front page only, and few of the things that repeat.
REPEATS = [
    ".cell ~ .cell .highlight",
    ".claim ~ .claim",
    ".citation ~ .citation",
    "section ~ section dl",
]


def serious_faults(page, context, rules):
    """Return the rule, the markup and the reason for each serious fault that axe-core finds."""
    return page.evaluate(
        """async ([context, runOnly]) => {
            const options = { runOnly, preload: false, resultTypes: ["violations"] };
            const { violations } = await axe.run(context, options);
            return violations.flatMap(({ id, nodes }) => nodes
                .filter(({ impact }) => impact === "serious" || impact === "critical")
                .map(({ html, failureSummary }) => [id, html.slice(0, 150), failureSummary]));
        }""",
        [context, rules],
    )


@pytest.mark.parametrize("name", KINDS_OF_PAGE)
def test_axe_finds_nothing_serious_in_either_theme(revisit, name):
    page = revisit(name)
    if name == "search":
        page.evaluate("Search.performSearch('info_nce')")
    if "reference" in name:  # on a phone, after a link to one name
        page.set_viewport_size(PHONE)
        page.evaluate("location.hash = 'replicate.losses.contrastive_loss'")
    page.add_style_tag(content="* { transition: none !important }")
    context = {"include": ["html" if name == "book/index" else "main"], "exclude": REPEATS}
    page.evaluate(Axe().axe_script)
    faults = serious_faults(page, context, ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"])
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("html[data-theme=dark]")
    faults += serious_faults(page, context, ["color-contrast", "link-in-text-block"])
    assert faults == []


def test_tab_goes_through_a_whole_chapter_and_keys_work_on_a_figure(revisit):
    page = revisit("notebooks/01_springs")
    page.add_style_tag(content="html { scroll-behavior: auto !important }")
    page.evaluate("addEventListener('focusin', ({ target }) => (target.dataset.reached = ''))")
    last_link = page.locator(".prev-next-area a").last
    for _ in range(300):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.matches('.right-next')"):
            break
    expect(last_link).to_be_focused()
    stops = page.locator("article :is(.enlarge, .playable :is(input, button), summary):visible")
    assert stops.count() == stops.and_(page.locator("[data-reached]")).count() > 5

    figure = page.get_by_role("button", name="Enlarge").first
    figure.press("Enter")
    expect(page.get_by_role("dialog", name="Enlarged")).to_be_visible()
    page.keyboard.press("Escape")
    expect(figure).to_be_focused()
    before = page.evaluate("scrollY")
    page.keyboard.press("PageDown")
    page.wait_for_function(f"scrollY > {before} + 300")
    assert page.faults == []


def test_the_search_is_in_sight_on_a_page_far_down_the_contents(revisit):
    page = revisit("book/bibliography")
    sidebar = page.locator(".bd-sidebar-primary")
    expect(sidebar.get_by_role("link", name="Bibliography")).to_be_in_viewport()
    expect(sidebar.get_by_role("button", name="Search")).to_be_in_viewport(ratio=1)


def test_on_a_phone_a_tap_enlarges_a_figure_and_a_choice_closes_the_drawer(visit):
    page = visit("notebooks/07_negatives", size=PHONE, theme="dark", has_touch=True)
    page.locator("article figure img").last.tap()
    assert page.locator("dialog[open] img").bounding_box()["width"] > 700 and overflow(page) == []
    page.get_by_role("button", name="Close").tap()
    page.locator("button.secondary-toggle:visible").click()
    page.locator("dialog[open]").get_by_role("link", name="Exercises").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.get_by_role("heading", name="Exercises")).to_be_in_viewport()


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("size", [None, PHONE])
def test_focus_is_visible_wherever_tab_goes(visit, size, theme):
    page = visit("book/index", size=size, theme=theme)
    outline = """() => {
        const { outlineStyle, outlineWidth } = getComputedStyle(document.activeElement);
        if (document.activeElement === document.body) return "no focus";
        return [outlineStyle, outlineWidth].join();
    }"""
    outlines = set()
    for _ in range(70):
        page.keyboard.press("Tab")
        outlines.add(page.evaluate(outline))
    assert outlines - {"no focus"} == {"solid,3px"}
