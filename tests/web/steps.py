"""What a user does on the page, and what they see."""

import os
import subprocess

from playwright.sync_api import expect

_DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    const init = {dataTransfer, bubbles: true, cancelable: true};
    document.querySelector("h1").dispatchEvent(new DragEvent("drop", init));
}"""


def visit(page, dataset, rest=""):
    page.goto(f"/#{dataset.path}{rest}")
    expect(page.get_by_role("heading", level=1)).to_have_text(dataset.id)


def drop(page, name, content):
    page.locator("h1").wait_for()
    page.evaluate(_DROP, [name, list(content)])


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


def run(*command, cwd, **environment):
    environment = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | environment
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
