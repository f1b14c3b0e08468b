import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]

PATIENCE = 60_000  # milliseconds; a busy machine is slow, not wrong

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """By module, because Playwright's event loop would stand in the way of later tests' loops."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture(scope="module")
def context(browser, service):
    context = browser.new_context(base_url=f"{service.url}/")
    context.set_default_timeout(PATIENCE)
    return context


@pytest.fixture
def page(context):
    """A tab. Its test fails on a script error, a breach of the policy or an outside request."""
    page, faults = context.new_page(), []

    def on_console(message):
        if message.type == "error" and "the server responded with" not in message.text:
            faults.append(message.text)

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:", "about:")):
            faults.append(request.url)

    page.on("pageerror", faults.append)
    page.on("console", on_console)
    page.on("request", on_request)
    yield page
    page.close()
    assert faults == []
