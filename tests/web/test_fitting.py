import io
import re
import signal
from contextlib import contextmanager

import pandas as pd
from playwright.sync_api import expect

from tests.serving import ok
from tests.web.steps import (
    column,
    csv,
    drop,
    field,
    follow,
    go_back,
    names,
    open_tab,
    press,
    unfold,
    visit,
)


def start(page, dataset, content):
    page.goto("./")
    drop(page, f"{dataset.id}.csv", content)


def choose(page, way):
    page.get_by_role("radio", name=f"{way}.").check()


def fit(page, dataset):
    """Presses the button, and gives the version that the page then shows."""
    press(page, "Fit")
    expect(page.get_by_role("heading", level=1)).to_have_text(dataset.id)
    return dataset.describe(version=field(page, "Version").input_value())


def lose_the_next_answer(page, content):
    """The service gets the file, and the page gets what a proxy answers after a timeout."""

    def lose(route):
        assert route.fetch(post_data=content).ok
        route.fulfill(status=504)

    page.route(re.compile(r"/fit\?(?!.*dry_run)"), lose, times=1)


@contextmanager
def paused(service):
    """The system takes some megabytes on the service's behalf, and nothing answers."""
    service.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        service.process.send_signal(signal.SIGCONT)


def test_a_file_is_fitted_by_keyboard_alone(page, dataset):
    content = csv(name=["a", "b"], height=[160, 180])
    file = {"name": f"{dataset.id}.csv", "mimeType": "", "buffer": content}
    # Early, since it takes effect late.
    page.once("filechooser", lambda chooser: chooser.set_files(file))
    page.goto("./")
    page.get_by_role("button", name="Drop a file").press("Enter")
    expect(page.get_by_label("Dataset id")).to_be_focused()
    for key in ("Tab", "x", "Tab", "Tab", "Space", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(column(page, "Features", "Mean")).to_have_text(["170"])
    fitted = dataset.describe()
    assert (fitted["description"], fitted["options"]["quantiles"]) == ("x", True)


def test_an_ambiguous_file_leads_to_the_option_that_settles_it(page, dataset):
    page.goto("./")
    drop(page, "<b>prices.csv", b"a;b\n1.064;2\n2.064;3\n")
    expect(page.get_by_role("heading", level=2)).to_have_text("<b>prices.csv")
    page.get_by_label("Dataset id").fill(dataset.id)
    expect(page.get_by_role("alert")).to_contain_text("1.064")
    press(page, "Fit")
    expect(field(page, "decimal")).to_be_focused()
    field(page, "decimal").select_option(",")
    page.get_by_label("Other options").fill("ddof=1\n exclude = b")
    press(page, "Fit")
    expect(column(page, "Features", "Mean")).to_have_text(["1,564"])
    expect(column(page, "Features", "Std (ddof 1)")).to_have_text(["707.1"])


def test_a_refusal_leads_to_the_features_own_field_and_clears_with_the_id(page, dataset):
    start(page, dataset, csv(a=[1, 2], debt=[-1, 2]))
    for name in ("a", "debt"):
        field(page, f"pre_transform of {name}").select_option("log")
    press(page, "Fit")
    expect(field(page, "pre_transform of debt")).to_be_focused()
    expect(page.locator("select.named")).to_have_count(1)
    field(page, "Dataset id").fill("")
    expect(page.locator(".failure, .named")).to_have_count(0)


def test_each_columns_role_is_picked_from_the_preview(page, dataset):
    data = {"id": [7, 9], "town": ["p", "q"], "shop": ["r", "r"], "a": [1, 3], "w": [1, 3]}
    page.goto("./")
    drop(page, "never.stored.csv", csv(**data, b=[4, 5], c=[6, 7]))
    expect(names(page, "Columns").first).to_have_text("idinteger, identifier")
    expect(field(page, "Role of id")).to_have_value("passthrough")
    assert dataset.http.get("/datasets/never.stored").status_code == 404
    picks = {"town": "categorical", "shop": "group", "w": "weight", "b": "passthrough"}
    for name, role in picks.items():
        field(page, f"Role of {name}").select_option(role)
    unfold(page, "Options")
    field(page, "exclude").fill("c")
    field(page, "Dataset id").fill(dataset.id)
    fitted = fit(page, dataset)
    assert fitted["outputs"] == ["town=p", "town=q", "a"]
    assert (list(fitted["groups"]), fitted["statistics"]["mean"][1]) == (["r"], 2.5)

    start(page, dataset, csv(**data, b=[4, 5], c=[6, 7]))
    choose(page, "Fresh version")
    expect(field(page, "Role of town")).to_have_value("categorical")
    for name in ("id", "b"):
        field(page, f"Role of {name}").select_option("numeric")
    field(page, "categorical of town").select_option("ordinal")
    assert fit(page, dataset)["outputs"] == ["id", "town", "a", "b"]


def test_a_fresh_version_can_change_roles_that_the_last_one_chose(page, dataset):
    data = {"size": [1, 2], "shop": [7, 7], "a": [1, 3]}
    dataset.fit(data, features=list(data), per_feature={"size": {"clip": 3}, "a": {"clip": 3}})
    start(page, dataset, csv(**data))
    choose(page, "Fresh version")
    expect(field(page, "clip of a")).to_contain_text("as before")
    field(page, "Role of size").select_option("categorical")
    field(page, "Role of shop").select_option("group")
    fitted = fit(page, dataset)
    assert (fitted["outputs"], list(fitted["groups"])) == (["size=1", "size=2", "a"], ["7"])
    assert fitted["options"]["per_feature"]["a"] == {"clip": [-3, 3]}


def test_a_refused_preview_highlights_the_option_that_reads_the_file(page, dataset):
    with pd.ExcelWriter(workbook := io.BytesIO()) as book:
        for sheet in ("north", "süd"):
            pd.DataFrame({sheet: [1, 3]}).to_excel(book, sheet_name=sheet, index=False)
    square = b'{"s\\u00fcd": {"s\\u00fcd": 1, "x": 2}, "x": {"s\\u00fcd": 3, "x": 4}}'
    page.goto("./")
    for content, option, value in (
        (workbook.getvalue(), "sheet", "süd"),
        ("süd\n1\n3\n".encode("cp1252"), "encoding", "cp1252"),
        (square, "orient", "index"),
    ):
        drop(page, dataset.id, content)
        expect(field(page, option)).to_have_class("named")
        control = field(page, option)
        (control.select_option if option == "orient" else control.fill)(value)
        expect(names(page, "Columns").first).to_contain_text("süd")
        expect(page.locator(".failure")).to_have_count(0)


def test_a_comma_is_part_of_a_value_or_a_name(page, dataset):
    start(page, dataset, b"depth;Price, USD\n1,5;1\n-999,9;2\n-999,90;3\n-1;4\n2,5;5\n")
    unfold(page, "Options")
    field(page, "exclude").fill("Price, USD")
    for several in ("-999, -1", "-999 -1", "7,8,9", "77 88", "9999 999"):
        field(page, "missing_values").fill(several)
        press(page, "Fit")
        expect(page.get_by_role("alert")).to_contain_text(f"“{several}” on one line")
    field(page, "missing_values").fill("-999,9\n-1")
    fitted = fit(page, dataset)
    assert (fitted["features"], fitted["statistics"]["mean"]) == (["depth"], [2])


def test_a_taken_id_asks_what_to_do_in_view_of_a_small_screen(page, dataset):
    dataset.fit({"a": [1, 3]})
    page.set_viewport_size({"width": 340, "height": 500})
    start(page, dataset, csv(a=[5, 7]))
    press(page, "Fit")
    expect(page.get_by_role("radio", name="Fresh version.")).to_be_in_viewport()
    expect(page.get_by_role("alert")).to_contain_text("together with the 2 samples of v1")
    choose(page, "Append")
    fitted = fit(page, dataset)
    assert (fitted["version"], fitted["statistics"]["mean"]) == (2, [4])


def test_a_file_can_start_partitions_and_then_replace_one(page, dataset):
    dataset.fit({"a": [100, 300]})
    for words, values, mean in (("file alone", [1, 3], 2), ("replaces the one", [5, 7], 6)):
        start(page, dataset, csv(a=values))
        expect(page.get_by_role("radio", name="Partition.")).to_have_accessible_name(
            re.compile(words)
        )
        choose(page, "Partition")
        field(page, "Partition name").fill("monday")
        fitted = fit(page, dataset)
        assert (fitted["n_partitions"], fitted["statistics"]["mean"]) == (1, [mean])


def test_a_feed_can_be_started_again_under_names_that_sort_by_time(page, dataset):
    dataset.fit({"a": [1, 3]}, partition="31-12-2025")
    start(page, dataset, csv(a=[1, 3]))
    choose(page, "Start over")
    field(page, "Partition name").fill("31-12-2025")
    unfold(page, "Options")
    field(page, "Other options").fill("window=2")
    press(page, "Fit")
    expect(page.locator(".failure")).to_contain_text("mode='new'")
    field(page, "Partition name").fill("2025-12-31")
    assert fit(page, dataset)["options"]["window"] == 2
    open_tab(page, "Partitions")
    expect(names(page, "Partitions")).to_have_text(["2025-12-31"])


def test_partitions_are_replaced_only_by_choosing_a_fresh_version(page, dataset):
    dataset.fit({"a": [100, 300]}, partition="monday")
    start(page, dataset, csv(a=[5, 7]))
    expect(page.get_by_role("radio", name="Append.")).to_be_disabled()
    choose(page, "Partition")
    press(page, "Fit")
    expect(field(page, "Partition name")).to_be_focused()
    assert dataset.describe()["version"] == 1
    choose(page, "Fresh version")
    fitted = fit(page, dataset)
    assert (fitted["version"], fitted["n_partitions"], fitted["statistics"]["mean"]) == (2, 0, [6])


def test_a_mode_that_is_typed_in_cannot_go_against_the_choice(page, dataset):
    dataset.fit({"a": [1, 3]})
    start(page, dataset, csv(a=[5, 7]))
    choose(page, "Fresh version")
    unfold(page, "Options")
    field(page, "Other options").fill("mode=append")
    press(page, "Fit")
    expect(page.locator(".failure")).to_contain_text("'mode' is under both")
    assert dataset.describe()["version"] == 1


def test_a_version_is_added_only_to_a_dataset_as_the_user_saw_it(page, dataset):
    dataset.fit({"a": [1, 2]})
    start(page, dataset, csv(a=[5, 7]))
    choose(page, "Fresh version")
    dataset.fit({"a": [3, 4]})
    press(page, "Fit")
    expect(page.locator(".failure")).to_contain_text("changed meanwhile, so nothing was stored")
    expect(page.get_by_text("already exists, at version 2")).to_be_visible()
    choose(page, "Fresh version")
    fitted = fit(page, dataset)
    assert (fitted["version"], fitted["statistics"]["mean"]) == (3, [6])


def test_a_fresh_version_keeps_the_options_and_marks_and_asks_for_the_footer(page, dataset):
    first = b"a;b;c\n1.064;x;1\n2.064;y;2\nend;;\n"
    options = {"decimal": ",", "skip_footer": 1, "exclude": "c", "method": "robust"}
    ok(dataset.upload("/fit", first, **options))
    start(page, dataset, second := b"a;b;c\n3.064;5;1\n5.064;7;2\n9.999;99;9\n")
    choose(page, "Fresh version")
    expect(page.locator(".failure")).to_contain_text("skip_footer")
    expect(field(page, "method")).to_contain_text("as v1: robust")
    field(page, "skip_footer").fill("1")
    fitted = fit(page, dataset)
    assert (fitted["features"], fitted["statistics"]["mean"]) == (["a", "b"], [4064, 6])
    assert fitted["options"]["method"] == "robust"

    start(page, dataset, second.replace(b".", b""))
    choose(page, "Start over")
    fitted = fit(page, dataset)
    assert (fitted["features"], fitted["options"]["method"]) == (["a", "b", "c"], "standard")


def test_an_append_whose_answer_was_lost_counts_once(page, dataset):
    dataset.fit({"a": [1, 3]})
    start(page, dataset, content := csv(a=[5, 7]))
    choose(page, "Append")
    lose_the_next_answer(page, content)
    press(page, "Fit")
    expect(page.locator(".failure")).to_contain_text("504")
    assert fit(page, dataset) == dataset.describe(version=2) == dataset.describe()


def test_it_also_counts_once_after_a_reload(page, dataset):
    start(page, dataset, content := csv(a=[5, 7]))
    lose_the_next_answer(page, content)
    press(page, "Fit")
    expect(page.locator(".failure")).to_contain_text("504")
    page.reload()
    drop(page, f"{dataset.id}.csv", content)
    choose(page, "Append")
    press(page, "Fit")
    expect(page.locator(".failure")).to_contain_text("was stored, though its answer never came")
    assert dataset.describe()["n_samples"] == 2


def test_an_upload_that_stalls_can_be_cancelled(page, dataset, service, tmp_path):
    dataset.fit({"a": [1, 3]})
    (file := tmp_path / f"{dataset.id}.csv").write_bytes(b"a\n" + b"1\n" * 30_000_000)
    page.goto("./")
    page.locator("[type=file]").set_input_files(file)
    choose(page, "Append")
    with paused(service):
        press(page, "Fit")
        sending, before = page.get_by_text(re.compile(r"Sending, \d+%")), None
        while before != (before := sending.text_content()):
            page.wait_for_timeout(2000)  # until the page, too, has seen it stall
        press(page, "Cancel")
        expect(page.get_by_text("Cancelled. Nothing was stored.")).to_be_visible()
    expect(page.get_by_role("button", name="Fit", exact=True)).to_be_enabled()
    assert dataset.fit({"a": [2]}, mode="append")["n_samples"] == 3


def test_a_file_that_the_service_has_whole_is_never_called_cancelled(page, dataset, service):
    dataset.fit({"a": [1, 3]})
    start(page, dataset, csv(a=[5, 7]))
    choose(page, "Append")
    with paused(service):
        press(page, "Fit")
        expect(page.get_by_text("Working…")).to_be_visible()
        press(page, "Cancel")
        expect(page.get_by_text("Too late to cancel")).to_be_visible()
    expect(column(page, "Features", "Mean")).to_have_text(["4"])


def test_back_finds_the_form_as_it_was(page, dataset):
    dataset.fit([1, 2])
    start(page, dataset, csv(a=[5, 7]))
    field(page, "Description").fill("Half done")
    follow(page.get_by_role("alert"), dataset.id)
    expect(page.get_by_role("heading", level=1)).to_have_text(dataset.id)
    go_back(page)
    expect(field(page, "Description")).to_have_value("Half done")


def test_the_form_sets_recipes_and_the_page_shows_what_they_give(page, dataset):
    start(page, dataset, csv(income=[1, 100, 10_000], rooms=[1, 2, 9], age=[1, 2, 30]))
    unfold(page, "Recipe")
    field(page, "fill").fill("median")
    field(page, "clip").fill("1")
    field(page, "pre_transform of income").select_option("log")
    field(page, "method of rooms").select_option("quantile_uniform")
    field(page, "clip of rooms").select_option("false")
    fit(page, dataset)
    expect(names(page, "Features")).to_have_text(["income log", "rooms", "age"])
    open_tab(page, "Recipes")
    expect(column(page, "Recipes", "Recipe")).to_have_text(
        [
            "log → fill with median → standard → clip to [-1, 1]",
            "fill with median → quantile_uniform",
            "fill with median → standard → clip to [-1, 1]",
        ]
    )
    results = column(page, "Recipes", "Result")
    expect(results).to_have_text(["−1 1", "0 1", "−0.744 1"])
    expect(results.locator(".bars")).to_have_count(3)

    dataset.fit([0, 2, None, 100, 300], groups=list("aaabb"), fill=9)
    visit(page, dataset, "/recipes")
    expect(results).to_have_text(["−1 820.0% filled"])
