"""Each refusal or warning about input names an option. Following it gives the right numbers."""

import pytest

from tests.serving import ok, refused, warning_codes

MONTHS = "".join(f"2024-{month:02};{100 + month}.5\n" for month in range(1, 13))
TENS = "".join(f"a,{n}\n" for n in range(1, 20))

# The file, the options that it is first sent with, the advice, that advice followed, the means.
REFUSALS = [
    ("item,v\ntea,$5\ncoffee,$7\n", {}, "'formatted_numbers'", {"formatted_numbers": True}, [6]),
    (f"k,v\n{TENS}b,(190)\n", {}, "'formatted_numbers'", {"formatted_numbers": True}, [0]),
    (f"k,v\n{TENS}b,10 p\n", {}, "'strip': [\"p\"]", {"strip": "p"}, [10]),
    (f"k,v\n{TENS}b,<10\n", {}, "'strip': [\"<\"]", {"strip": "<"}, [10]),
    ("k,v\na,5 kg\nb,7 kg\n", {}, "'strip': [\"kg\"]", {"strip": "kg"}, [6]),
    ("k,v\na,Rs. 5\nb,Rs. 7\n", {}, "'strip': [\"Rs.\"]", {"strip": "Rs."}, [6]),
    ("k,v\na,$5/hr\nb,$7/hr\n", {}, '["$", "/hr"]', {"strip": ["$", "/hr"]}, [6]),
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
    ("$5\n$7\n", {"formatted_numbers": True}, "`header`", {"header": False}, [6]),
    ("k,v,w\nname,height,mass\na,1,5\nb,3,7\n", {}, "`header`", {"header": 2}, [2, 6]),
    ("Heights\ntrees\n1\n3\n", {}, "`skip_rows`", {"skip_rows": 1}, [2]),
    ("7,8,9\n1,2.5\n3,4.5\n", {}, "`skip_rows` to 1", {"skip_rows": 1}, [2, 3.5]),
    ("k,v\na,1\nb,3\nn,2,rows\n", {}, "`skip_footer`", {"skip_footer": 1}, [2]),
]


@pytest.mark.parametrize(("text", "options", "advice", "remedy", "means"), REFUSALS)
def test_the_advice_of_a_refusal_works(dataset, text, options, advice, remedy, means):
    refused(dataset.upload("/fit", text, **options), 422, "invalid_data", advice)
    answer = ok(dataset.upload("/fit", text, **options, **remedy)).json()
    assert answer["statistics"]["mean"] == pytest.approx(means)


@pytest.mark.parametrize("cell", ["#DIV/0!", "5-", "(5", "1,23,4 kg"])
def test_strip_is_not_advised_where_it_would_give_a_wrong_number(dataset, cell):
    problem = refused(dataset.post("/fit", [1, cell], features="x0"), 422, "invalid_data", cell)
    assert "strip" not in problem["detail"]


@pytest.mark.parametrize(("encoding", "city"), [("cp1250", "Łódź"), ("cp949", "서울")])
class TestLegacyText:
    def test_a_guess_is_announced_until_the_encoding_is_given(self, dataset, encoding, city):
        content = f"city;v\nOpole;1\n{city};3\n".encode(encoding)
        answer = ok(dataset.upload("/fit", content)).json()
        [warning] = answer["warnings"]
        assert warning["code"] == "encoding_guessed"
        assert answer["source"]["encoding"] in warning["message"]
        assert "zscale-warnings" not in ok(dataset.upload("/transform", content)).headers
        assert warning_codes(ok(dataset.upload("/fit", content, encoding=encoding)).json()) == []

    def test_a_garbled_cell_leads_to_the_versions_encoding(self, dataset, encoding, city):
        content = f"city;v\nOpole;1\n{city};3\n".encode(encoding)
        ok(dataset.upload("/fit", content, encoding=encoding))
        assert (
            encoding in ok(dataset.upload("/transform", content)).headers["zscale-warning-details"]
        )
        assert f"{city};1.0" in ok(dataset.upload("/transform", content, encoding=encoding)).text

    @pytest.mark.parametrize(
        ("text", "fit", "route", "call"),
        [
            ("{};v\n1;1\n3;3\n", {}, "/transform", {}),
            ("{};v\n1;1\n3;3\n", {}, "/drift", {}),
            ("{};v\n1;1\n3;3\n", {}, "/fit", {"mode": "append"}),
            ("city;v\n{0};1\n{0};3\n", {"group_by": "city"}, "/transform", {}),
        ],
    )
    def test_so_does_a_refusal(self, dataset, encoding, city, text, fit, route, call):
        content = text.format(city).encode(encoding)
        ok(dataset.upload("/fit", content, encoding=encoding, **fit))
        refused(dataset.upload(route, content, **call), 422, "invalid_data", encoding, "`encoding`")
        ok(dataset.upload(route, content, encoding=encoding, **call))
