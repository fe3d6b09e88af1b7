"""How a row of seeds and the sliding digit are labelled, and the map of a user's samples."""

import base64
import io
import json
import math

import numpy as np
import pytest
from browsing import PHONE, PHONE_TURNED, touch
from PIL import Image

from replicate.plots.interactive.drlim import sliding_digits
from replicate.plots.map_page import write_map_page
from replicate.plots.seeds import seed_row
from replicate.plots.style import panels


def test_a_row_of_seeds_marks_its_mean_as_such():
    _, (ax,) = panels()
    seed_row(ax, [1.0, 2.0, 6.0])
    seed_row(ax, [4.0], row=1)
    assert [list(line.get_xdata()) for line in ax.lines] == [[1, 2, 6], [3], [4]]
    assert [text.get_text() for text in ax.texts] == ["mean 3", "4"]


def test_the_sliding_digit_has_a_frame_and_its_controls_say_what_they_set():
    paths = {"one": np.ones((2, 3, 2)), "other": np.ones((2, 3, 2))}
    crowds = {"one": np.ones((5, 2)), "other": np.ones((5, 2))}
    figure = json.loads(sliding_digits([-3, 0, 3], np.zeros((2, 3, 8, 8)), paths, crowds))
    assert [control["label"] for control in figure["controls"]] == ["Example", "Shift in pixels"]
    address = figure["scenes"]["0,0"]["layout"]["images"][0]["source"]
    picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    shades = np.array(picture.convert("L"))
    assert shades[1:-1, 1:-1].min() == 255
    assert max(shades[[0, -1]].max(), shades[:, [0, -1]].max()) < 200


@pytest.mark.slow
@pytest.mark.thorough
def test_a_map_of_samples_follows_fingers_and_keys_and_keeps_its_view(browser, tmp_path):
    points = np.array([[-1.0, -1.0], [0.0, 0.0], [1.0, 1.0]])
    write_map_page(tmp_path / "map.html", ["low", "middle", "high"], points, None, None)
    page = browser.new_page(viewport=PHONE, has_touch=True)
    page.goto((tmp_path / "map.html").as_uri())

    def places():
        return page.evaluate("[0, 1].map(onScreen)")

    gap = math.dist(*places())
    for key in ("ArrowLeft", "ArrowRight", "+"):
        page.locator("canvas").press(key)
    assert page.locator("#card").inner_text() == "middle"
    assert math.dist(*places()) == pytest.approx(1.25 * gap)
    touch(page, [(150, 400), (125, 400), (100, 400)], [(250, 400), (275, 400), (300, 400)])
    assert math.dist(*places()) == pytest.approx(2.5 * gap)
    x, y = places()[1]
    touch(page, [(100, 400), (130, 420), (160, 440)])
    assert places()[1] == pytest.approx([x + 60, y + 40])

    before = places()
    for size in (PHONE_TURNED, PHONE):
        page.set_viewport_size(size)
        page.wait_for_function(f"width === {size['width']}")
    assert places() == before
