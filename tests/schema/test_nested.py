"""Vectors and fields of objects as features."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import zscale
from zscale.errors import InvalidData, InvalidOption
from zscale.io.nested import Nested, arrow
from zscale.io.python import open_values
from zscale.limits import UNLIMITED
from zscale.ops import fit as fitting
from zscale.options import FitOptions
from zscale.sklearn import LocalStandardizer

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

AS_TABLES = pytest.mark.parametrize("make", [dict, pa.table])


def roles(scaler):
    return [(column["name"], column["type"], column["role"]) for column in scaler.schema]


@pytest.mark.parametrize(
    "kind", [pa.list_(pa.float32()), pa.large_list(pa.float32()), pa.list_(pa.float32(), 2)]
)
def test_a_parquet_column_keeps_its_type_and_its_nulls(kind, tmp_path):
    def write(rows, name):
        pq.write_table(pa.table({"action": pa.array(rows, kind)}), tmp_path / name)
        return tmp_path / name

    path = write([[1, 20], [3, 60], [None, 40]], "a.parquet")
    scaler = zscale.fit(path, method="minmax")
    assert roles(scaler) == [("action", "vector", "feature")]
    scaled = pq.read_table(scaler.transform(path, output=tmp_path / "b.parquet"))
    assert scaled.equals(pq.read_table(write([[0, 0], [1, 1], [None, 0.5]], "c.parquet")))
    assert zscale.Scaler.from_json(scaler.to_json()).transform({"action": [2, 60]}) == {
        "action": [0.5, 1]
    }


def test_a_vector_column_is_read_as_a_view():
    values = np.arange(4 * 4096, dtype=np.float32)
    column = pa.FixedSizeListArray.from_arrays(pa.array(values), 4096).slice(1)
    batch, _ = arrow.read(column, Nested(("v",), (4096,)))
    assert np.shares_memory(batch.array, values)
    assert np.array_equal(batch.array, values.reshape(4, 4096)[1:])


@AS_TABLES
def test_integers_and_ragged_lists_pass_through_unless_named(make):
    table = make({"ids": [[1, 2], [3, 4]], "ragged": [[1.5], [1.5, 2]], "v": [1, 2]})
    assert zscale.fit(table).features == ["v"]
    assert zscale.fit(table, features="ids").features == ["ids[0]", "ids[1]"]
    with pytest.raises(InvalidData, match="'ragged' are empty or differ in length"):
        zscale.fit(table, features="ragged")


def test_the_last_row_decides_what_is_a_vector(tmp_path):
    parts = [[{"a": [1, 2], "b": [1.5], "v": 1}], [{"a": [3, 2.5], "b": [1, 2], "v": 2}]]
    for number, rows in enumerate(parts):
        (tmp_path / f"{number}.ndjson").write_text("\n".join(map(json.dumps, rows)))
    scaler = zscale.fit(tmp_path)
    assert dict(zip(scaler.features, scaler.statistics["mean"], strict=True)) == {
        "a[0]": 2,
        "a[1]": 2.25,
        "v": 1.5,
    }
    assert ("b", "vector", "passthrough") in roles(scaler)


@AS_TABLES
def test_a_vector_of_another_length_is_refused(make):
    scaler, longer = zscale.fit({"a": [[1.0, 2], [3, 4]]}), make({"a": [[1.0, 2], [1, 2, 3]]})
    with pytest.raises(InvalidData, match=r"'a' of row 2 holds .* a list of 2 numbers"):
        scaler.transform(longer)
    with pytest.raises(InvalidData, match="a list of 2 numbers"):
        fitting.fit(open_values({"a": [[1.5]]}, UNLIMITED), FitOptions(), scaler._fitted)


@AS_TABLES
def test_options_take_the_name_of_a_vector_or_an_object(make):
    rows = {
        "m": [[[1.0, 2]], [[3, 6]]],
        "o": [{"id": 1, "x": 0, "s": [0.5]}, {"id": 2, "x": 4, "s": [1.5]}],
    }
    by_name = {"m": {"method": "minmax"}, "m[0][1]": {"method": "maxabs"}}
    scaler = zscale.fit(make(rows), per_feature=by_name, exclude="o.s", gamma={"o": 10})
    assert scaler.features == ["m[0][0]", "m[0][1]", "o.x"]
    record = {"m": [[1, 3]], "o": {"id": 7, "x": 4, "s": "any"}}
    assert scaler.transform(record) == {"m": [[0, 0.5]], "o": {"id": 7, "x": 10, "s": "any"}}
    assert scaler.refit(make(rows)) == scaler
    assert scaler.derive(exclude="m").features == ["o.x"]
    coded = zscale.fit(make({"m": [[1.0, 2], [3, -1], [-1, 4]]}), missing_values={"m": [-1]})
    assert coded.statistics["mean"].tolist() == [2, 3]


def test_a_null_vector_is_filled_and_marked():
    scaler = zscale.fit({"a": [[1.0], [3.0]]}, fill="mean", missing_indicator=True)
    scaled = scaler.transform(pa.table({"a": [None, [3.0]]}))
    assert scaled.to_pydict() == {"a": [[0], [1]], "a[0]_missing": [1, 0]}


def test_names_that_collide_and_nested_labels_are_refused():
    with pytest.raises(InvalidData, match=r"named 't\.high'"):
        zscale.fit([{"t": {"high": 1}, "t.high": 2}])
    with pytest.raises(InvalidOption, match="cannot be 'categorical'"):
        zscale.fit([{"t": {"code": 1}}], per_feature={"t.code": {"categorical": "ordinal"}})


def test_the_scikit_learn_step_gives_a_flat_matrix():
    frame = pd.DataFrame({"v": [1, 3], "e": [np.array([0.5, 4]), np.array([1.5, 2])]})
    step = LocalStandardizer().fit(frame)
    assert step.transform(frame).tolist() == [[-1, -1, 1], [1, 1, -1]]
    assert step.get_feature_names_out().tolist() == ["v", "e[0]", "e[1]"]
    assert step.inverse_transform(step.transform(frame)).tolist() == [[1, 0.5, 4], [3, 1.5, 2]]
