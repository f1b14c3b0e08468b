"""Opens a body or file in its format, and chooses the format of the answer.

The formats themselves are defined in `format_table`, and exported from here.
"""

import codecs
import gzip
import json
import re
import tempfile
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from zscale.errors import NotAcceptable, Unreadable, UnsupportedFormat, quoted
from zscale.io.files import open_archive
from zscale.io.format_table import (
    ARROW,
    ARROW_FILE,
    CSV,
    FORMATS,
    JSON,
    NDJSON,
    NPY,
    NPZ,
    ONLY_FOR_CSV,
    PARQUET,
    TAR,
    TSV,
    WORKBOOKS,
    Format,
    by_extension,
    import_for,
)
from zscale.io.json.text import loads, utf8_chunks
from zscale.io.source import Source
from zscale.limits import MIB, Limits

__all__ = [
    "ARROW",
    "ARROW_FILE",
    "CSV",
    "FORMATS",
    "GZIP_MAGIC",
    "JSON",
    "NDJSON",
    "NPY",
    "NPZ",
    "ONLY_FOR_CSV",
    "PARQUET",
    "TAR",
    "TSV",
    "WORKBOOKS",
    "Format",
    "OpenedBody",
    "by_extension",
    "detect_binary_format",
    "detect_format",
    "gunzip",
    "import_for",
    "negotiate",
    "open_body",
]

_GENERIC_TYPES = frozenset(
    {
        "",
        "*/*",
        "application/gzip",
        "application/octet-stream",
        "application/vnd.ms-excel",  # what browsers on Windows call a .csv file
        "application/x-gzip",
        "application/x-www-form-urlencoded",
        "application/zip",
        "binary/octet-stream",
        "text/plain",
    }
)
_CHARSET = re.compile(r';\s*charset\s*=\s*"?([^";\s]+)', re.IGNORECASE)
_HEADER = re.compile(r';\s*header\s*=\s*"?(present|absent)\b', re.IGNORECASE)
_QUALITY = re.compile(r";\s*q\s*=\s*([01]?\.[0-9]*[0-9]|[01])")
GZIP_MAGIC = b"\x1f\x8b"

_MAGIC_NUMBERS = {
    "npy": rb"\x93NUMPY",
    "npz": rb"PK\x03\x04.{26}[^/]{1,200}?\.npy",
    "parquet": rb"PAR1.{0,16}[\x00-\x08\x15]",  # and not a CSV whose first column is named PAR1
    "arrow_file": rb"ARROW1\x00\x00",
    "arrow": rb"\xff\xff\xff\xff",
    "xlsx": rb"PK\x03\x04.{26}(?:\[Content_Types|_rels|docProps|xl/)",
    "xls": rb"\xd0\xcf\x11\xe0",
}
_UNSUPPORTED = {
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file. Save it as xlsx or CSV",
    rb"(?:\xef\xbb\xbf)?(?:\s|%[^\r\n]*+)*+(?i:@relation)\s": (
        "ARFF. Read it with scipy.io.arff.loadarff, and save it as CSV or Parquet"
    ),
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\x00": (
        "a Stata file. Read it with pandas.read_stata, and save it as Parquet"
    ),
    rb"PK\x03\x04|PK\x05\x06|7z\xbc\xaf|Rar!\x1a": "an archive. Unpack it, and send one file",
    rb".{257}ustar(?:  |\x0000)": (
        "a tar archive. Unpack it, or send it to /fit or /drift as application/x-tar"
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
_LIBSVM_LINE = re.compile(rb"[-+0-9.,eE]++(?:[ \t]++(?:qid|[0-9]++):[-+0-9.eE]++)++\s*+(?:#.*)?")
_TIME_OF_DAY = re.compile(rb"[0-9]{1,2}:[0-5][0-9]")
_SIGNATURE_BYTES = 2**16  # enough for the comments above an ARFF header
_BINARY_PATTERN = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), magic) for name, magic in _MAGIC_NUMBERS.items()),
    re.DOTALL,
)
# JSON under a comment or a code fence is still JSON, to be refused as such and not read as CSV.
_STARTS_JSON = re.compile(
    r"(?:(?:```|//|#)[^\r\n]*+\s*|/\*[^*]*\*/\s*)*+"
    r'(?:\{|\[\s*(?:[-0-9"\[\]{]|null|true|false|NaN|Infinity|$))'
)
# One document would need a comma between the two values.
_TWO_LINES = re.compile(r"[^\r\n]*[\]}][ \t]*[\r\n]\s*[\[{]")


_BY_NAME = {file_format.name: file_format for file_format in (*FORMATS, *WORKBOOKS)}
_BY_MEDIA_TYPE = {
    media_type: file_format
    for file_format in _BY_NAME.values()
    for media_type in (file_format.media_type, *file_format.other_media_types)
    if media_type not in _GENERIC_TYPES
}
_ALL_MEDIA_TYPES = ", ".join(file_format.media_type for file_format in FORMATS)


class OpenedBody(NamedTuple):
    """A request body or file that is ready to read: its format, its data, and if it was gzipped."""

    format: Format
    source: Source
    gzipped: bool


def open_body(
    file: BinaryIO,
    content_type: str | None,
    limits: Limits,
    *,
    gzipped: bool = False,
    spool: Callable[[], BinaryIO] = tempfile.TemporaryFile,
) -> OpenedBody:
    """Open a body or a file. `gzipped` is its Content-Encoding; a gzipped file needs none.

    `spool` makes a file for the unpacked bytes, which must stay open while the source is read.
    """
    declared, charset = _parse_content_type(content_type or "")
    if gzipped:
        file = gunzip(file, spool(), limits, declared)
    if _head(file, 2) == GZIP_MAGIC:
        file, gzipped = gunzip(file, spool(), limits, declared), True
    if declared is TAR:
        unpacked = spool()  # holds each gzipped member in turn

        def open_member(member: BinaryIO, media_type: str) -> Source:
            return open_body(member, media_type, limits, spool=lambda: unpacked).source

        return OpenedBody(TAR, open_archive(file, limits, open_member, unpacked), gzipped)
    file_format = declared or _BY_NAME[detect_format(_head(file, MIB))]
    if declared in (CSV, TSV) and (name := detect_binary_format(_head(file, _SIGNATURE_BYTES))):
        media_type = _BY_NAME[name].media_type
        raise Unreadable(f"The data is not text. Send it with the Content-Type {media_type}.")
    if charset and file_format in (JSON, NDJSON):
        file, text = spool(), file
        for chunk in utf8_chunks(text, charset):
            file.write(chunk)
        file.seek(0)
    source = file_format.open(file, limits)
    if charset and file_format in (CSV, TSV):
        source.options = {"encoding": charset}
    if file_format in (CSV, TSV) and (header := _HEADER.search(content_type or "")):
        source.declares_header = header[1].lower() == "present"
    return OpenedBody(file_format, source, gzipped)


def gunzip(file: BinaryIO, out: BinaryIO, limits: Limits, declared: Format | None) -> BinaryIO:
    """Unpack `file` into `out` and return `out`, stopping as soon as the size passes a limit."""
    file.seek(0)
    size, subject = 0, "The unpacked size in bytes so far"
    with gzip.GzipFile(fileobj=file, mode="rb") as packed:
        while True:
            try:
                chunk = packed.read(MIB)
            except (gzip.BadGzipFile, EOFError, zlib.error):
                raise Unreadable(
                    "The gzip data is damaged or cut off, or is not gzip. Pack and send it again."
                ) from None
            if not chunk:
                out.seek(0)
                return out
            size += len(chunk)
            limits.check("max_body_bytes", size, subject)
            if declared and declared.held_whole:
                limits.check("max_whole_bytes", size, subject)
            out.write(chunk)


@lru_cache(maxsize=64)
def negotiate(accept: str | None, sent: Format) -> Format:
    """The format that an Accept header prefers. In a tie, the request's own format wins.

    A workbook is answered as if it had been sent as CSV.
    """
    sent = CSV if sent in WORKBOOKS else sent
    if sent is TAR:
        raise UnsupportedFormat("An archive can only go to /fit or /drift. Send one of its files.")
    if not accept or not accept.strip():
        return sent
    qualities = {}
    for entry in accept.lower().split(","):
        match = _QUALITY.search(entry)
        qualities[entry.partition(";")[0].strip()] = float(match[1]) if match else 1.0

    def quality(candidate: Format) -> float:
        family = candidate.media_type.partition("/")[0]
        ranges = (candidate.media_type, *candidate.other_media_types, f"{family}/*", "*/*", "*")
        return next(
            (qualities[media_range] for media_range in ranges if media_range in qualities), 0.0
        )

    named = [each for each in map(_BY_MEDIA_TYPE.get, qualities) if each and each in FORMATS]
    best = max((sent, *named, *FORMATS), key=quality)
    if not quality(best):
        raise NotAcceptable(
            f"No answer can be written as {quoted(accept)}. Accept one of {_ALL_MEDIA_TYPES}."
        )
    return best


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

    Raises `UnsupportedFormat`, with advice, for a known other format such as ARFF or a pickle.
    """
    if match := _BINARY_PATTERN.match(head):
        return match.lastgroup
    for magic, advice in _UNSUPPORTED.items():
        if re.match(magic, head, re.DOTALL):
            raise UnsupportedFormat(f"The data is {advice}.")
    if _is_libsvm(head):
        raise UnsupportedFormat(
            "The data is in the libsvm format. Read it with sklearn.datasets.load_svmlight_file, "
            "and save the matrix's toarray() as npy."
        )
    return None


def _is_libsvm(head: bytes) -> bool:
    """Whether the first lines are each a label and `index:value` pairs, and not times of day."""
    lines = [line for line in head[:_SIGNATURE_BYTES].splitlines() if not line.startswith(b"#")]
    lines = lines[:1] + lines[1:-1][:10]  # the last may be cut off
    if not all(map(_LIBSVM_LINE.fullmatch, lines)):
        return False
    return not all(_TIME_OF_DAY.fullmatch(pair) for line in lines for pair in line.split()[1:])


def _head(file: BinaryIO, size: int) -> bytes:
    file.seek(0)
    head = file.read(size)
    file.seek(0)
    return head


@lru_cache(maxsize=64)
def _parse_content_type(content_type: str) -> tuple[Format | None, str | None]:
    """The format and charset that a Content-Type names. None for a generic type, or UTF-8."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == TAR.media_type:
        return TAR, None
    declared = JSON if media_type.endswith("+json") else _BY_MEDIA_TYPE.get(media_type)
    if declared is None and media_type not in _GENERIC_TYPES:
        raise UnsupportedFormat(
            f"The Content-Type {quoted(media_type)} is not supported. Send one of "
            f"{_ALL_MEDIA_TYPES}, or application/octet-stream to have the format detected."
        )
    match = _CHARSET.search(content_type)
    if not match or match[1].lower() == "binary":
        return declared, None
    try:
        "x".encode(match[1])  # unlike `lookup`, this refuses codecs that are not for text
    except (LookupError, ValueError):
        raise UnsupportedFormat(
            f"The charset {quoted(match[1])} is unknown. Send the text as UTF-8."
        ) from None
    # Many clients claim UTF-8 for any text, so that claim must not conflict with `encoding`.
    return declared, None if codecs.lookup(match[1]).name in ("utf-8", "ascii") else match[1]


def _is_one_record(text: str) -> bool:
    """Whether this is NDJSON of one line, and not a request that lacks its `data`."""
    if '"data"' in text or '"dataset_id"' in text or "\n" in text.rstrip() or text[0] != "{":
        return False
    try:
        return any(type(value) in (int, float) for value in loads(text.encode()).values())
    except Unreadable:
        return False
