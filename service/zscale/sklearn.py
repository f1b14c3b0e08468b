"""A published scaler as a step of a scikit-learn pipeline. Needs the extra `sklearn`."""

# ruff: noqa: N803 (scikit-learn passes the data as `X`)

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from pydantic import SecretStr
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from zscale.client.client import Client, Version
from zscale.engine.inputs.names import match_names
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidData, listed
from zscale.local.data import FrameData, wrap_data

__all__ = ["Standardizer"]


class Standardizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Applies one version of a dataset. `fit` pulls that version, and never learns from the data.

    Once fitted it needs no service: `scaler_` is the scaler, `version_` its number, and `columns_`
    the columns that it takes. The answer is an array, unless a frame has columns that pass
    through. `api_key` is neither shown nor pickled; other processes read ZSCALE_API_KEY.
    """

    def __init__(
        self,
        dataset_id: str,
        version: Version = None,
        url: str | None = None,
        api_key: str | SecretStr | None = None,
    ) -> None:
        self.dataset_id, self.version, self.url, self.api_key = dataset_id, version, url, api_key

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
        columns = names or _names_by_position(fitted, table.shape[1])
        _check_columns(fitted, columns)
        validate_data(self, table, skip_check_array=True)
        self.scaler_, self.version_, self.columns_ = scaler, version, columns
        return self

    def transform(self, X: Any) -> Any:
        """Standardize a table with the columns that `fit` saw."""
        check_is_fitted(self)
        return self._apply(self.scaler_.transform, X)

    def inverse_transform(self, X: Any) -> Any:
        """Undo `transform`."""
        check_is_fitted(self)
        return self._apply(self.scaler_.inverse, X)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """For data without names, the scaler's own: a made-up `x0` could be another feature's."""
        names = super().get_feature_names_out(input_features)
        return np.array(self.columns_, object) if input_features is None else names

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_api_key": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _apply(self, direction: Callable[..., Any], data: Any) -> Any:
        fitted = self.scaler_._fitted
        table, names = _table(data, fitted)
        # The next step reads by position, so matching by name would not make another order right.
        if names not in (None, self.columns_) or table.shape[1] != len(self.columns_):
            found = listed(names) if names else f"{table.shape[1]} without names"
            raise InvalidData(
                f"The step was fitted with the columns {listed(self.columns_)}, but the data has "
                f"{found}. Pass the same, in the same order."
            )
        answer = direction(table, columns=self.columns_, feature_axis=1)
        if fitted.has_empty_statistics or len(self.columns_) > len(fitted.features):
            return answer  # an array would cost the other columns their types
        if isinstance(frame := wrap_data(answer), FrameData):
            return np.column_stack([column.to_numpy() for column in frame.source.table.columns])
        return answer.astype(np.float64) if answer.dtype == object else answer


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
    if is_numbered and set(names).isdisjoint(fitted.layout.columns):
        return np.asarray(table), None
    return table, names


def _names_by_position(fitted: FittedScaler, width: int) -> list[str]:
    for names in (fitted.features, fitted.layout.columns):
        if len(names) == width:
            return list(names)
    raise InvalidData(
        f"Each row has {width} values; expected {len(fitted.features)}, for the features "
        f"{listed(fitted.features)}. Pass those, or a frame with names."
    )


def _check_columns(fitted: FittedScaler, columns: Sequence[str]) -> None:
    recipe, filled = fitted.recipe, ~np.isnan(fitted.center[0])
    needed = [name for name, has_values in zip(fitted.features, filled, strict=True) if has_values]
    if recipe.group_by and fitted.label_rows and recipe.unseen_group == "error":
        needed += recipe.group_columns
    places = match_names(needed, columns, fitted.layout.columns)
    if lacking := [name for name, place in zip(needed, places, strict=True) if place is None]:
        raise InvalidData(
            f"The data lacks {listed(lacking)}, which the scaler needs; its columns are "
            f"{listed(columns)}. Pass every feature, or publish a version with fewer."
        )
