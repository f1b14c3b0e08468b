"""The options of the exports."""

from typing import Literal, Self

from pydantic import model_validator

from zscale.options.base import Options
from zscale.options.types import Names, Text

ExportFormat = Literal["json", "onnx", "sql"]
ModelType = Literal["float32", "float64"]
SqlDialect = Literal["duckdb", "postgres", "sqlite", "spark"]


class DocumentOptions(Options):
    sketches: bool = True
    """JSON: include the quantile sketches, which hold some of the fitted values. Without them the
    document gives the same results, but cannot be merged or given another quantile method."""


class OnnxOptions(Options):
    dtype: ModelType = "float64"
    """ONNX: the type of the model's input and output. It computes in float64 either way."""


class _QueryOptions(Options):
    dialect: SqlDialect = "duckdb"
    """SQL: the engine that is to run the query."""
    inverse: bool = False
    """SQL: bring standardized values back to their units."""
    passthrough: Names | None = None
    """SQL: columns to select unchanged, ahead of the features."""


class SqlOptions(_QueryOptions):
    table: Text
    """SQL: the table or view to select from, such as `loans` or `risk.loans`."""


class FormatOptions(DocumentOptions, OnnxOptions, _QueryOptions):
    """Those of all formats together. They are the command line's flags."""

    table: Text | None = None
    """SQL: the table or view to select from, such as `loans` or `risk.loans`. Required."""


class ExportOptions(FormatOptions):
    format: ExportFormat = "json"
    """The scaler document, an ONNX model, or a SQL query."""

    @model_validator(mode="after")
    def _options_suit_format(self) -> Self:
        for owner, model in (("json", DocumentOptions), ("onnx", OnnxOptions), ("sql", SqlOptions)):
            if self.format != owner and (given := self.given(*model.model_fields)):
                raise ValueError(f"{next(iter(given))!r} applies only with format={owner}")
        if self.format == "sql" and self.table is None:
            raise ValueError("format=sql needs 'table', the table or view to select from")
        return self

    def for_sql(self) -> SqlOptions:
        return SqlOptions.parse(self.given(*SqlOptions.model_fields))
