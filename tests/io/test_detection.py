import io
import pickle
import zipfile

import pytest

from tests.io import files
from zscale.errors import Unreadable, UnsupportedFormat
from zscale.io import formats
from zscale.io.detection import detect_format


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "a,b")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b'\n{\n"data": [\n[1],\n[2]\n]\n}\n', "json"),
        (b"[[1]\n,[2]]", "json"),
        (b"{dataset_id: demo}", "json"),
        (b'{"a": [1, 2]}', "json"),
        (b'{"n": 1}\n', "ndjson"),
        (b"[1]\r\n[2]", "ndjson"),
        (b"1\n2\n", "csv"),
        (b"# units: [1]\na,b\n", "csv"),
        (b"[mm],[kg]\n1,2\n", "csv"),
        (b"PAR1,PAR2\n1,2\n", "csv"),
    ],
)
def test_text_is_told_apart(content, name):
    assert detect_format(content) == name


@pytest.mark.parametrize("above", [b"```json\n", b"// rows\r\n", b"/* rows */ ", b"# rows\n\n"])
def test_json_under_a_comment_or_a_fence_is_not_taken_for_csv(above):
    with pytest.raises(Unreadable, match="Remove comments and code fences"):
        files.batches(above + b"[1,2,3]\n[4,5,6]\n")


@pytest.mark.parametrize("content_type", [None, "text/csv"])
@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (zipped("[Content_Types].xml"), "Save it as CSV"),
        (zipped("table.csv"), "Unpack"),
        (pickle.dumps([1]), "never loaded"),
        (b"<!DOCTYPE html>", "HTML"),
    ],
    ids=["xlsx", "zip", "pickle", "html"],
)
def test_a_well_known_other_format_is_refused_with_a_remedy(content, remedy, content_type):
    with pytest.raises(UnsupportedFormat, match=remedy):
        formats.open_body(io.BytesIO(content), content_type, files.LIMITS)
