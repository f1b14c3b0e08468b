"""Random recipes with data that suits them, and their results straight from the definitions."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import special, stats

import zscale

PRE_TRANSFORMS = {
    None: lambda x, power: x,
    "log": lambda x, power: np.log(x),
    "log1p": lambda x, power: np.log1p(x),
    "sqrt": lambda x, power: np.sqrt(x),
    "asinh": lambda x, power: np.arcsinh(x),
    "box_cox": special.boxcox,
    "yeo_johnson": stats.yeojohnson,
}


def quantile_knots(values):
    """The knots and their fractions, in exact arithmetic."""
    ordered = sorted(map(Fraction, values.tolist()))
    n, m = len(ordered), min(len(ordered), 1000)
    if ordered[0] == ordered[-1]:
        return [float(ordered[0])], [0.5]
    fractions = {}
    for k in range(m):
        rank = Fraction(k * (n - 1), m - 1)
        low = ordered[int(rank)]
        value = low + (ordered[min(int(rank) + 1, n - 1)] - low) * (rank % 1)
        fractions.setdefault(value, []).append(Fraction(k, m - 1))
    knots = {value: sum(own) / len(own) for value, own in fractions.items()}
    distinct = sorted(set(ordered))
    for tie in (value for value, own in fractions.items() if len(own) > 1):
        at = distinct.index(tie)
        for neighbour in distinct[max(at - 1, 0) : at + 2]:
            middle = ordered.index(neighbour) + Fraction(ordered.count(neighbour) - 1, 2)
            knots.setdefault(neighbour, middle / (n - 1))
    return [float(x) for x in sorted(knots)], [float(knots[x]) for x in sorted(knots)]


def _quantile_uniform(fitted, x):
    return np.interp(x, *quantile_knots(fitted)) + x * 0


def _quantile_normal(fitted, x):
    knots, fractions = quantile_knots(fitted)
    return np.interp(x, knots, stats.norm.ppf(np.clip(fractions, 1e-7, 1 - 1e-7))) + x * 0


METHODS = {
    "standard": lambda fitted, x: (x - fitted.mean()) / fitted.std(),
    "robust": lambda fitted, x: (x - np.median(fitted)) / stats.iqr(fitted),
    "minmax": lambda fitted, x: (x - fitted.min()) / np.ptp(fitted),
    "maxabs": lambda fitted, x: x / np.abs(fitted).max(),
    "percentile": lambda fitted, x: (x - np.percentile(fitted, 25)) / stats.iqr(fitted),
    "quantile_uniform": _quantile_uniform,
    "quantile_normal": _quantile_normal,
}


def by_definition(fitted, x, recipe):
    """One feature's results before gamma and beta. `fitted` and `x` may have NaN."""

    def pre_transform(values):
        return PRE_TRANSFORMS[recipe.get("pre_transform")](values, recipe.get("power"))

    fitted, x = pre_transform(fitted[~np.isnan(fitted)]), pre_transform(x)
    if (fill := recipe.get("fill")) is not None:
        known = {"mean": fitted.mean(), "median": np.median(fitted)}
        x = np.where(np.isnan(x), known[fill] if fill in known else pre_transform([fill + 0.0]), x)
    z = METHODS[recipe.get("method", "standard")](fitted, x)
    return np.clip(z, *recipe["clip"]) if "clip" in recipe else z


@dataclass
class RecipeCase:
    """A table to fit and another to transform, with the features x0, x1 and so on."""

    train: np.ndarray
    new: np.ndarray
    per_feature: dict
    groups: np.ndarray | None  # of the rows of both tables
    gamma: float
    beta: float

    @property
    def grouping(self):
        return {} if self.groups is None else {"groups": self.groups}

    def fit(self, rows=slice(None)):
        groups = {name: labels[rows] for name, labels in self.grouping.items()}
        options = {"per_feature": self.per_feature, "gamma": self.gamma, "beta": self.beta}
        return zscale.fit(self.train[rows], **options, **groups)

    def expected(self):
        labels = np.zeros(len(self.new)) if self.groups is None else self.groups
        z = np.empty(self.new.shape)
        for column, recipe in enumerate(self.per_feature.values()):
            for label in np.unique(labels):
                own = labels == label, column
                z[own] = by_definition(self.train[own], self.new[own], recipe)
        return z * self.gamma + self.beta


@st.composite
def feature_recipes(draw):
    recipe = {
        "pre_transform": draw(st.sampled_from(list(PRE_TRANSFORMS))),
        "method": draw(st.sampled_from(list(METHODS))),
        "fill": draw(st.sampled_from([None, "mean", "median", 0.5])),
        "clip": draw(st.sampled_from([None, None, [-1, 0.75], [None, 0.5], [0.25, None]])),
    }
    if recipe["pre_transform"] in ("box_cox", "yeo_johnson"):
        recipe["power"] = draw(st.sampled_from([-1, 0, 0.3, 2, 2.5]))
    return {name: value for name, value in recipe.items() if value is not None}


@st.composite
def recipe_cases(draw, grouped=None):
    recipes = draw(st.lists(feature_recipes(), min_size=1, max_size=4))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    tables = rng.lognormal(0.5, 0.8, (2, 40, len(recipes))).round(1) + 0.1  # with ties
    for column, recipe in enumerate(recipes):
        if recipe.get("pre_transform") in (None, "asinh", "yeo_johnson"):
            tables[..., column] -= 2
    tables[rng.random(tables.shape) < 0.1] = np.nan
    grouped = draw(st.booleans()) if grouped is None else grouped
    return RecipeCase(
        *tables,
        {f"x{column}": recipe for column, recipe in enumerate(recipes)},
        np.arange(40) % 2 if grouped else None,
        gamma=draw(st.sampled_from([1, -2.5])),
        beta=draw(st.sampled_from([0, 3])),
    )


_UNSCALED = {"with_mean": False, "with_std": False}
# Each kind of step that is no straight line, and straight lines that can overflow and underflow.
EDGE_RECIPES = [
    *({"pre_transform": name, **_UNSCALED} for name in ("log", "log1p", "sqrt", "asinh")),
    *({"pre_transform": "box_cox", "power": power, **_UNSCALED} for power in (-1, 0, 1, 2.5)),
    *({"pre_transform": "yeo_johnson", "power": power, **_UNSCALED} for power in (-1, 2, 2.5)),
    {"method": "quantile_uniform"},
    {"method": "maxabs"},
    {"pre_transform": "sqrt"},
]
_SIZES = [5e-324, 1e-200, 1e-12, 1e-5, 0.3, 1.0, 3.0, 700.0, 800.0, 1e9, 1e200, 1.7e308]
EDGE_VALUES = [0.0, *_SIZES, *(-size for size in _SIZES)]


def result_or_nan(scaler, feature, value, inverse=False):
    """What the scaler makes of one value of one feature, or NaN if it refuses it."""
    direction = scaler.inverse if inverse else scaler.transform
    try:
        return direction({feature: value}, features=feature)[feature]
    except zscale.InvalidData:
        return np.nan
