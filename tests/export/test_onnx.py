"""The ONNX model's inputs, size and refusals. test_agreement.py checks its results."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import zscale
from zscale.export import onnx as onnx_export

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("method", ["standard", "quantile_uniform"])
def test_a_tensor_fitted_with_the_option_groups_has_an_input_of_that_name(axis, method):
    images, labels = RNG.normal(size=(6, 6, 4, 3)), np.array(list("abcabc"), object)
    scaler = zscale.fit(images, feature_axis=axis, groups=labels, method=method)
    session = onnxruntime.InferenceSession(scaler.to_onnx())
    [results] = session.run(None, {"input": images, "groups": labels})
    assert_allclose(results, scaler.transform(images, groups=labels), 1e-12)


def test_each_group_column_is_a_string_input_and_its_labels_are_in_the_metadata():
    table = {"shop": list("aabb"), "year": [1, 1, 2, 2], "x": [0, 2, 10, 30]}
    session = onnxruntime.InferenceSession(zscale.fit(table, group_by=["shop", "year"]).to_onnx())
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    assert labels == {"shop": ["a", "b"], "year": ["1", "2"]}
    inputs = {"shop": ["a", "b", "a", "b", "c"], "year": ["1.0", "2", "2", "", "2"]}
    [results] = session.run(None, {"input": np.full((5, 1), 30.0), **inputs})
    assert_allclose(results[:, 0], [29, 1, np.nan, np.nan, np.nan])


def test_a_scaler_of_categories_alone_has_only_string_inputs():
    model = zscale.fit({"size": ["S", "L"]}, categorical="one_hot").to_onnx("float32")
    session = onnxruntime.InferenceSession(model)
    assert [(each.name, each.type) for each in session.get_inputs()] == [("size", "tensor(string)")]
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["outputs"]) == ["size=L", "size=S"]
    assert session.run(None, {"size": ["S"]})[0].tolist() == [[0, 1]]


def test_a_float32_model_finds_a_code_as_float32_holds_it():
    model = zscale.fit([1, 3], missing_values=99999999, fill=5).to_onnx(dtype="float32")
    [results] = onnxruntime.InferenceSession(model).run(None, {"input": np.float32([[99999999]])})
    assert results.tolist() == [[3]]


def test_a_model_stores_each_distinct_array_of_knots_once():
    model = zscale.fit(RNG.normal(size=(600, 100)), method="quantile_uniform").to_onnx()
    assert len(model) < 1.1 * 8 * 600 * 100
    assert len(onnx.load_from_string(model).graph.node) < 200


def test_what_a_model_cannot_express_is_refused(monkeypatch):
    with pytest.raises(zscale.InvalidOption, match="exclude"):
        zscale.fit([1, 3], gamma=0).to_onnx(inverse=True)
    with pytest.raises(zscale.InvalidOption, match="Rename"):
        zscale.fit({"input": ["a", "a"], "x": [1, 3]}, group_by="input").to_onnx()
    with pytest.raises(zscale.InvalidOption, match="Rename"):
        zscale.fit({"groups": ["a", "b"]}, categorical="ordinal", groups=[1, 1]).to_onnx()
    monkeypatch.setattr(onnx_export, "_MAX_KNOTS", 2)
    with pytest.raises(zscale.InvalidOption, match="fewer features"):
        zscale.fit([1, 2, 3], method="quantile_uniform").to_onnx()
