"""The table of file formats, and the choice among them by media type, extension or content."""

import codecs
import gzip
import importlib
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import PurePath
from types import ModuleType
from typing import BinaryIO, NamedTuple

from zscale.errors import InvalidOption, NotAcceptable, Unreadable, UnsupportedFormat, quoted
from zscale.io.batch import Result
from zscale.io.detection import detect_binary_format, detect_format
from zscale.io.json.text import utf8_chunks
from zscale.io.source import AnswerContext, Source
from zscale.limits import MIB, Limits


def import_for(kind_of_data: str, module_name: str) -> ModuleType:
    """Import a module. If it lacks pyarrow, say how to get that."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name != "pyarrow":
            raise
        raise UnsupportedFormat(
            f"{kind_of_data} needs the package pyarrow. Install zscale-lite's extra 'arrow', "
            "or pass a NumPy array or lists."
        ) from None


@dataclass(frozen=True, eq=False)
class Format:
    """A file format that can be read and written. Its module is imported on first use."""

    name: str
    media_type: str
    other_media_types: tuple[str, ...]
    extensions: tuple[str, ...]
    module_name: str
    writer_name: str = "write"
    held_whole: bool = False  # read into memory at once, so `max_whole_bytes` applies

    @cached_property
    def _module(self) -> ModuleType:
        return import_for(f"The format {self.name!r}", f"zscale.io.{self.module_name}")

    def open(self, file: BinaryIO, limits: Limits) -> Source:
        source: Source = self._module.open_source(file, limits)
        return source

    def write(self, results: Iterable[Result], reply: AnswerContext, out: BinaryIO) -> None:
        if reply.escape_formulas and self not in (CSV, TSV) and not reply.source.reads_escapes:
            raise InvalidOption(ONLY_FOR_CSV)
        getattr(self._module, self.writer_name)(results, reply, out)


JSON = Format(
    "json", "application/json", ("text/json",), (".json",), "json.document", held_whole=True
)
NDJSON = Format(
    "ndjson",
    "application/x-ndjson",
    ("application/ndjson", "application/jsonl", "application/jsonlines", "application/x-jsonlines"),
    (".ndjson", ".jsonl"),
    "json.ndjson",
)
CSV = Format(
    "csv", "text/csv", ("application/csv", "text/x-csv"), (".csv", ".txt"), "csv", "write_csv"
)
TSV = Format(
    "tsv", "text/tab-separated-values", ("text/tsv",), (".tsv", ".tab"), "csv", "write_tsv"
)
ARROW = Format("arrow", "application/vnd.apache.arrow.stream", (), (".arrows",), "arrow.ipc")
ARROW_FILE = Format(
    "arrow_file",
    "application/vnd.apache.arrow.file",
    ("application/x-feather",),
    (".arrow", ".feather", ".ipc"),
    "arrow.ipc",
    "write_file",
)
PARQUET = Format(
    "parquet",
    "application/vnd.apache.parquet",
    ("application/x-parquet", "application/parquet", "application/vnd.apache.arrow.parquet"),
    (".parquet", ".pq"),
    "arrow.parquet",
)
NPY = Format("npy", "application/x-npy", ("application/npy",), (".npy",), "npy")
NPZ = Format("npz", "application/x-npz", ("application/npz",), (".npz",), "npz", held_whole=True)
FORMATS = (JSON, NDJSON, CSV, TSV, ARROW, ARROW_FILE, PARQUET, NPY, NPZ)
# Several files in one body, for a fit or a drift report. No answer is written in it.
TAR = Format("tar", "application/x-tar", (), (), "files")

_BY_NAME = {each.name: each for each in FORMATS}
_BY_MEDIA_TYPE = {
    media_type: each
    for each in FORMATS
    for media_type in (each.media_type, *each.other_media_types)
}
_ALL_MEDIA_TYPES = ", ".join(each.media_type for each in FORMATS)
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
ONLY_FOR_CSV = "'escape_formulas' is for data or an answer in CSV or TSV. Leave it out."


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
        return OpenedBody(TAR, TAR._module.open_archive(file, limits, spool), gzipped)
    found = declared or _BY_NAME[detect_format(_head(file, MIB))]
    if declared in (CSV, TSV) and (name := detect_binary_format(_head(file, 512))):
        media_type = _BY_NAME[name].media_type
        raise Unreadable(f"The data is not text. Send it with the Content-Type {media_type}.")
    if charset and found in (JSON, NDJSON):
        file, text = spool(), file
        for chunk in utf8_chunks(text, charset):
            file.write(chunk)
        file.seek(0)
    source = found.open(file, limits)
    if charset and found in (CSV, TSV):
        source.options = {"encoding": charset}
    if found in (CSV, TSV) and (header := _HEADER.search(content_type or "")):
        source.declares_header = header[1].lower() == "present"
    return OpenedBody(found, source, gzipped)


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
            f"The Content-Type {quoted(media_type)} is not supported. Save a spreadsheet as CSV, "
            f"and send one of {_ALL_MEDIA_TYPES}."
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
    # Many clients claim UTF-8 for any text, so that claim does not turn detection off.
    return declared, None if codecs.lookup(match[1]).name in ("utf-8", "ascii") else match[1]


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
    """The format that an Accept header prefers. In a tie, the request's own format wins."""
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
        return next((qualities[each] for each in ranges if each in qualities), 0.0)

    named = [_BY_MEDIA_TYPE[each] for each in qualities if each in _BY_MEDIA_TYPE]
    best = max((sent, *named, *FORMATS), key=quality)
    if not quality(best):
        raise NotAcceptable(
            f"No answer can be written as {quoted(accept)}. Accept one of {_ALL_MEDIA_TYPES}."
        )
    return best


def by_extension(path: str | os.PathLike[str]) -> Format:
    """The format that a file's name stands for, with or without `.gz` after it."""
    name = PurePath(path).name
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    for each in FORMATS:
        if suffix in each.extensions:
            return each
    known = ", ".join(each.extensions[0] for each in FORMATS)
    raise UnsupportedFormat(f"The name {quoted(name)} does not tell a format. End it in {known}.")
