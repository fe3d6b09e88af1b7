"""The published edition, built once for all the tests and workers, and a way to visit it."""

import os
import re
import threading
from contextlib import contextmanager
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from filelock import FileLock
from playwright.sync_api import expect

from replicate.cli import main
from replicate.records import read_record, write_record
from replicate.runs.editions import Edition, copy_sources


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


def build(root, folder):
    """Build the book as a fork's workflow does, with a record that someone has sent in."""
    copy_sources(root, folder)
    config = folder / "_config.yml"
    config.write_text(re.sub(r"(?m)^  url: .*", '  url: ""', config.read_text()))
    sent = read_record(Edition(folder).record("springs"))
    sent.hardware = "<script>x</script> | {download}`/_toc.yml` **$a$**\n# b"
    write_record(sent, Edition(folder).elsewhere / "sent.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("GITHUB_SERVER_URL", "https://github.com")
        patch.setenv("GITHUB_REPOSITORY", "example/example")
        assert main(["book"]) == 0


@pytest.fixture(scope="module")
def site(browser, root, tmp_path_factory):
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a folder within the run's
        shared = shared.parent
    html = shared / "the site/_build/html"
    with FileLock(shared / "site.lock"):
        if not html.exists():
            build(root, html.parents[1])
    return html


@pytest.fixture(scope="module")
def addresses(site):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site.parents[1]))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sub_path = f"http://127.0.0.1:{server.server_port}/_build/html/"
    yield {"folder": f"{site.as_uri()}/", "server": sub_path}
    server.shutdown()


@contextmanager
def visits(browser, addresses):
    """Give a function that opens a page, and close the pages afterwards.

    A page's ``faults`` list each error, and each request that would leave the book.
    """
    pages = []

    def open_page(name, place="folder", size=None, theme="light", **device):
        base = addresses[place]
        page = browser.new_page(**device)
        pages.append(page)
        page.faults = []
        page.fetched = set()

        def check_console(message):
            if message.type == "error":
                page.faults.append(message.text)

        def check_request(request):
            if request.url.startswith(base):
                page.fetched.add(request.url)
            elif not request.url.startswith(("data:", "blob:")):
                page.faults.append(f"left the book: {request.url}")

        page.on("request", check_request)
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("console", check_console)
        if size:
            page.set_viewport_size(size)
        page.emulate_media(color_scheme=theme)
        page.goto(f"{base}{name}.html")
        page.wait_for_selector("html[data-fitted]")
        expect(page.locator(".is-playable")).to_have_count(
            page.locator("script.interactive").count(), timeout=60_000
        )
        return page

    yield open_page
    for page in pages:
        page.close()


@pytest.fixture
def visit(browser, addresses):
    with visits(browser, addresses) as open_page:
        yield open_page


@pytest.fixture(scope="module")
def revisit(browser, addresses):
    """Open a page once for all of a file's tests, since a chapter takes seconds to load."""
    with visits(browser, addresses) as open_page:
        yield cache(partial(open_page, has_touch=True))
