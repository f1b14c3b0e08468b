"""The parameter `header` of the media type, from RFC 4180."""

import pytest

from tests.serving import ok, refused

NUMBERS, DOUBTFUL = "4711,1093\n0.5,1.5\n2.5,3.5\n", "city,2020\nOslo,5\nRome,7\n"


@pytest.mark.parametrize(
    ("text", "parameter", "options", "features", "n_samples"),
    [
        (NUMBERS, "header=present", {}, ["4711", "1093"], 2),
        (NUMBERS, "header=present", {"header": False}, ["x0", "x1"], 3),
        (DOUBTFUL, 'charset=utf-8; Header="Present"', {}, ["2020"], 2),
        (DOUBTFUL, "header=absent", {}, ["x1"], 3),
        ("mass,length\nkg,m\n1,2\n3,4\n", "header=present", {}, ["mass/kg", "length/m"], 2),
        ("a,b\n1,2\n3,4\n", "header=absent", {}, ["a", "b"], 2),
    ],
)
def test_it_settles_the_first_row(dataset, text, parameter, options, features, n_samples):
    headers = {"Content-Type": f"text/csv; {parameter}"}
    answer = ok(dataset.upload("/fit", text, headers, **options)).json()
    assert (answer["features"], answer["n_samples"]) == (features, n_samples)


def test_without_it_the_doubtful_row_is_refused(dataset):
    refused(dataset.upload("/fit", DOUBTFUL, {"Content-Type": "text/csv"}), 422, "invalid_data")
