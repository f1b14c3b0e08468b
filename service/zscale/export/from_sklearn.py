"""Converts a fitted scikit-learn scaler to a zscale scaler with the same results."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from zscale.errors import InvalidOption, quoted
from zscale.io.batch import unique_names
from zscale.options import Recipe
from zscale.scaler.fitted import FittedScaler
from zscale.scaler.learn import Learned
from zscale.schema.names import flagged, numbered_names
from zscale.schema.schema import Schema
from zscale.stats.moments import Floats
from zscale.stats.statistics import Statistics

_ROUNDING = 1e-12


def from_sklearn(estimator: Any) -> FittedScaler:
    """Build a scaler from the estimator's centre and scale, and any statistics that it kept."""
    kind = type(estimator)  # not isinstance: a subclass may override the transform
    if kind not in _READERS:
        raise InvalidOption(
            f"Cannot convert a {quoted(kind.__name__)}. Pass one of "
            f"{', '.join(each.__name__ for each in _READERS)}, and no subclass or pipeline."
        )
    if not hasattr(estimator, "n_features_in_"):
        raise InvalidOption(f"The {kind.__name__} is not fitted. Call its fit first.")
    if getattr(estimator, "clip", False):
        raise InvalidOption(
            f"The {kind.__name__} has clip=True, whose bounds are not converted. Convert it with "
            "clip=False, and give derive a 'clip'."
        )
    width = estimator.n_features_in_
    names = unique_names(getattr(estimator, "feature_names_in_", numbered_names("x", width)))
    options, center, scale, known = _READERS[kind](estimator)
    if (unusable := ~(np.isfinite(center) & np.isfinite(scale) & (scale > 0))).any():
        raise InvalidOption(
            f"The {kind.__name__} has no finite centre and positive scale for "
            f"{flagged(names, unusable)}. Fit it again, with values in every column."
        )
    unknown = dict.fromkeys(Statistics.__dataclass_fields__, np.full((1, width), np.nan))
    statistics = Statistics(**unknown | known)
    return FittedScaler(
        Schema.of_features(names), Recipe.parse(options), statistics, Learned(center, scale)
    )


class _Converted(NamedTuple):
    options: dict[str, Any]
    center: Floats
    scale: Floats
    known: dict[str, Floats]  # keyed by the field names of `Statistics`


def _attribute(estimator: Any, attribute: str) -> Floats:
    """A copy of a fitted attribute, as one row; NaN if the estimator did not keep it."""
    values = np.array(getattr(estimator, attribute, None), np.float64)
    return np.full((1, estimator.n_features_in_), values)


def _center_and_scale(
    estimator: Any, center: str | None, scale: str | None
) -> tuple[Floats, Floats]:
    """Read the centre and scale from these attributes. None means that the step is off."""
    shape = (1, estimator.n_features_in_)
    return (
        _attribute(estimator, center) if center else np.zeros(shape),
        _attribute(estimator, scale) if scale else np.ones(shape),
    )


def _from_standard(estimator: Any) -> _Converted:
    with_mean, with_std = bool(estimator.with_mean), bool(estimator.with_std)
    center, scale = _center_and_scale(
        estimator, "mean_" if with_mean else None, "scale_" if with_std else None
    )
    var = _attribute(estimator, "var_")
    # Drop a variance that disagrees with the scale: it is rounding noise, or scale_ was edited.
    with np.errstate(invalid="ignore"):
        is_consistent = np.isclose(np.sqrt(var), scale, rtol=_ROUNDING, atol=0) | (var == 0) & (
            scale == 1
        )
    known = {"mean": _attribute(estimator, "mean_"), "var": np.where(is_consistent, var, np.nan)}
    return _Converted({"with_mean": with_mean, "with_std": with_std}, center, scale, known)


def _from_robust(estimator: Any) -> _Converted:
    with_mean, with_std = bool(estimator.with_centering), bool(estimator.with_scaling)
    center, scale = _center_and_scale(
        estimator, "center_" if with_mean else None, "scale_" if with_std else None
    )
    options = {
        "method": "robust",
        "quantile_range": [float(percentile) for percentile in estimator.quantile_range],
        "with_mean": with_mean,
        "with_std": with_std,
    }
    return _Converted(options, center, scale, {})


def _from_minmax(estimator: Any) -> _Converted:
    """MinMaxScaler applies `x * scale_ + min_`, so check those against its other attributes."""
    low, high = map(float, estimator.feature_range)
    factor, offset = _attribute(estimator, "scale_"), _attribute(estimator, "min_")
    center, spread = _center_and_scale(estimator, "data_min_", "data_range_")
    rounding = max(_ROUNDING, 8 * float(np.finfo(np.result_type(estimator.scale_, 1.0)).eps))

    def agrees(one: Floats, other: Floats | float, size: Floats | float) -> Any:
        return ~(np.abs(one - other) > rounding * size)

    size = abs(low) + abs(high)
    scale = np.where(agrees(factor * spread, high - low, size), spread, 1)  # 1 for a constant
    shift = center * factor
    if not (
        agrees(factor * scale, high - low, size) & agrees(offset, low - shift, size + np.abs(shift))
    ).all():
        raise InvalidOption(
            "The MinMaxScaler's scale_ and min_ do not follow from its feature_range and its "
            "data's range, so it was changed after its fit. Fit it again."
        )
    known = {"min": center, "max": _attribute(estimator, "data_max_")}
    return _Converted({"method": "minmax", "gamma": high - low, "beta": low}, center, scale, known)


def _from_maxabs(estimator: Any) -> _Converted:
    return _Converted({"method": "maxabs"}, *_center_and_scale(estimator, None, "scale_"), {})


_READERS = {
    StandardScaler: _from_standard,
    RobustScaler: _from_robust,
    MinMaxScaler: _from_minmax,
    MaxAbsScaler: _from_maxabs,
}
