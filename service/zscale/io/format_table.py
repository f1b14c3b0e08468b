"""The file formats, with their media types and extensions."""

import importlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from types import ModuleType
from typing import BinaryIO

from zscale.errors import InvalidOption, UnsupportedFormat, quoted
from zscale.io.batch import Result
from zscale.io.source import AnswerContext, Source
from zscale.limits import Limits

ONLY_FOR_CSV = "'escape_formulas' is for data or an answer in CSV or TSV. Leave it out."

_OPTIONAL_PACKAGES = {"pyarrow": "pyarrow", "python_calamine": "python-calamine"}


def import_for(kind_of_data: str, module_name: str) -> ModuleType:
    """Import a module. If it lacks an optional package, say how to get that."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if error.name not in _OPTIONAL_PACKAGES:
            raise
        raise UnsupportedFormat(
            f"{kind_of_data} needs the package {_OPTIONAL_PACKAGES[error.name]}. "
            "Install zscale-lite's extra 'arrow', or pass a NumPy array or lists."
        ) from None


@dataclass(frozen=True, eq=False)
class Format:
    """A file format. Its module is imported on first use."""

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

# The formats below are read, but never written.
XLSX = Format(
    "xlsx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ("application/vnd.ms-excel.sheet.macroenabled.12",),
    (".xlsx", ".xlsm"),
    "workbook.read",
    held_whole=True,
)
XLS = Format("xls", "application/vnd.ms-excel", (), (".xls",), "workbook.read", held_whole=True)
WORKBOOKS = (XLSX, XLS)
TAR = Format("tar", "application/x-tar", (), (), "files")  # several files, for a fit or drift


def named_format(path: PurePath) -> Format | None:
    """The readable format that a file's extension stands for, with or without `.gz` after it."""
    suffix = PurePath(path.name.lower().removesuffix(".gz")).suffix
    return next((each for each in (*FORMATS, *WORKBOOKS) if suffix in each.extensions), None)


def by_extension(path: str | os.PathLike[str]) -> Format:
    """The format in which to write a file of this name."""
    file_format = named_format(PurePath(path))
    if file_format is None or file_format in WORKBOOKS:
        known = ", ".join(each.extensions[0] for each in FORMATS)
        raise UnsupportedFormat(
            f"The name {quoted(PurePath(path).name)} has no extension of a format that can be "
            f"written. End it in {known}."
        )
    return file_format
