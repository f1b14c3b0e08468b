"""A folder's data files, or a list of files, as the parts of one table."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple, NoReturn

from zscale.errors import InvalidData, InvalidOption, Notice, Unreadable, listed
from zscale.io.chain import Part
from zscale.io.files import is_hidden, named_format
from zscale.io.hive import FolderColumns
from zscale.local import files

# These keep files whose rows were deleted or replaced, and only their log tells which.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


class DataFile(NamedTuple):
    path: Path
    within_folder: Path  # its `key=value` folders are columns; just the name, if it was listed


@dataclass
class DataFiles:
    """The files that make up the data, in the order in which they are read."""

    found: list[DataFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[Notice]:
        message = f"Left out, as the name tells no format of data: {listed(self.skipped)}."
        remedy = "If it holds data, rename it, or pass a list of the files."
        return [Notice("skipped_file", f"{message} {remedy}")] if self.skipped else []

    def parts(self) -> Iterator[Part]:
        columns = FolderColumns(file.within_folder for file in self.found)
        for path, within_folder in self.found:
            yield Part(str(path), partial(files.open_source, path), columns.of(within_folder))


def find_files(paths: Sequence[Path]) -> DataFiles:
    """These files, and the data files of these folders. None may come twice."""
    data, seen = DataFiles(), set[Path]()

    def add(path: Path, within_folder: Path) -> None:
        if path.resolve() in seen:
            raise InvalidOption(
                f"{path} is named twice, so its rows would count twice. Name it once."
            )
        seen.add(path.resolve())
        data.found.append(DataFile(path, within_folder))

    for given in paths:
        if not os.path.isdir(given):  # noqa: PTH112 (it never raises)
            add(given, Path(given.name))
            continue
        before = len(data.found)
        for path in _walk(given):
            if named_format(path) is None and not _is_parquet(path):
                data.skipped.append(str(path.relative_to(given)))
            elif not path.exists() or path.stat().st_size:  # Hadoop leaves empty files
                add(path, path.relative_to(given))
        if len(data.found) == before:
            raise InvalidData(
                f"The folder {files.quoted_path(given)} has no data files, such as Parquet "
                "or CSV. Check the path."
            )
    return data


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        shown = files.quoted_path(error.filename)
        raise Unreadable(f"The folder {shown} cannot be read: {error.strerror}. Check the path.")

    for name, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        _refuse_table_with_log(inner := Path(name))
        folders[:] = sorted(each for each in folders if not is_hidden(each))
        yield from (inner / each for each in sorted(names) if not is_hidden(each))


def _refuse_table_with_log(folder: Path) -> None:
    for pattern, kind in _TABLE_LOGS.items():
        if any(folder.glob(pattern)):
            raise InvalidData(
                f"{files.quoted_path(folder)} is a table of {kind}, whose files may hold "
                "deleted rows. Pass a Polars LazyFrame or a DuckDB relation that reads it."
            )


def _is_parquet(path: Path) -> bool:
    """Hive and Athena give their files no extension."""
    if path.suffix or not path.is_file():
        return False
    with files.open_input(path) as file:
        return file.read(4) == b"PAR1"
