from urllib.parse import urlsplit

import pytest

from cogdiag.app.server import serving


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The system's folder for temporary files, as the server sees it."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture
def address(temporary):
    """That of a server of this test's own, which must leave no file."""
    with serving() as address:
        yield address
    assert not list(temporary.iterdir())


@pytest.fixture(scope="module")
def browser(chromium):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)  # the first job may have to compile
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, address):
    """A tab with the app, which must ask no other origin for anything, and run without a fault."""
    requests, complaints = [], []
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:
        page = context.new_page()
        context.on("request", lambda request: requests.append(request.url))
        page.on("websocket", lambda socket: requests.append(socket.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(address)
        yield page
    hosts = {urlsplit(url).netloc for url in requests if not url.startswith("data:")}
    assert hosts == {urlsplit(address).netloc}
    assert not complaints
