"""Conversions agree with scikit-learn itself, and `Standardizer` behaves as one of its steps."""

import io

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import estimator_html_repr

import zscale
from tests.serving import Service
from zscale import Scaler
from zscale.sklearn import Standardizer

pytestmark = pytest.mark.filterwarnings("ignore:(constant|empty)_feature")

VALUES = np.random.default_rng(0).normal([50, -3, 7], [10, 0.1, 0], (40, 3))
VALUES[3, 1] = np.nan
FRAME = pd.DataFrame(VALUES, np.arange(40)[::-1], ["income", "debt", "flat"])
EXPECTED = StandardScaler().fit_transform(VALUES)

PAIRS = [
    (StandardScaler(), {}),
    (StandardScaler(with_mean=False), {"with_mean": False}),
    (StandardScaler(with_std=False), {"with_std": False}),
    (StandardScaler(with_mean=False, with_std=False), {"with_mean": False, "with_std": False}),
    (MinMaxScaler(), {"method": "minmax"}),
    (MinMaxScaler((-1, 3)), {"method": "minmax", "gamma": 4, "beta": -1}),
    (MaxAbsScaler(), {"method": "maxabs"}),
    (RobustScaler(quantile_range=(10, 80)), {"method": "robust", "quantile_range": [10, 80]}),
    (RobustScaler(with_centering=False), {"method": "robust", "with_mean": False}),
    (RobustScaler(with_scaling=False), {"method": "robust", "with_std": False}),
]


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=1e-12, atol=1e-12)


@pytest.fixture(scope="module")
def client(service):
    with zscale.Client(service.url) as connected:
        yield connected


@pytest.mark.parametrize(("estimator", "options"), PAIRS, ids=str)
def test_to_sklearn_gives_the_estimator_that_scikit_learn_would_fit(estimator, options):
    converted, own = zscale.fit(FRAME, **options).to_sklearn(), clone(estimator).fit(FRAME)
    assert (type(converted), converted.get_params()) == (type(own), own.get_params())
    assert list(converted.get_feature_names_out()) == list(FRAME)
    assert_close(converted.transform(FRAME + 1), own.transform(FRAME + 1))
    assert_close(converted.inverse_transform(VALUES), own.inverse_transform(VALUES))


@pytest.mark.parametrize(
    "estimator",
    [*(pair[0] for pair in PAIRS), RobustScaler(unit_variance=True), MinMaxScaler((0.1, 0.7))],
    ids=str,
)
def test_a_scaler_from_sklearn_keeps_its_results_through_the_service_and_back(
    estimator, client, dataset
):
    own = clone(estimator).fit(FRAME)
    scaler, expected = Scaler.from_sklearn(own), own.transform(FRAME + 1)
    client.push(dataset.id, scaler)
    assert client.pull(dataset.id) == scaler
    assert_close(client.transform(dataset.id, (FRAME + 1).iloc[:, ::-1]).iloc[:, ::-1], expected)
    assert_close(scaler.inverse(expected), FRAME + 1)
    assert_close(scaler.to_sklearn().transform(FRAME + 1), expected)
    assert_close(scaler.derive(gamma=1, beta=0).statistics["scale"], scaler.statistics["scale"])


@pytest.mark.parametrize(
    ("estimator", "known"),
    [
        (StandardScaler(), {"mean", "var", "std"}),
        (StandardScaler(with_std=False), {"mean"}),
        (MinMaxScaler(), {"min", "max"}),
        (MaxAbsScaler(), set()),
        (RobustScaler(), set()),
    ],
    ids=lambda value: str(sorted(value) if isinstance(value, set) else value),
)
def test_only_the_statistics_that_sklearn_kept_are_known(estimator, known):
    scaler = Scaler.from_sklearn(estimator.fit(VALUES))
    filled = {name for name, values in scaler.statistics.items() if not np.isnan(values).all()}
    assert filled == {"center", "scale", *known}
    with pytest.raises(zscale.Conflict, match="no summary"):
        scaler + scaler


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler])
def test_float32_fits_convert_and_share_no_memory(kind):
    own = kind().fit(VALUES.astype(np.float32))
    scaler, expected = Scaler.from_sklearn(own), own.transform(VALUES)
    own.scale_ *= 2
    scaler.to_sklearn().scale_[:] = 5
    assert_allclose(scaler.transform(VALUES), expected, atol=1e-5)


@pytest.mark.parametrize("options", [{"ddof": 1}, {"eps": 0.5}, {"method": "minmax"}])
def test_scales_that_sklearn_would_not_fit_convert_exactly(options):
    tiny = VALUES * 1e-20
    scaler = zscale.fit(tiny, **options)
    converted = scaler.to_sklearn()
    assert not hasattr(converted, "feature_names_in_")
    assert_close(converted.transform(tiny), scaler.transform(tiny))
    assert_close(Scaler.from_sklearn(converted).transform(tiny), scaler.transform(tiny))


def test_a_converted_standard_scaler_goes_on_learning():
    converted = zscale.fit(VALUES[:20], ddof=1).to_sklearn().partial_fit(VALUES[20:])
    assert_close(converted.transform(VALUES), EXPECTED)


@pytest.mark.parametrize(
    ("data", "options", "reason"),
    [
        (VALUES, {"groups": [1, 2] * 20}, "groups"),
        (VALUES, {"group_gamma": {"a": 2}}, "groups"),
        (VALUES, {"missing_values": [-200]}, "missing_values"),
        (VALUES.reshape(4, 10, 3), {"feature_axis": -1}, "feature_axis"),
        (VALUES, {"feature_axis": 0}, "feature_axis"),
        ({"a": [1, 2], "b": [None, None]}, {}, "no values, as 'b'"),
        (VALUES, {"gamma": 3}, "gamma and beta"),
        (VALUES, {"method": "robust", "beta": 3}, "gamma and beta"),
        (VALUES, {"method": "minmax", "gamma": [1, 2, 3]}, "one positive gamma"),
        (VALUES, {"method": "minmax", "beta": [1, 2, 3]}, "one beta"),
        (VALUES, {"method": "minmax", "gamma": -1}, "one positive gamma"),
        (VALUES, {"method": "minmax", "with_mean": False}, "with_mean"),
        (VALUES, {"method": "maxabs", "with_std": False}, "with_std"),
    ],
)
def test_what_sklearn_cannot_express_is_refused(data, options, reason):
    scaler = zscale.fit(data, **options)
    with pytest.raises(zscale.InvalidOption, match=reason):
        scaler.to_sklearn()


class LogScaler(StandardScaler):
    def transform(self, values):
        return super().transform(np.log(values))


@pytest.mark.parametrize(
    ("estimator", "reason"),
    [
        (StandardScaler(), "not fitted"),
        (LogScaler().fit(VALUES), "LogScaler"),
        (make_pipeline(StandardScaler()).fit(VALUES), "Pipeline"),
        (MinMaxScaler(clip=True).fit(VALUES), "clip"),
        (MaxAbsScaler(clip=True).fit(VALUES), "clip"),
        (MinMaxScaler().fit(VALUES).set_params(feature_range=(1, 2)), "changed after"),
        (MinMaxScaler().fit(VALUES).set_params(feature_range=(0, 2)), "changed after"),
        (StandardScaler(with_std=False).fit(VALUES).set_params(with_std=True), "Fit it again"),
    ],
    ids=str,
)
def test_what_a_scaler_cannot_express_is_refused(estimator, reason):
    with pytest.raises(zscale.InvalidOption, match=reason):
        Scaler.from_sklearn(estimator)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler])
def test_a_column_that_sklearn_saw_no_value_of_is_refused(kind):
    with pytest.raises(zscale.InvalidOption, match="'debt'"):
        Scaler.from_sklearn(kind().fit(FRAME.assign(debt=np.nan)))


@pytest.fixture
def step(service, client, dataset):
    client.fit(dataset.id, FRAME)
    client.set_alias(dataset.id, "prod", 1)
    return Standardizer(dataset.id, version="prod", url=service.url)


def test_fit_pins_the_version_and_neither_learns_nor_writes(step, client, dataset):
    history = client.history(dataset.id)
    with pytest.raises(NotFittedError):
        step.transform(FRAME)
    step.fit(FRAME.head(2))
    assert client.history(dataset.id) == history
    client.set_alias(dataset.id, "prod", client.fit(dataset.id, FRAME * 2)["version"])
    assert (step.version, step.version_, clone(step).fit(FRAME).version_) == ("prod", 1, 2)
    assert_close(step.transform(FRAME), EXPECTED)


@pytest.mark.parametrize(
    "data",
    [VALUES, VALUES.tolist(), FRAME, FRAME.astype("Float64"), pd.DataFrame(VALUES)],
    ids=["array", "lists", "frame", "nullable", "unnamed frame"],
)
def test_any_table_of_the_features_becomes_an_array_of_floats(step, data):
    scaled = step.fit_transform(data)
    assert (type(scaled), scaled.dtype) == (np.ndarray, np.float64)
    assert_close(scaled, EXPECTED)
    assert_close(step.inverse_transform(scaled), VALUES)


def test_arrays_are_read_in_the_order_of_the_frame_that_fit_saw(step):
    reverse = FRAME.iloc[:, ::-1]
    scaled = step.fit_transform(reverse)
    assert_close(scaled, EXPECTED[:, ::-1])
    assert_close(step.inverse_transform(scaled), reverse)
    with pytest.raises(zscale.InvalidData, match="same order"):
        step.transform(FRAME)


def test_set_output_keeps_names_the_index_and_other_columns(step):
    wide = FRAME.assign(id=2**60 + np.arange(40), city="Oslo")
    scaled = clone(step.set_output(transform="pandas")).fit_transform(wide)
    pd.testing.assert_frame_equal(scaled[["id", "city"]], wide[["id", "city"]], check_exact=True)
    assert_close(scaled[list(FRAME)], EXPECTED)
    assert_close(step.inverse_transform(step.fit_transform(VALUES)), VALUES)
    polar = step.set_output(transform="polars").fit_transform(pl.from_pandas(FRAME))
    assert polar.columns == list(step.get_feature_names_out()) == list(FRAME)


@pytest.mark.parametrize("labels", [[1, 0], ["x1", "x0"]])
def test_labels_that_look_made_up_are_names_if_the_scaler_has_them(
    service, client, dataset, labels
):
    frame = pd.DataFrame([[0, 100], [2, 300]], columns=labels)
    client.fit(dataset.id, frame)
    step, swapped = Standardizer(dataset.id, url=service.url), frame.iloc[:, ::-1]
    assert step.fit_transform(swapped).tolist() == [[-1, -1], [1, 1]]
    with pytest.raises(zscale.InvalidData, match="same order"):
        step.fit(frame.to_numpy()).transform(swapped)
    scaled = step.set_output(transform="pandas").transform(frame.to_numpy())
    assert_array_equal(step.inverse_transform(scaled), frame)


def test_columns_are_the_features_whatever_axis_was_fitted(service, client, dataset):
    rows = np.array([[0, 100], [2, 300]])
    client.fit(dataset.id, rows.T, feature_axis=0)
    scaled = Standardizer(dataset.id, url=service.url).fit_transform(rows)
    assert scaled.tolist() == [[-1, -1], [1, 1]]


def test_a_frame_need_not_fit_in_one_array(step):
    dated = pl.from_pandas(FRAME).with_columns(day=pl.date(2026, 1, 1))
    for frame in (dated, dated.to_arrow()):
        assert step.fit_transform(frame)["day"].equals(frame["day"])


@pytest.mark.filterwarnings("ignore:far_from_center")
def test_it_works_in_a_search_over_versions(step, client, dataset):
    client.fit(dataset.id, FRAME * 1000)
    whole, grid = FRAME.dropna(), {"standardizer__version": np.array([2, 1])}
    search = GridSearchCV(make_pipeline(step, Ridge()), grid, cv=2, error_score="raise")
    assert search.fit(whole, whole["income"]).best_estimator_[0].version_ == 1


def test_a_step_adds_these_names_to_scikit_learn_s(step):
    added = set(dir(step.fit(FRAME))) - set(dir(MaxAbsScaler().fit(FRAME)))
    assert zscale.sklearn.__all__ == ["LocalStandardizer", "Standardizer"]
    assert {name for name in added if not name.startswith("_")} == {
        *("dataset_id", "version", "url", "api_key", "features", "exclude"),
        *("scaler_", "version_", "columns_"),
    }


def test_it_works_in_a_column_transformer(step):
    columns = make_column_transformer((step, ["flat", "income", "debt"]), ("passthrough", ["id"]))
    scaled = columns.set_output(transform="pandas").fit_transform(FRAME.assign(id=1))
    assert_close(scaled["standardizer__income"], EXPECTED[:, 0])
    assert list(scaled) == list(columns.get_feature_names_out())


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (FRAME.drop(columns="debt"), "lacks 'debt'"),
        (VALUES[:, :2], "expected 3"),
        (VALUES[0], "rows and columns"),
    ],
)
def test_fit_refuses_other_columns_and_stays_unfitted(step, data, reason):
    with pytest.raises(zscale.InvalidData, match=reason):
        step.fit(data)
    with pytest.raises(NotFittedError):
        step.transform(FRAME)


def test_groups_come_from_their_column(service, client, dataset):
    sales = pd.DataFrame({"store": ["a", "a", "b", "b"], "sales": [0, 2, 10, 30]})
    client.fit(dataset.id, sales, group_by="store")
    step = Standardizer(dataset.id, url=service.url)
    assert list(step.fit_transform(sales)["sales"]) == [-1, 1, -1, 1]
    with pytest.raises(zscale.InvalidData, match="lacks 'store'"):
        step.fit(sales[["sales"]])


def test_a_saved_pipeline_needs_no_service_and_holds_no_key(tmp_path):
    key, whole = "k" * 20 + "0123456789abcdefghij", FRAME.dropna()
    with Service(tmp_path / "zscale.db", admin_key=key) as guarded:
        with zscale.Client(guarded.url, key) as admin:
            admin.fit("loans", FRAME)
        step = Standardizer("loans", url=guarded.url, api_key=key)
        pipeline = clone(make_pipeline(step, LinearRegression())).fit(whole, whole["income"])
    joblib.dump(pipeline, saved := io.BytesIO())
    shown = f"{step!r} {pipeline!r} {pipeline.get_params()} {estimator_html_repr(pipeline)}"
    assert key[:10] not in shown
    assert key.encode() not in saved.getvalue()
    assert pipeline[0].scaler_.to_json().encode() in saved.getvalue()
    assert pipeline[0].api_key.get_secret_value() == key
    loaded = joblib.load(io.BytesIO(saved.getvalue()))
    assert_array_equal(loaded.predict(whole), pipeline.predict(whole))
