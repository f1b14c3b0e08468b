import json
import re
import shutil
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.serving import Service, ok
from tests.web.steps import column, follow, names, press, rows, run, snippet, visit

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH.")

MARKUP = "<img src=x onerror=alert(1)>"
AWKWARD_NAMES = [MARKUP, "__proto__", 'it\'s "$(touch x)" `touch y` \\ !', "a\nb\u202e", '["a"]']


@needs_curl
def test_the_empty_catalogue_shows_a_command_that_fills_it(page, tmp_path):
    with Service(tmp_path / "zscale.db") as service:
        page.goto(service.url)
        run("sh", "-c", snippet(page, "From a terminal"), cwd=tmp_path)
        page.reload()
        expect(names(page, "Datasets")).to_have_text(["demo"])


def test_a_dataset_is_found_by_its_description_and_inspected(page, dataset):
    data = [[50, 1e9 + 0.1, 7], [52, 1e9 + 0.3, 7], [54, None, 7], [56, None, 7]]
    words = f"Quokka census {dataset.id[::-1]}"
    dataset.fit(data, columns=["age", "serial", "legs"], description=words, quantiles=True)
    ok(dataset.http.put(f"{dataset.path}/aliases/prod", json={"version": 1}))
    page.goto("/")
    page.get_by_role("searchbox").fill(words.upper())
    expect(rows(page, "Datasets").locator("td")).to_have_text(
        ["v1", "prod → v1", "3", "4", "–", re.compile("just now|minute")]
    )

    follow(page, dataset.id)
    expect(column(page, "Features", "Mean")).to_have_text(["53", "1,000,000,000.2", "7"])
    expect(column(page, "Features", "Std")).to_have_text(["2.236", "0.1", "0"])
    expect(column(page, "Features", "Missing")).to_have_text(["0%", "50.0%", "0%"])
    expect(page.locator(".bars")).to_have_count(3)
    expect(page.get_by_label("Warnings")).to_contain_text("legs")
    press(page, "Mean")
    expect(names(page, "Features")).to_have_text(["serial", "age", "legs"])

    page.go_back()
    expect(rows(page, "Datasets")).to_have_count(1)


def test_the_address_keeps_the_version_and_the_group(page, dataset):
    dataset.fit([1, 3, 10, 30], groups=["a", "a", "b", "b"])
    visit(page, dataset)
    page.get_by_label("Group").select_option("b")
    dataset.fit([0, 1])
    page.reload()
    expect(column(page, "Features", "Mean")).to_have_text(["20"])

    page.get_by_label("Version").select_option("2")
    expect(column(page, "Features", "Mean")).to_have_text(["0.5"])
    expect(page.get_by_role("alert")).to_contain_text("no group “b”")


def test_versions_and_history_reach_back_to_the_first(page, dataset):
    for _ in range(26):
        dataset.fit([1, 2], mode="append")
    for version in (1, 2):
        ok(dataset.http.put(f"{dataset.path}/aliases/prod", json={"version": version}))
    ok(dataset.http.delete(f"{dataset.path}/versions/3"))
    visit(page, dataset, "/versions")
    expect(rows(page, "Versions")).to_have_count(25)
    expect(rows(page, "History")).to_have_count(25)
    press(page, "Show older")
    expect(rows(page, "History")).to_have_count(29)
    assert names(page, "History").all_text_contents()[:3] == [
        "Deleted v3",
        "Moved prod from v1 to v2",
        "Pointed prod at v1",
    ]

    page.goto(f"/#{dataset.path}?version=3")
    expect(page.get_by_role("alert")).to_contain_text("deleted")


def test_a_comparison_puts_the_largest_change_first(page, dataset):
    before = {"same": [0, 2], "wider": [0, 2], "moved": [0, 2], "old": [0, 2]}
    after = {"same": [0, 2], "wider": [-1, 3], "moved": [-3, -1], "new": [0, 2]}
    dataset.fit(before, quantiles=True)
    dataset.fit(after, quantiles=True, gamma=3)
    ok(dataset.add_version(from_version=2))
    visit(page, dataset, "/compare")
    expect(page.get_by_text("The two give the same results.")).to_be_visible()

    page.get_by_label("Compare with").select_option("1")
    expected = ["newadded", "oldremoved", "moved", "wider", "same"]
    expect(names(page, "Changes")).to_have_text(expected)
    expect(column(page, "Changes", "Mean shift")).to_have_text(["–", "–", "−3.00", "0.00", "0.00"])
    expect(column(page, "Changes", "Std ratio")).to_have_text(["–", "–", "×1.00", "×2.00", "×1.00"])
    expect(rows(page, "Changes").last.locator(".bars")).to_have_count(2)
    expect(page.get_by_label("Other changes")).to_contain_text("1 → 3")


def test_what_a_version_does_not_know_is_never_shown_as_zero(page, dataset):
    dataset.fit({"a": [1, 3], "b": [None, None]}, quantiles=True)
    ok(dataset.add_version(mean={"a": 4, "b": 1}, std={"a": 2, "b": 1}))
    visit(page, dataset, "?version=1")
    expect(column(page, "Features", "Mean")).to_have_text(["2", "–"])
    visit(page, dataset, "?version=2")
    expect(rows(page, "Features").first.locator("td.number")).to_have_text(["4", "2"])
    follow(page, "Compare")
    expect(column(page, "Changes", "Mean shift")).to_have_text(["–", "+2.00"])
    expect(column(page, "Changes", "Missing v2")).to_have_text(["–", "–"])


@needs_curl
def test_users_text_stays_text_on_the_page_and_in_its_snippets(page, dataset, tmp_path):
    data = np.outer([1, 3, 10, 30], np.ones(len(AWKWARD_NAMES)))
    options = {"columns": AWKWARD_NAMES, "description": MARKUP, "quantiles": True}
    dataset.fit(data, groups=["__proto__", "__proto__", MARKUP, MARKUP], beta=7, **options)
    dataset.fit(data + 1, **options)
    page.goto(f"/#/?search={dataset.id}")
    expect(names(page, "Datasets")).to_contain_text([MARKUP])
    visit(page, dataset, "?version=1")
    expect(page.locator(".lead")).to_have_text(MARKUP)
    assert names(page, "Features").all_text_contents() == AWKWARD_NAMES
    for label, mean in (("__proto__", "2"), (MARKUP, "20")):
        page.get_by_label("Group").select_option(label)
        expect(column(page, "Features", "Mean").first).to_have_text(mean)
        expect(page.locator(".bars")).to_have_count(len(AWKWARD_NAMES))
    expect(page.locator("main img")).to_have_count(0)

    follow(page, "Code")
    answer = json.loads(run("sh", "-c", snippet(page, "curl, one record"), cwd=tmp_path))
    assert (answer["version"], answer["data"]) == (1, [dict.fromkeys(AWKWARD_NAMES, 7)])
    program = snippet(page, "Python") + "\nimport json; print(json.dumps([scaled, restored]))"
    scaled, restored = json.loads(run(sys.executable, "-c", program, cwd=tmp_path))
    assert (scaled, restored) == (answer["data"], [dict.fromkeys(AWKWARD_NAMES, 20)])
    assert list(tmp_path.iterdir()) == []


def test_thousands_of_features_are_drawn_a_page_at_a_time(page, dataset):
    long_names = [f"{'é' * 100} {place}" for place in range(5000)]
    dataset.fit(np.arange(10_000).reshape(2, -1), columns=long_names, quantiles=True)
    visit(page, dataset)
    expect(page.locator(".bars")).to_have_count(50)
    press(page, "Next")
    expect(page.get_by_role("status")).to_have_text("51–100 of 5,000")
    page.get_by_label("Filter features").fill("4999")
    expect(column(page, "Features", "Mean")).to_have_text(["7,499"])


def test_one_group_is_found_among_thousands(page, dataset):
    dataset.fit(np.arange(10_000), groups=[f"store {place}" for place in range(10_000)])
    visit(page, dataset)
    assert page.locator("#group option").count() < 200
    page.get_by_label("Search 10,000 groups").fill("Store 987")
    expect(column(page, "Features", "Mean")).to_have_text(["987"])


def test_no_view_is_wider_than_a_phone(page, dataset):
    for scale in (1, 2):
        dataset.fit({"a_long_name_" * 9: [1e11, 2e11 * scale]}, description="word" * 50)
    page.set_viewport_size({"width": 340, "height": 700})
    for tab in ("", "/versions", "/compare", "/file", "/code"):
        visit(page, dataset, f"{tab}?version=2")
        current = page.locator(".tabs [aria-current]")
        expect(current).to_have_attribute("href", f"#{dataset.path}{tab}?version=2")
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_key_is_asked_for_and_kept_for_the_tab_only(page, context, tmp_path):
    key = "a-key-that-is-long-enough-for-an-admin"
    with Service(tmp_path / "zscale.db", admin_key=key) as service:
        service.http.headers["Authorization"] = f"Bearer {key}"
        service.dataset("risk.loans").fit([1, 2])
        page.goto(f"{service.url}/#/datasets/risk.loans/code")
        page.get_by_label("API key").fill("wrong")
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text("key")
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")
        assert "$ZSCALE_API_KEY" in snippet(page, "curl, a file")

        page.reload()
        expect(page.get_by_role("heading", level=1)).to_have_text("risk.loans")
        assert key not in page.content() + page.url + json.dumps(context.storage_state())
        press(page, "Sign out")
        expect(page.get_by_label("API key")).to_be_visible()
        assert page.evaluate("sessionStorage.length") == 0


def test_the_docs_render_and_their_example_runs(page):
    page.goto("/")
    follow(page, "API")
    operation = page.locator(".opblock", has=page.locator("[data-path='/fit']"))
    operation.locator(".opblock-summary-control").click()
    operation.locator(".try-out__btn").click()
    operation.locator(".execute").click()
    answer = operation.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    expect(answer).to_contain_text('"dataset_id": "demo"')
