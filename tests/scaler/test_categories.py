"""Categorical features and missing indicators, in process."""

import json
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import zscale
from zscale.errors import Conflict, InvalidData, InvalidOption, TooLarge
from zscale.io.python import open_values
from zscale.limits import UNLIMITED, Limits
from zscale.ops.fit import fit_source
from zscale.ops.transform import Transformation
from zscale.options import FitOptions, TransformOptions
from zscale.scaler import partitions
from zscale.sklearn import LocalStandardizer

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")

TABLE = {"sex": ["m", "f", "f", "m"], "age": [20, 40, 20, 40], "id": [1, 2, 3, 4]}
LABELS = st.lists(st.sampled_from(["a", "b", "c", "10", "2", None]), min_size=1, max_size=12)


def fit_column(labels, encoding="one_hot", **options):
    return zscale.fit({"k": labels}, per_feature={"k": {"categorical": encoding, **options}})


def test_one_hot_matches_a_column_transformer():
    frame = pd.DataFrame(TABLE).assign(ok=[True, False, True, True])
    peer = make_column_transformer(
        (OneHotEncoder(), ["sex"]), (StandardScaler(), ["age"]), (OneHotEncoder(), ["ok"])
    )
    scaler = zscale.fit(frame, categorical="one_hot")
    matrix = scaler.transform(frame, passthrough=False)
    assert list(matrix) == scaler.outputs == ["sex=f", "sex=m", "age", "ok=false", "ok=true"]
    assert np.array_equal(matrix, peer.fit_transform(frame))
    assert list(scaler.transform(frame, passthrough="id")) == ["id", *scaler.outputs]


def test_statistics_have_only_counts_for_labels():
    scaler = fit_column(["a", None, "a", "b"])
    statistics = {name: values[0] for name, values in scaler.statistics.items()}
    assert (statistics.pop("count"), statistics.pop("missing")) == (3, 1)
    assert np.isnan(list(statistics.values())).all()
    assert scaler.categories == {"k": {"a": 2, "b": 1}}


@pytest.mark.parametrize(
    ("encoding", "unseen", "missing"),
    [("one_hot", [0, 0], [None, None]), ("ordinal", [-1], [None]), ("frequency", [0], [None])],
)
def test_a_missing_label_is_never_unseen_and_never_a_code(encoding, unseen, missing):
    scaler = fit_column(["a", "b", None], encoding)
    with pytest.raises(InvalidData, match=r"row 2 holds 'z'.*unseen_category"):
        scaler.transform({"k": ["a", "z"]})
    rows = scaler.transform([{"k": "z"}, {"k": None}], unseen_category="other")
    assert [list(row.values()) for row in rows] == [unseen, missing]
    assert list(scaler.transform({"k": None}).values()) == missing


def test_a_categorical_type_gives_the_same_as_text():
    text = pd.DataFrame({"k": ["b", "a", "b"]})
    typed = text.astype(pd.CategoricalDtype(["z", "b", "a"], ordered=True))
    scaler = zscale.fit(typed, categorical="ordinal", unseen_category="other")
    assert scaler == zscale.fit(text, categorical="ordinal", unseen_category="other")
    later = pd.DataFrame({"k": ["z", "a"]})
    for frame in (later, later.astype(typed.dtypes)):
        assert scaler.transform(frame)["k"].tolist() == [-1, 0]


@pytest.mark.parametrize("column", [[1, 2, 1], [1.0, 2.0, None], ["1.0", "2", "1"]])
def test_a_whole_number_is_one_label_however_it_is_typed(column):
    scaler = zscale.fit(pd.DataFrame({"k": column}), per_feature={"k": {"categorical": "one_hot"}})
    assert scaler.outputs == ["k=1", "k=2"]
    assert scaler.transform([{"k": 1}, {"k": 1.0}]) == [{"k=1": 1, "k=2": 0}] * 2


@pytest.mark.parametrize("labels", [["b", "a", "b", "a"], ["a", "a", "b", "b"]])
def test_a_tie_is_filled_with_the_first_category(labels):
    assert fit_column(labels, "ordinal", fill="median").transform({"k": None}) == {"k": 0}
    listed = fit_column(labels, "ordinal", fill="mean", categories=["b", "a"])
    assert listed.inverse(listed.transform({"k": None})) == {"k": "b"}


def test_a_fill_label_is_a_category_and_a_shared_number_is_none():
    scaler = fit_column(["a", "a", "b"], fill="unknown", min_category_count=2)
    assert scaler.transform({"k": None}) == {"k=a": 0, "k=unknown": 1, "k=(other)": 0}
    shared = zscale.fit(TABLE, categorical="ordinal", fill=30)
    assert shared.transform({"sex": None, "age": None}) == {"sex": None, "age": 0}


def test_rare_labels_share_a_category_that_has_no_label():
    scaler = fit_column([10, 2, 2, 10, 7, 3], "frequency", min_category_count=2)
    shares = scaler.transform({"k": [2, 7, 99]}, unseen_category="other")
    assert shares == {"k": [2 / 6] * 3}
    with pytest.raises(InvalidOption, match="exclude"):
        scaler.inverse(shares)
    ordinal = scaler.derive(per_feature={"k": {"categorical": "ordinal"}})
    assert ordinal.inverse({"k": [0.4, 1.2, 2, -1, 9, None]}) == {"k": [2, 10, *[None] * 4]}


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"a": ["b=c"], "a=b": ["c"]}, {"categorical": "one_hot"}),
        ({"a": [1.5], "a_missing": ["no"]}, {"missing_indicator": True}),
    ],
)
def test_outputs_that_collide_are_refused(table, options):
    with pytest.raises(InvalidData, match="also the name of"):
        zscale.fit(table, **options)


def test_an_output_never_overwrites_a_column_of_a_later_call():
    with pytest.raises(InvalidData, match="'k=a'"):
        fit_column(["a"]).transform({"k": "a", "k=a": 5})


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"sex": {"categorical": "ordinal", "categories": ["m"]}}, InvalidData, "label 'f'"),
        ({"sex": {"categorical": "ordinal", "clip": 3}}, InvalidOption, "only applies to numeric"),
        ({"age": {"categories": [20]}}, InvalidOption, "only applies to 'categorical'"),
        ({"age": {"fill": "none"}}, InvalidOption, "takes the label"),
        (
            {"sex": {"categorical": "ordinal", "categories": ["m", "f"], "fill": "x"}},
            InvalidOption,
            "'fill' of 'sex'",
        ),
    ],
)
def test_options_that_do_not_fit_a_feature_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        zscale.fit(TABLE, per_feature=options)


def test_what_is_categorical_is_settled_by_the_first_fit():
    numeric, encoded = zscale.fit(TABLE), zscale.fit(TABLE, categorical="one_hot")
    with pytest.raises(InvalidOption, match="only applies to text"):
        zscale.fit({"a": [1, 2]}, categorical="one_hot")
    with pytest.raises(InvalidOption, match="without data"):
        encoded.derive(categorical=False)
    options = FitOptions.parse({"categorical": "one_hot"})
    with pytest.raises(Conflict, match="passed through"):
        fit_source(open_values(TABLE, UNLIMITED), options, UNLIMITED, numeric._fitted)
    with pytest.raises(Conflict, match="'categorical' of 'sex'"):
        encoded + zscale.fit(TABLE, categorical="ordinal")
    assert encoded.refit({"sex": [1, 2], "age": [1, 2]}).outputs == ["sex=1", "sex=2", "age"]


def test_too_many_labels_or_outputs_are_refused():
    with pytest.raises(InvalidData, match="100,000 labels"):
        zscale.fit(np.arange(100_001), per_feature={"x0": {"categorical": "ordinal"}})
    options, limits = FitOptions.parse({"categorical": "one_hot"}), Limits(max_features=3)
    base = fit_source(open_values({"k": list("abc")}, limits), options, limits).scaler
    with pytest.raises(TooLarge, match="outputs is 4"):
        fit_source(open_values({"k": ["d"]}, limits), options, limits, base)
    with pytest.raises(TooLarge, match="summary"):
        fit_source(open_values({"k": ["x" * 999]}, limits), options, Limits(max_summary_bytes=500))


def test_numeric_options_and_groups_leave_labels_alone():
    table = {"g": list("xxyy"), "k": ["a", "b", None, None], "v": [1, 3, 10, 30]}
    options = {"method": "robust", "gamma": [10], "beta": 1, "clip": 0.5, "quantiles": True}
    scaler = zscale.fit(table, categorical="ordinal", group_by="g", **options)
    assert scaler.transform({"g": "y", "k": "b", "v": 30}) == {"g": "y", "k": 1, "v": 6}
    assert scaler.transform({"g": "y", "k": "b", "v": 30}, gamma=[2])["v"] == 2
    assert zscale.Scaler.from_json(scaler.to_json()) == scaler


def test_weights_count_as_repeats():
    scaler = zscale.fit({"k": list("abc")}, categorical="frequency", weights=[3, 1, 0])
    assert scaler.categories == {"k": {"a": 3, "b": 1}}


def test_a_missing_indicator_is_undone_by_the_inverse():
    scaler = zscale.fit({"age": [20, 40, None]}, fill="mean", missing_indicator=True)
    scaled = scaler.transform({"age": [40, None]})
    assert scaled == {"age": [1, 0], "age_missing": [0, 1]}
    assert scaler.inverse(scaled) == {"age": [40, None]}
    assert scaler.inverse({"age": [0]}) == {"age": [30]}
    assert scaler.transform(np.array([40, np.nan])).tolist() == [[1, 0], [0, 1]]


def test_a_csv_file_keeps_its_dialect_and_its_labels(tmp_path):
    path, scaled, back = (tmp_path / name for name in ("a.csv", "b.csv", "c.csv"))
    rows = "note;size;v\nx;0,5;1,0\ny;1,5;3,0\n"
    path.write_text(rows + "z;NA;2,0\nTotal;;6,0\n")
    scaler = zscale.fit(
        path, categorical="one_hot", per_feature={"size": {"categorical": "one_hot"}}
    )
    assert scaler.categories == {"note": {"x": 1, "y": 1, "z": 1}, "size": {"0.5": 1, "1.5": 1}}
    path.write_text(rows)
    scaler = scaler.derive(exclude="note", method="minmax")
    scaler.transform(path, output=scaled)
    assert scaled.read_text() == "note;size=0.5;size=1.5;v\nx;1,0;0,0;0,0\ny;0,0;1,0;1,0\n"
    assert scaler.inverse(scaled, output=back).read_text() == rows


def test_a_parquet_file_gets_its_types_and_metadata_back(tmp_path):
    path, scaled, back = (tmp_path / f"{name}.parquet" for name in "abc")
    columns = {"day": [date(2025, 1, 2), None], "n": [7, 3], "ok": [True, False], "t": ["a", "b"]}
    table = pa.table(columns, metadata={"owner": "us"})
    pq.write_table(table, path)
    by_name = {"day": {"categorical": "one_hot"}, "n": {"categorical": "ordinal"}}
    scaler = zscale.fit(path, categorical="one_hot", per_feature=by_name)
    scaler.inverse(scaler.transform(path, output=scaled), output=back)
    assert pq.read_table(back).equals(table)
    assert pq.read_schema(back).metadata[b"owner"] == b"us"


def test_labels_that_start_after_the_first_rows_are_counted(tmp_path):
    (tmp_path / "1.csv").write_text("k,v\n,1\n,2\n")
    (tmp_path / "2.csv").write_text("k,v\na,1\nb,2\n")
    assert zscale.fit(tmp_path, categorical="one_hot").categories == {"k": {"a": 1, "b": 1}}


@given(LABELS, LABELS)
def test_parts_merge_to_the_whole(first, second):
    merged = fit_column(first, fill="mean") + fit_column(second, fill="mean")
    assert merged == fit_column(second + first, fill="mean")
    assert merged.categories["k"] == Counter(filter(None, first + second))


@given(LABELS, st.sampled_from(["one_hot", "ordinal"]), st.integers(1, 3))
def test_the_inverse_restores_every_label_that_is_not_rare(labels, encoding, minimum):
    labels = [*labels, "z"]
    scaler = fit_column(labels, encoding, min_category_count=minimum)
    expected = [label if labels.count(label) >= minimum else None for label in labels]
    assert scaler.inverse(scaler.transform({"k": labels})) == {"k": expected}


def test_counts_are_stored_with_a_partition_and_decay():
    old, new = (fit_column(labels)._fitted.summary for labels in (["a", "a", "b"], ["b"]))
    stored = [partitions.decode(partitions.encode(summary), old) for summary in (old, new)]
    folded = partitions.FoldOptions(half_life=1).fold(stored)
    assert folded.label_counts == {"k": {"a": 1, "b": 1.5}}


@pytest.mark.parametrize("field", ["label_counts", "categories"])
def test_an_edited_document_is_refused(field):
    document = json.loads(fit_column(["a", "b"]).to_json())
    edits = {"label_counts": {"a": 9.0, "b": 1.0}, "categories": {"labels": ["b", "a"]}}
    document[field]["k"] |= edits[field]
    with pytest.raises(InvalidOption, match="damaged"):
        zscale.Scaler.from_json(json.dumps(document))


def test_an_observer_and_drift_see_unseen_labels():
    scaler, seen = zscale.fit(TABLE, categorical="one_hot", unseen_category="other"), []
    later = {"sex": ["M", "M", "f", None], "age": [1e3] * 4}
    call = Transformation(scaler._fitted, TransformOptions())
    list(call.results(open_values(later, UNLIMITED), UNLIMITED, lambda each, _: seen.append(each)))
    assert seen[0].label_counts() == {"sex": {"M": 2, "f": 1}}
    assert scaler.derive(unseen_category="error").drift(later)["features"]["age"]["drifted"]


@pytest.mark.parametrize("as_given", [lambda frame: frame, lambda frame: frame.to_numpy()])
def test_the_scikit_learn_step_names_its_outputs(as_given):
    data = as_given(pd.DataFrame(TABLE)[["sex", "age"]])
    step = LocalStandardizer(categorical="one_hot").fit(data)
    matrix = step.transform(data)
    assert matrix.dtype == np.float64
    assert matrix[:2].tolist() == [[0, 1, -1], [1, 0, 1]]
    assert step.get_feature_names_out(["sex", "age"]).tolist() == ["sex=f", "sex=m", "age"]
    assert step.inverse_transform(matrix).tolist() == np.asarray(data).tolist()


def test_a_text_column_is_left_out_by_exclude_and_not_by_its_recipe():
    table = {"kind": ["a", "b"], "note": ["x", "y"]}
    with pytest.raises(zscale.InvalidOption, match=r"'note'.*'exclude'"):
        zscale.fit(table, categorical="one_hot", per_feature={"note": {"categorical": False}})


def test_na_is_a_label_in_csv_if_it_was_fitted_or_is_called_real(tmp_path):
    (path := tmp_path / "t.csv").write_text("region,x\nNA,1\nEU,2\n,4\nNA,5\n")
    expected = {"region": {"EU": 1, "NA": 2}}
    assert zscale.fit(path, categorical="one_hot").categories == {"region": {"EU": 1}}
    assert (
        zscale.fit(path, categorical="one_hot", missing_values={"region": []}).categories
        == expected
    )
    earlier = zscale.fit({"region": ["NA", "EU"], "x": [1, 2]}, categorical="one_hot")
    assert earlier.refit(path).categories == expected


@pytest.mark.parametrize(
    "options", [{"group_by": "c"}, {"per_feature": {"c": {"categorical": "ordinal"}}}]
)
def test_a_number_and_its_padded_text_do_not_become_two_labels(tmp_path, options):
    (tmp_path / "a.csv").write_text("x,c\n1,01\n2,01\n")
    pd.DataFrame({"x": [3, 5], "c": 1}).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(zscale.InvalidData, match="'01', '1'"):
        zscale.fit(tmp_path, **options)
    with pytest.raises(zscale.InvalidData, match="'01', '1'"):
        sum(zscale.fit(path, **options) for path in sorted(tmp_path.iterdir()))


def test_partitions_have_no_mean_of_labels_and_show_one_that_vanishes(dataset):
    for day, n in enumerate([16, 24, 17, 23, 15, 25, 20, 20]):
        dataset.fit(
            {"sex": ["m"] * n + ["f"] * (40 - n)}, partition=f"d{day}", categorical="one_hot"
        )
    [last, *_] = dataset.http.get(f"{dataset.path}/partitions").json()["items"]
    assert (last["statistics"]["count"], last["statistics"]["mean"]) == ([40], [None])
    for labels, drifted in ((["m"] * 400, True), (["m"] * 3, False), (["m", "f"] * 200, False)):
        assert dataset.post("/drift", {"sex": labels}).json()["drifted"] is drifted
