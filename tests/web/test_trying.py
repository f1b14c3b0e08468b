import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.system.processes import eventually
from tests.web.steps import (
    column,
    csv,
    drop,
    field,
    follow,
    go_back,
    names,
    press,
    unfold,
    visit,
)


@pytest.fixture
def download(page, downloads):
    """Gives a name and bytes. It watches the folder: Playwright misses Firefox's downloads."""

    def finished():
        files = list(downloads.iterdir())
        is_whole = len(files) == 1 and files[0].suffix not in (".crdownload", ".part")
        return is_whole and files[0].read_bytes()

    def download(kind="standardized"):
        for file in downloads.iterdir():
            file.unlink()
        press(page, f"Download {kind}")
        name = page.locator(".success a").get_attribute("download")
        return name, eventually(finished)

    return download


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
    follow(page, "Datasets")
    expect(page.get_by_role("heading", level=1)).to_have_text("Datasets")
    go_back(page)
    expect(page.get_by_text("The data has drifted.")).to_be_visible()

    drop(page, "other.csv", csv(steady=values, stray=values))
    press(page, "Check for drift")
    expect(page.get_by_role("alert")).to_contain_text("__proto__")
    expect(names(page, "Drift")).to_have_count(0)


def test_a_file_comes_back_standardized_in_its_own_format_with_its_warnings(
    page, dataset, download
):
    dataset.fit({"a": [0, 4]})
    visit(page, dataset)
    drop(page, "new.csv.gz", gzip.compress(csv(name=["p", "q"], a=[6, 1002])))
    name, content = download()
    assert name == "new.standardized-v1.csv"
    assert pd.read_csv(io.BytesIO(content)).to_dict("list") == {"name": ["p", "q"], "a": [2, 500]}
    expect(page.get_by_label("Warnings")).to_contain_text("'a'")

    drop(page, "new.json", b'[{"a": 1002}]')
    assert json.loads(download()[1]) == [{"a": 500}]
    expect(page.get_by_label("Warnings")).to_contain_text("'a'")

    drop(page, "new.parquet", pd.DataFrame({"a": [0.0, 3.0]}).to_parquet())
    assert pd.read_parquet(io.BytesIO(download()[1]))["a"].tolist() == [-1, 0.5]


def test_a_file_of_one_group_is_checked_standardized_and_inverted(page, dataset, download):
    dataset.fit({"a": [0, 4, 10, 30]}, groups=["low", "low", "[0, 10)", "[0, 10)"])
    dataset.fit({"a": [0, 1]})
    visit(page, dataset, "?version=1")
    drop(page, "new.csv", csv(a=[10, 30]))
    press(page, "Check for drift")
    expect(field(page, "Group")).to_be_focused()
    field(page, "Group").fill("[0, 10)")
    press(page, "Check for drift")
    expect(page.get_by_text("No drift.")).to_be_visible()
    assert download()[1].split() == [b"a", b"-1.0", b"1.0"]
    name, content = download("inverted")
    assert (name, content.split()) == ("new.inverted-v1.csv", [b"a", b"120.0", b"320.0"])


def test_a_missing_code_and_an_absent_target_each_have_a_field(page, dataset, download):
    dataset.fit({"a": [0, 4], "target": [0, 1]})
    visit(page, dataset)
    drop(page, "new.csv", csv(a=[-9998, -9999]))
    unfold(page, "Options")
    field(page, "exclude").fill("target")
    press(page, "Download standardized")
    expect(field(page, "missing_values")).to_be_focused()
    field(page, "missing_values").fill("[]")
    assert download()[1].split() == [b"a", b"-5000.0", b"-5000.5"]
    assert download("inverted")[1].split() == [b"a", b"-19994.0", b"-19996.0"]


def test_a_json_file_keeps_its_layout_and_its_other_cells(page, dataset, download):
    dataset.fit({"a": [0, 4]})
    visit(page, dataset)
    for layout in (
        '[{"a":%s,"2":123456789012345678901234567890,"1":"]}\\":,"}]',
        '{"columns":["a"],"index":[7],"data":[[%s]]}',
        '{"data":{"a":[%s]}}',
        '{"a":{"0":%s}}',
    ):
        drop(page, "new.json.gz", gzip.compress((layout % "6").encode()))
        assert download()[1].decode() == layout % "2.0"


def test_a_table_from_pandas_comes_back_with_a_schema_that_fits_its_values(page, dataset, download):
    dataset.fit({"a": [0, 4], "b": [0, 4]})
    visit(page, dataset)
    others = {"id": [7, 8], "kind": pd.Categorical(["}", "{"])}
    sent = pd.DataFrame(others | {"a": [1, 3], "b": pd.array([1, None], "Int64")})
    drop(page, "new.json", sent.to_json(orient="table").encode())
    result = pd.read_json(io.BytesIO(download()[1]), orient="table")
    pd.testing.assert_frame_equal(result, sent.assign(a=[-0.5, 0.5], b=[-0.5, np.nan]))


def test_a_csv_download_escapes_formulas_unless_that_is_unticked(page, dataset, download):
    dataset.fit({"a": [0, 4]})
    visit(page, dataset)
    drop(page, "new.csv", csv(note=["=1+1"], a=[0]))
    assert download()[1].splitlines()[1] == b"'=1+1,-1.0"
    page.get_by_label("Escape formulas").uncheck()
    assert download()[1].splitlines()[1] == b"=1+1,-1.0"


def test_unticking_the_escape_also_reads_the_file_for_drift_as_it_is(page, dataset):
    dataset.fit({"'=a": [0, 4]})
    visit(page, dataset)
    drop(page, "new.csv", b"'=a\n2\n6\n")
    page.get_by_label("Escape formulas").uncheck()
    press(page, "Check for drift")
    expect(column(page, "Drift", "Mean shift")).to_have_text(["+1.00"])
