from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving import Service
from tests.system.neighbours import installed, nginx_before

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
QUIET_FIREFOX = {
    "datareporting.policy.dataSubmissionEnabled": False,
    "toolkit.telemetry.enabled": False,
}

PATIENCE = 12_000  # milliseconds; a busy machine is slow, not wrong

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def browser(request, downloads):
    """By module, because Playwright's event loop would stand in the way of later tests' loops."""
    with sync_playwright() as playwright:
        if request.config.getoption("firefox"):
            yield playwright.firefox.launch(
                channel="moz-firefox",  # over WebDriver BiDi, so it needs no patched build
                executable_path=installed("firefox-esr"),
                firefox_user_prefs=QUIET_FIREFOX,
                downloads_path=downloads,
            )
        else:
            yield playwright.chromium.launch(
                executable_path=installed("chromium"), args=QUIET, downloads_path=downloads
            )


@pytest.fixture(scope="session")
def new_service(request, tmp_path_factory):
    """Gives an empty service, with any settings. Its `url` and `http` go through the proxy."""

    @contextmanager
    def alone(**settings):
        with Service(tmp_path_factory.mktemp("web") / "zscale.db", **settings) as service:
            yield service

    @contextmanager
    def deployed(**settings):
        database = request.getfixturevalue("postgres").create_database()
        with (
            Service(database, root_path="/scaling", allow_anonymous=True, **settings) as service,
            nginx_before(service, tmp_path_factory.mktemp("nginx")) as origin,
        ):
            service.url = service.http.base_url = f"{origin}/scaling"
            yield service

    return deployed if request.config.getoption("deployed") else alone


@pytest.fixture(scope="session")
def service(new_service):
    with new_service() as running:
        yield running


@pytest.fixture(scope="module")
def context(browser, service):
    context = browser.new_context(base_url=f"{service.url}/")
    context.set_default_timeout(PATIENCE)
    return context


@pytest.fixture(scope="module")
def tab(context):
    """Tests share it, since starting a tab's process costs as much as loading the page."""
    return context.new_page()


@pytest.fixture
def page(tab):
    """A blank tab. Its test fails on a script error, a breach of policy or an outside request."""
    faults, size = [], tab.viewport_size

    def on_console(message):
        if message.type == "error" and "the server responded with" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "about:")):
            faults.append(request.url)

    listeners = {
        "pageerror": lambda error: faults.append(error.message),
        "console": on_console,
        "request": on_request,
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    if tab.url.startswith("http"):
        tab.evaluate("sessionStorage.clear()")
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    tab.goto("about:blank")
    tab.unroute_all()
    tab.set_viewport_size(size)
    assert faults == []
