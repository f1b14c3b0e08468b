import gzip
import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

import zscale
from tests.fitting import fitted

X = np.random.default_rng(0).normal(50, 3, (60, 3))


def test_parts_sum_to_the_whole():
    scaler = sum(zscale.fit(part) for part in np.split(X, 3))
    np.testing.assert_allclose(scaler.transform(X), StandardScaler().fit_transform(X), atol=1e-12)
    assert scaler.n_samples == 60
    with pytest.raises(zscale.Conflict, match="ddof"):
        scaler + zscale.fit(X, ddof=1)
    with pytest.raises(TypeError):
        1 + scaler


def test_a_scaler_cannot_be_changed():
    scaler = zscale.fit(X, gamma=[1, 2, 3], groups=["a", "b"] * 30)
    document = scaler.to_json()
    scaler.features.clear()
    scaler.options["gamma"].clear()
    scaler.statistics["center"][:] = 0
    scaler.groups["a"]["scale"][:] = 0
    with pytest.raises(AttributeError):
        scaler.features = []
    assert scaler.to_json() == document


def test_a_scaler_travels_as_its_document():
    scaler = zscale.fit(X, method="robust")
    assert len({scaler, zscale.Scaler.from_json(scaler.to_json())}) == 1
    assert scaler != zscale.fit(X)
    assert scaler.to_json().encode() in pickle.dumps(scaler)
    assert pickle.loads(pickle.dumps(scaler)) == scaler


def test_what_is_no_document_is_refused():
    edited = json.loads(zscale.fit(X).to_json()) | {"scale": [[1, 1, 1]]}
    for text in ("scaler.json", "[]", b"\x80\x04"):
        with pytest.raises(zscale.Unreadable, match="document"):
            zscale.Scaler.from_json(text)
    with pytest.raises(zscale.InvalidOption, match="document"):
        zscale.Scaler.from_json(json.dumps(edited))


def test_known_statistics_and_new_options_make_scalers():
    known = zscale.Scaler.from_statistics(mean={"a": 10}, std=2)
    assert known.derive(gamma=3, beta=1).transform({"a": 14}) == {"a": 7}
    assert repr(known) == "<Scaler: standard, of 'a', from known statistics>"


def test_the_onnx_model_gives_the_same_numbers():
    scaler = zscale.fit(X)
    session = onnxruntime.InferenceSession(scaler.to_onnx())
    data = X.astype("f8" if "double" in session.get_inputs()[0].type else "f4")
    np.testing.assert_array_equal(session.run(None, {"input": data})[0], scaler.transform(data))


def peak_bytes(call, data):
    call(data[:10])
    tracemalloc.start()
    try:
        call(data)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_an_array_is_not_copied_on_the_way():
    data = np.random.default_rng(0).normal(size=(250_000, 16))
    data.flags.writeable = False
    assert peak_bytes(zscale.fit, data) < peak_bytes(fitted, data) + 0.1 * data.nbytes
    assert peak_bytes(zscale.fit(data[:10]).transform, data) < 1.3 * data.nbytes


def test_masked_values_are_missing_and_stay_masked():
    data = np.ma.masked_equal([1, 99, 3], 99)
    scaled = zscale.fit(data).transform(data)
    assert scaled.tolist() == [-1, None, 1]
    assert not np.shares_memory(scaled.mask, data.mask)


def test_a_warning_leads_with_its_code():
    with pytest.warns(zscale.DataWarning, match="^constant_feature: .*'x0'"):
        zscale.fit([5, 5])


def test_normalize_answers_with_what_denormalize_takes():
    answer = zscale.normalize(X, kind="layer", eps=0, gamma=2)
    expected = 2 * (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True)
    np.testing.assert_allclose(answer["data"], expected, atol=1e-11)
    np.testing.assert_allclose(zscale.denormalize(**answer), X, rtol=1e-14)


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("a\n1\n3\n")
    Path("bad.csv").write_text("a\n1\ninf\n")
    scaler = zscale.fit("in.csv")
    out = scaler.transform("in.csv", output="out.ndjson.gz")
    out.chmod(0o600)
    scaler.transform("in.csv", output=out)
    with pytest.raises(zscale.InvalidData):
        scaler.transform("bad.csv", output=out)
    lines = gzip.decompress(out.read_bytes()).splitlines()
    assert list(map(json.loads, lines)) == [{"a": -1}, {"a": 1}]
    assert out.stat().st_mode & 0o777 == 0o600
    assert len(list(tmp_path.iterdir())) == 3


def test_a_json_answer_brings_the_options_that_undo_it(tmp_path):
    scaler, back = zscale.fit([1, 3]), tmp_path / "back.npy"
    np.save(tmp_path / "in.npy", [5])
    answer = scaler.transform(tmp_path / "in.npy", output=tmp_path / "out.json", gamma=2)
    assert np.load(scaler.inverse(answer, output=back)).tolist() == [5]
    with pytest.raises(zscale.InvalidOption, match="'gamma'"):
        scaler.inverse(answer, output=back, gamma=3)


@pytest.mark.parametrize(("data", "options"), [("in.csv", {}), ([1], {"output": "out.csv"})])
def test_output_goes_with_a_file_and_only_with_one(data, options):
    with pytest.raises(zscale.InvalidOption, match="'output'"):
        zscale.fit([1, 3]).transform(data, **options)


def test_labelled_options_are_never_read_against_their_labels():
    frame = pd.DataFrame({2021: [0.0, 2.0, 9.0], 2020: [0.0, 4.0, 9.0]})
    scaler = zscale.fit(frame, mask=frame < 9)
    scaled = scaler.transform(frame[:2], gamma=pd.Series({2020: 3, 2021: 5}), mask=frame[:2] < 9)
    assert scaled.to_dict("list") == {2021: [-5, 5], 2020: [-3, 3]}
    with pytest.raises(zscale.InvalidOption, match="columns in another order"):
        zscale.fit(frame, mask=(frame < 9)[[2020, 2021]])
    with pytest.raises(zscale.InvalidOption, match="index in another order"):
        zscale.fit(frame, weights=frame[2020].sort_values(ascending=False))


def test_intervals_label_groups():
    frame = pd.DataFrame({"a": [1, 3, 10, 30], "bin": pd.cut([1, 1, 3, 3], [0, 2, 4])})
    scaler = zscale.fit(frame, group_by="bin")
    assert list(scaler.groups) == ["(0, 2]", "(2, 4]"]
    assert list(scaler.transform(frame)["a"]) == [-1, 1, -1, 1]
