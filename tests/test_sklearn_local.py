"""`LocalStandardizer` is a scikit-learn step that learns, with no service."""

import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import estimator_checks

import zscale
from zscale.options import MethodOptions
from zscale.sklearn import LocalStandardizer

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

VALUES = np.random.default_rng(0).lognormal([3, 0], [2, 0.1], (60, 2))
FRAME = pd.DataFrame(VALUES, np.arange(60)[::-1], ["income", "debt"])


@estimator_checks.parametrize_with_checks([LocalStandardizer()])
def test_it_passes_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # one check skips itself without this
    check(estimator)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ],
)
def test_it_passes_scikit_learns_checks_of_names(check):
    check("LocalStandardizer", LocalStandardizer())


def test_every_option_of_a_recipe_is_a_parameter():
    assert set(MethodOptions.model_fields) <= set(LocalStandardizer().get_params())


@pytest.mark.parametrize("table", [VALUES, FRAME, pl.from_pandas(FRAME)], ids=type)
@pytest.mark.parametrize(
    ("method", "peer"),
    [("standard", StandardScaler), ("robust", RobustScaler), ("minmax", MinMaxScaler)],
)
def test_in_parts_or_whole_it_agrees_with_scikit_learn(table, method, peer):
    expected = peer().fit_transform(VALUES)
    step = LocalStandardizer(method).partial_fit(table[:20]).partial_fit(table[20:])
    assert_allclose(step.transform(table), expected, 1e-12, 1e-12)
    assert_allclose(step.inverse_transform(expected), VALUES, 1e-12)
    assert_allclose(step.fit(table).transform(table), expected, 1e-12, 1e-12)
    assert step.scaler_.n_samples == 60


def test_later_parts_keep_the_estimated_power_and_must_keep_the_options():
    step = LocalStandardizer(pre_transform="box_cox").fit(FRAME[:30])
    power = step.scaler_.statistics["power"]
    assert_allclose(step.partial_fit(FRAME[30:]).scaler_.statistics["power"], power, 0)
    with pytest.raises(zscale.Conflict):
        step.set_params(clip=3).partial_fit(FRAME)


def test_other_columns_pass_through_and_may_hold_the_groups():
    table = pd.DataFrame({"store": list("aabb"), "id": [1, 2, 3, 4], "x": [0, 2, 10, 30]})
    step = pickle.loads(pickle.dumps(LocalStandardizer(features="x", group_by="store").fit(table)))
    assert step.transform(table).equals(table.assign(x=[-1.0, 1, -1, 1]))
    rows = table.to_numpy().tolist()
    found = LocalStandardizer(features="x2", group_by="x0").fit_transform(rows)
    assert found.tolist() == step.transform(table).to_numpy().tolist()


def test_masked_values_are_missing():
    masked = np.ma.masked_equal([[1], [3], [-999]], -999)
    assert_allclose(LocalStandardizer().fit_transform(masked), [[-1], [1], [np.nan]])


def test_a_failed_fit_leaves_it_unfitted():
    step = LocalStandardizer().fit(VALUES)
    with pytest.raises(zscale.InvalidData):
        step.fit([[1, np.inf, 3]])
    with pytest.raises(NotFittedError):
        step.transform(VALUES)


def test_a_search_finds_the_recipe_and_its_scaler_can_be_published(service, dataset):
    grid = {"localstandardizer__pre_transform": [None, "log"]}
    search = GridSearchCV(make_pipeline(LocalStandardizer(), Ridge()), grid, error_score="raise")
    step = search.fit(FRAME, np.log(FRAME["income"])).best_estimator_[0]
    assert step.pre_transform == "log"
    with zscale.Client(service.url) as client:
        client.push(dataset.id, step.scaler_)
        expected = StandardScaler().fit_transform(np.log(VALUES))
        assert_allclose(client.transform(dataset.id, FRAME), expected, 1e-12, 1e-12)


def test_the_example_in_the_docstring_runs():
    parser, names = doctest.DocTestParser(), {"zscale": zscale}
    example = parser.get_doctest(LocalStandardizer.__doc__, names, "step", None, None)
    assert doctest.DocTestRunner(verbose=False).run(example) == (0, 2)


def test_groups_may_be_a_level_of_the_index():
    frame = pd.DataFrame({"x": [1.0, 3, 10, 30]}, pd.Index(list("aabb"), name="shop"))
    step = LocalStandardizer(group_by="shop").fit(frame).partial_fit(frame)
    assert step.transform(frame).tolist() == [[-1], [1], [-1], [1]]
    scaled = step.set_output(transform="pandas").transform(frame)
    assert step.inverse_transform(scaled).tolist() == frame.to_numpy().tolist()
