"""Steps of a scikit-learn pipeline: one that learns, and a published scaler.

Needs the extra `sklearn`.
"""

# ruff: noqa: N803 (scikit-learn passes the data as `X`)

import inspect
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from pydantic import SecretStr
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from zscale.client.client import Client
from zscale.client.messages import Version
from zscale.errors import InvalidData, InvalidOption, listed
from zscale.io.array_batch import tensor_as_array
from zscale.local import calls
from zscale.local.data import FrameData, wrap_data
from zscale.local.scaler import Scaler
from zscale.ops import fit as fitting
from zscale.ops.scaler_input import features_in_use
from zscale.options import FitOptions, TransformOptions
from zscale.scaler.categories import output_names
from zscale.scaler.fitted import FittedScaler
from zscale.schema.names import match_names

__all__ = ["LocalStandardizer", "Standardizer"]

# With any of these, an array may have cells that are no numbers.
_OPTIONS_FOR_TEXT = (
    "features",
    "exclude",
    "group_by",
    "missing_values",
    "formatted_numbers",
    "strip",
    "categorical",
)


class _ScalerStep(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Applies `scaler_` to tables that have the columns `columns_`."""

    scaler_: Scaler
    columns_: list[str]

    def transform(self, X: Any) -> Any:
        """Standardize a table with the columns that `fit` saw."""
        check_is_fitted(self)
        return self._apply(self.scaler_.transform, X, self.columns_)

    def inverse_transform(self, X: Any) -> Any:
        """Undo `transform`."""
        check_is_fitted(self)
        outputs = self._outputs(self.columns_)
        return self._apply(self.scaler_.inverse, X, outputs, is_inverse=True)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the answer's columns.

        Data without names gets the scaler's, since a made-up `x0` could be another feature's name.
        """
        names = super().get_feature_names_out(input_features)
        return np.array(self._outputs(self.columns_ if input_features is None else names), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A parameter that is newer than the pickle gets its default."""
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if parameter.default is not parameter.empty:
                setattr(self, name, parameter.default)
        super().__setstate__(state)

    def _call_options(self) -> dict[str, Any]:
        """The options of every transform and inverse."""
        return {}

    def _features_by_column(self) -> list[list[str]]:
        """For each of `columns_`, the features that it holds. It has none if it passes through."""
        fitted = self.scaler_._fitted
        in_use = _features_in_use(fitted, self._call_options())
        by_column: list[list[str]] = [[] for _ in self.columns_]
        for name, index in zip(in_use, _find_features(fitted, in_use, self.columns_), strict=True):
            if index is not None:
                by_column[index].append(name)
        return by_column

    def _gives_array(self, by_column: list[list[str]]) -> bool:
        """Whether every column is a feature. An array would cost any other column its type."""
        return all(by_column) and not self.scaler_._fitted.has_empty_statistics

    def _outputs(self, columns: Sequence[str]) -> list[str]:
        """The answer's names, if `columns_` have these names. Only an array has vectors flat."""
        fitted, outputs = self.scaler_._fitted, list[str]()
        by_column, nested = self._features_by_column(), fitted.schema.nested_columns
        is_array = self._gives_array(by_column)
        for column, fitted_column, features in zip(columns, self.columns_, by_column, strict=True):
            stays_nested = (
                not is_array and fitted_column not in features and nested.keys() & features
            )
            outputs += [column] if stays_nested or not features else []
            for name in features:
                alias = column if name not in nested and column != fitted_column else name
                names = output_names(name, fitted.recipe, fitted.categories, alias)
                if name not in nested:
                    names = tuple(column if one == alias else one for one in names)
                outputs += names[1:] if stays_nested else names
        return outputs

    def _apply(
        self, call: Callable[..., Any], data: Any, expected: list[str], *, is_inverse: bool = False
    ) -> Any:
        fitted = self.scaler_._fitted
        table, names = _table(data, fitted)
        # The next step reads by position, so matching by name would not make another order right.
        if names not in (None, expected) or table.shape[1] != len(expected):
            actual = listed(names) if names else f"{table.shape[1]} without names"
            raise InvalidData(
                f"The step was fitted with the columns {listed(expected)}, but the data has "
                f"{actual}. Pass the same, in the same order."
            )
        columns = None if names else expected  # a frame may have its groups in its index
        options, by_column = self._call_options(), self._features_by_column()
        has_labels = is_inverse and any(fitted.categories.keys() & set(f) for f in by_column)
        gives_array = self._gives_array(by_column) and not has_labels
        if gives_array and fitted.schema.nested and not is_inverse:
            options = {"features": list(chain.from_iterable(by_column)), "passthrough": False}
        answer = call(table, columns=columns, feature_axis=1, **options)
        if not gives_array:
            return answer
        if isinstance(frame := wrap_data(answer), FrameData):
            return np.column_stack([column.to_numpy() for column in frame.source.table.columns])
        return answer.astype(np.float64) if answer.dtype == object else answer


class Standardizer(_ScalerStep):
    """Applies one version of a dataset. `fit` pulls that version, and never learns from the data.

    Once fitted it needs no service: `scaler_` is the scaler, `version_` its number, and `columns_`
    the columns that it takes. The answer is an array, unless a frame has columns that pass
    through. `api_key` is neither shown nor pickled; other processes read ZSCALE_API_KEY.
    `features` and `exclude` choose some of the version's features, such as all but the target.
    """

    def __init__(
        self,
        dataset_id: str,
        version: Version = None,
        url: str | None = None,
        api_key: str | SecretStr | None = None,
        *,
        features: Any = None,
        exclude: Any = None,
    ) -> None:
        self.dataset_id, self.version, self.url, self.api_key = dataset_id, version, url, api_key
        self.features, self.exclude = features, exclude

    @property
    def api_key(self) -> SecretStr | None:
        """Wrapped, because scikit-learn prints parameters wherever it shows an estimator."""
        return self._api_key

    @api_key.setter
    def api_key(self, key: str | SecretStr | None) -> None:
        self._api_key = SecretStr(key) if isinstance(key, str) else key

    def fit(self, X: Any, y: Any = None) -> Self:
        """Resolve the version, pull it, and check that `X` has its features."""
        key = None if self.api_key is None else self.api_key.get_secret_value()
        with Client(self.url, key) as client:
            version = client.describe(self.dataset_id, self.version)["version"]
            scaler = client.pull(self.dataset_id, version)  # by number, as an alias may move
        fitted = scaler._fitted
        table, names = _table(X, fitted)
        features = _features_in_use(fitted, self._call_options())
        columns = names or _names_by_position(features, fitted.schema.names, table.shape[1])
        _check_columns(fitted, features, columns)
        validate_data(self, table, skip_check_array=True)
        self.scaler_, self.version_, self.columns_ = scaler, version, columns
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_api_key": None}

    def _call_options(self) -> dict[str, Any]:
        return {"features": self.features, "exclude": self.exclude}


class LocalStandardizer(_ScalerStep):
    """Learns a scaler from the data in `fit` and `partial_fit`, with no service.

    Its parameters are the options of `zscale.fit`, so a search can try them; None leaves one at
    its default. Columns that are no features pass through. The answer is an array, unless a frame
    has such columns.

    Attributes:
        scaler_: The fitted `Scaler`, which `Client.push` can publish.
        columns_: The names of the columns that the step takes.

    Example:
        >>> step = zscale.sklearn.LocalStandardizer(method="minmax").fit([[1], [3]])
        >>> step.partial_fit([[5]]).transform([[4]]).tolist()
        [[0.75]]
    """

    def __init__(
        self,
        method: str = "standard",
        *,
        features: Any = None,
        exclude: Any = None,
        with_mean: bool | None = None,
        with_std: bool | None = None,
        quantile_range: Any = None,
        pre_transform: Any = None,
        power: float | None = None,
        fill: Any = None,
        clip: Any = None,
        categorical: Any = None,
        min_category_count: int | None = None,
        unseen_category: str | None = None,
        missing_indicator: bool | None = None,
        per_feature: Any = None,
        gamma: Any = None,
        beta: Any = None,
        ddof: int | None = None,
        eps: float | None = None,
        quantiles: bool | None = None,
        missing_values: Any = None,
        formatted_numbers: bool | None = None,
        strip: Any = None,
        group_by: Any = None,
        unseen_group: str | None = None,
        min_group_count: int | None = None,
        group_gamma: Any = None,
        group_beta: Any = None,
    ) -> None:
        self.method, self.features, self.exclude = method, features, exclude
        self.with_mean, self.with_std, self.quantile_range = with_mean, with_std, quantile_range
        self.pre_transform, self.power, self.fill, self.clip = pre_transform, power, fill, clip
        self.categorical, self.min_category_count = categorical, min_category_count
        self.unseen_category, self.missing_indicator = unseen_category, missing_indicator
        self.per_feature, self.gamma, self.beta = per_feature, gamma, beta
        self.ddof, self.eps, self.quantiles = ddof, eps, quantiles
        self.missing_values, self.formatted_numbers = missing_values, formatted_numbers
        self.strip, self.group_by, self.unseen_group = strip, group_by, unseen_group
        self.min_group_count = min_group_count
        self.group_gamma, self.group_beta = group_gamma, group_beta

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from this table alone. `sample_weight` is how many times each row counts."""
        return self._learn(X, sample_weight, None)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a table to what was learned. The first one decides the features and the powers."""
        base = self.scaler_._fitted if hasattr(self, "scaler_") else None
        return self._learn(X, sample_weight, base)

    def transform(self, X: Any) -> Any:
        """Standardize a table with the columns that `fit` saw."""
        check_is_fitted(self)
        return self._apply(self.scaler_.transform, self._checked(X, is_first=False), self.columns_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "scaler_")

    def _learn(self, data: Any, weights: Any, base: FittedScaler | None) -> Self:
        if base is None:
            self.__dict__.pop("scaler_", None)  # a failed fit must not leave the last one's scaler
        table = self._checked(data, is_first=base is None)
        if weights is not None and not hasattr(weights, "index"):  # a series keeps its labels
            weights = np.asarray(tensor_as_array(weights))
        if np.ndim(weights) > 1:
            raise InvalidOption("'sample_weight' should have one number for each row.")
        given = self.get_params() | {"weights": weights}
        options = FitOptions.parse(given)
        if base is None and options.weights is not None and not options.weights.any():
            raise InvalidData("Every sample weight is zero, so there is nothing to learn from.")
        with calls.open_data(wrap_data(table, given)) as source:
            fitted, notices = fitting.fit(source, options, base)
        calls.warn(notices)
        # Levels of an index that `group_by` names are read as further columns.
        names = [name for name in fitted.schema.names if name not in fitted.schema.nested_columns]
        self.scaler_, self.columns_ = Scaler(fitted), names[: table.shape[1]]
        return self

    def _checked(self, data: Any, *, is_first: bool) -> Any:
        """A frame or an array that has passed scikit-learn's usual checks."""
        is_frame = hasattr(data, "columns")
        table = data if is_frame else self._checked_array(data)
        validate_data(self, table, reset=is_first, skip_check_array=True)
        if is_first:
            self._goes_by_position = not is_frame
        return self._checked_array(table) if is_frame and self._goes_by_position else table

    def _checked_array(self, data: Any) -> Any:
        may_hold_text = any(getattr(self, name) is not None for name in _OPTIONS_FOR_TEXT)
        entries = self.per_feature.values() if isinstance(self.per_feature, Mapping) else ()
        may_hold_text |= any(isinstance(e, Mapping) and "categorical" in e for e in entries)
        if may_hold_text and isinstance(data, list | tuple):
            data = np.array(data, object)  # NumPy would turn the numbers into text too
        elif isinstance(data, np.ma.MaskedArray):  # scikit-learn would drop the mask
            data = np.ma.filled(data.astype(np.result_type(data, np.float32)), np.nan)
        dtype = None if may_hold_text else (np.float64, np.float32)
        return check_array(
            tensor_as_array(data), dtype=dtype, ensure_all_finite=False, estimator=self
        )


def _table(data: Any, fitted: FittedScaler) -> tuple[Any, list[str] | None]:
    """A frame and its names, or an array."""
    if isinstance(data, list | tuple):
        data = np.array(data, object)
    taken = wrap_data(data)
    table = data if isinstance(taken, FrameData) else np.asanyarray(data)
    if len(table.shape) != 2:
        raise InvalidData(
            "A pipeline step takes a table of rows and columns. Make one feature a column with "
            "reshape(-1, 1), and give tensors and files to Client.pull's scaler."
        )
    if not isinstance(taken, FrameData):
        return table, None
    names = list(taken.source.names)
    # The labels 0, 1, ... of pandas are no names, unless the scaler knows a column by one.
    is_numbered = names == [str(column) for column in range(len(names))]
    if is_numbered and set(names).isdisjoint(fitted.schema.names):
        return np.asarray(table), None
    return table, names


def _features_in_use(fitted: FittedScaler, options: Mapping[str, Any]) -> tuple[str, ...]:
    return features_in_use(fitted, TransformOptions.parse(options))[1]


def _find_features(
    fitted: FittedScaler, features: Sequence[str], columns: Sequence[str]
) -> list[int | None]:
    """The column of each feature, which for a nested one may be the column that it lies in."""
    nested, index_of = fitted.schema.nested_columns, {name: i for i, name in enumerate(columns)}
    indices = match_names(features, columns, fitted.schema.names)
    return [
        index_of.get(nested[name].path[0]) if index is None and name in nested else index
        for name, index in zip(features, indices, strict=True)
    ]


def _names_by_position(features: Sequence[str], table: Sequence[str], width: int) -> list[str]:
    for names in (features, table):
        if len(names) == width:
            return list(names)
    raise InvalidData(
        f"Each row has {width} values; expected {len(features)}, for the features "
        f"{listed(features)}. Pass those, or a frame with names."
    )


def _check_columns(fitted: FittedScaler, features: Sequence[str], columns: Sequence[str]) -> None:
    recipe, is_empty = fitted.recipe, np.isnan(fitted.center[0])
    empty = {fitted.features[index] for index in np.flatnonzero(is_empty)}
    needed = [name for name in features if name not in empty]
    if recipe.group_by and fitted.label_rows and recipe.unseen_group == "error":
        needed += recipe.group_columns
    indices = _find_features(fitted, needed, columns)
    if lacking := [name for name, index in zip(needed, indices, strict=True) if index is None]:
        raise InvalidData(
            f"The data lacks {listed(lacking)}, which the scaler needs; its columns are "
            f"{listed(columns)}. Pass every feature, or leave some out with 'exclude'."
        )
