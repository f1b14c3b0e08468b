import gzip
import io

import numpy as np
import pandas as pd
from playwright.sync_api import expect

from tests.web.steps import column, drop, follow, names, press, visit


def csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False).encode()


def download(page):
    with page.expect_download() as started:
        press(page, "Download standardized")
    return started.value.suggested_filename, started.value.path().read_bytes()


def test_a_file_is_fitted_by_keyboard_alone(page, dataset):
    content = csv(name=["a", "b"], height=[160, 180])
    file = {"name": f"{dataset.id}.csv", "mimeType": "", "buffer": content}
    page.on("filechooser", lambda chooser: chooser.set_files(file))  # early: it takes effect late
    page.goto("/")
    page.get_by_role("button", name="Drop a file").press("Enter")
    expect(page.get_by_label("Dataset id")).to_be_focused()
    for key in ("Tab", "x", "Tab", "Space", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(column(page, "Features", "Mean")).to_have_text(["170"])
    fitted = dataset.describe()
    assert (fitted["description"], fitted["options"]["quantiles"]) == ("x", True)


def test_an_ambiguous_file_leads_to_the_option_that_settles_it(page, dataset):
    page.goto("/")
    drop(page, "<b>prices.csv", b"a;b\n1.064;2\n2.064;3\n")
    expect(page.get_by_role("heading", level=2)).to_have_text("<b>prices.csv")
    page.get_by_label("Dataset id").fill(dataset.id)
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("1.064")
    expect(page.get_by_label("decimal")).to_be_focused()
    page.get_by_label("decimal").select_option(",")
    page.get_by_label("Other options").fill("ddof=1\n exclude = b")
    press(page, "Fit")
    expect(column(page, "Features", "Mean")).to_have_text(["1,564"])
    expect(column(page, "Features", "Std")).to_have_text(["707.1"])


def test_a_version_is_added_only_to_a_dataset_as_the_user_saw_it(page, dataset):
    dataset.fit([1, 2])
    page.goto("/")
    drop(page, f"{dataset.id}.csv", csv(a=[5, 7]))
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("already exists, at version 1")
    assert dataset.fit([3, 4])["version"] == 2

    press(page, f"Add a version to {dataset.id}")
    expect(page.get_by_role("alert")).to_contain_text("its latest version is 2")
    press(page, "Fit")
    press(page, f"Add a version to {dataset.id}")
    expect(column(page, "Features", "Mean")).to_have_text(["6"])
    assert dataset.describe()["version"] == 3


def test_a_dropped_file_gets_a_drift_report_against_the_version_on_show(page, dataset):
    values = np.random.default_rng(0).normal(size=200)
    dataset.fit({"steady": values, "__proto__": values})
    dataset.fit([1, 2])
    visit(page, dataset, "?version=1")
    drop(page, "new.csv", csv(steady=values, __proto__=values + 2 * values.std()))
    press(page, "Check for drift")
    expect(page.get_by_text("The data has drifted.")).to_be_visible()
    expect(names(page, "Drift")).to_have_text(["__proto__drifted", "steady"])
    expect(column(page, "Drift", "Mean shift")).to_have_text(["+2.00", "0.00"])
    follow(page, "Features")
    follow(page, "Try a file")
    expect(page.get_by_text("The data has drifted.")).to_be_visible()

    drop(page, "other.csv", csv(steady=values, stray=values))
    press(page, "Check for drift")
    expect(page.get_by_role("alert")).to_contain_text("__proto__")
    expect(names(page, "Drift")).to_have_count(0)


def test_a_file_comes_back_standardized_in_its_own_format_with_its_warnings(page, dataset):
    dataset.fit({"a": [0, 4]})
    visit(page, dataset)
    drop(page, "new.csv.gz", gzip.compress(csv(name=["p", "q"], a=[6, 1002])))
    name, content = download(page)
    assert name == "new.standardized-v1.csv"
    assert pd.read_csv(io.BytesIO(content)).to_dict("list") == {"name": ["p", "q"], "a": [2, 500]}
    expect(page.get_by_label("Warnings")).to_contain_text("'a'")

    drop(page, "new.json", b'[{"a": 1002}]')
    assert b'"data":[{"a":500' in download(page)[1]
    expect(page.get_by_label("Warnings")).to_contain_text("'a'")

    drop(page, "new.parquet", pd.DataFrame({"a": [0.0, 3.0]}).to_parquet())
    assert pd.read_parquet(io.BytesIO(download(page)[1]))["a"].tolist() == [-1, 0.5]


def test_an_upload_shows_progress_and_can_be_cancelled(page, dataset):
    page.goto("/")
    drop(page, f"{dataset.id}.csv", csv(a=np.arange(5000)))
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 3000}
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", slow)
    press(page, "Fit")
    expect(page.get_by_role("progressbar")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_role("button", name="Fit", exact=True)).to_be_enabled()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert dataset.http.get(dataset.path).status_code == 404
