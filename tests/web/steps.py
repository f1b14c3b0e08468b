"""What a user does on the page, and what they see."""

import os
import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.serving import ok

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH.")

MARKUP = "<img src=x onerror=alert(1)>"

_DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const init = {dataTransfer, bubbles: true, cancelable: true};
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", init));
}"""


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False).encode()


def visit(page, dataset, rest=""):
    if page.url != "about:blank":
        page.goto("about:blank")  # or a test could read the view before this one
    page.goto(f"./#{dataset.path}{rest}")
    expect(page.get_by_role("heading", level=1)).to_have_text(dataset.id)


def go_back(page):
    page.evaluate("history.back()")  # in Firefox, `go_back` may wait for a load that never comes


def open_tab(page, name):
    follow(page, name)
    expect(page.locator(".tabs [aria-current]")).to_have_text(name)


def sign_in(page, address, key):
    page.goto(address)
    page.get_by_label("API key").fill(key)
    press(page, "Sign in")


def field(page, label):
    return page.get_by_label(label, exact=True)


def unfold(page, title):
    """A refused preview may unfold it at any moment, and a click would then fold it again."""
    page.locator("summary", has_text=title).evaluate("summary => summary.parentNode.open = true")


def drop(page, name, content):
    page.locator("h1").wait_for()
    page.evaluate(_DROP, [name, list(content)])


def double_tap(page, name):
    """The second tap comes at once, and is tried on both answers to the question."""
    page.get_by_role("button", name=name, exact=True).evaluate(
        """button => {
            button.click();
            for (const answer of document.querySelectorAll("[role=alert] ~ button"))
                answer.dispatchEvent(new MouseEvent("click", {detail: 1}));
        }"""
    )


def point(dataset, alias, version):
    ok(dataset.http.put(f"{dataset.path}/aliases/{alias}", json={"version": version}))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def rows(page, table):
    return page.locator(f"table[aria-label='{table}'] tbody tr")


def names(page, table):
    return rows(page, table).locator("th")


def column(page, table, label):
    return rows(page, table).locator(f"td[data-label='{label}']")


def snippet(page, title):
    return page.get_by_role("figure", name=title).locator("code").text_content()


def run(*command, cwd, fails=False, **environment):
    """What it printed: to standard error, if it is meant to fail."""
    environment = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | environment
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr
    return done.stderr if fails else done.stdout
