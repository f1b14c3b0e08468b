"""Each refusal or warning about input names an option. Following it gives the right numbers."""

import pytest

from tests.serving import ok, refused

MONTHS = "".join(f"2024-{month:02};{100 + month}.5\n" for month in range(1, 13))
TENS = "".join(f"a,{n}\n" for n in range(1, 20))

PLAIN = {"formatted_numbers": False}

# The file, the options that it is first sent with, the advice, that advice followed, the means.
REFUSALS = [
    (
        f"k,v\n{TENS}b,(190)\n",
        {"features": "v"} | PLAIN,
        "'formatted_numbers'",
        {"formatted_numbers": True},
        [0],
    ),
    (f"k,v\n{TENS}b,10*\n", {}, "'strip': [\"*\"]", {"strip": "*"}, [10]),
    ("k,v\na,5%\nb,7\n", {}, "'strip': [\"%\"]", {"strip": "%"}, [6]),
    (f"k,v\n{TENS}b,<10\n", {}, "'strip': [\"<\"]", {"strip": "<"}, [10]),
    ("k,v\na,US$5\nb,$7\n", {"formatted_numbers": True}, "'strip'", {"strip": "US"}, [6]),
    (f"k,v\n{TENS}b,tbd\n", {}, "'missing_values'", {"missing_values": "tbd"}, [10]),
    (f"k,v\n{TENS}Source,ours\n", {}, "'skip_footer'", {"skip_footer": 1}, [10]),
    (f"k;v\nSeries;010500001\nUpdated;05/03/2025\n{MONTHS}", {}, "'header'", {"header": 3}, [107]),
    (f"k;v\nSeries;010500001\n{MONTHS}", {}, "'header'", {"header": 2}, [107]),
    ("k,v\na,007\nb,009\n", {}, "'features'", {"features": "v"}, [8]),
    ("k;v\na;1,064\nb;1,066\n", {}, "'decimal'", {"decimal": "."}, [1065]),
    (
        'k,v\na,"$1,200"\nb,$300\n',
        {"formatted_numbers": True},
        "'decimal'",
        {"decimal": "."},
        [750],
    ),
    ("1,05\n2,95\n", {}, "`decimal`", {"decimal": ","}, [2]),
    ("1,05\n2,95\n", {}, "`delimiter`", {"delimiter": ",", "features": ["x0", "x1"]}, [1.5, 50]),
    ("Prices, net\n1,5;2\n2,5;4\n", {}, "`delimiter`", {"delimiter": ";", "skip_rows": 1}, [2, 3]),
    ("city,2020\nOslo,5\nRome,7\n", {}, "`header`", {"header": True}, [6]),
    ("k,v,w\nname,height,mass\na,1,5\nb,3,7\n", {}, "`header`", {"header": 2}, [2, 6]),
    ("Heights\ntrees\n1\n3\n", {}, "`skip_rows`", {"skip_rows": 1}, [2]),
    ("7,8,9\n1,2.5\n3,4.5\n", {}, "`skip_rows` to 1", {"skip_rows": 1}, [2, 3.5]),
    ("k,v\na,1\nb,3\nn,2,rows\n", {}, "`skip_footer`", {"skip_footer": 1}, [2]),
]


@pytest.mark.parametrize(("text", "options", "advice", "remedy", "means"), REFUSALS)
def test_the_advice_of_a_refusal_works(dataset, text, options, advice, remedy, means):
    refused(dataset.upload("/fit", text, **options), 422, "invalid_data", advice)
    answer = ok(dataset.upload("/fit", text, **options | remedy)).json()
    assert answer["statistics"]["mean"] == pytest.approx(means)


@pytest.mark.parametrize("cell", ["#oops/0!", "5--", "(5", "1,23,4 kg"])
def test_strip_is_not_advised_where_it_would_give_a_wrong_number(dataset, cell):
    problem = refused(dataset.post("/fit", [1, cell], features="x0"), 422, "invalid_data", cell)
    assert "'strip': " not in problem["detail"]
