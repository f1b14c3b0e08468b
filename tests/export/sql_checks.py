"""What the SQL export must do on every engine. A subclass gives the fixture `engine`."""

import datetime
import math
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zscale
from tests.recipes import EDGE_RECIPES, EDGE_VALUES, result_or_nan

NAN, INF = math.nan, math.inf


def assert_same(engine, scaler, columns, tolerance=1e-12):
    """The engine agrees with the scaler on these columns, forward and then backward."""
    scaled = scaler.transform(columns)
    for given, expected, inverse in (
        (columns, scaled, False),
        (scaled, scaler.inverse(scaled), True),
    ):
        expected = np.array([expected[name] for name in scaler.features], np.float64).T
        assert_allclose(engine.apply(scaler, given, inverse), expected, tolerance, tolerance)


@pytest.mark.filterwarnings("ignore::zscale.DataWarning")
class SqlChecks:
    def test_numbers_are_exact_doubles(self, engine):
        rng = np.random.default_rng(0)
        center = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
        labels = [f"g{i}" for i in range(300)]
        scaler = zscale.Scaler.from_statistics(
            mean={"x": 0}, std=1, group_by="g", group_beta=dict(zip(labels, center, strict=True))
        )
        assert_array_equal(engine.apply(scaler, {"x": [0.0] * 300, "g": labels})[:, 0], center)

    def test_every_type_of_number_is_computed_in_double(self, engine):
        columns = {
            "whole": [1, 2, 4, 2**62 + 1],
            "single": list(np.float32([0.1, 0.2, 0.4, 7.7])),
            "decimal": [Decimal(text) for text in ("0.10", "2.25", "-4.00", "9.99")],
            "offset": [1e9 + 0.1, 1e9 + 0.2, 1e9 + 0.7, 1e9],
        }
        doubles = {name: [float(cell) for cell in cells] for name, cells in columns.items()}
        scaler = zscale.fit(doubles, gamma=-2, beta=3)
        expected = np.transpose(list(scaler.transform(doubles).values()))
        assert_allclose(engine.apply(scaler, columns), expected, 1e-14)

    def test_only_what_is_missing_is_filled_and_nothing_missing_is_clipped(self, engine):
        cells = [None, NAN, -9.99, INF, -INF, 1e308, 100.0, 3.0]
        recipes = {"clipped": {}, "filled": {"fill": 2.5}, "log": {"fill": 1, "clip": False}}
        recipes["log"] |= {"pre_transform": "log", "with_mean": False, "with_std": False}
        fitted = dict.fromkeys(recipes, (1.5, 2.5))
        scaler = zscale.fit(fitted, clip=5, missing_values=-9.99, per_feature=recipes)
        columns = dict.fromkeys(recipes, cells) | {"log": [*cells[:5], 0.0, -1.0, 1.0]}
        expected = [
            [NAN, NAN, NAN, NAN, NAN, NAN, 5, 2],
            [1, 1, 1, NAN, NAN, NAN, 5, 2],
            [0, 0, 0, NAN, NAN, NAN, NAN, 0],
        ]
        assert_array_equal(engine.apply(scaler, columns).T, expected)

    def test_a_missing_value_may_be_a_word_or_have_passed_through_float32(self, engine):
        codes = {"text": ["n/k", -1], "single": [-9.99]}
        scaler = zscale.fit({"text": [1, 3], "single": [1, 3]}, missing_values=codes, fill=5)
        columns = {"text": [" n/k", "-1", "4.5"], "single": list(np.float32([-9.99, -1, 4.5]))}
        assert_array_equal(engine.apply(scaler, columns), [[3, 3], [3, -3], [2.5, 2.5]])

    @pytest.mark.parametrize("inverse", [False, True])
    def test_extreme_values_give_the_scalers_result_or_null(self, engine, inverse):
        recipes = {f"x{place}": recipe for place, recipe in enumerate(EDGE_RECIPES)}
        scaler = zscale.fit(dict.fromkeys(recipes, (0.5, 1, 2, 2, 7)), per_feature=recipes)
        found = engine.apply(scaler, dict.fromkeys(recipes, EDGE_VALUES), inverse)
        for name, column in zip(recipes, found.T, strict=True):
            expected = [result_or_nan(scaler, name, value, inverse) for value in EDGE_VALUES]
            assert_allclose(column, expected, 1e-12, 1e-300, err_msg=str(recipes[name]))

    def test_a_thousand_knots(self, engine):
        fitted, new = np.random.default_rng(0).lognormal(size=(2, 1500)).tolist()
        assert_same(engine, zscale.fit({"x": fitted}, method="quantile_normal"), {"x": new})

    def test_thousands_of_groups(self, engine):
        rng = np.random.default_rng(0)
        columns = {"store": [*range(3000)] * 2, "x": rng.normal(size=6000).tolist()}
        assert_same(engine, zscale.fit(columns, group_by="store", fill="mean"), columns)

    def test_names_and_labels_stay_text(self, engine):
        labels = ["d'Adélie", "'; --", "a\\", "\\'", "${env:HOME}", "a\nb", "%s ?", "A", "a", "a/b"]
        name, by = 'it\'s "x"; -- `a`.b\\ %', "select"
        columns = {by: labels * 2, "v1": labels[::-1] * 2, name: [x**2.0 for x in range(20)]}
        assert_same(engine, zscale.fit(columns, group_by=by), columns)
        assert_same(engine, zscale.fit(columns, group_by=[by, "v1"]), columns)

    def test_a_label_is_the_same_in_every_type_of_column(self, engine):
        days = [datetime.date(2026, 3, day) for day in (1, 2)]
        columns = {
            "double": [-0.0, 10000001.0],
            "decimal": [Decimal("10.00"), Decimal("-2.00")],
            "text": ["\u00a0cafe\u0301\t", "10.0"],
            "not_whole": ["01.0", "v1.0"],
            "flag": [True, False],
            "day": days,
            "midnight": [datetime.datetime.combine(day, datetime.time()) for day in days],
        }
        table = {name: cells * 2 for name, cells in columns.items()} | {"x": [0, 10, 2, 30]}
        scaler = zscale.fit(table, group_by=list(columns))
        assert_array_equal(engine.apply(scaler, table)[:, 0], [-1, -1, 1, 1])

    @pytest.mark.parametrize(
        ("options", "expected"),
        [
            ({"group_by": "g"}, [2, 0, NAN, NAN, NAN, NAN]),
            ({"group_by": "g", "method": "quantile_uniform"}, [1, 0.5, NAN, NAN, NAN, NAN]),
            ({"group_by": "g", "unseen_group": "pooled", "with_std": False}, [2, 0, 1, 1, 0, 1]),
        ],
    )
    def test_an_unseen_group_is_null_unless_it_is_pooled(self, engine, options, expected):
        fitted = {"g": ["a", "a", "b", "b", "empty"], "x": [0, 2, 2, 4, None]}
        columns = {"g": ["a", "a", "empty", "new", "new", None], "x": [3, None, 3, 3, None, 3]}
        scaler = zscale.fit(fitted, fill="mean", **options)
        assert_array_equal(engine.apply(scaler, columns)[:, 0], expected)

    def test_with_shared_statistics_any_label_will_do_but_none_will_not(self, engine):
        scaler = zscale.fit({"x": [0, 2]}, group_gamma={"a": 5}).derive(group_by="g")
        columns = {"g": ["a", "new", None, " "], "x": [3, 3, 3, 3]}
        assert_array_equal(engine.apply(scaler, columns)[:, 0], [10, 2, NAN, NAN])
