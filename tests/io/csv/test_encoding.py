import numpy as np
import pytest

from tests.io.csv.reading import read
from zscale.errors import Unreadable, UnsupportedFormat

PAST_THE_HEAD = b"city,n\n" + (b"x" * 1000 + b",1\n") * 1100


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32-le"])
def test_unicode_needs_no_option(encoding):
    assert read("Größe,n\n2,1\n".encode(encoding))[:2] == (("Größe", "n"), [[2, 1]])


@pytest.mark.parametrize(
    ("name", "encoding"), [("Größe", "cp1252"), ("Łódź", "cp1250"), ("가격", "cp949")]
)
def test_other_text_is_refused_until_its_encoding_is_given(name, encoding):
    content = f"Title\r\n\r\nn,{name}\r\n1,2\r\n".encode(encoding)
    with pytest.raises(Unreadable, match=f"line 3 .*`encoding`.*{encoding}"):
        read(content)
    assert read(content, encoding=encoding).names == ("n", name)


def test_the_encoding_of_the_fit_is_advised_and_not_assumed():
    with pytest.raises(Unreadable, match=r"line 1,102 .* fitted on koi8-r"):
        read(PAST_THE_HEAD + "Köln,2\n".encode("cp1252"), fitted={"encoding": "koi8-r"})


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
