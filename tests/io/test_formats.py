import gzip
import io
import pickle
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

from tests.io import files
from zscale.errors import NotAcceptable, TooLarge, Unreadable, UnsupportedFormat
from zscale.io import formats
from zscale.io.formats import detect_format
from zscale.io.source import ReadHints


def open_body(content, content_type=None, **options):
    return formats.open_body(io.BytesIO(content), content_type, files.LIMITS, **options)


@pytest.mark.parametrize(
    "content_type", ["image/png", "application/json; charset=zlib", "text/csv; charset=nonsense"]
)
def test_an_unknown_type_or_charset_is_refused(content_type):
    with pytest.raises(UnsupportedFormat):
        open_body(b"[1]", content_type)


def test_a_binary_file_that_is_called_csv_is_not_read_as_text():
    with pytest.raises(Unreadable, match="application/x-npy"):
        open_body(files.npy(np.ones(1)), "text/csv")


@pytest.mark.parametrize("media_type", ["Application/JSON", "application/jsonl", "text/plain"])
def test_a_charset_is_honoured(media_type):
    text = '{"цена": 1}' if media_type.endswith("l") else '[{"цена": 1}]'
    source = open_body(text.encode("koi8-r"), f'{media_type}; Charset="KOI8-R"').source
    assert next(source.batches(ReadHints())).names == ("цена",)


def test_ndjson_that_is_not_unicode_needs_its_encoding():
    source = open_body('{"a": 1}\n{"цена": 1}'.encode("koi8-r")).source
    with pytest.raises(Unreadable, match=r"Line 2 .*`encoding`"):
        list(source.batches(ReadHints()))
    assert [*source.batches(ReadHints({"encoding": "koi8-r"}))][-1].names[-1] == "цена"


def test_the_charset_of_csv_is_its_encoding_option():
    assert open_body(b"a\n1\n", "text/csv; charset=koi8-r").source.options == {"encoding": "koi8-r"}
    assert open_body(b"a\n1\n", "text/csv; charset=UTF-8").source.options == {}


def test_a_gzipped_file_may_be_gzipped_again_in_transit():
    assert open_body(gzip.compress(gzip.compress(b"[1]")), gzipped=True).format is formats.JSON


@pytest.mark.parametrize(
    "content", [b"[1]", gzip.compress(b"[1]")[:-3], b""], ids=["not gzip", "cut off", "empty"]
)
def test_damaged_gzip_is_unreadable(content):
    with pytest.raises(Unreadable):
        open_body(content, gzipped=True)


@pytest.mark.parametrize("limit", ["max_body_bytes", "max_whole_bytes"])
def test_gzip_stops_at_a_limit(limit):
    with pytest.raises(TooLarge, match=f"so far .*{limit.upper()}"):
        files.opened(gzip.compress(b" " * 3_000_000), formats.JSON, **{limit: 1000})


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        (None, formats.NPY),
        ("*/*", formats.NPY),
        ("application/json, application/x-npy", formats.NPY),
        ("application/json, */*;q=0.1", formats.JSON),
        ("text/html, */*; q=.2", formats.NPY),
        ("text/*", formats.CSV),
        ("TEXT/CSV; charset=utf-8; q=0.5, application/x-parquet; q=0.9", formats.PARQUET),
        ("application/x-npy;q=0, */*", formats.JSON),
        ("application/x-npz, application/json", formats.NPZ),
    ],
)
def test_the_most_welcome_format_answers(accept, expected):
    assert formats.negotiate(accept, formats.NPY) is expected


@pytest.mark.parametrize("accept", ["text/html", "*/*;q=0"])
def test_no_welcome_format_is_not_acceptable(accept):
    with pytest.raises(NotAcceptable, match="application/json"):
        formats.negotiate(accept, formats.NPY)


def test_an_extension_chooses_a_format():
    assert formats.by_extension("out/a.b.JSONL.gz") is formats.NDJSON
    with pytest.raises(UnsupportedFormat, match=r"\.csv"):
        formats.by_extension("a.xlsx")


def test_json_and_numpy_files_do_not_load_pyarrow():
    modules = ", ".join(f"zscale.io.{name}" for name in ("formats", "json.ndjson", "npz"))
    script = f"import sys, {modules}; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"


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
        (b"1 10:30 11:45\n2 9:05 9:50\n", "csv"),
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
        (zipped("mimetype"), "Save it as xlsx"),
        (b"% iris\n\n@RELATION iris\n@attribute a real\n@data\n1\n", "ARFF.*loadarff"),
        (b"+1 1:0.5 7:3\n-1 2:1\n", "libsvm.*load_svmlight_file"),
        (b"<stata_dta><header>", "Stata.*read_stata"),
        (b"\x72\x02\x01\x00\x02\x00", "Stata.*read_stata"),
        (zipped("table.csv"), "Unpack"),
        (tarfile.TarInfo("table.csv").tobuf(tarfile.GNU_FORMAT), "application/x-tar"),
        (tarfile.TarInfo("table.csv").tobuf(tarfile.PAX_FORMAT), "application/x-tar"),
        (pickle.dumps([1]), "never loaded"),
        (b"<!DOCTYPE html>", "HTML"),
    ],
    ids=["ods", "arff", "libsvm", "dta 117", "dta 114", "zip", "tar", "pax", "pickle", "html"],
)
def test_a_well_known_other_format_is_refused_with_a_remedy(content, remedy, content_type):
    with pytest.raises(UnsupportedFormat, match=remedy):
        formats.open_body(io.BytesIO(content), content_type, files.LIMITS)
