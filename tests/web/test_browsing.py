import json
import re
import sys

import numpy as np
from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import (
    MARKUP,
    column,
    follow,
    go_back,
    names,
    needs_curl,
    open_tab,
    press,
    rows,
    run,
    snippet,
    visit,
)

AWKWARD_NAMES = [MARKUP, "__proto__", 'it\'s "$(touch x)" `touch y` \\ !', "a\nb\u202e", '["a"]']


@needs_curl
def test_the_empty_catalogue_shows_a_command_that_fills_it(page, new_service, tmp_path):
    with new_service() as service:
        page.goto(f"{service.url}/")
        run("sh", "-c", snippet(page, "From a terminal"), cwd=tmp_path)
        page.reload()
        expect(names(page, "Datasets")).to_have_text(["demo"])


def test_a_dataset_is_found_by_its_description_and_inspected(page, dataset):
    data = [[50, 1e9 + 0.1, 7], [52, 1e9 + 0.3, 7], [54, None, 7], [56, None, 7]]
    words = f"Quokka census {dataset.id[::-1]}"
    dataset.fit(data, columns=["age", "serial", "legs"], description=words, quantiles=True)
    ok(dataset.http.put(f"{dataset.path}/aliases/prod", json={"version": 1}))
    page.goto("./")
    page.get_by_role("searchbox").fill(words.upper())
    expect(rows(page, "Datasets").locator("td")).to_have_text(
        ["v1", "prod → v1", "3", "4", "–", re.compile("just now|minute")]
    )

    follow(page, dataset.id)
    expect(column(page, "Features", "Mean")).to_have_text(["53", "1,000,000,000.2", "7"])
    expect(column(page, "Features", "Std (ddof 0)")).to_have_text(["2.236", "0.1", "0"])
    expect(column(page, "Features", "Missing")).to_have_text(["0%", "50.0%", "0%"])
    expect(page.locator(".bars")).to_have_count(3)
    expect(page.get_by_label("Warnings")).to_contain_text("legs")
    press(page, "Mean")
    expect(names(page, "Features")).to_have_text(["serial", "age", "legs"])

    go_back(page)
    expect(rows(page, "Datasets")).to_have_count(1)


def test_a_search_ignores_accents_and_puts_exact_ids_and_aliases_first(page, dataset, service):
    word = f"z{dataset.id[-8:]}"
    described, aliased, named = map(service.dataset, (f"a.{word}", f"b.{word}", word))
    for each in (described, aliased, named):
        each.fit([1, 2], description=f"Crème {word}" if each is described else None)
    ok(service.http.put(f"{aliased.path}/aliases/{word}", json={"version": 1}))
    page.goto("./")
    page.get_by_role("searchbox").fill(word)
    found = names(page, "Datasets").locator("a")
    expect(found).to_have_text([named.id, aliased.id, described.id])
    page.get_by_role("searchbox").fill(f"creme {word}")
    expect(found).to_have_text([described.id])


def test_back_finds_the_group_filter_order_and_page_as_they_were(page, dataset):
    dataset.fit(np.arange(400).reshape(2, -1), groups=["a", "b"])
    visit(page, dataset)
    page.get_by_label("Group").select_option("b")
    page.get_by_label("Filter features").fill("x1")
    press(page, "Mean")
    press(page, "Next")
    follow(page, "Datasets")
    expect(page.get_by_role("heading", level=1)).to_have_text("Datasets")
    go_back(page)
    expect(page.get_by_role("status")).to_have_text("51–100 of 111")
    expect(column(page, "Features", "Mean").first).to_have_text("349")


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


def test_what_a_version_does_not_know_is_never_shown_as_zero(page, dataset):
    dataset.fit({"a": [1, 3], "b": [None, None]}, quantiles=True)
    ok(dataset.add_version(mean={"a": 4, "b": 1}, std={"a": 2, "b": 1}))
    visit(page, dataset, "?version=1")
    expect(column(page, "Features", "Mean")).to_have_text(["2", "–"])
    visit(page, dataset, "?version=2")
    expect(rows(page, "Features").first.locator("td.number")).to_have_text(["4", "2"])
    open_tab(page, "Compare")
    expect(column(page, "Changes", "Mean v1")).to_have_text(["2", "–"])
    expect(column(page, "Changes", "Missing v2")).to_have_text(["–", "–"])


@needs_curl
def test_users_text_stays_text_on_the_page_and_in_its_snippets(page, dataset, tmp_path):
    data = np.outer([1, 3, 10, 30], np.ones(len(AWKWARD_NAMES)))
    options = {"columns": AWKWARD_NAMES, "description": MARKUP, "quantiles": True}
    dataset.fit(data, groups=["__proto__", "__proto__", MARKUP, MARKUP], beta=7, **options)
    dataset.fit(data + 1, **options)
    page.goto(f"./#/?search={dataset.id}")
    expect(names(page, "Datasets")).to_contain_text([MARKUP])
    visit(page, dataset, "?version=1")
    expect(page.locator(".lead")).to_have_text(MARKUP)
    assert names(page, "Features").all_text_contents() == AWKWARD_NAMES
    for label, mean in (("__proto__", "2"), (MARKUP, "20")):
        page.get_by_label("Group").select_option(label)
        expect(column(page, "Features", "Mean").first).to_have_text(mean)
        expect(page.locator(".bars")).to_have_count(len(AWKWARD_NAMES))
    expect(page.locator("main img")).to_have_count(0)

    open_tab(page, "Code")
    answer = json.loads(run("sh", "-c", snippet(page, "curl, one record"), cwd=tmp_path))
    assert (answer["version"], answer["data"]) == (1, [dict.fromkeys(AWKWARD_NAMES, 7)])
    program = snippet(page, "Python") + "\nimport json; print(json.dumps([scaled, restored]))"
    scaled, restored = json.loads(run(sys.executable, "-c", program, cwd=tmp_path))
    assert (scaled, restored) == (answer["data"], [dict.fromkeys(AWKWARD_NAMES, 20)])
    assert list(tmp_path.iterdir()) == []


def test_thousands_of_features_are_drawn_a_page_at_a_time(page, dataset):
    long_names = [f"{'é' * 100} {place}" for place in range(5000)]
    dataset.fit(np.arange(5000) + np.array([[0.5], [1.5]]), columns=long_names, quantiles=True)
    visit(page, dataset)
    expect(page.locator(".bars")).to_have_count(50)
    press(page, "Next")
    expect(page.get_by_role("status")).to_have_text("51–100 of 5,000")
    page.get_by_label("Filter features").fill("4999")
    expect(column(page, "Features", "Mean")).to_have_text(["5,000"])


def test_categories_are_bars_and_a_vector_is_one_row_that_expands(page, dataset):
    data = [{"kind": kind, "action": [0.5, n], "b": n} for n, kind in enumerate([MARKUP, *"ppp"])]
    dataset.fit(data, categorical="one_hot", gamma=[1, 2, 3])
    visit(page, dataset)
    expect(page.locator(".categories > *")).to_have_text(["p", "", "75.0%", MARKUP, "", "25.0%"])
    expect(names(page, "Features")).to_have_text(["kind", "actionvector of 2", "b"])
    press(page, "action")
    expect(column(page, "Features", "Mean")).to_have_text(["–", "", "0.5", "1.5", "1.5"])
    expect(column(page, "Features", "Gamma")).to_have_text(["–", "", "1", "2", "3"])
    page.get_by_label("Filter features").fill("[1]")
    expect(names(page, "Features")).to_have_text(["action[1]"])


def test_one_group_is_found_among_thousands(page, dataset):
    dataset.fit(np.arange(10_000), groups=[f"store {place}" for place in range(10_000)])
    visit(page, dataset)
    assert page.locator("#group option").count() < 200
    page.get_by_label("Search 10,000 groups").fill("Store 987")
    expect(column(page, "Features", "Mean")).to_have_text(["987"])


def test_no_view_is_wider_than_a_phone(page, dataset):
    for scale in (1, 2):
        dataset.fit(
            {"a_long_name_" * 9: [1e11, 2e11 * scale]},
            description="word" * 50,
            partition=f"{scale}" * 99,
        )
        ok(dataset.http.put(f"{dataset.path}/monitor", json={}))
        dataset.transform([[1]])
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, dataset)
    tabs = page.locator(".tabs a").all_text_contents()
    assert len(tabs) == 9
    for tab in tabs:
        open_tab(page, tab)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_docs_have_the_main_routes_first_and_their_example_runs(page):
    page.goto("./")
    follow(page, "API")
    sections = ["Fitting", "Scaling", "Partitions", "Monitoring", "Datasets", "Operations"]
    expect(page.locator(".opblock-tag")).to_have_text(sections)
    operation = page.locator(".opblock", has=page.locator("[data-path='/fit']"))
    operation.locator(".opblock-summary-control").click()
    operation.locator(".try-out__btn").click()
    operation.locator(".execute").click()
    answer = operation.locator(".live-responses-table tbody")
    expect(answer.locator(".response-col_status")).to_have_text("200")
    expect(answer).to_contain_text('"dataset_id": "demo"')
