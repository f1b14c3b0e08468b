"""Whether an object of objects holds columns, as `{"a": {"0": 1, "1": 2}}` does, or rows."""

import re
from collections.abc import Mapping
from typing import Any

from zscale.errors import InvalidData, Notice, listed

Objects = Mapping[Any, Mapping[Any, Any]]

_IS_NUMBER_OR_INSTANT = re.compile(r"-?[0-9]+|[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z?").fullmatch
_IS_YEAR = re.compile(r"1[89][0-9]{2}|20[0-9]{2}|2100").fullmatch  # as often a column as a row
_REMEDY = 'records or an object of lists; in pandas, use orient="table", "records" or "split".'


def refuse_unless_columns(data: Objects, *, is_pandas_file: bool) -> None:
    """pandas writes columns by default, so its files are refused only if they look like rows."""
    index = _index(data)
    is_shared = all(list(map(str, column)) == index for column in data.values())
    if is_shared and (_is_plainly_columns(data) or (is_pandas_file and not _looks_like_rows(data))):
        return
    raise InvalidData(
        f"`data` is an object of objects, which could be columns or rows. Send {_REMEDY}"
    )


def warnings_if_assumed(data: Objects) -> list[Notice]:
    """A warning, unless the keys show that the objects are columns."""
    if _is_plainly_columns(data):
        return []
    message = (
        f"The objects {listed(list(data))} were read as columns, as pandas writes them by "
        f"default. If they are rows, send {_REMEDY}"
    )
    return [Notice("orientation_assumed", message)]


def _index(data: Objects) -> list[str]:
    return list(map(str, next(iter(data.values()))))


def _is_plainly_columns(data: Objects) -> bool:
    return _are_row_labels(_index(data)) and not all(str(key).isdigit() for key in data)


def _looks_like_rows(data: Objects) -> bool:
    """Only the outer keys are labels of rows, or every object holds both text and numbers."""
    if _are_row_labels(list(data)) and not _are_row_labels(_index(data)):
        return True
    types = [set(map(type, each.values())) for each in data.values()]
    return all(str in own and not own.isdisjoint((int, float)) for own in types)


def _are_row_labels(keys: list[str]) -> bool:
    return all(map(_IS_NUMBER_OR_INSTANT, keys)) and not (keys and all(map(_IS_YEAR, keys)))
