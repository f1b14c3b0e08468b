import json
import re

import pytest
from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import (
    column,
    csv,
    drop,
    follow,
    names,
    open_tab,
    press,
    rows,
    sign_in,
    snippet,
)
from zscale.registry import Registry


@pytest.fixture(scope="module")
def guarded(new_service):
    """A service with the dataset risk.loans, and its keys by name."""
    with new_service(admin_key="unused") as service:
        with Registry.open(service.database) as registry:
            keys = {
                "writer": registry.keys.create("writer", write=["risk.*"]),
                "fitter": registry.keys.create("fitter", fit=["risk.*"]),
                "reader": registry.keys.create("reader", read=["risk.*"]),
                "stranger": registry.keys.create("stranger", read=["ads.*"]),
            }
        service.http.headers["Authorization"] = f"Bearer {keys['writer']}"
        for day in ("1", "2"):
            service.dataset("risk.loans").fit([1, 2], partition=day)
        yield service, keys


def test_a_key_is_asked_for_and_kept_for_the_tab_only(page, context, guarded):
    service, keys = guarded
    sign_in(page, f"{service.url}/#/datasets/risk.loans/code", "wrong")
    expect(page.get_by_role("alert")).to_contain_text("key")
    page.get_by_label("API key").fill(keys["writer"])
    expect(page.get_by_role("alert")).to_have_count(0)
    page.keyboard.press("Enter")
    assert "$ZSCALE_API_KEY" in snippet(page, "curl, a file")

    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("risk.loans")
    assert keys["writer"] not in page.content() + page.url + json.dumps(context.storage_state())
    press(page, "Sign out")
    expect(page.get_by_label("API key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_key_that_cannot_write_is_not_invited_to(page, guarded):
    service, keys = guarded
    sign_in(page, f"{service.url}/", keys["reader"])
    expect(names(page, "Datasets")).to_have_text(["risk.loans"])
    expect(page.locator(".drop-zone")).to_have_count(0)
    follow(page, "risk.loans")
    open_tab(page, "Traffic")
    expect(page.get_by_text("The monitor is off.")).to_be_visible()
    expect(page.locator("main button")).to_have_count(0)
    open_tab(page, "Partitions")
    expect(rows(page, "Partitions")).to_have_count(2)
    expect(page.get_by_role("button", name="Remove")).to_have_count(0)


def test_a_key_that_sees_nothing_is_not_told_that_there_is_nothing(page, guarded):
    service, keys = guarded
    sign_in(page, f"{service.url}/", keys["stranger"])
    expect(page.get_by_role("heading", level=1)).to_have_text("No datasets for this key")


def test_a_forbidden_id_is_pointed_out_and_signing_in_again_clears_a_refusal(page, guarded):
    service, keys = guarded
    sign_in(page, f"{service.url}/", keys["writer"])
    expect(page.locator(".drop-zone")).to_be_visible()
    drop(page, "ads.clicks.csv", csv(a=[1, 2]))
    expect(page.get_by_role("alert")).to_contain_text("may not write “ads.clicks”")

    page.get_by_label("Dataset id").fill("risk.clicks")
    expect(rows(page, "Columns")).to_have_count(1)
    page.evaluate("sessionStorage.setItem('zscale-key', 'revoked')")
    press(page, "Fit")
    page.get_by_label("API key").fill(keys["fitter"])
    press(page, "Sign in")
    expect(rows(page, "Columns")).to_have_count(1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_usage_shows_which_key_used_which_version(page, guarded):
    service, keys = guarded
    loans = service.dataset("risk.loans")
    for name, version in (("writer", 2), ("reader", 1), ("reader", 1)):
        ok(
            loans.post(
                "/transform", [1], {"Authorization": f"Bearer {keys[name]}"}, version=version
            )
        )
    sign_in(page, f"{service.url}/#/datasets/risk.loans/usage", keys["reader"])
    expect(names(page, "Usage")).to_have_text(["v2", "v1"])
    expect(column(page, "Usage", "Key")).to_have_text(["writer", "reader"])
    expect(column(page, "Usage", "Calls")).to_have_text(["1", "2"])


def test_the_running_period_is_shown_only_to_a_key_that_may_write(page, guarded):
    service, keys = guarded
    served = service.dataset("risk.served")
    served.fit([0, 2])
    ok(service.http.put(f"{served.path}/monitor", json={"period_seconds": 366 * 86400}))
    served.transform([2, 4] * 20)
    address = f"{service.url}/#{served.path}/traffic"
    sign_in(page, address, keys["reader"])
    expect(names(page, "Periods")).to_contain_text(["measures withheld"])
    expect(page.get_by_text("only a key that may write sees the running period")).to_be_visible()
    expect(column(page, "Features", "Last shift")).to_have_text(["–"])

    press(page, "Sign out")
    page.get_by_label("API key").fill(keys["writer"])
    press(page, "Sign in")
    expect(column(page, "Features", "Last shift")).to_have_text(["+2.00"])
    ok(service.http.delete(served.path))


def test_an_alias_shows_who_moved_it_and_when(page, guarded):
    service, keys = guarded
    ok(service.http.put("/datasets/risk.loans/aliases/prod", json={"version": 1}))
    sign_in(page, f"{service.url}/#/datasets/risk.loans/versions", keys["reader"])
    expect(column(page, "Aliases", "Moved by")).to_have_text(["writer"])
    expect(column(page, "Aliases", "Moved")).to_have_text([re.compile("just now|minute")])
