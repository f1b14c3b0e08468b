import pytest

from tests.io.csv.reading import read
from zscale.errors import InvalidOption


@pytest.mark.parametrize(
    "dialect",
    [
        *({"delimiter": bad} for bad in ("", ";;", '"', "\n", "1")),
        *({"encoding": bad} for bad in ("zlib", "rot13", "unicode_escape", "no such", "a\0")),
        {"decimal": ";"},
        {"thousands": ",", "decimal": ","},
        {"header": -1},
        {"skip_rows": -1},
        {"skip_footer": -1},
    ],
)
def test_a_bad_value_is_refused_by_name(dialect):
    with pytest.raises(InvalidOption, match=next(iter(dialect))):
        read("a,b\n1,2", **dialect)


@pytest.mark.parametrize(
    ("text", "dialect", "names"),
    [
        ("a\tb\n1\t2", {"delimiter": "tab"}, ("a", "b")),
        ("a:b\n1:2", {"delimiter": ":"}, ("a", "b")),
        ("7,8\n1,2", {"header": True}, ("7", "8")),
        ("a,b\n7,8\n1,2", {"header": 2}, ("a/7", "b/8")),
        ('"9,9\n\na,b\n1,2', {"skip_rows": 2}, ("a", "b")),
        ('a,b\n1,2\n9,9\n"end\n\n', {"skip_footer": 2}, ("a", "b")),
        ("é,b\n1,2".encode("mac_roman"), {"encoding": "mac_roman"}, ("é", "b")),
    ],
)
def test_an_option_overrides_detection(text, dialect, names):
    assert read(text, **dialect)[:2] == (names, [[1, 2]])
