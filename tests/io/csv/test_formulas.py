"""`escape_formulas`: text in a CSV answer that a spreadsheet would run."""

import csv
import io

import pytest

import zscale
from tests.serving import ok, refused

RUN = ["=1+1", "+cmd", "-2+3", "@home", "\t=1", "\r=1", '=A1,"x"\n2', "'=1", "''@é"]
SAFE = ["-5", "+2", "-1.5e3", "-1,5", "a=b", "'tis", "'-5", "-05:00", "+44 20 7946", "-", ""]
CSV = {"Accept": "text/csv"}


def rows(response):
    return list(csv.reader(io.StringIO(ok(response).text, newline="")))


@pytest.mark.parametrize("route", ["/transform", "/inverse"])
def test_text_and_names_are_escaped_and_numbers_never(dataset, route):
    dataset.fit({"-v": [-1, 1]})
    data = {"=note": RUN + SAFE, "-v": [-1] * len(RUN + SAFE)}
    plain = dataset.post(route, data, CSV, escape_formulas=False)
    assert rows(plain) == [["=note", "-v"], *([cell, "-1.0"] for cell in RUN + SAFE)]
    escaped = [f"'{cell}" for cell in RUN] + SAFE
    default = dataset.post(route, data, CSV)
    for answer in (
        default,
        dataset.post(route, data, CSV, escape_formulas=True),
        dataset.upload(route, default.content),
    ):
        assert rows(answer) == [["'=note", "'-v"], *([cell, "-1.0"] for cell in escaped)]


def test_a_norm_escapes_too(service):
    options = {"kind": "batch", "eps": 0}
    answer = service.http.post("/normalize", content="k,v\n=a,1\nb,3\n", params=options)
    assert rows(answer) == [["k", "v"], ["'=a", "-1.0"], ["b", "1.0"]]


def test_it_is_refused_where_it_would_do_nothing(dataset):
    dataset.fit([1, 3])
    refused(dataset.post("/transform", [1], escape_formulas=True), 422, "invalid_option", "CSV")
    assert dataset.transform([3]) == [1]
    assert ok(dataset.post("/transform", [3], escape_formulas=False)).json()["data"] == [1]


def test_names_labels_and_text_survive_round_trips(dataset):
    labels = ["=a", "=a", "'=a", "'=a", "-05:00", "-05:00"]
    data = {"@k": labels, "=v": [0, 2, 10, 30, 100, 300], "note": RUN[-6:]}
    dataset.fit(data, group_by="@k")
    answer = dataset.post("/transform", data, CSV)
    for route in ("/inverse", "/transform"):
        answer = ok(dataset.upload(route, answer.content))
    back = ok(dataset.upload("/inverse", answer.content, {"Accept": "application/json"}))
    assert back.json()["data"] == [
        dict(zip(data, row, strict=True)) for row in zip(*data.values(), strict=True)
    ]


def test_fit_and_drift_read_escapes_unless_told_not_to(dataset):
    text = "k,'=v\n'=a,0\n'=a,2\n''=a,10\n''=a,30\n"
    fitted = ok(dataset.upload("/fit", text, group_by="k")).json()
    assert (fitted["features"], fitted["source"]["escape_formulas"]) == (["=v"], True)
    assert [row[1] for row in rows(dataset.upload("/transform", text))[1:]] == ["-1.0", "1.0"] * 2
    ok(dataset.upload("/drift", text))
    for route in ("/transform", "/drift"):
        literal = dataset.upload(route, "k,'=v\n=a,0\n", escape_formulas=False)
        refused(literal, 422, "invalid_data", "lacks the feature '=v'")


@pytest.mark.parametrize("group_by", ["k", ["n", "k"]])
def test_a_version_that_stored_the_quote_still_matches(dataset, group_by):
    text = "n,k,'=v\nx,'=a/b,0\nx,'=a/b,2\n"
    fitted = ok(dataset.upload("/fit", text, group_by=group_by, escape_formulas=False)).json()
    assert fitted["features"] == ["'=v"]
    ok(dataset.upload("/fit", text, mode="append"))
    scaled = dataset.upload("/transform", text)
    assert rows(scaled)[1] == ["x", "''=a/b", "-1.0"]
    assert rows(dataset.upload("/inverse", scaled.content, version=2))[2] == ["x", "''=a/b", "2.0"]


def test_a_cell_that_could_be_either_of_two_groups_is_refused(dataset):
    text = "k,v\n=a,0\n=a,2\n'=a,10\n'=a,30\n"
    ok(dataset.upload("/fit", text, group_by="k", escape_formulas=False))
    refused(dataset.upload("/transform", text), 422, "invalid_data", "escape_formulas")
    assert rows(dataset.upload("/transform", text, escape_formulas=False))[4] == ["'=a", "1.0"]
    escaped = dataset.upload("/inverse", "k,v\n'=a,1\n''=a,1\n", escape_formulas=True)
    assert rows(escaped)[1:] == [["'=a", "2.0"], ["''=a", "30.0"]]


def test_files_in_process(tmp_path):
    sent, scaled, back = (tmp_path / name for name in ("sent.csv", "scaled.csv", "back.csv"))
    sent.write_text("k,-v\n=a,1\n=a,3\n")
    scaler = zscale.fit(sent, group_by="k")
    scaler.transform(sent, output=scaled)
    assert scaled.read_text() == "k,'-v\n'=a,-1.0\n'=a,1.0\n"
    scaler.inverse(scaled, output=back)
    assert back.read_text() == "k,'-v\n'=a,1.0\n'=a,3.0\n"
    scaler.transform(sent, output=scaled, escape_formulas=False)
    assert scaled.read_text() == "k,-v\n=a,-1.0\n=a,1.0\n"
