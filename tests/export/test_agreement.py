"""Every kind of column, label and step gives the service's result in every export.

A Spark query takes seconds, so each table of cases goes through an engine in one query.
"""

import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import onnx
import onnxruntime
import psycopg
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import zscale
from tests.export.sql_engines import CaseInsensitive, DuckDB, Postgres, Spark, SQLite
from tests.recipes import EDGE_RECIPES, EDGE_VALUES, result_or_nan
from zscale.export.sql.select import MISSING_WORDS, MISSING_WORDS_IN_ANY_CASE
from zscale.io.labels import canonical_label, joined_label, label_text
from zscale.io.notation import MISSING

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

NAN, INF = math.nan, math.inf


class Model:
    """An export that takes one array of numbers, and each label as text."""

    def apply(self, scaler, columns, inverse=False):
        numeric = [name for name in scaler.features if name not in (scaler.categories or ())]
        labels = {
            name: [
                label_text(cell.item() if hasattr(cell, "item") else cell) or "" for cell in cells
            ]
            for name, cells in columns.items()
            if name not in numeric
        }
        values = np.array([columns[name] for name in numeric], np.float64).T
        results = self.run(scaler, values, labels, inverse)
        return np.where(np.isinf(results), NAN, results)


class Service:
    def apply(self, scaler, columns):
        results = scaler.transform(columns)
        return np.array([results[name] for name in scaler.outputs], np.float64).T


class Onnx(Model):
    def run(self, scaler, values, labels, inverse):
        return self._outputs(scaler, values, labels, inverse)["output"]

    def results(self, scaler, columns, inverse):
        """Each feature's column, from an inverse."""
        values = np.array([columns[name] for name in scaler.outputs], np.float64).T
        groups = {name: cells for name, cells in columns.items() if name not in scaler.outputs}
        found = self._outputs(scaler, values, groups, inverse)
        numbers = iter(found.pop("output").T if "output" in found else ())
        return {name: found[name] if name in found else next(numbers) for name in scaler.features}

    def _outputs(self, scaler, values, labels, inverse):
        model = scaler.to_onnx(inverse=inverse)
        onnx.checker.check_model(model, full_check=True)
        session = onnxruntime.InferenceSession(model)
        inputs = {name: np.array(cells, object) for name, cells in labels.items()}
        found = session.run(None, inputs | ({"input": values} if values.size else {}))
        return dict(zip((each.name for each in session.get_outputs()), found, strict=True))


class PyTorch(Model):
    def __init__(self):
        self.torch = pytest.importorskip("torch", reason="PyTorch is missing; install it with pip")

    def run(self, scaler, values, labels, inverse):
        layer = zscale.torch.Standardize(scaler)
        rows = [joined_label(row) if len(row) > 1 else row[0] for row in zip(*labels.values())]  # noqa: B905
        direction = layer.inverse if inverse else layer
        return direction(self.torch.tensor(values), labels=rows or None).numpy()


@pytest.fixture(scope="module", params=["duckdb", "sqlite", "postgres", "spark", "onnx", "pytorch"])
def engine(request):
    if request.param == "postgres":
        with psycopg.connect(request.getfixturevalue("postgres").url()) as connection:
            yield Postgres(connection)
    elif request.param == "spark":
        yield Spark(request.getfixturevalue("spark"))
    else:
        kinds = {"duckdb": DuckDB, "sqlite": SQLite, "onnx": Onnx, "pytorch": PyTorch}
        yield kinds[request.param]()


def padded(columns):
    length = max(map(len, columns.values()))
    return {name: [*cells, *[None] * (length - len(cells))] for name, cells in columns.items()}


def assert_agrees(engine, scaler, columns, inverse=False, labels=None):
    """Each cell has the service's result, or none where the service refuses it."""
    found = engine.apply(scaler, columns | (labels or {}), inverse)
    for (name, cells), results in zip(columns.items(), found.T, strict=True):
        expected = [result_or_nan(scaler, name, cell, inverse) for cell in cells]
        assert_allclose(results, np.array(expected, float), 1e-12, 1e-300, err_msg=name)


NUMBER_COLUMNS = {
    "integer": [1, -2, 2**31 + 1, 99999999, 10**8],
    "double": [0.1, 1e9 + 0.1, NAN, INF, -INF, -9.99, 99999999.0, 1e8],
    "decimal": [Decimal(text) for text in ("0.10", "-4.00", "-9.99")],
}
TEXT_COLUMNS = {
    "numbers": ["5", " -1.5e3\r", "+.5", "7.", "-9.99", "99999999"],
    "not numbers": ["30d", "2f", "1_000", "0x10", "5 kg", "many", "inf", "1e"],
    "missing": [" n/k", "NaN", "N/A", "****", *MISSING_WORDS, *MISSING_WORDS_IN_ANY_CASE],
}
MISSING_VALUES = [-9.99, 99999999, "n/k"]


def test_columns(engine):
    """With a fill, a missing cell has a result and an invalid one has none."""
    is_sql = not isinstance(engine, Model)
    columns = padded(NUMBER_COLUMNS | (TEXT_COLUMNS if is_sql else {}))
    fitted = dict.fromkeys(columns, (1, 3))
    scaler = zscale.fit(fitted, missing_values=MISSING_VALUES, fill=7, gamma=-2, beta=3)
    assert_agrees(engine, scaler, columns)


def test_sql_lists_the_missing_words_of_the_services_pattern():
    """The pattern is expanded by hand here, so that a change to it fails this test."""
    pattern = MISSING.replace("[+-]?nan", "nan|+nan|-nan").replace(r"|\*{3,}", "")
    pattern = pattern.replace("[\u2013\u2014-]", "\u2013|\u2014|-")
    any_case, exact = re.match(r"\(\?i:(.*?)\)\|(.*?)\|#", pattern).groups()
    errors = {word for word in MISSING_WORDS if word.startswith("#")}  # the English ones
    assert all(re.fullmatch(MISSING, error) for error in errors)
    assert set(MISSING_WORDS_IN_ANY_CASE) == set(any_case.split("|"))
    assert set(MISSING_WORDS) - errors == {re.sub(r"\\(.)", r"\1", w) for w in exact.split("|")}


def test_a_float32_column_holds_its_missing_codes_rounded(engine):
    """SQLite has only doubles, and the models get doubles here, so for them 1e8 is a value."""
    scaler = zscale.fit({"x": [1, 3]}, missing_values=MISSING_VALUES, fill=7)
    found = engine.apply(scaler, {"x": list(np.float32([0.1, -9.99, 99999999]))})
    code = 1e8 - 2 if isinstance(engine, SQLite | Model) else 5
    assert_array_equal(found[:, 0], [float(np.float32(0.1)) - 2, 5, code])


STEPS = [
    *EDGE_RECIPES,
    {"clip": 2},
    {"clip": [None, 1], "fill": "mean"},
    {"pre_transform": "log", "fill": 1, "clip": 2},
    {"method": "quantile_normal", "fill": "median"},
]


@pytest.mark.parametrize("inverse", [False, True], ids=["forward", "inverse"])
def test_steps(engine, inverse):
    recipes = {f"x{index}": recipe for index, recipe in enumerate(STEPS)}
    scaler = zscale.fit(dict.fromkeys(recipes, (0.5, 1, 2, 2, 7)), per_feature=recipes)
    assert_agrees(engine, scaler, dict.fromkeys(recipes, (*EDGE_VALUES, None, INF, -INF)), inverse)


def test_steps_with_parameters_for_each_group(engine):
    """One group has a thousand knots, and many others have two."""
    rng = np.random.default_rng(0)
    stores = [0] * 1500 + [*range(1, 200)] * 2
    recipes = {"knots": {"method": "quantile_normal"}, "root": {"pre_transform": "sqrt"}, "x": {}}
    fitted, new = (
        {"store": stores} | {name: rng.lognormal(size=len(stores)).tolist() for name in recipes}
        for _ in range(2)
    )
    new["x"][::7] = [None] * len(new["x"][::7])
    options = {"per_feature": recipes, "fill": "mean", "group_gamma": {1: -3}, "beta": 0.5}
    scaler = zscale.fit(fitted, group_by="store", **options)
    scaled = scaler.transform(new)
    for given, expected in ((new, scaled), (scaled, scaler.inverse(scaled))):
        results = engine.apply(scaler, given, inverse=given is scaled)
        assert_allclose(results.T, [expected[name] for name in recipes], 1e-9, 1e-9)


SIX, MIDNIGHT = map(datetime.fromisoformat, ("2026-01-02 06:00", "2026-01-03"))
LATER = SIX.replace(microsecond=123400)
UTC_SIX, UTC_LATER = SIX.replace(tzinfo=UTC), LATER.replace(tzinfo=UTC)
# Each case has the fitted labels, cells that mean those labels in order, and cells that mean none.
SAME = None
LABELS = {
    "text": (["O'B", "'; --", "\\'", "${env:HOME}", "a\nb", "%s ?", "a/b", "café"], SAME, ["o'b"]),
    "collated": ([CaseInsensitive(text) for text in "mM"], SAME, [CaseInsensitive("n")]),
    "padded": (["café", "10", "01.0"], ["\u00a0cafe\u0301\t", "10.0", "01.0"], ["1 0", None]),
    "texts of a number": (["01", "1", "1.1", "1.10", "a"], SAME, ["001", "1.100"]),
    "integer": ([2, 10, -1, 2**62 + 1], SAME, [3, 2**62]),
    "real": ([1234567, 2], list(np.float32([1234567, 2])), [np.float32(1234568)]),
    "double": ([0.0, 1e15, 2e21, 0.1, 1e-7], [-0.0, 1e15, 2e21, 0.1, 1e-7], [1e15 + 1, NAN]),
    "decimal": ([10, 2.5], [Decimal("10.00"), Decimal("2.50")], [Decimal("2.51")]),
    "boolean": ([True, False], SAME, [None]),
    "date": ([date(2026, 1, 2), date(2026, 2, 1)], SAME, [date(2026, 1, 3)]),
    "timestamp": ([SIX, MIDNIGHT, LATER], SAME, [LATER.replace(microsecond=123401)]),
    "instant": ([UTC_SIX, UTC_LATER], SAME, [UTC_SIX.replace(hour=7)]),
    "uuid": ([UUID(int=1), UUID(int=2**127)], [str(UUID(int=n)) for n in (1, 2**127)], []),
    "ISO text": (["2026-01-02T06:00:00", "2026-01-03"], [SIX, MIDNIGHT], [LATER]),
    "offset text": (
        ["2026-01-02 07:00:00+01:00", "2026-01-02T06:00:00.1234Z"],
        [UTC_SIX, UTC_LATER],
        [],
    ),
}
# Only SQL parses text, and sees the type of a label's cell.
SQL_LABELS = {
    "number for text": (["01", "a"], [1], [2]),
    "text for timestamps": (
        [SIX, MIDNIGHT, LATER],
        ["2026/1/2 6:00", "2026-01-03T00:00:00", "2026-01-02 06:00:00.1234"],
        ["2026-01-02T06:00:00Z", "soon"],
    ),
    "text for instants": (
        [UTC_SIX, UTC_LATER],
        ["2026-01-02T07:00+01", "2026-01-02 01:00:00.123400 -0500"],
        ["2026-01-02T06:00:00"],
    ),
}


def assert_labels_match(engine, cases):
    """Group by all cases' columns. A row differs from the first in one column, which it tests."""
    first_labels = {name: labels[0] for name, (labels, _, _) in cases.items()}
    first_cells = {name: (cells or labels)[0] for name, (labels, cells, _) in cases.items()}
    fitted, rows, means = [first_labels | {"x": 1}], [first_cells], {"first row": 1}
    for name, (labels, cells, unseen) in cases.items():
        for index, label in enumerate(labels[1:], 1):
            label = label.item() if hasattr(label, "item") else label
            fitted.append(first_labels | {name: label, "x": (len(fitted) + 1) ** 3})
            for cell in (cells or labels)[index : index + 1]:
                rows.append(first_cells | {name: cell})
                means[f"{name}: {cell!r}"] = fitted[-1]["x"]
        rows += [first_cells | {name: cell} for cell in unseen]
        means |= {f"{name}: {cell!r}": "pooled" for cell in unseen}
    scaler = zscale.fit(fitted, group_by=list(cases), unseen_group="pooled", with_std=False)
    columns = {name: [row[name] for row in rows] for name in cases} | {"x": [0.0] * len(rows)}
    pooled = np.mean([row["x"] for row in fitted])
    found = ["pooled" if np.isclose(-x, pooled) else -x for [x] in engine.apply(scaler, columns)]
    assert dict(zip(means, found, strict=True)) == means


def test_the_table_of_labels_is_what_the_service_does():
    assert_labels_match(Service(), LABELS | SQL_LABELS)


def test_labels(engine):
    if isinstance(engine, PyTorch):  # it takes one label, with all columns joined
        for name, case in LABELS.items():
            assert_labels_match(engine, {name: case})
    else:
        assert_labels_match(engine, LABELS | ({} if isinstance(engine, Onnx) else SQL_LABELS))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"group_by": "g"}, [2, 0, NAN, NAN, NAN, NAN]),
        ({"group_by": "g", "unseen_group": "pooled", "with_std": False}, [2, 0, 1, 1, 0, 1]),
        ({"group_gamma": {"a": 5}, "with_std": False}, [5, 0, 1, 1, 0, NAN]),
    ],
    ids=["error", "pooled", "shared statistics"],
)
def test_empty_unseen_and_missing_groups(engine, options, expected):
    fitted = {"g": ["a", "a", "b", "b", "empty"], "x": [0, 2, 2, 4, None]}
    columns = {"g": ["a", "a", "empty", "new", "new", None], "x": [3, None, 3, 3, None, 3]}
    scaler = zscale.fit(fitted, fill="mean", **options).derive(group_by="g")
    if isinstance(engine, PyTorch) and np.isnan(expected[-1]):  # a layer can raise
        with pytest.raises(zscale.InvalidData, match="none of the layer's groups"):
            engine.apply(scaler, columns)
    else:
        assert_array_equal(engine.apply(scaler, columns)[:, 0], expected)


def test_numbers_are_exact_and_names_stay_names(engine):
    rng = np.random.default_rng(0)
    betas = rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)
    name, labels = 'it\'s "x"; -- `a`.b\\ %', [f"g{i}" for i in range(300)]
    scaler = zscale.Scaler.from_statistics(
        mean={name: 0}, std=1, group_by="select", group_beta=dict(zip(labels, betas, strict=True))
    )
    assert_array_equal(engine.apply(scaler, {name: [0.0] * 300, "select": labels})[:, 0], betas)


def is_refused_by_pytorch(engine, scaler, remedy=r"derive\(features=\.\.\.\)"):
    if isinstance(engine, PyTorch):
        with pytest.raises(zscale.InvalidOption, match=remedy):
            zscale.torch.Standardize(scaler)
    return isinstance(engine, PyTorch)


def assert_outputs_agree(engine, scaler, columns):
    """Each cell has the service's outputs, or none where the service refuses it."""
    found = dict(zip(scaler.outputs, engine.apply(scaler, columns).T, strict=True))
    for name, cells in columns.items():
        one = scaler.derive(features=name)
        for row, cell in enumerate(cells):
            try:
                expected = Service().apply(one, {name: [cell]})[0]
            except zscale.InvalidData:
                expected = [NAN] * len(one.outputs)
            results = [found[output][row] for output in one.outputs]
            assert_allclose(results, expected, 1e-12, err_msg=f"{name}: {cell!r}")


def assert_inverse_agrees(engine, scaler, outputs):
    """SQLite has no types for dates or booleans, and an ONNX model gives labels as text."""
    found, expected = engine.results(scaler, outputs, inverse=True), scaler.inverse(outputs)
    for name in scaler.features:
        if name not in scaler.categories:
            numbers = (np.array(each[name], float) for each in (found, expected))
            assert_allclose(*numbers, 1e-12, err_msg=name)
        elif isinstance(engine, Onnx | SQLite):
            wanted = expected[name]
            if isinstance(engine, SQLite):
                wanted = [int(cell) if isinstance(cell, bool) else cell for cell in wanted]
            assert list(map(spelled, found[name])) == list(map(spelled, wanted)), name
        else:
            assert list(map(typed, found[name])) == list(map(typed, expected[name])), name


def spelled(label):
    return canonical_label(label_text(label) or "")


def typed(label):
    return type(label), label


ENCODINGS = {
    f"{kind} {name}": {"categorical": kind, **options}
    for kind in ("one_hot", "ordinal", "frequency")
    for name, options in {
        "plain": {},
        "unseen": {"unseen_category": "other", "fill": "mean", "missing_indicator": True},
        "rare": {"min_category_count": 2, "missing_indicator": True},
        "rare and unseen": {"min_category_count": 2, "unseen_category": "other"},
        "listed": {"categories": ["z", "c", "b", "a"], "fill": "z"},
    }.items()
}


def fit_encodings():
    fitted = dict.fromkeys(ENCODINGS, (*"aabbbc", None))
    return zscale.fit(fitted, per_feature=ENCODINGS, missing_values=["n/k", -1])


def test_encodings(engine):
    scaler, cells = fit_encodings(), [*"abcz", "new", "NA", "NaN", "n/k", "-1", "", None]
    if not is_refused_by_pytorch(engine, scaler):
        assert_outputs_agree(engine, scaler, dict.fromkeys(ENCODINGS, cells))


def test_the_inverse_of_encodings(engine):
    """Its input is what a model might predict: ties, fractions and indices out of range."""
    scaler, rng = fit_encodings(), np.random.default_rng(0)
    if is_refused_by_pytorch(engine, scaler):
        return
    with pytest.raises(zscale.InvalidOption, match="'frequency'"):
        engine.results(scaler, dict.fromkeys(scaler.outputs, (0.0,)), inverse=True)
    scaler = scaler.derive(exclude=[name for name in ENCODINGS if "frequency" in name])
    numbers = [NAN, -1e30, -1, -0.51, -0.5, 0, 0.49999999999999994, 0.5, 1, 1.5, 2.5, 3.5, 1e30]
    outputs = {name: [0.0, *rng.choice(numbers, 120).tolist(), None] for name in scaler.outputs}
    assert_inverse_agrees(engine, scaler, outputs)


def fit_label_types(cases):
    fitted = padded({name: labels for name, (labels, _, _) in cases.items()})
    options = {"categorical": "ordinal", "missing_indicator": True, "unseen_category": "other"}
    return zscale.fit(fitted, per_feature=dict.fromkeys(cases, options), missing_values=-99)


def test_categories_of_each_type(engine):
    cases = LABELS | ({} if isinstance(engine, Model) else SQL_LABELS)
    cases |= {"code": ([1, 2], [1, 2], [-99, 3]), "no labels": ([None], ["a"], [])}
    columns = {name: [*(cells or labels), *new] for name, (labels, cells, new) in cases.items()}
    if not is_refused_by_pytorch(engine, scaler := fit_label_types(cases)):
        assert_outputs_agree(engine, scaler, padded(columns))


def test_the_inverse_restores_labels_of_each_type(engine):
    if not is_refused_by_pytorch(engine, scaler := fit_label_types(LABELS)):
        outputs = {name: [float(i * (name in LABELS)) for i in range(9)] for name in scaler.outputs}
        assert_inverse_agrees(engine, scaler, outputs)


def test_missing_indicators(engine):
    recipes = {"plain": {}, "log": {"pre_transform": "log", "fill": 2}, "clip": {"clip": 1}}
    recipes |= {"none": {"missing_indicator": False}}
    options = {"per_feature": recipes, "missing_indicator": True, "missing_values": -9.99}
    scaler = zscale.fit(dict.fromkeys(recipes, (1, 3)), **options)
    if not is_refused_by_pytorch(engine, scaler, "'missing_indicator' off"):
        columns = dict.fromkeys(recipes, (5.0, -1.0, -9.99, INF, NAN, None))
        assert_outputs_agree(engine, scaler, columns)
        outputs = dict.fromkeys(scaler.outputs, (0.0, 0.49, 0.5, 1.0, NAN, None))
        assert_inverse_agrees(engine, scaler, outputs | dict.fromkeys(recipes, [0.25] * 6))


def test_a_table_of_numbers_categories_and_groups(engine):
    """A row whose group is refused has no outputs at all."""
    table = {"size": list("SLLS"), "v": [0, 2, 10, 30], "shop": list("aabb"), "w": [1, 4, 9, 4]}
    recipes = {"w": {"pre_transform": "sqrt", "missing_indicator": True}}
    options = {"categorical": "one_hot", "gamma": [2, 3], "missing_values": {"w": [9]}}
    scaler = zscale.fit(table, group_by="shop", per_feature=recipes, **options)
    if not is_refused_by_pytorch(engine, scaler):
        expected = Service().apply(scaler, table)
        expected[0] = NAN
        assert_allclose(engine.apply(scaler, table | {"shop": list("?abb")}), expected)
        assert_inverse_agrees(engine, scaler, scaler.transform(table))


def test_vectors_and_nested_numbers(engine):
    """A model takes a column for each number."""
    table = {"v": [[0.5, 10], [2.5, 30]], "t": [{"high": 1}, {"high": 5}], "x": [1, 2]}
    scaler = zscale.fit(table, per_feature={"v[1]": {"method": "minmax"}})
    columns = {"v[0]": [3.5], "v[1]": [15], "t.high": [9], "x": [0]}
    if isinstance(engine, Model):
        expected = scaler.transform({"v": [3.5, 15], "t": {"high": 9}, "x": 0})
        expected = [*expected["v"], expected["t"]["high"], expected["x"]]
        assert_allclose(engine.apply(scaler, columns), [expected])
    else:
        with pytest.raises(zscale.InvalidOption, match="lies in a vector or an object"):
            engine.apply(scaler, columns)
        assert engine.apply(scaler.derive(features="x"), {"x": [0]}).tolist() == [[-3]]


@pytest.mark.parametrize(("axes", "groups"), [([1, 2], "abab"), ([1, 3], "abab"), ([0, 2], "")])
def test_several_feature_axes(engine, axes, groups):
    grid = np.random.default_rng(0).lognormal(size=(4, 2, 3, 5))
    labels = {"groups": list(groups)} if groups else {}
    recipes = {zscale.fit(grid, feature_axis=axes).features[1]: {"pre_transform": "log"}}
    scaler = zscale.fit(grid, feature_axis=axes, per_feature=recipes, **labels)
    if isinstance(engine, Model):
        scaled = scaler.transform(grid, **labels)
        assert_allclose(engine.run(scaler, grid, labels, inverse=False), scaled, 1e-9)
        assert_allclose(engine.run(scaler, scaled, labels, inverse=True), grid, 1e-9)
    else:
        with pytest.raises(zscale.InvalidOption, match="several axes"):
            scaler.to_sql("t", dialect=engine.dialect)
