"""To and from scikit-learn's scalers. What the other side cannot express is refused."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from zscale.core.steps import CenterScale, Clip, GammaBeta, Step
from zscale.core.summary.moments import Floats
from zscale.core.summary.statistics import Statistics
from zscale.engine.inputs.layout import TableLayout
from zscale.engine.inputs.names import flagged
from zscale.engine.options import Recipe
from zscale.engine.scaler.fitted import FittedScaler
from zscale.errors import InvalidOption, quoted
from zscale.formats.batch import unique_names

_ROUNDING = 1e-12


def to_sklearn(fitted: FittedScaler) -> Any:
    """A fitted scaler of scikit-learn, for a table that has just the features, in their order."""
    _check_expressible(fitted)
    estimator = None
    [chain] = fitted.chains
    for step in chain.steps:
        estimator = TRANSLATIONS[type(step)](step, fitted, estimator)
    assert estimator is not None
    if isinstance(estimator, MinMaxScaler):
        _check_minmax_range(estimator, fitted.features)
    estimator.n_features_in_ = len(fitted.features)
    columns = fitted.layout.columns
    if columns not in (_numbered("x", len(columns)), _numbered("", len(columns))):
        estimator.feature_names_in_ = np.array(fitted.features, object)
    return estimator


def from_sklearn(estimator: Any) -> FittedScaler:
    """The centre and scale that the estimator applies, and the statistics that it kept."""
    kind = type(estimator)  # exactly, as a subclass may transform in any way
    if kind not in _READERS:
        raise InvalidOption(
            f"Cannot convert a {quoted(kind.__name__)}. Pass one of "
            f"{', '.join(each.__name__ for each in _READERS)}, and no subclass or pipeline."
        )
    if not hasattr(estimator, "n_features_in_"):
        raise InvalidOption(f"The {kind.__name__} is not fitted. Call its fit first.")
    if getattr(estimator, "clip", False):
        raise InvalidOption(
            f"The {kind.__name__} has clip=True, which a scaler does not store. Convert it with "
            "clip=False, and pass 'clip' to transform."
        )
    width = estimator.n_features_in_
    names = unique_names(getattr(estimator, "feature_names_in_", _numbered("x", width)))
    options, center, scale, known = _READERS[kind](estimator)
    if (unusable := ~(np.isfinite(center) & np.isfinite(scale) & (scale > 0))).any():
        raise InvalidOption(
            f"The {kind.__name__} has no finite centre and positive scale for "
            f"{flagged(names, unusable)}. Fit it again, with values in every column."
        )
    unknown = dict.fromkeys(Statistics.__dataclass_fields__, np.full((1, width), np.nan))
    statistics = Statistics(**unknown | known)
    layout = TableLayout(names, names, rank=None)
    return FittedScaler(Recipe.parse(options), layout, None, statistics, center, scale)


def _numbered(prefix: str, width: int) -> tuple[str, ...]:
    """The names of columns that have none: `x0` in an array, and `0` in pandas."""
    return tuple(f"{prefix}{column}" for column in range(width))


def _check_expressible(fitted: FittedScaler) -> None:
    recipe = fitted.recipe
    if fitted.label_rows:
        _refuse("groups", "Fit one scaler for each group")
    if recipe.missing_values:
        _refuse("'missing_values'", "Turn them into NaN, and use derive(missing_values=[])")
    is_table = fitted.layout.rank == 2 and recipe.feature_axis in (1, -1)
    if recipe.feature_axis is not None and not is_table:
        _refuse("'feature_axis'", "Fit a table with the features as its columns")
    if fitted.has_empty_statistics:
        names = flagged(fitted.features, np.isnan(fitted.center))
        _refuse(f"a feature with no values, as {names} is", "Drop it with derive(exclude=...)")


def _center_scale(step: CenterScale, fitted: FittedScaler, _: None) -> Any:
    if fitted.method not in _WRITERS:
        _refuse(f"the method {fitted.method!r}", "Choose another with derive")
    return _WRITERS[fitted.method](fitted, step.center[0].copy(), step.scale[0].copy())


def _clip(step: Clip, fitted: FittedScaler, estimator: Any) -> NoReturn:
    _refuse("'clip'", "Drop it with derive(clip=False)")


@np.errstate(all="ignore")
def _gamma_beta(step: GammaBeta, fitted: FittedScaler, estimator: Any) -> Any:
    """Only MinMaxScaler has a place for them: its `feature_range`."""
    if not isinstance(estimator, MinMaxScaler):
        _refuse("this gamma and beta", "Drop them with derive(gamma=1, beta=0)")
    gamma = np.ones(1) if step.gamma is None else step.gamma[0]
    beta = np.zeros(1) if step.beta is None else step.beta[0]
    low, high = float(beta[0]), float(beta[0] + gamma[0])
    is_range = low < high and np.allclose(high - low, gamma, rtol=_ROUNDING, atol=0)
    if not is_range or (beta != low).any():
        _refuse("this gamma and beta", "Give all features one positive gamma and one beta")
    estimator.feature_range = (low, high)
    estimator.scale_ = gamma / fitted.scale[0]
    estimator.min_ = low - fitted.center[0] * estimator.scale_
    return estimator


# Each takes the estimator that the steps before it made, and returns it with this step in it.
TRANSLATIONS: Mapping[type[Step], Callable[[Any, FittedScaler, Any], Any]] = {
    CenterScale: _center_scale,
    Clip: _clip,
    GammaBeta: _gamma_beta,
}


def _check_minmax_range(estimator: Any, features: Sequence[str]) -> None:
    smallest = np.finfo(np.float64).smallest_normal
    if (lost := ~np.isfinite(estimator.min_) | (estimator.scale_ < smallest)).any():
        _refuse(f"gamma over the range of {flagged(features, lost)}", "Change the unit")


def _refuse(what: str, remedy: str) -> NoReturn:
    raise InvalidOption(
        f"A scikit-learn scaler cannot express {what}. {remedy}, or put "
        "zscale.sklearn.Standardizer in the pipeline."
    )


def _copy_if_known(row: Floats) -> Floats | None:
    return None if np.isnan(row).any() else row.copy()


def _to_standard(fitted: FittedScaler, center: Floats, scale: Floats) -> Any:
    recipe, known = fitted.recipe, fitted.statistics
    estimator = StandardScaler(with_mean=recipe.with_mean, with_std=recipe.with_std)
    var = known.var[0]
    if fitted.summary is not None:
        count = known.count[0]
        var = var * ((count - recipe.ddof) / count)  # `var_` is always that of ddof 0
        estimator.n_samples_seen_ = count[0] if (count == count[0]).all() else count.copy()
    estimator.mean_ = _copy_if_known(center if recipe.with_mean else known.mean[0])
    estimator.var_ = _copy_if_known(var) if recipe.with_std else None
    estimator.scale_ = scale if recipe.with_std else None
    return estimator


def _to_robust(fitted: FittedScaler, center: Floats, scale: Floats) -> Any:
    recipe = fitted.recipe
    estimator = RobustScaler(
        with_centering=recipe.with_mean,
        with_scaling=recipe.with_std,
        quantile_range=tuple(recipe.quantile_range),
    )
    estimator.center_ = center if recipe.with_mean else None
    estimator.scale_ = scale if recipe.with_std else None
    return estimator


@np.errstate(all="ignore")
def _to_minmax(fitted: FittedScaler, center: Floats, scale: Floats) -> Any:
    if not (fitted.recipe.with_mean and fitted.recipe.with_std):
        _refuse("'minmax' without 'with_mean' or 'with_std'", "Turn both on with derive")
    estimator = MinMaxScaler((0.0, 1.0))
    estimator.scale_ = 1 / scale
    estimator.min_ = 0 - center * estimator.scale_
    estimator.data_min_ = center
    estimator.data_max_ = fitted.statistics.max[0].copy()
    estimator.data_range_ = estimator.data_max_ - estimator.data_min_
    estimator.n_samples_seen_ = fitted.n_samples or 0
    return estimator


def _to_maxabs(fitted: FittedScaler, center: Floats, scale: Floats) -> Any:
    if not fitted.recipe.with_std:
        _refuse("'maxabs' without 'with_std'", "Turn it on with derive")
    largest = np.maximum(np.abs(fitted.statistics.min[0]), np.abs(fitted.statistics.max[0]))
    estimator = MaxAbsScaler()
    estimator.scale_ = scale
    estimator.max_abs_ = np.where(np.isnan(largest), estimator.scale_, largest)
    estimator.n_samples_seen_ = fitted.n_samples or 0
    return estimator


class _Reading(NamedTuple):
    options: dict[str, Any]
    center: Floats
    scale: Floats
    known: dict[str, Floats]  # by the fields of `Statistics`


def _learned(estimator: Any, attribute: str) -> Floats:
    """A copy of a fitted attribute, as one row; NaN if the estimator did not keep it."""
    values = np.array(getattr(estimator, attribute, None), np.float64)
    return np.full((1, estimator.n_features_in_), values)


def _applied(estimator: Any, center: str | None, scale: str | None) -> tuple[Floats, Floats]:
    """The centre and the scale, from these attributes; None is a step that is turned off."""
    shape = (1, estimator.n_features_in_)
    return (
        _learned(estimator, center) if center else np.zeros(shape),
        _learned(estimator, scale) if scale else np.ones(shape),
    )


def _from_standard(estimator: Any) -> _Reading:
    with_mean, with_std = bool(estimator.with_mean), bool(estimator.with_std)
    center, scale = _applied(
        estimator, "mean_" if with_mean else None, "scale_" if with_std else None
    )
    var = _learned(estimator, "var_")
    # A variance that the scale does not follow from is rounding noise, or was overruled.
    with np.errstate(invalid="ignore"):
        holds = np.isclose(np.sqrt(var), scale, rtol=_ROUNDING, atol=0) | (var == 0) & (scale == 1)
    known = {"mean": _learned(estimator, "mean_"), "var": np.where(holds, var, np.nan)}
    return _Reading({"with_mean": with_mean, "with_std": with_std}, center, scale, known)


def _from_robust(estimator: Any) -> _Reading:
    with_mean, with_std = bool(estimator.with_centering), bool(estimator.with_scaling)
    center, scale = _applied(
        estimator, "center_" if with_mean else None, "scale_" if with_std else None
    )
    options = {
        "method": "robust",
        "quantiles": True,
        "quantile_range": [float(percentile) for percentile in estimator.quantile_range],
        "with_mean": with_mean,
        "with_std": with_std,
    }
    return _Reading(options, center, scale, {})


def _from_minmax(estimator: Any) -> _Reading:
    """It applies `x * scale_ + min_`, so those two must still follow from its other attributes."""
    low, high = map(float, estimator.feature_range)
    factor, offset = _learned(estimator, "scale_"), _learned(estimator, "min_")
    center, spread = _applied(estimator, "data_min_", "data_range_")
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
    known = {"min": center, "max": _learned(estimator, "data_max_")}
    return _Reading({"method": "minmax", "gamma": high - low, "beta": low}, center, scale, known)


def _from_maxabs(estimator: Any) -> _Reading:
    return _Reading({"method": "maxabs"}, *_applied(estimator, None, "scale_"), {})


_WRITERS = {
    "standard": _to_standard,
    "robust": _to_robust,
    "minmax": _to_minmax,
    "maxabs": _to_maxabs,
}
_READERS = {
    StandardScaler: _from_standard,
    RobustScaler: _from_robust,
    MinMaxScaler: _from_minmax,
    MaxAbsScaler: _from_maxabs,
}
