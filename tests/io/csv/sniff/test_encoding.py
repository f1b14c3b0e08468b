import io

import numpy as np
import pytest

from tests.io.csv.reading import read
from zscale.errors import Unreadable, UnsupportedFormat
from zscale.io.csv.encoding import detect_encoding

PAST_THE_HEAD = b"city,n\n" + (b"x" * 1000 + b",1\n") * 1100


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("Größe,n\nKöln,1\n", each) for each in ("utf-8", "utf-16", "utf-32", "cp1252")],
        *[("size,n\nKiel,1\n", each) for each in ("utf-16-le", "utf-16-be")],
        ("it’s,°C\n“a”,1\n", "cp1252"),
        ("µg,n\nÅs,1\n", "cp1252"),
        ("été,€\nação,1\n", "cp1252"),
        ("城市,价格\n北京,1\n", "gbk"),
        ("都市,価格\n東京,1\n", "shift_jis"),
        ("ポイント|ソート\n1|2\n", "shift_jis"),
        ("город,цена\nМосква,1\nСамара,2\n", "cp1251"),
    ],
)
def test_text_is_decoded_as_it_was_encoded(text, encoding):
    content = text.encode(encoding)
    assert content.decode(detect_encoding(io.BytesIO(content))) == text


def test_an_accent_after_a_mebibyte_of_ascii_decides():
    assert read(PAST_THE_HEAD + "Köln,2\n".encode("cp1252")).source["encoding"] == "cp1252"


@pytest.mark.parametrize(
    "content",
    [
        "ö".encode() + PAST_THE_HEAD + b"x" * 2000 + b",1\nK\xf6ln,2\n",
        "Größe,n\nKöln,1\nü".encode()[:-1],
        PAST_THE_HEAD + b"\0,2\n",
    ],
    ids=["two encodings", "cut inside a character", "NUL"],
)
def test_damaged_text_is_unreadable(content):
    with pytest.raises(Unreadable, match="encoding"):
        read(content)


def test_binary_data_is_an_unsupported_format():
    with pytest.raises(UnsupportedFormat, match="not text"):
        read(np.random.default_rng(0).bytes(4000))
