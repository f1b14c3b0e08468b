"""Detects a file's format from its first bytes, and refuses well-known unsupported formats."""

import json
import re

from zscale.errors import Unreadable, UnsupportedFormat
from zscale.io.json.text import loads

_BINARY = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04.{26}[^/]{1,200}?\.npy",
    "parquet": rb"PAR1.{0,16}[\x00-\x08\x15]",  # and not a CSV whose first column is named PAR1
    "arrow_file": rb"ARROW1\x00\x00",
    "arrow": rb"\xff\xff\xff\xff",
}
_UNSUPPORTED = {
    rb"PK\x03\x04.{26}(?:\[Content_Types|_rels|docProps|xl/|mimetype)|\xd0\xcf\x11\xe0": (
        "a spreadsheet or another office document. Save it as CSV"
    ),
    rb"PK\x03\x04|PK\x05\x06|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \x00]{2}": (
        "an archive. Unpack it, and send one file"
    ),
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded. Save it as npy or Parquet",
    rb"\x28\xb5\x2f\xfd|BZh\d1AY&SY|\xfd7zXZ|\x04\x22\x4d\x18": (
        "compressed, but not with gzip. Unpack it, or use gzip"
    ),
    rb"\x89HDF|CDF[\x01\x02]|MATLAB \d\.\d MAT": "HDF5, NetCDF or MATLAB data. Save it as npy",
    rb"SQLite format 3\x00|Obj\x01|ORC[\x00-\x08\x11]|FEA1\x00": (
        "SQLite, Avro, ORC or Feather 1 data. Save it as Parquet"
    ),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\x00|MM\x00\*": "an image. Send its pixels as npy",
    rb"%PDF-|(?i:\s*<(?:!doctype|html|\?xml))": "PDF, HTML or XML. Save the table as CSV",
}
_BINARY_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, magic in _BINARY.items()), re.DOTALL
)
# JSON under a comment or a code fence is still JSON, to be refused as such and not read as CSV.
_STARTS_JSON = re.compile(
    r"(?:(?:```|//|#)[^\r\n]*+\s*|/\*[^*]*\*/\s*)*+"
    r'(?:\{|\[\s*(?:[-0-9"\[\]{]|null|true|false|NaN|Infinity|$))'
)
# One document would need a comma between the two values.
_TWO_LINES = re.compile(r"[^\r\n]*[\]}][ \t]*[\r\n]\s*[\[{]")


def detect_format(head: bytes) -> str:
    """The name of the format that starts with these bytes. Text that is not JSON is CSV."""
    if not head:
        raise Unreadable("The body is empty. Send the data.")
    if name := detect_binary_format(head):
        return name
    text = head.decode(json.detect_encoding(head), "replace").lstrip()
    if not _STARTS_JSON.match(text):
        return "csv"
    return "ndjson" if _TWO_LINES.match(text) or _is_one_record(text) else "json"


def detect_binary_format(head: bytes) -> str | None:
    """The name of the supported binary format that starts with these bytes, or None.

    Raises `UnsupportedFormat`, with advice, for a known other format such as xlsx or a pickle.
    """
    if match := _BINARY_PATTERN.match(head):
        return match.lastgroup
    for magic, advice in _UNSUPPORTED.items():
        if re.match(magic, head, re.DOTALL):
            raise UnsupportedFormat(f"The data is {advice}.")
    return None


def _is_one_record(text: str) -> bool:
    """Whether this is NDJSON of one line, and not a request that lacks its `data`."""
    if '"data"' in text or '"dataset_id"' in text or "\n" in text.rstrip() or text[0] != "{":
        return False
    try:
        return any(type(value) in (int, float) for value in loads(text.encode()).values())
    except Unreadable:
        return False
