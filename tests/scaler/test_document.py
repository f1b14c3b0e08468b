"""The scaler document: its digest is as the releases made it, and an import checks its hashes."""

import json
import pickle
from dataclasses import replace

import pytest

import zscale
from zscale.steps.methods import METHODS

TABLE = {"store": list("aabb"), "a": [0, 2, 10, 30], "b": [1, 5, 2, 4], "w": [1, 2, 1, 2]}
RELEASED_DIGESTS = [
    ({}, "5f6adaf4156bea6d"),
    ({"ddof": 1, "eps": 0.5}, "8a1f3b0866a564da"),
    ({"with_mean": False, "with_std": False}, "b3f8273bd873214a"),
    ({"method": "robust", "quantile_range": [10, 90]}, "0dd3f0be0e0e3094"),
    ({"method": "minmax", "gamma": 2, "beta": -1}, "6413fb657f19cd5c"),
    ({"method": "maxabs", "quantiles": True}, "88d6d77e2f7554ee"),
    ({"missing_values": {"a": [30]}, "weight_column": "w"}, "ee3a1b45e5009030"),
    ({"group_by": "store", "unseen_group": "pooled", "group_beta": {"b": 3}}, "d5d425cb7e9a6729"),
    ({"features": ["b"], "feature_axis": 1}, "26f510c77c833341"),
]


@pytest.mark.parametrize(("options", "start"), RELEASED_DIGESTS)
def test_a_fit_has_the_released_digest(options, start):
    assert zscale.fit(TABLE, formatted_numbers=False, **options).digest.startswith(
        f"sha256:{start}"
    )


def test_known_statistics_have_the_released_digest():
    scaler = zscale.Scaler.from_statistics(
        mean=[0.5], std=[0.25], max_value=255, formatted_numbers=False
    )
    assert scaler.digest.startswith("sha256:1a5569d7543623cf")


def test_a_change_of_formula_leaves_saved_scalers_and_their_results_intact(monkeypatch):
    scaler = zscale.fit([1, 3])
    saved, standard = pickle.dumps(scaler), METHODS["standard"]

    def changed(inputs):
        step = standard.make_step(inputs)
        return replace(step, scale=step.scale * (1 + 1e-9))

    monkeypatch.setitem(METHODS, "standard", replace(standard, make_step=changed))
    assert zscale.fit([1, 3]).transform([3]) != [1]
    loaded = pickle.loads(saved)
    assert (loaded, loaded.transform([3])) == (scaler, [1])
    assert loaded.derive(gamma=2, fill=0).transform([3]) == [2]


def other_moments():
    return json.loads(zscale.fit({**TABLE, "a": [0, 3, 9, 30]}).to_json())["moments"]


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda document: document["center"][0].reverse(), "digest"),
        (lambda document: document.pop("digest"), "digest"),
        (lambda document: document.pop("checksum"), "checksum"),
        (lambda document: document.update(moments=other_moments()), "checksum"),
        (lambda document: document.update(n_samples=5), "checksum"),
        (lambda document: document["schema"][1].update(unit="$"), "checksum"),
        (lambda document: document["schema"][1].update(role="boss"), "schema"),
        (lambda document: document["schema"].pop(), "columns"),
    ],
)
def test_an_edited_document_is_refused(edit, reason):
    edit(document := json.loads(zscale.fit(TABLE).to_json()))
    with pytest.raises(zscale.InvalidOption, match=f"damaged or was edited.*{reason}"):
        zscale.Scaler.from_json(json.dumps(document))


def test_a_document_survives_a_program_that_rewrites_its_json():
    scaler = zscale.fit(TABLE, method="robust", gamma=2.0, group_by="store")
    as_javascript = json.loads(
        scaler.to_json(), parse_float=lambda t: int(float(t)) if float(t) % 1 == 0 else float(t)
    )
    assert zscale.Scaler.from_json(json.dumps(as_javascript, indent=1, sort_keys=True)) == scaler


def test_only_the_features_whose_recipe_needs_a_sketch_get_one():
    lean = zscale.fit(TABLE, per_feature={"a": {"method": "robust"}, "w": {"fill": "median"}})
    assert [bool(text) for text in json.loads(lean.to_json())["sketches"][0]] == [True, False, True]
    assert lean.options["quantiles"] is False
    assert (lean + lean).statistics["center"].tolist() == [6, 3, 1.5]
    report = lean.drift({"a": list(range(40)), "b": list(range(40)), "w": list(range(40))})
    assert [entry["ks"] is None for entry in report["features"].values()] == [False, True, False]
    with pytest.raises(zscale.InvalidOption, match=r"'b'.*'quantiles'"):
        lean.derive(method="robust")
    back = lean.derive(per_feature={"a": {"method": "minmax"}})
    assert (
        zscale.Scaler.from_json(back.to_json()).derive(per_feature={"a": {"method": "robust"}})
        == lean
    )
    assert json.loads(back.derive(quantiles=False).to_json())["sketches"][0][0] is None
    assert zscale.fit(TABLE, quantiles=True).derive(method="robust").statistics["center"][1] == 3


def test_a_document_without_sketches_gives_the_same_results_and_refuses_what_needs_them():
    whole = zscale.fit([31337, 45210, 58999], method="robust")
    bare = pickle.loads(pickle.dumps(zscale.Scaler.from_json(whole.to_json(sketches=False))))
    assert json.loads(bare.to_json())["sketches"] is None
    assert (bare.digest, bare.transform([58999])) == (whole.digest, whole.transform([58999]))
    assert bare.derive(gamma=2).transform([45210]) == [0]
    assert bare.derive(method="minmax").transform([58999]) == [1]
    for needs_them in (lambda: whole + bare, lambda: bare.derive(quantile_range=[10, 90])):
        with pytest.raises(zscale.Conflict, match="'sketches'"):
            needs_them()
