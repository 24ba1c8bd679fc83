"""The fixtures of the tests that drive Chromium."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.rig import PATIENCE
from tests.support.web.browser import DESKTOP, enclosed_chromium

expect.set_options(timeout=PATIENCE * 1000)


# Not for the whole run: while Playwright is open, no other test could start an event loop.
@pytest.fixture(scope="module")
def chromium():
    with enclosed_chromium() as made:
        yield made


@pytest.fixture
def open_page(chromium, home):
    """A function that opens the dashboard in a new tab, whose console must stay free of errors."""
    pages = []

    def opened(device=DESKTOP):
        pages.append(stack.enter_context(chromium.tab(chromium.serve(home), **device)))
        return pages[-1]

    with ExitStack() as stack:
        yield opened
        assert [error for page in pages for error in page.errors] == []
