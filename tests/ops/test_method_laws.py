"""The laws that every method keeps, with and without masks, weights and groups."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import preprocessing

import zscale
from tests.exact import assert_close
from tests.recipes import by_definition
from zscale.steps.methods import METHODS


class ByDefinition:
    """In place of a scikit-learn scaler, where there is none with the same definition."""

    def __init__(self, method):
        self.recipe = {"method": method}

    def fit(self, table):
        self.fitted = table
        return self

    def transform(self, table):
        columns = zip(self.fitted.T, table.T, strict=True)
        return np.transpose([by_definition(*pair, self.recipe) for pair in columns])


PEERS = {
    "standard": preprocessing.StandardScaler,
    "robust": preprocessing.RobustScaler,
    "minmax": preprocessing.MinMaxScaler,
    "maxabs": preprocessing.MaxAbsScaler,
    "percentile": lambda: ByDefinition("percentile"),
    "quantile_uniform": lambda: ByDefinition("quantile_uniform"),
    "quantile_normal": lambda: ByDefinition("quantile_normal"),
}
assert PEERS.keys() == METHODS.keys(), "each method needs an independent implementation"
EXTRAS = ["".join(letters) for letters in product(("", "mask "), ("", "weights "), ("", "groups "))]
VARIANTS = [
    pytest.param(method, extras, id=f"{method} {extras}".strip())
    for method, extras in product(PEERS, EXTRAS)
    if not (METHODS[method].sketch and "weights" in extras)
]

pytestmark = [
    pytest.mark.parametrize(("method", "extras"), VARIANTS),
    pytest.mark.filterwarnings("ignore::zscale.DataWarning"),
]
quick = settings(max_examples=8)


@dataclass
class Case:
    data: np.ndarray
    axis: int
    per_sample: dict

    def options(self, rows=slice(None), *, fit=False):
        names = self.per_sample.keys() - (set() if fit else {"weights"})
        return {"feature_axis": self.axis, **{n: self.per_sample[n][rows] for n in names}}

    def fit(self, method, rows=slice(None), **more):
        return zscale.fit(self.data[rows], method=method, **self.options(rows, fit=True), **more)

    def as_table(self, array):
        return np.moveaxis(array, self.axis, -1).reshape(-1, self.data.shape[self.axis])


def draw_case(data, extras):
    """Samples 0 to 3 are complete and cover both groups, so every statistic has values.

    The last sample counts too, so that no part of the data is empty.
    """
    shape = (
        data.draw(st.integers(8, 14)),
        *data.draw(st.lists(st.integers(1, 3), min_size=1, max_size=4)),
    )
    axis = data.draw(st.integers(1, len(shape) - 1)) - data.draw(st.sampled_from([0, len(shape)]))
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    values = rng.normal(5, 3, shape)
    values[4:][rng.random(values[4:].shape) < 0.1] = np.nan
    per_sample = {}
    if "mask" in extras:
        mask = rng.random(shape) < 0.8
        mask[:4] = mask[-1] = True
        values[~mask] = rng.choice([np.inf, -1e300, 0.5])
        per_sample["mask"] = mask
    if "weights" in extras:
        per_sample["weights"] = np.r_[1, 2, 3, 1, rng.integers(0, 4, shape[0] - 5), 2]
    if "groups" in extras:
        per_sample["groups"] = np.r_[0, 1, 0, 1, rng.integers(0, 2, shape[0] - 4)]
    return Case(values, axis, per_sample)


@quick
@given(st.data())
def test_results_are_the_peers(method, extras, data):
    case = draw_case(data, extras)
    scaled = case.fit(method).transform(case.data, **case.options())
    valid_mask = case.per_sample.get("mask", np.ones(case.data.shape, bool))
    values = np.where(valid_mask, case.data, np.nan)
    groups = case.per_sample.get("groups", np.zeros(len(values)))
    repeats = case.per_sample.get("weights", np.ones(len(values), int))
    for group in np.unique(groups):
        own = groups == group
        peer = PEERS[method]().fit(case.as_table(np.repeat(values[own], repeats[own], axis=0)))
        ours = case.as_table(np.where(valid_mask, scaled, np.nan)[own])
        assert_close(ours, peer.transform(case.as_table(values[own])), 1e-10)
    assert np.array_equal(scaled[~valid_mask], case.data[~valid_mask])


@quick
@given(st.data())
def test_merged_parts_scale_as_one_fit_does(method, extras, data):
    case = draw_case(data, extras)
    cut = data.draw(st.integers(4, len(case.data) - 1))
    merged = case.fit(method, slice(cut)) + case.fit(method, slice(cut, None))
    whole = case.fit(method).transform(case.data, **case.options())
    assert_close(merged.transform(case.data, **case.options()), whole, 1e-11)


@quick
@given(st.data())
def test_inverse_undoes_transform(method, extras, data):
    case = draw_case(data, extras)
    affine = {"gamma": data.draw(st.sampled_from([-2, 0.5, 1])), "beta": 3}
    if "groups" in extras:
        affine |= {"group_gamma": {0: 4}, "group_beta": {1: -1}}
    scaler = case.fit(method)
    scaled = scaler.transform(case.data, **case.options(), **affine)
    assert_close(scaler.inverse(scaled, **case.options(), **affine), case.data, 1e-11)


@quick
@given(st.data())
def test_a_rows_result_does_not_depend_on_its_neighbours(method, extras, data):
    case = draw_case(data, extras)
    scaler = case.fit(method, gamma=3, beta=0.1)
    together = scaler.transform(case.data, **case.options())
    many = np.arange(40_000 // case.data[0].size) % len(case.data)  # past one block of the kernel
    for rows in ([data.draw(st.integers(0, len(case.data) - 1))], many):
        apart = scaler.transform(case.data[rows], **case.options(rows))
        assert np.array_equal(apart, together[rows], equal_nan=True)
