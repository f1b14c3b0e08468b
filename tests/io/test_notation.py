"""What `formatted_numbers` and `strip` find in one cell."""

import pytest

from zscale.io.notation import NumberStyle

FORMATTED = NumberStyle(formatted=True)


@pytest.mark.parametrize(
    ("cell", "number", "unit"),
    [
        ("$10.50", "10.50", "$"),
        ("-$5", "-5", "$"),
        ("$-5", "-5", "$"),
        ("R$ 1.012,50", "1.012,50", "R$"),
        ("1\u202f012,50\u00a0€", "1\u202f012,50", "€"),
        ("+1.5 %", "+1.5", "%"),
        ("%15", "15", "%"),
        ("(5)", "-5", ""),
        ("($5)", "-5", "$"),
        (" $ (300.00)", "-300.00", "$"),
        ("(2.5%)", "-2.5", "%"),
        ("(2.5)%", "-2.5", "%"),
        (" $-   ", "0", "$"),
        ("- €", "0", "€"),
        ("1.2K", "1.2e3", ""),
        ("$3.4M", "3.4e6", "$"),
        ("(1B)", "-1e9", ""),
        ("1.234,50-", "-1.234,50", ""),
        ("$.50", ".50", "$"),
        ("12-", "-12", ""),
        ("5KB", "5", "KB"),
        ("5 K", "5", "K"),
        ("3 fl oz", "3", "fl oz"),
        ("－１０．５", "-10.5", ""),
    ],
)
def test_a_formatted_cell_gives_its_number_and_unit(cell, number, unit):
    assert FORMATTED.bare(cell)[:2] == (number, unit)


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "(5",
            "5)",
            "(-5)",
            "-(5)",
            "--5",
            "(5))",
            "$5%",
            "$5€",
            "$",
            "-",
            "-%",
            "K",
            "5m",
        ),
        *(
            "$1,23,4",
            "$1.2.3",
            "$5 to $7",
            "<5%",
            "-1.5-",
            "(555) 123",
            "1" * 200 + "%",
        ),
    ],
)
def test_anything_else_stays_text(cell):
    assert FORMATTED.bare(cell) is None


@pytest.mark.parametrize(
    ("cell", "strip", "number"),
    [
        ("12 p", ("p",), "12"),
        ("20.0**", ("*",), "20.0"),
        ("<3 ep", ("<", "e", "p"), "3"),
        ("5 kg", ("g", "kg"), "5"),
        ("40 m2", ("m2",), "40"),
        ("10 kg", ("0", "kg"), "10"),
        ("Rs.50", ("Rs.",), "50"),
        ("Rs.50", ("Rs",), None),
        ("5 kg", ("g",), None),
        ("1*2", ("*",), None),
        ("$5", ("*",), None),
    ],
)
def test_strip_takes_whole_texts_off_the_ends(cell, strip, number):
    bare = NumberStyle(strip=strip).bare(cell)
    assert (bare and bare.text) == number


def test_strip_comes_before_formatting():
    style = NumberStyle(formatted=True, strip=("*", "M"))
    assert style.bare("5M")[:2] == ("5", "")
    assert style.bare("$5K*")[:2] == ("5e3", "$")
