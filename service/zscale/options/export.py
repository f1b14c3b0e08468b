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


class _DirectionOptions(Options):
    inverse: bool = False
    """ONNX and SQL: bring standardized values back to their units."""


class OnnxOptions(_DirectionOptions):
    dtype: ModelType = "float64"
    """ONNX: the type of the model's input and output. It computes in float64 either way."""


class _QueryOptions(_DirectionOptions):
    dialect: SqlDialect = "duckdb"
    """SQL: the engine that is to run the query."""
    passthrough: Names | None = None
    """SQL: columns to select unchanged, ahead of the features."""


class SqlOptions(_QueryOptions):
    table: Text
    """SQL: the table or view to select from, such as `loans` or `risk.loans`."""


class FormatOptions(DocumentOptions, OnnxOptions, _QueryOptions):
    """The options of all formats, which are also the command line's flags."""

    table: Text | None = None
    """SQL: the table or view to select from, such as `loans` or `risk.loans`. Required."""


class ExportOptions(FormatOptions):
    format: ExportFormat = "json"
    """The scaler document, an ONNX model, or a SQL query."""

    @model_validator(mode="after")
    def _options_suit_format(self) -> Self:
        models: dict[str, type[Options]] = {
            "json": DocumentOptions,
            "onnx": OnnxOptions,
            "sql": SqlOptions,
        }
        for name in self.given(*FormatOptions.model_fields):
            formats = [each for each, model in models.items() if name in model.model_fields]
            if self.format not in formats:
                allowed = " or ".join(f"format={each}" for each in formats)
                raise ValueError(f"{name!r} applies only with {allowed}")
        if self.format == "sql" and self.table is None:
            raise ValueError("format=sql needs 'table', the table or view to select from")
        return self

    def for_sql(self) -> SqlOptions:
        return SqlOptions.parse(self.given(*SqlOptions.model_fields))
