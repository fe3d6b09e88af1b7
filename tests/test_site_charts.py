"""The figures to play with, in Chromium: by mouse, by touch, and as the screen turns."""

import math
import re
from pathlib import Path

import pytest
from browsing import PHONE, PHONE_TURNED, overflow, touch
from playwright.sync_api import expect

pytest_plugins = ["site_fixtures"]
pytestmark = pytest.mark.slow

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
WITH_CHARTS = [path.stem for path in NOTEBOOKS if "show_interactive(" in path.read_text("utf-8")]
ANGLES = "anglesOf(document.querySelector('.chart'))"


def drawn(page, expression):
    """Evaluate JavaScript in which ``chart`` is the page's interactive figure."""
    return page.locator(".playable .chart").evaluate(f"chart => {expression}")


def middle_of_chart(page):
    """Bring the chart to the middle of the screen, and return where its middle then is."""
    drawn(page, "chart.scrollIntoView({behavior: 'instant', block: 'center'})")
    box = page.locator(".chart").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def view_of(page):
    """Return the chart's width, and the ranges of its axes or else the camera's place."""
    return drawn(
        page,
        """{
            const layout = chart._fullLayout;
            if (layout.scene) return [layout.width, ...Object.values(currentCamera(chart).eye)];
            const axes = Object.keys(layout).filter((key) => /^[xy]axis/.test(key));
            return [layout.width, ...axes.flatMap((axis) => layout[axis].range)];
        }""",
    )


def turn_screen(page, size):
    width = drawn(page, "chart._fullLayout.width")
    page.set_viewport_size(size)
    page.wait_for_function(f"document.querySelector('.chart')._fullLayout.width !== {width}")


@pytest.mark.thorough
@pytest.mark.parametrize("size", [None, PHONE])
def test_turn_it_yourself_leads_to_the_cylinder_and_the_wheel_scrolls_past_it(visit, size):
    page = visit("book/index", size=size)
    page.get_by_role("link", name="Turn it yourself").click()
    page.wait_for_selector("html[data-fitted] .is-playable", timeout=60_000)
    expect(page.locator(".is-playable .chart")).to_be_in_viewport(ratio=0.9)
    page.locator(".chart").hover()
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 300)
    page.wait_for_function(f"scrollY > {before} + 100")


@pytest.mark.thorough
def test_controls_and_picture_agree_after_back(visit):
    page = visit("notebooks/05_infonce")
    page.get_by_label("Negatives, k").fill("0")
    page.locator("article a[href*=bibliography]").first.click()
    page.go_back()
    expect(page.locator(".is-playable")).to_be_visible()
    candidates = 8 * 2 ** int(page.get_by_label("Negatives, k").input_value())
    assert drawn(page, "chart.data[1].y[0]") == round(math.log(candidates), 3)


def test_the_ring_grows_with_the_margin_and_plays(revisit):
    page = revisit("notebooks/01_springs")
    width = "Math.max(...chart.data[1].x) - Math.min(...chart.data[1].x)"
    widths = []
    for place in ("0", "2", "5"):
        page.get_by_label("Margin", exact=True).fill(place)
        widths.append(drawn(page, width))
    assert widths[0] < 0.01 < widths[1] < widths[2] / 2
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_label("Step", exact=True)).to_have_value(re.compile(r"^[2-9]$|^[12]\d$"))
    assert drawn(page, width) != widths[2]
    assert page.faults == []


@pytest.mark.thorough
def test_the_map_forms_and_shows_the_digit_under_the_pointer(revisit):
    page = revisit("notebooks/02_mnist")
    canvas = page.locator(".playable > canvas")
    trained = drawn(page, "chart.data[0].x")
    pictures = []
    page.locator(".playable").scroll_into_view_if_needed()
    for trace in page.locator(".scatterlayer .trace").all():
        dot = trace.locator(".point").last.bounding_box()
        page.mouse.move(0, 0)
        expect(canvas).to_be_hidden()
        page.mouse.move(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
        expect(canvas).to_be_visible()
        pictures.append(canvas.evaluate("canvas => canvas.toDataURL()"))
    assert len(set(pictures)) == 2
    page.get_by_label("Step", exact=True).fill("0")
    assert drawn(page, "chart.data[0].x") != trained
    assert page.faults == []


@pytest.mark.thorough
def test_a_sliding_digit_crosses_one_map_and_stays_put_on_the_other(revisit):
    page = revisit("notebooks/03_shifts")
    places = []
    pictures = set()
    for place in ("0", "12"):
        page.locator(".playable").get_by_role("slider").fill(place)
        places.append(drawn(page, "[3, 5].map(n => [chart.data[n].x[0], chart.data[n].y[0]])"))
        pictures.add(drawn(page, "chart.layout.images[0].source"))
    on_pixel_graph, on_prior_graph = map(math.dist, *places)
    assert on_pixel_graph > 5 * on_prior_graph
    assert len(pictures) == 2
    assert page.faults == []


@pytest.mark.thorough
def test_the_cylinder_turns_and_takes_another_colour(revisit):
    page = revisit("notebooks/04_norb")
    for name, highest in {"elevation": 70, "lighting": 5, "azimuth": 340}.items():
        page.get_by_label("Colour by").select_option(label=name)
        assert drawn(page, "Math.max(...chart.data[0].marker.color)") == highest
    eye = drawn(page, "chart.layout.scene.camera.eye")
    x, y = middle_of_chart(page)
    page.mouse.move(x - 20, y)
    page.mouse.move(x, y, steps=3)
    page.mouse.down()
    for pixels in range(20, 300, 20):  # a busy browser drops some moves
        page.mouse.move(x - pixels, y)
        if math.dist(view_of(page)[1:], eye.values()) > 0.3:
            break
    page.mouse.move(0, y)  # a drag may end outside the chart
    page.mouse.up()
    turned = view_of(page)
    assert math.dist(turned[1:], eye.values()) > 0.3
    page.get_by_label("Colour by").select_option(label="elevation")
    page.wait_for_function("document.querySelector('.chart').data[0].marker.cmax < 100")
    assert view_of(page) == pytest.approx(turned, abs=0.01)
    assert page.faults == []


@pytest.mark.thorough
def test_the_bound_rises_with_the_negatives_and_stays_under_its_ceiling(revisit):
    page = revisit("notebooks/05_infonce")
    tops = []
    for place, ceiling in {"0": 2.079, "7": 6.931}.items():
        page.get_by_label("Negatives, k").fill(place)
        assert drawn(page, "chart.data[1].y[0]") == ceiling
        tops.append(drawn(page, "Math.max(...chart.data[3].y)"))
    assert tops[0] <= 2.079 < tops[1] <= 6.931
    assert page.faults == []


@pytest.mark.thorough
def test_a_picture_retrieves_other_photographs_before_and_after_training(revisit):
    page = revisit("notebooks/06_stl10")
    shown = []
    for picture, moment in (("0", "after"), ("0", "before"), ("3", "before")):
        page.get_by_label("Picture", exact=True).fill(picture)
        page.get_by_role("combobox", name="Encoders").select_option(label=f"{moment} training")
        shown.append(drawn(page, "chart.layout.images.map(image => image.source)"))
    queries, matches = zip(*shown, strict=True)
    assert queries[0] == queries[1] != queries[2] and len(set(matches)) == 3
    assert page.faults == []


@pytest.mark.thorough
def test_the_diagram_counts_pairs_by_views_and_graph(revisit):
    page = revisit("notebooks/08_many_views")
    expected = {
        ("2", "full graph"): "001",
        ("3", "core view"): "0000112",
        ("3", "full graph"): "0001113",
        ("4", "full graph"): "000011111133336",
    }
    for (views, graph), counts in expected.items():
        page.get_by_role("combobox", name="Views").select_option(label=views)
        page.get_by_role("combobox", name="Graph").select_option(label=graph)
        labels = page.locator(".annotation-text").all_text_contents()
        assert "".join(sorted(filter(str.isdigit, labels))) == counts
    assert page.faults == []


@pytest.mark.thorough
def test_print_shows_the_static_picture(revisit):
    page = revisit("notebooks/01_springs")
    expect(page.locator(".is-playable img")).to_be_hidden()
    page.emulate_media(media="print")
    expect(page.locator(".is-playable img")).to_be_visible()
    expect(page.locator(".playable")).to_be_hidden()
    page.emulate_media(media="screen")


# This comes last, since it leaves the shared pages at the size of a phone.
@pytest.mark.thorough
@pytest.mark.parametrize("name", WITH_CHARTS)
def test_a_chart_keeps_its_view_as_a_phone_turns_and_a_swipe_scrolls_past_it(revisit, name):
    page = revisit(f"notebooks/{name}")
    turn_screen(page, PHONE)
    if page.get_by_label("Tilt").count():
        page.get_by_role("slider", name="Turn").fill("45")
        page.wait_for_function(f"Math.abs({ANGLES}.turn - 45) < 0.01")
        x, y = middle_of_chart(page)
        touch(page, [(x - step, y) for step in range(0, 101, 25)])
        page.wait_for_function(f"{ANGLES}.turn > 95")
        page.get_by_label("Tilt").fill("10")
        page.wait_for_function(f"Math.abs({ANGLES}.tilt - 10) < 0.01")
    view = view_of(page)
    turn_screen(page, PHONE_TURNED)
    assert drawn(page, "chart.clientHeight") < PHONE_TURNED["height"]
    turn_screen(page, PHONE)
    assert overflow(page) == []

    x, y = middle_of_chart(page)
    before = page.evaluate("scrollY")
    touch(page, [(x, y - step) for step in range(0, 151, 30)])
    page.wait_for_function(f"scrollY > {before} + 100")
    assert view_of(page) == pytest.approx(view, abs=0.01)
    assert page.faults == []
