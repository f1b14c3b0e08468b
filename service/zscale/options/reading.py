"""The options that say how a call's data is laid out."""

from typing import Any, Literal, Self

from pydantic import model_validator

from zscale.options.base import Options
from zscale.options.types import (
    Axes,
    Count,
    GroupBy,
    Labels,
    Mask,
    Names,
    Text,
    UnseenGroup,
    as_names,
)


class CsvOptions(Options):
    """How to read CSV, a workbook or JSON. Each option overrides a default or a detection."""

    delimiter: Text | None = None
    """CSV: the character between cells, or `tab` or `whitespace`."""
    decimal: Literal[".", ","] | None = None
    """CSV: the decimal mark."""
    thousands: Text | None = None
    """CSV: the mark between groups of digits; empty for none."""
    encoding: Text | None = None
    """CSV and NDJSON: the text encoding, if it is not Unicode."""
    header: bool | Count | None = None
    """CSV: whether there is a header, or how many rows it has."""
    skip_rows: Count | None = None
    """CSV: the number of lines above the table."""
    skip_footer: Count | None = None
    """CSV: the number of lines below the table."""
    escape_formulas: bool | None = None
    """CSV: write `'` before text that a spreadsheet would run, such as `=1+1`, and remove it on
    reading. On by default; false turns off both."""
    sheet: Text | None = None
    """Workbooks: the name of the sheet to read. Required if several hold numbers."""
    orient: Literal["columns", "index"] | None = None
    """An object of objects: whether its outer keys are `columns`, or rows (`index`)."""

    @property
    def dialect(self) -> dict[str, Any]:
        return self.given(*_DIALECT)


_DIALECT = tuple(CsvOptions.__pydantic_fields__)


class ReadOptions(CsvOptions):
    """How one call's data is laid out."""

    columns: Names | None = None
    """Names for data that has none."""
    index: Any = None
    """Row labels as pandas writes them. They are only echoed."""
    features: Names | None = None
    """Work on these features only."""
    feature_axis: Axes | None = None
    """The axis that holds the features, or several; all others are pooled. Required from rank 3."""
    mask: Mask | None = None
    """True or 1 for real values: in the data's shape, where an axis of length 1 is broadcast, or
    in that shape without the feature axis."""
    group_by: GroupBy | None = None
    """The column that holds each sample's group, or several whose labels are joined by `/`."""
    groups: Labels | None = None
    """The group of each sample, or one label for all."""
    unseen_group: UnseenGroup | None = None
    """What a sample gets if its group is absent, null or unknown. By default, an error."""

    @property
    def group_columns(self) -> tuple[str, ...]:
        return as_names(self.group_by)

    @property
    def has_groups(self) -> bool:
        return self.groups is not None or self.group_by is not None

    @model_validator(mode="after")
    def _one_source_of_groups(self) -> Self:
        if self.groups is not None and self.group_by is not None:
            raise ValueError("give either 'groups' or 'group_by', not both")
        return self


class ApplyOptions(ReadOptions):
    """The options of every call that reads data for a fitted scaler."""

    absent: Literal["error", "missing"] = "error"
    """`missing` lets a record leave out a feature's key."""
