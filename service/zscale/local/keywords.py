"""The keyword options, for type checkers and editors. The models in `options` parse them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Required, TypedDict

from numpy.typing import ArrayLike

from zscale.options.types import Encoding, FloatType, IntegerType, UnseenCategory, UnseenGroup
from zscale.stats.norms import NormKind
from zscale.steps.methods import MethodName

Name = str | int | tuple[Any, ...]
Names = Name | Sequence[Name] | ArrayLike
Affine = ArrayLike | Mapping[Any, float]
Clip = float | Sequence[float | None] | Literal[False]
Sentinels = float | str | Sequence[float | str]


class _Table(TypedDict, total=False):
    delimiter: str | None
    decimal: Literal[".", ","] | None
    thousands: str | None
    encoding: str | None
    header: bool | int | None
    skip_rows: int | None
    skip_footer: int | None
    escape_formulas: bool | None
    sheet: str | None
    orient: Literal["columns", "index"] | None
    index: Any
    mask: ArrayLike | None


class _Features(TypedDict, total=False):
    columns: Names | None
    features: Names | None
    feature_axis: int | Sequence[int] | None


class _Grouped(_Features, total=False):
    group_by: Names | None
    unseen_group: UnseenGroup | None


class _Read(_Table, _Grouped, total=False):
    groups: ArrayLike | Sequence[Any] | None


class _Affine(TypedDict, total=False):
    gamma: Affine | None
    beta: Affine | None


class _GroupAffine(_Affine, total=False):
    group_gamma: Mapping[Any, Affine] | None
    group_beta: Mapping[Any, Affine] | None


class _Feature(TypedDict, total=False):
    method: MethodName | None
    with_mean: bool | None
    with_std: bool | None
    quantile_range: Sequence[float] | None
    pre_transform: str | Literal[False] | None
    power: float | None
    fill: Literal["mean", "median", False] | float | None
    clip: Clip | None
    categorical: Encoding | Literal[False] | None
    min_category_count: int | None
    unseen_category: UnseenCategory | None
    missing_indicator: bool | None


class _Method(_Feature, _GroupAffine, total=False):
    per_feature: Mapping[Any, Mapping[str, Any]] | None
    ddof: int | None
    eps: float | None
    quantiles: bool | None
    min_group_count: int | None
    missing_values: Sentinels | Mapping[Any, Sentinels] | None
    formatted_numbers: bool | None
    strip: str | Sequence[str] | None
    exclude: Names | None


class FitKeywords(_Method, _Read, total=False):
    weights: ArrayLike | None
    weight_column: Name | None
    new_features: Literal["ignore", "add"] | None


class DeriveKeywords(_Method, _Grouped, total=False):
    mean: Affine | None
    std: Affine | None
    var: Affine | None
    count: Affine | None
    min: Affine | None
    max: Affine | None
    max_value: float | None


class ApplyKeywords(_Read, total=False):
    absent: Literal["error", "missing"] | None


class _Scale(ApplyKeywords, _GroupAffine, total=False):
    exclude: Names | None
    scale_as: Mapping[Any, Name] | None


class TransformKeywords(_Scale, total=False):
    dtype: FloatType | None
    clip: Clip | None
    missing_values: Sentinels | Mapping[Any, Sentinels] | None
    unseen_category: UnseenCategory | None
    passthrough: bool | Names | None


class InverseKeywords(_Scale, total=False):
    dtype: Literal[FloatType, IntegerType] | None
    spread: bool | None


class DriftKeywords(ApplyKeywords, total=False):
    threshold: float | None


class _Norm(_Table, _Features, _Affine, total=False):
    kind: Required[NormKind]
    from_axis: int | None
    num_groups: int | None
    formatted_numbers: bool | None
    strip: str | Sequence[str] | None
    eps: float | None
    ddof: int | None
    exclude: Names | None


class NormalizeKeywords(_Norm, total=False):
    dtype: FloatType | None


class DenormalizeKeywords(_Norm, total=False):
    center: Required[ArrayLike]
    scale: Required[ArrayLike]
    dtype: Literal[FloatType, IntegerType] | None
