import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.io.csv.reading import first_batch, opened, read, result, written
from zscale.errors import InvalidInput
from zscale.io.source import ReadHints

PLAIN = "town,rent,flats\nGraz,7.25,12\nLinz,1500.5,NA\n"
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "plain": PLAIN,
    "no final line end": PLAIN.rstrip(),
    "CR": PLAIN.replace("\n", "\r"),
    "CR LF and a BOM": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "double spaced": PLAIN.replace("\n", "\n\n"),
    "pipes": PLAIN.replace(",", " | "),
    "aligned": PLAIN.replace(",", "   "),
    "UTF-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "all quoted": '"' + PLAIN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1500", "1.500"),
    "quoted thousands": PLAIN.replace("1500.5", '"1,500.5"'),
    "sep line": "sep=;\n" + GERMAN,
    "trailing separators": GERMAN.replace("\n", ";;\n"),
    "padded titles": "Rents;;\n;;\n" + GERMAN,
    "notes": "Source,Census\nYear,2024\n\n" + PLAIN,
    "comments": "# rents, by town\n#\n" + PLAIN,
    "footer": PLAIN + "\nFrom the census\n",
}
TABLE = (("town", "rent", "flats"), [["NOT_A_NUMBER", 7.25, 12], ["NOT_A_NUMBER", 1500.5, None]])
JUNK = [*(bytes([byte]) for byte in b'",;\t \n\r#.-0x\0\xff\x81'), b"\n\n", b"2020", b""]


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_table_is_the_same_however_it_was_saved(name):
    assert read(SAVED_AS[name])[:2] == TABLE
    assert read(SAVED_AS[name], formatted=True)[:2] == TABLE


@pytest.mark.parametrize("name", SAVED_AS)
def test_the_reported_dialect_reads_the_file_again(name):
    dialect = read(SAVED_AS[name]).source
    assert dialect.pop("format") == "csv"
    assert read(SAVED_AS[name], **dialect)[:2] == TABLE


@st.composite
def damaged_files(draw):
    content = draw(st.sampled_from(list(SAVED_AS.values())))
    content = content.encode() if isinstance(content, str) else content
    for _ in range(draw(st.integers(0, 6))):
        start = draw(st.integers(0, len(content)))
        stop = start + draw(st.integers(0, 12))
        content = content[:start] + draw(st.sampled_from(JUNK)) + content[stop:]
    return content[: draw(st.none() | st.integers(0, len(content)))]


DIALECTS = st.fixed_dictionaries(
    {},
    optional={
        "delimiter": st.sampled_from([",", " ", "whitespace", "§"]),
        "thousands": st.sampled_from(["", ",", "]", "\\"]),
        "encoding": st.sampled_from(["utf-16", "latin-1", "utf-7"]),
        **dict.fromkeys(["header", "skip_rows", "skip_footer"], st.integers(0, 3)),
    },
)


@settings(max_examples=150)
@given(damaged_files(), st.just({}) | DIALECTS, st.sampled_from([(), ("rent",), TABLE[0]]))
def test_a_damaged_file_gives_a_result_or_a_refusal(content, dialect, names):
    source = opened(content)
    with contextlib.suppress(InvalidInput):
        for batch in source.batches(ReadHints(dialect, names)):
            columns = range(batch.shape[1])
            values = batch.numbers(columns).values
            assert values.shape == batch.shape
            assert len(batch.labels(0)[0]) == batch.shape[0]
            assert batch.names is None or len(set(batch.names)) == batch.shape[1]
            written([result(batch, [0], values[:, :1])], source)


def test_cells_keep_their_text():
    batch = first_batch('k,n\n" a, b ",1.50\n,007\nNA,NA\n')
    assert batch.cells(0) == [" a, b ", None, "NA"]
    assert batch.arrow(1).to_pylist() == ["1.50", "007", "NA"]


def test_labels_keep_their_digits_and_are_missing_only_if_empty():
    cells = ["1,0", "2,50", "NA", "", "007", "12E3", "12345678901234567891", "1,0"]
    codes, labels = first_batch("k;n\n" + "".join(f"{cell};1,5\n" for cell in cells)).labels(0)
    expected = ["1.0", "2.50", "NA", None, "007", "12E3", "12345678901234567891", "1.0"]
    assert [labels[code] for code in codes] == expected


def test_columns_come_in_the_order_asked_for():
    assert first_batch("a,b,c\n1,x,3\n4,y,6").numbers([2, 0]).values.tolist() == [[3, 1], [6, 4]]


def test_identifiers_and_infinity_are_kept_apart_from_plain_numbers():
    infinity = float("inf")
    assert read("a,b,c,d\n007,0.5,inf,1e999").rows == [["ZERO_PADDED", 0.5, infinity, infinity]]
