"""Converts a scaler to a scikit-learn scaler, and refuses recipes that have no equivalent."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from zscale.errors import InvalidOption
from zscale.export.categories import check_one_output_each
from zscale.scaler.fitted import FittedScaler
from zscale.schema.names import flagged, numbered_names
from zscale.stats.moments import Floats
from zscale.steps import CenterScale, Clip, Fill, GammaBeta, Knots, Step
from zscale.steps.pre_transforms import PRE_TRANSFORMS

_ROUNDING = 1e-12


def to_sklearn(fitted: FittedScaler) -> Any:
    """Build a fitted scikit-learn scaler, for tables with only the features, in fitted order."""
    _check_expressible(fitted)
    estimator = None
    [chain] = fitted.chains
    for step in chain.steps:
        estimator = TRANSLATIONS[type(step)](step, fitted, estimator)
    assert estimator is not None
    if isinstance(estimator, MinMaxScaler):
        _check_minmax_range(estimator, fitted.features)
    estimator.n_features_in_ = len(fitted.features)
    columns = fitted.schema.names
    if columns not in (numbered_names("x", len(columns)), numbered_names("", len(columns))):
        estimator.feature_names_in_ = np.array(fitted.features, object)
    return estimator


def _check_expressible(fitted: FittedScaler) -> None:
    check_one_output_each(fitted, "A scikit-learn scaler")
    recipe = fitted.recipe
    shared = recipe.of_feature(None)
    if recipe.per_feature and any(each != shared for each in recipe.feature_sets(fitted.features)):
        _refuse("'per_feature'", "Give all features one recipe")
    if fitted.label_rows:
        _refuse("groups", "Fit one scaler for each group")
    if recipe.missing_values:
        _refuse("'missing_values'", "Turn them into NaN, and use derive(missing_values=[])")
    is_table = fitted.schema.rank == 2 and recipe.feature_axis in (1, -1)
    if fitted.schema.feature_axes or (recipe.feature_axis is not None and not is_table):
        _refuse("'feature_axis'", "Fit a table with the features as its columns")
    if fitted.has_empty_statistics:
        names = flagged(fitted.features, np.isnan(fitted.center))
        _refuse(f"a feature with no values, as {names} is", "Drop it with derive(exclude=...)")


def _center_scale(step: CenterScale, fitted: FittedScaler, _: None) -> Any:
    if fitted.recipe.method not in _WRITERS:
        _refuse(f"the method {fitted.recipe.method!r}", "Choose another with derive")
    return _WRITERS[fitted.recipe.method](fitted, step.center[0].copy(), step.scale[0].copy())


def _inexpressible(what: str, remedy: str) -> Callable[..., NoReturn]:
    return lambda *_: _refuse(what, remedy)


@np.errstate(all="ignore")
def _gamma_beta(step: GammaBeta, fitted: FittedScaler, estimator: Any) -> Any:
    """Only MinMaxScaler can express gamma and beta, as its `feature_range`."""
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


# Each function takes the estimator built from the earlier steps, and adds its step.
TRANSLATIONS: Mapping[type[Step], Callable[[Any, FittedScaler, Any], Any]] = {
    CenterScale: _center_scale,
    Clip: _inexpressible("'clip'", "Drop it with derive(clip=False)"),
    Fill: _inexpressible("'fill'", "Drop it with derive(fill=False)"),
    Knots: _inexpressible("these knots", "Choose a linear 'method' with derive"),
    **dict.fromkeys(PRE_TRANSFORMS.values(), _inexpressible("a 'pre_transform'", "Fit without it")),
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


_WRITERS = {
    "standard": _to_standard,
    "robust": _to_robust,
    "minmax": _to_minmax,
    "maxabs": _to_maxabs,
}
