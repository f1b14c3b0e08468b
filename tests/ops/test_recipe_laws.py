"""The laws that every recipe keeps, whatever steps it combines."""

import json

import numpy as np
import onnxruntime
import pytest
from hypothesis import given

import zscale
from tests.exact import assert_close
from tests.recipes import PRE_TRANSFORMS, recipe_cases

pytestmark = pytest.mark.filterwarnings("ignore::zscale.DataWarning")


@given(recipe_cases())
def test_results_are_those_of_the_definitions(case):
    assert_close(case.fit().transform(case.new, **case.grouping), case.expected(), 1e-9)


@given(recipe_cases())
def test_inverse_undoes_all_but_clip_and_fill(case):
    scaler = case.fit()
    scaled = scaler.transform(case.train, clip=False, **case.grouping)
    back = scaler.inverse(scaled, **case.grouping)
    present = ~np.isnan(case.train)
    assert_close(back[present], case.train[present], 1e-9)


@given(recipe_cases())
def test_parts_merge_to_the_whole(case):
    merged = case.fit(slice(17)) + case.fit(slice(17, None))
    assert_close(merged.transform(case.new, **case.grouping), case.expected(), 1e-9)


@given(recipe_cases())
def test_a_document_gives_the_same_bits_and_digest(case):
    scaler = case.fit()
    again = zscale.Scaler.from_json(scaler.to_json())
    assert again == scaler
    ours, theirs = (each.transform(case.new, **case.grouping) for each in (scaler, again))
    assert np.array_equal(ours, theirs, equal_nan=True)


@given(recipe_cases(grouped=False))
def test_another_program_can_apply_the_document(case):
    """As docs/document.md says, with only the pre-transforms' formulas from elsewhere."""
    document = json.loads(case.fit().to_json())
    options, results = document["options"], []
    for i, name in enumerate(document["features"]):
        own = options | options.get("per_feature", {}).get(name, {})
        power = document["power"][i]
        x = PRE_TRANSFORMS[own.get("pre_transform") or None](case.new[:, i], power)
        if document["fill"] and (fill := document["fill"][0][i]) is not None:
            x = np.where(np.isnan(x), fill, x)
        if document["knots"] and (knots := document["knots"][0][i]):
            x = np.interp(x, knots["x"], knots["y"])
        x = (x - document["center"][0][i]) / document["scale"][0][i]
        results.append(np.clip(x, *own.get("clip") or (-np.inf, None)))
    assert_close(np.transpose(results) * options["gamma"] + options["beta"], case.expected(), 1e-9)


@given(recipe_cases(grouped=False))
def test_onnx_agrees(case):
    scaler = case.fit()
    [results] = onnxruntime.InferenceSession(scaler.to_onnx()).run(None, {"input": case.new})
    assert_close(results, scaler.transform(case.new), 1e-12)


@given(recipe_cases())
def test_a_tensor_of_many_blocks_is_scaled_as_its_rows_are(case):
    scaler, rows = case.fit(), np.arange(30_000) % len(case.new)
    images = np.repeat(case.new[rows][:, :, None], 3, axis=2)
    groups = {name: labels[rows] for name, labels in case.grouping.items()}
    scaled = scaler.transform(images, feature_axis=1, **groups)
    due = scaler.transform(case.new, **case.grouping)[rows]
    assert np.array_equal(scaled[:, :, 2], due, equal_nan=True)
