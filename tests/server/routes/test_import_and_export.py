import base64

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.exact import assert_close
from tests.serving import ok, refused

TABLE = {"store": list("aabb"), "x": [0, 2, 10, 30], "y": [1, 2, 4, -1], "none": [None] * 4}
RNG = np.random.default_rng(0)


def export(dataset, **params):
    return dataset.http.get(f"{dataset.path}/export", params=params)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "robust", "group_by": "store", "group_gamma": {"a": {"x": 2}}},
        {"exclude": "x", "missing_values": {"y": [-1, "n/k"]}, "beta": [1, 2], "with_mean": False},
    ],
    ids=str,
)
def test_an_imported_document_is_the_same_scaler(service, dataset, options):
    fitted, other = dataset.fit(TABLE, **options), service.dataset()
    document = ok(export(dataset)).json()
    imported = ok(other.add_version(scaler=document)).json()
    assert (imported["digest"], imported["statistics"]) == (fitted["digest"], fitted["statistics"])
    assert other.transform(TABLE) == dataset.transform(TABLE)
    assert ok(export(other)).json() == document


def test_documents_merge_by_name_if_their_options_agree(service, dataset):
    other = service.dataset()
    dataset.fit({"a": [0, 2], "b": [1, 1]}, gamma=[2, 3])
    other.fit({"b": [3, 3], "a": [10, 12]}, gamma=[3, 2])
    merged = ok(dataset.add_version(scaler=export(other).json(), mode="append")).json()
    assert (merged["statistics"]["mean"], merged["statistics"]["var"]) == ([6, 2], [26, 1])
    for data, gamma in (({"a": [1], "b": [1]}, 1), ({"a": [1], "c": [1]}, [2, 3])):
        other.fit(data, gamma=gamma)
        refused(dataset.add_version(scaler=export(other).json(), mode="append"), 409, "conflict")


@pytest.mark.parametrize(
    "edit",
    [
        {"format_version": 2},
        {"scale": [[2.0]]},
        {"scale": [[0.0]], "digest": None},
        {"center": [[1.5]], "digest": None},
        {"center": [1.0, 2.0]},
        {"features": ["other"]},
        {"groups": ["a"]},
        {"n_samples": -1},
        {"n_samples": None},
        {"options": {"quantiles": True, "max_value": 255}, "digest": None},
        {"options": {"quantiles": True, "group_by": "x0"}, "digest": None},
        {"moments": "AAAA"},
        {"moments": base64.b64encode(np.full(9, -1.0).tobytes()).decode()},
        {"moments": None},
        {"sketches": None},
        {"sketches": [["AAAA"]]},
        {"options": {"gamma": [1, 2]}, "digest": None},
        {"source": {"decimal": 5}},
        {"surprise": 1},
    ],
    ids=lambda edit: str(edit)[:40],
)
def test_a_damaged_document_is_refused(dataset, edit):
    dataset.fit([0, 2], quantiles=True)
    refused(
        dataset.add_version(scaler=export(dataset).json() | edit), 422, "invalid_option", "document"
    )


def test_known_statistics_of_images_hold_for_any_rank(dataset):
    mean, std = np.array([0.5, 0.25]), np.array([0.2, 0.1])
    known = {"mean": mean.tolist(), "std": std.tolist(), "max_value": 255, "feature_axis": -1}
    assert ok(dataset.add_version(**known)).json()["statistics"]["count"] == [None, None]
    for shape in ((3, 2), (2, 3, 2), (1, 2, 3, 2)):
        pixels = RNG.integers(0, 256, shape)
        assert_close(dataset.transform(pixels), (pixels / 255 - mean) / std)
    refused(dataset.post("/fit", [[1, 2]], mode="append"), 409, "conflict", "known statistics")
    refused(dataset.add_version(**known, mode="append"), 409, "conflict")


def test_known_variances_take_names_and_eps_as_batch_norm_has_them(dataset):
    ok(dataset.add_version(mean={"a": 1, "b": 2}, var={"b": 7, "a": 0}, eps=9, gamma={"b": 2}))
    assert dataset.transform({"a": 4, "b": 6}) == {"a": 1, "b": 2}
    ok(dataset.add_version(from_version=1, eps=2, features="b"))
    assert dataset.transform({"a": 4, "b": 5}) == {"a": 4, "b": 2}


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"mean": [1]},
        {"std": [1]},
        {"mean": [1], "std": [1], "var": [1]},
        {"mean": [1, 2], "std": [1]},
        {"mean": [1], "std": [-1]},
        {"mean": [1], "std": [1e200]},
        {"mean": {"a": 1, "b": 1}, "std": {"a": 1}},
        {"mean": [1], "std": [1], "method": "minmax"},
        {"mean": [1], "std": [1], "from_version": 1},
        {"from_version": 1, "method": "robust"},
        {"from_version": 1, "max_value": 255},
        {"from_version": 1, "feature_axis": 3},
        {"from_version": 1, "features": []},
    ],
    ids=str,
)
def test_a_version_without_data_needs_one_whole_source(dataset, body):
    dataset.fit([0, 2])
    refused(dataset.add_version(**body), 422, "invalid_option")


def test_known_statistics_cannot_be_read_with_another_ddof(dataset):
    ok(dataset.add_version(mean=[1], std=[2], ddof=1))
    refused(dataset.add_version(from_version=1, ddof=0), 422, "invalid_option", "'ddof'")


def test_a_version_can_be_read_anew_and_still_takes_appends(dataset):
    dataset.fit({"a": [0, 1, 8], "b": [0, 2, 4]}, quantiles=True, gamma=[2, 3], description="kept")
    version = ok(dataset.add_version(from_version=1, method="robust", gamma={"a": 4})).json()
    assert (version["options"]["gamma"], version["description"]) == ([4, 3], "kept")
    assert dataset.transform([5, 4]) == [4, 3]
    assert dataset.fit([[9, 9], [9, 9]], mode="append")["statistics"]["center"] == [8, 4]


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((50, 3), {"gamma": [1, 3, 0.1], "beta": 0.3}),
        ((50, 3), {"method": "minmax", "missing_values": {"x1": [7, 9]}}),
        ((4, 3, 5, 2), {"feature_axis": 1, "gamma": [1, 2, 3]}),
    ],
)
def test_the_onnx_model_gives_the_services_numbers_bit_for_bit(dataset, shape, options):
    data = RNG.integers(0, 12, shape).astype(float)
    dataset.fit(data, **options)
    model = ok(export(dataset, format="onnx")).content
    onnx.checker.check_model(model, full_check=True)
    (result,) = onnxruntime.InferenceSession(model).run(None, {"input": data})
    assert np.array_equal(result, np.array(dataset.transform(data), float), equal_nan=True)


def test_an_onnx_model_has_an_input_for_the_group_column(dataset):
    dataset.fit(TABLE, group_by="store")
    model = onnx.load_from_string(ok(export(dataset, format="onnx")).content)
    assert {each.name for each in model.graph.input} == {"input", "store"}


@pytest.mark.parametrize(
    ("body", "scaled"),
    [
        ({"columns": ["a", "b"], "features": ["b", "a"], "gamma": [10, 20]}, [40, 10]),
        ({"columns": ["a", "b"], "exclude": "a", "gamma": [10]}, [3, 10]),
        ({"mean": {"a": 1, "b": 2}, "features": "b"}, [3, 1]),
        ({"mean": 0, "features": ["a", "b"]}, [3, 2]),
        ({"mean": 0, "std": {"a": 1, "b": 2}}, [3, 2]),
    ],
    ids=str,
)
def test_known_statistics_choose_their_features_as_a_fit_does(dataset, body, scaled):
    ok(dataset.add_version(**{"mean": [1, 2], "std": [1, 2]} | body))
    assert list(dataset.transform({"a": 3, "b": 4}).values()) == scaled


def test_a_document_of_known_statistics_cannot_have_groups(dataset):
    ok(dataset.add_version(mean=[1], std=[1]))
    edit = {"groups": ["a"], "center": [[1], [5]], "scale": [[1], [1]], "digest": None}
    refused(
        dataset.add_version(scaler=export(dataset).json() | edit), 422, "invalid_option", "groups"
    )
