"""Fixtures for real Chromium. Most tests need only `tab`: `tab.open("compare").open_sample()`."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from cartcore.io.dicom.writer import dicom_zip
from tests.browser.driver import Server, Tab, launch_chromium

WINDOW = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="package")
def chromium():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="package")
def usual_profile(chromium):
    """Shared, so that Streamlit's scripts are fetched and compiled once."""
    return chromium.new_context(**WINDOW)


@pytest.fixture
def new_tab(chromium, usual_profile, server):
    """Opens a tab. A `stranger` has a browser profile, and so cookies, of their own, which a
    second tab `beside` theirs shares.

    Afterwards, no tab may have met an error, even a passing one, or have asked
    anything of another machine.
    """
    tabs = []
    with ExitStack() as opened:

        def open_tab(server=server, stranger=False, beside=None):
            profile = beside.page.context if beside else usual_profile
            if stranger and not beside:
                profile = chromium.new_context(**WINDOW, ignore_https_errors=True)
                opened.callback(profile.close)
            tabs.append(Tab(profile, server, stranger))
            opened.callback(tabs[-1].page.close)
            return tabs[-1]

        yield open_tab
    for saved in server.data.glob("edits/*"):
        saved.unlink()
    for tab in tabs:
        own = (f"{tab.server.url}/", tab.server.url.replace("http", "ws") + "/", "blob:", "data:")
        assert [url for url in tab.requests if not url.startswith(own)] == []
        assert tab.errors == []
        assert "Uncaught app" not in tab.server.log.read_text()[tab.log_start :]


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture(scope="package")
def knee_zip(knee, tmp_path_factory):
    """The small simulated knee, as a zip of DICOM files."""
    path = tmp_path_factory.mktemp("scans") / "knee.zip"
    path.write_bytes(dicom_zip(knee.series))
    return path
