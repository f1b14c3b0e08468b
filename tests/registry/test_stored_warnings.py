"""Warnings that a version stores quote no cell of a column that is not a feature."""

import pytest

from tests.serving import ok
from zscale.registry.stored_warnings import without_quoted_cells

# As release 0.2.0 wrote them, each with words that must remain.
RELEASED = [
    (
        "mixed_column",
        "Ignored, as under 90% are numbers: 'note', 'n'. Column 'note' of row 2 holds '5 "
        "secret', which is not a number. Mend it, or have the fit exclude the column or list "
        "the value in 'missing_values'. To read its number, give the fit 'strip': [\"secret\"]."
        " If a CSV header has more rows, count them in 'header', or set 'skip_rows'. If it is"
        " in a total or a note below a CSV table, set 'skip_footer'. Column 'n' of row 2 "
        "holds 'it\\'s \"secret\". No'.",
        "'note', 'n'.",
    ),
    (
        "total_row",
        "The last row, 3, is labelled 'Total secret', and was read as data. If it sums up the"
        " others, set `skip_footer` to leave it out.",
        "The last row, 3,",
    ),
    (
        "lines_skipped",
        "The lines above line 4, such as 'secret,52.1', were skipped as titles. If they are "
        "data, send them as a table of their own.",
        "above line 4 were",
    ),
    (
        "encoding_guessed",
        "The text is not Unicode, and was read as cp1252, by a guess that gives 'secret "
        "café'. Set `encoding`, or save the file as UTF-8.",
        "cp1252",
    ),
    (
        "mixed_column",
        "Ignored, as under 90% are numbers: 'a'. Column 'a' of row 2 holds 'secret', which is"
        " not a number. Mend it, or have the fit exclude the column or list the value in "
        "'missing_values'. Ignored, as under 90% are numbers: 'b'. Column 'b' of row 2 holds "
        "'secret\\\\secret\\\\secret\\\\secret\\\\"
        "secret\\\\secret\\\\secret\\...', which is not a number."
        " Mend it, or have the fit exclude the column or list the value in 'missing_values'. "
        "A new column also needs new_features='add', and a stored option is set first with "
        "'from_version'. Naming the column in 'exclude' silences this.",
        "'b'.",
    ),
]
FILES = [
    ("total_row", b"k,v\na,1\nb,2\nTotal secret,3\n"),
    ("lines_skipped", b"secret,52.1\nsecret's,4.3\n\na,b,c\n1,2,3\n4,5,7\n5,6,9\n"),
]


@pytest.mark.parametrize(("code", "message", "kept"), RELEASED)
def test_a_released_warning_loses_its_cell(code, message, kept):
    cleaned = without_quoted_cells(code, message)
    assert "secret" not in cleaned
    assert kept in cleaned
    assert without_quoted_cells(code, cleaned) == cleaned


@pytest.mark.parametrize(("code", "content"), FILES)
def test_a_fit_stores_no_cell(dataset, code, content):
    ok(dataset.upload("/fit", content))
    described = dataset.describe()
    assert "secret" not in str(described)
    message = {each["code"]: each["message"] for each in described["warnings"]}[code]
    assert without_quoted_cells(code, message) == message


def test_other_warnings_are_unchanged():
    message = "Constant, so the std is 0: 'v'."
    assert without_quoted_cells("constant_feature", message) == message
