"""What the tests in a browser share. Their fixtures are in site_fixtures.py."""

PHONE = {"width": 390, "height": 800}
PHONE_TURNED = {"width": 800, "height": 390}


def overflow(page):
    """What sticks out of the screen, unless it lies in a box of its own that scrolls."""
    return page.evaluate("""() => {
        const scrolls = (node) => node.tagName !== "ARTICLE" &&
            (/auto|scroll/.test(getComputedStyle(node).overflowX) || scrolls(node.parentElement));
        const wide = [...document.querySelectorAll("article.bd-article *")].filter((node) =>
            node.getBoundingClientRect().right > innerWidth + 1 && !scrolls(node.parentElement) &&
            !node.closest("mjx-assistive-mml, .js-plotly-tester, svg"));
        if (document.documentElement.scrollWidth > innerWidth) wide.push(document.body);
        return wide.map((node) => node.outerHTML.slice(0, 100));
    }""")


def touch(page, *paths):
    """Move a finger along each path of (x, y) places, all at once."""
    session = page.context.new_cdp_session(page)
    for step, places in enumerate(zip(*paths, strict=True)):
        points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
