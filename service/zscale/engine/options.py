"""The options of the operations. One model parses each, from JSON, a query or Python."""

import difflib
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from zscale.core.statistics import Method
from zscale.engine.option_types import (
    Affine,
    Axis,
    Clip,
    Count,
    Ddof,
    Eps,
    GroupAffine,
    Labels,
    Mask,
    MissingValues,
    Name,
    Names,
    Number,
    Percentiles,
    Text,
    Weights,
)
from zscale.errors import InvalidOption, quoted

FloatType = Literal["float16", "float32", "float64"]
IntegerType = Literal["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
UnseenGroup = Literal["error", "pooled"]


class Options(BaseModel):
    """Strict, so that `true` is never 1. An option that is null counts as not given."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        use_attribute_docstrings=True,
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        fields = cls.__pydantic_fields__
        values = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in given.items()
            if value is not None or name not in fields
        }
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InvalidOption(cls._explain(error, values)) from None

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that the caller set."""
        chosen = self.__pydantic_fields_set__
        if chosen.isdisjoint(names):
            return {}
        return {name: getattr(self, name) for name in names if name in chosen}

    @classmethod
    def _explain(cls, error: ValidationError, values: Mapping[str, Any]) -> str:
        faults = error.errors(include_url=False)
        # A misspelt name is the likeliest reason for any other fault.
        fault = next((each for each in faults if each["type"] == "extra_forbidden"), faults[0])
        reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        reason = reason.removesuffix(".")
        if not fault["loc"]:
            return f"{reason[0].upper()}{reason[1:]}."
        name = str(fault["loc"][0])
        if fault["type"] == "missing" and len(fault["loc"]) == 1:
            return f"The option {name!r} is required."
        if name not in cls.__pydantic_fields__:
            known = list(cls.__pydantic_fields__)
            close = difflib.get_close_matches(name[:100], known, 1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}."
            return f"Unknown option {quoted(name)}. {remedy}"
        return f"The option {name!r} cannot be {quoted(values.get(name))}: {reason}."


class Dialect(Options):
    """How to read CSV. Each option overrides what would be detected."""

    delimiter: Text | None = None
    """CSV: the character between cells, or `tab` or `whitespace`."""
    decimal: Literal[".", ","] | None = None
    """CSV: the decimal mark."""
    thousands: Text | None = None
    """CSV: the mark between groups of digits; empty for none."""
    encoding: Text | None = None
    """CSV: the text encoding."""
    header: bool | Count | None = None
    """CSV: whether there is a header, or how many rows it has."""
    skip_rows: Count | None = None
    """CSV: the number of lines above the table."""
    skip_footer: Count | None = None
    """CSV: the number of lines below the table."""

    @property
    def dialect(self) -> dict[str, Any]:
        return self.given(*_DIALECT)


_DIALECT = tuple(Dialect.__pydantic_fields__)


class ReadOptions(Dialect):
    """How one call's data is laid out."""

    columns: Names | None = None
    """Names for data that has none."""
    index: Any = None
    """Row labels as pandas writes them. They are only echoed."""
    features: Names | None = None
    """Work on these features only."""
    feature_axis: Axis | None = None
    """The axis that holds the features; all others are pooled. Required from rank 3."""
    mask: Mask | None = None
    """True or 1 for real values: in the data's shape, or that without the feature axis."""
    group_by: Name | None = None
    """The column that holds each sample's group."""
    groups: Labels | None = None
    """The group of each sample."""
    unseen_group: UnseenGroup | None = None
    """What a sample gets if its group is absent, null or unknown. By default, an error."""

    @model_validator(mode="after")
    def _one_source_of_groups(self) -> Self:
        if self.groups is not None and self.group_by is not None:
            raise ValueError("give either 'groups' or 'group_by', not both")
        return self


class AffineOptions(Options):
    gamma: Affine = 1.0
    """What the standardized value is multiplied by: a number, a list, or an object by feature."""
    beta: Affine = 0.0
    """What is then added, in the same forms."""
    group_gamma: GroupAffine | None = None
    """A gamma for each group's label, ahead of `gamma`."""
    group_beta: GroupAffine | None = None
    """A beta for each group's label, ahead of `beta`."""


class MethodOptions(AffineOptions):
    """The options that decide a scaler's results, and so must hold for all its appends."""

    method: Method = "standard"
    """What gives the centre and the scale."""
    ddof: Ddof = 0
    """0 as scikit-learn and BatchNorm; 1 as pandas, Spark and `torch.std`."""
    eps: Eps = 0.0
    """Added to the variance: `scale = sqrt(var + eps)`."""
    with_mean: bool = True
    """False makes the centre 0."""
    with_std: bool = True
    """False makes the scale 1."""
    quantiles: bool = False
    """Keep a quantile sketch, which holds some of the data. Always on for `robust`."""
    quantile_range: Percentiles = (25.0, 75.0)
    """The percentiles whose distance is the scale of `robust`."""
    missing_values: MissingValues | None = None
    """More values that mean "missing": a list, or lists by column."""


class Recipe(MethodOptions):
    """The options that a scaler keeps. In it, features are named exactly, and lists are whole."""

    feature_axis: Axis | None = None
    group_by: Name | None = None
    weight_column: Name | None = None
    unseen_group: UnseenGroup = "error"
    max_value: Annotated[Number, Field(gt=0)] | None = None


class FitOptions(MethodOptions, ReadOptions):
    exclude: Names | None = None
    """Columns that are not to be features."""
    weights: Weights | None = None
    """How many times each sample counts."""
    weight_column: Name | None = None
    """The column that holds each sample's weight."""

    @model_validator(mode="after")
    def _one_source_of_weights(self) -> Self:
        if self.weights is not None and self.weight_column is not None:
            raise ValueError("give either 'weights' or 'weight_column', not both")
        return self


class ApplyOptions(ReadOptions):
    """The options of every call that holds data against a scaler."""

    absent: Literal["error", "missing"] = "error"
    """`missing` lets a record leave out a feature's key."""


class ScaleOptions(AffineOptions, ApplyOptions):
    warnings: Any = None
    """Ignored, so that an answer can be sent back as it is."""


class TransformOptions(ScaleOptions):
    dtype: FloatType | None = None
    """The type of the output. By default, float32 for float16 and float32, else float64."""
    clip: Clip | None = None
    """Bounds on the standardized value, before gamma and beta: `c`, or `[low, high]`."""


class InverseOptions(ScaleOptions):
    dtype: Literal[FloatType, IntegerType] | None = None
    """The type of the output. An integer type rounds to the nearest."""
