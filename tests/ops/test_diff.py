"""The diff of two scalers, against their transforms on a dense grid."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import RobustScaler

import zscale
from tests.recipes import PRE_TRANSFORMS, feature_recipes

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

diff = zscale.Scaler.diff


def typical_values(values, recipe):
    """A dense grid over the typical values, which are chosen after the pre-transform."""
    grid = np.union1d(np.geomspace(values.min(), values.max(), 4000), values)
    function = PRE_TRANSFORMS[recipe.get("pre_transform")]
    fitted, candidates = (function(each, recipe.get("power")) for each in (values, grid))
    if recipe["method"] in ("standard", "minmax", "maxabs") and recipe.get("fill") != "median":
        low, high = fitted.mean() + np.array([-2, 2]) * fitted.std()
    else:
        low, high = np.percentile(fitted, [1, 99])
    return grid[(candidates >= low) & (candidates <= high)]


@given(st.data(), feature_recipes(), st.integers(0, 2**32), st.sampled_from([0.001, 0.3]))
def test_the_change_is_the_largest_distance_on_a_dense_grid(data, recipe, seed, noise):
    other_recipe = data.draw(st.just(recipe) | feature_recipes())
    rng = np.random.default_rng(seed)
    groups = np.arange(120) % 2
    old = rng.lognormal(groups, 1).round(1) + 0.1
    new = old * rng.lognormal(0, noise, old.shape)
    base = zscale.fit(old, groups=groups, **recipe)
    other = zscale.fit(new, groups=groups, **other_recipe)
    distances = []
    for group in (0, 1):
        grid = typical_values(old[groups == group], recipe)
        one, two = (each.transform(grid, groups=str(group)) for each in (base, other))
        distances.append(np.abs(one - two).max())
    assert diff(base, other)["max_change"] == pytest.approx(max(distances), rel=0.05, abs=1e-12)


def test_each_feature_has_its_own_change():
    table = {"a": [0, 10], "b": [1, 3], "c": [1, 100], "d": [0, 4]}
    changed = {"a": {"method": "minmax"}, "c": {"pre_transform": "log"}, "d": {"clip": 0.25}}
    found = diff(zscale.fit(table), zscale.fit(table, per_feature=changed))
    x = np.linspace(1, 100, 10_000)
    of_log = np.abs(np.log10(x) - 1 - (x - 50.5) / 49.5).max()
    changes = [feature["max_change"] for feature in found["features"].values()]
    assert changes == pytest.approx([1, 0, of_log, 0.75], rel=0.01)
    assert (found["max_change"], list(found["options"])) == (1, ["per_feature"])


def test_other_options_with_the_same_results_are_no_change():
    found = diff(zscale.fit([-2, 2]), zscale.fit([-4, 4], method="maxabs", gamma=2))
    assert found["max_change"] == 0
    assert found["options"]["method"] == {"base": "standard", "version": "maxabs"}


@pytest.mark.parametrize(
    ("columns", "added", "removed", "reordered"),
    [("ba", [], [], True), ("a", [], ["b"], False), ("cab", ["c"], [], False)],
)
def test_other_outputs_have_no_overall_change(columns, added, removed, reordered):
    found = diff(*(zscale.fit({name: [0, 2] for name in names}) for names in ("ab", columns)))
    assert (found["added"], found["removed"], found["reordered"]) == (added, removed, reordered)
    assert (found["max_change"], found["features"]["a"]["max_change"]) == (None, 0)


def test_a_typical_value_that_loses_its_result_is_no_finite_change():
    assert diff(zscale.fit([-1, 3]), zscale.fit([1, 3], pre_transform="log"))["max_change"] is None
    full, half = (zscale.fit({"a": [0, 2], "b": b}) for b in ([0, 2], [np.nan, np.nan]))
    assert (diff(full, half)["max_change"], diff(half, full)["max_change"]) == (None, 0)


def by_groups(labels, values, **options):
    return zscale.fit(values, groups=[label for label in labels for _ in range(2)], **options)


def test_only_shared_groups_count_and_the_worst_is_named():
    found = diff(by_groups("abc", [0, 2, 0, 2, 0, 2]), by_groups("bcd", [0, 2, 3, 5, 90, 99]))
    assert found["features"]["x0"] == {"max_change": 3, "group": "c"}
    assert found["groups"] == {"added": ["d"], "removed": ["a"]}
    assert diff(by_groups("a", [0, 2]), by_groups("b", [0, 2]))["max_change"] is None


def test_pooled_statistics_count_for_the_groups_that_get_them():
    values = [-7, -1, 1, 7]  # a pooled std of 5
    assert diff(by_groups("ab", values), zscale.fit(values))["max_change"] == pytest.approx(1.2)
    assert diff(zscale.fit(values), by_groups("ab", values))["max_change"] > 1
    pooling = by_groups("b", [1, 7], unseen_group="pooled")
    found = diff(by_groups("ab", values), pooling)["features"]["x0"]
    assert found == {"max_change": pytest.approx(8 / 3), "group": "a"}


def test_a_gamma_of_one_group_counts_without_statistics_by_group():
    base = zscale.fit([0, 2])
    other = base.derive(group_gamma={"a": 3})
    for pair in ((base, other), (other, base)):
        assert diff(*pair)["features"]["x0"] == {"max_change": 2, "group": "a"}


def test_known_statistics_have_typical_values():
    known = zscale.Scaler.from_statistics(mean=[0.5], std=[0.25], max_value=200)
    assert diff(known, known.derive(gamma=2))["max_change"] == 2
    imported = zscale.Scaler.from_sklearn(RobustScaler().fit([[0], [1], [2]]))
    assert diff(imported, imported.derive(gamma=2))["max_change"] == 2


def test_the_change_does_not_give_away_a_value_of_the_sketch():
    values = np.random.default_rng(0).lognormal(10, 1, 20_000)
    base = zscale.fit(values, quantiles=True, with_mean=False, with_std=False)
    change = diff(base, base.derive(gamma=2))["max_change"]  # the 99th percentile itself
    assert change == pytest.approx(np.percentile(values, 99), rel=0.05)
    assert change % 1000 == 0


@pytest.mark.parametrize("encoding", ["one_hot", "ordinal", "frequency"])
@pytest.mark.parametrize(
    ("labels", "options"),
    [
        ("aaabbc", {}),
        ("abbccc", {}),
        ("aaabbc", {"categories": ["a", "c", "b"]}),
        ("aaabbd", {"unseen_category": "other"}),
        ("aaabbd", {"unseen_category": "other", "min_category_count": 2}),
    ],
)
def test_a_category_changes_by_the_results_of_the_bases_labels(encoding, labels, options):
    def fit(labels, **options):
        table = {"kind": list(labels), "x": [0, 2] * 3}
        return zscale.fit(table, per_feature={"kind": {"categorical": encoding, **options}})

    base, other = fit("aaabbc"), fit(labels, **options)
    table = {"kind": list("abc"), "x": [0] * 3}
    old, new = (pd.DataFrame(each.transform(table)) for each in (base, other))
    found, expected = diff(base, other), old.sub(new, fill_value=0).abs().max(axis=None)
    assert found["features"]["kind"]["max_change"] == pytest.approx(expected)
    assert found["max_change"] == (pytest.approx(expected) if [*old] == [*new] else None)


def test_a_label_that_is_refused_or_read_as_a_number_has_no_finite_change():
    base, narrower = (
        zscale.fit({"a": labels}, per_feature={"a": {"categorical": "ordinal"}})
        for labels in ([1, 2, 3], [1, 2])
    )
    assert (diff(base, narrower)["max_change"], diff(narrower, base)["max_change"]) == (None, 0)
    assert diff(base, zscale.fit({"a": [1, 2, 3]}))["max_change"] is None
    assert diff(zscale.fit({"a": [1, 2, 3]}), base)["max_change"] is None


def test_another_unit_shape_or_a_new_missing_code_is_no_finite_change():
    kilos, pounds = (zscale.fit({"w": [f"1 {unit}", f"3 {unit}"]}) for unit in ("kg", "lb"))
    assert diff(kilos, pounds)["max_change"] is None
    grids = (zscale.fit(np.ones((2, *shape)), feature_axis=[1, 2]) for shape in ((2, 3), (3, 2)))
    assert diff(*grids)["max_change"] is None
    base = zscale.fit([0, 1, 2, 3, 4, 5])
    assert diff(base, base.derive(missing_values=[2]))["max_change"] is None
    assert diff(base, base.derive(missing_values=[-999]))["max_change"] == 0
