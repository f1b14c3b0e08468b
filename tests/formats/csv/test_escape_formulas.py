"""`escape_formulas`: text in a CSV answer that a spreadsheet would run."""

import csv
import io

import pytest

from tests.serving import ok, refused

RUN = ["=1+1", "+cmd", "-2+3", "@home", "\t=1", "\r=1", '=A1,"x"\n2']
SAFE = ["-5", "+2", "-1.5e3", "-1,5", "a=b", "'=1", ""]
CSV = {"Accept": "text/csv"}


def rows(response):
    return list(csv.reader(io.StringIO(ok(response).text, newline="")))


@pytest.mark.parametrize("route", ["/transform", "/inverse"])
def test_text_and_names_are_escaped_and_numbers_never(dataset, route):
    dataset.fit({"-v": [-1, 1]})
    data = {"=note": RUN + SAFE, "-v": [-1] * len(RUN + SAFE)}
    plain = dataset.post(route, data, CSV)
    assert rows(plain) == [["=note", "-v"], *([cell, "-1.0"] for cell in RUN + SAFE)]
    escaped = [f"'{cell}" for cell in RUN] + SAFE
    for answer in (
        dataset.post(route, data, CSV, escape_formulas=True),
        dataset.upload(route, plain.content, escape_formulas=True),
    ):
        assert rows(answer) == [["'=note", "'-v"], *([cell, "-1.0"] for cell in escaped)]


def test_a_norm_escapes_too(service):
    options = {"kind": "batch", "eps": 0, "escape_formulas": True}
    answer = service.http.post("/normalize", content="k,v\n=a,1\nb,3\n", params=options)
    assert rows(answer) == [["k", "v"], ["'=a", "-1.0"], ["b", "1.0"]]


def test_it_is_refused_where_it_would_do_nothing(dataset):
    dataset.fit([1, 3])
    refused(dataset.post("/transform", [1], escape_formulas=True), 422, "invalid_option", "CSV")
