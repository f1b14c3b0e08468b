import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.registry.steps import eventually, sql
from tests.server.test_app import call, mounted
from tests.serving import NPY, Service, npy, ok, refused
from tests.test_docs import FENCE
from zscale.ops.traffic import MEASURES
from zscale.registry import Registry
from zscale.server import create_app

RNG = np.random.default_rng(0)
TRAINING = RNG.normal(size=(2000, 2))
SHIFTED = RNG.normal([0, 1], 1, (100, 2))
YEAR = 366 * 86400  # a period that does not end during a test
DEFAULTS = {"period_seconds": 3600, "keep_periods": 168, "threshold": 0.1, "baseline": "auto"}


def watch(dataset, **options):
    body = {"period_seconds": YEAR, "baseline": "rows", **options}
    return ok(dataset.http.put(f"{dataset.path}/monitor", json=body)).json()


def items(dataset, what, **params):
    return ok(dataset.http.get(f"{dataset.path}/{what}", params=params)).json()["items"]


def gauges(http, dataset_id, **request):
    families = text_string_to_metric_families(ok(http.get("/metrics/drift", **request)).text)
    return {
        (sample.labels["version"], sample.labels.get("feature")): sample.value
        for family in families
        for sample in family.samples
        if sample.labels["dataset_id"] == dataset_id
    }


def fit_days(dataset, means, **options):
    for day, mean in enumerate(means):
        dataset.fit(RNG.normal(mean, 1, (100, 1)), partition=str(day), **options)


def test_a_monitor_is_set_read_and_deleted(dataset):
    path, http = f"{dataset.path}/monitor", dataset.http
    refused(http.put(path, json={}), 404, "not_found")
    dataset.fit(TRAINING)
    refused(http.get(path), 404, "not_found", "no monitor")
    assert ok(http.put(path)).json() == ok(http.get(path)).json() == DEFAULTS
    for wrong in ({"period_seconds": 0}, {"baseline": "days"}, {"threshold": -1}):
        refused(http.put(path, json=wrong), 422, "invalid_option", *wrong)
    dataset.transform(SHIFTED)
    assert len(items(dataset, "traffic")) == 1
    assert ok(http.delete(path)).status_code == 204
    refused(http.delete(path), 404, "not_found")
    dataset.transform(SHIFTED)
    assert items(dataset, "traffic") == []
    watch(dataset)
    assert items(dataset, "traffic") == []


def test_traffic_in_every_format_is_what_drift_says_of_the_successful_transforms(dataset):
    dataset.fit(TRAINING, columns=["a", "b"], pre_transform="asinh", fill="mean", clip=1)
    watch(dataset)
    served = RNG.normal([0, 1], 1, (20_000, 2))
    served[::50, 0] = np.nan
    csv = "b,a\n" + "".join(f"{b},{a}\n" for a, b in served[10:20].tolist())
    for a, b in served[:10].tolist():
        dataset.transform({"b": b, "a": a})
    ok(dataset.upload("/transform", csv, {"Content-Type": "text/csv"}))
    ok(dataset.upload("/transform", npy(served[20:]), NPY))
    dataset.transform(TRAINING, monitor=False)
    dataset.inverse(TRAINING)
    refused(dataset.upload("/transform", npy([*served, [0, np.inf]]), NPY), 422, "invalid_data")
    (period,) = items(dataset, "traffic")
    report = ok(dataset.upload("/drift", npy(served), NPY)).json()
    assert (period["version"], period["n_samples"], period["drifted"]) == (1, 20_000, True)
    for name, feature in report["features"].items():
        wanted = {key: feature[key] for key in ("drifted", *MEASURES)}
        assert period["features"][name] == pytest.approx(wanted, rel=1e-9)
    assert period["features"]["a"]["missing_rate"] == 0.02


def test_traffic_is_chosen_by_version_and_features(dataset):
    for _ in range(2):
        dataset.fit(TRAINING)
    watch(dataset)
    dataset.transform(SHIFTED, version=1)
    dataset.transform(TRAINING)
    assert [(i["version"], i["drifted"]) for i in items(dataset, "traffic")] == [
        (2, False),
        (1, True),
    ]
    assert [item["version"] for item in items(dataset, "traffic", version="latest")] == [2]
    (item,) = items(dataset, "traffic", version=1, features="x0")
    assert (item["drifted"], list(item["features"])) == (True, ["x0"])
    for params in ({"features": "x9"}, {"cursor": "x"}):
        refused(dataset.http.get(f"{dataset.path}/traffic", params=params), 422, "invalid_option")
    assert gauges(dataset.http, dataset.id) == {("1", None): 1, ("1", "x1"): 1, ("2", None): 0}


def test_usage_counts_the_four_kinds_of_use_and_pruning_heeds_it(dataset):
    for _ in range(3):
        dataset.fit(TRAINING[:50])
    for route in ("/transform", "/inverse", "/drift"):
        ok(dataset.post(route, [[0, 1]], version=1))
    ok(dataset.http.get(f"{dataset.path}/export?version=1"))
    dataset.describe(version=2)
    prune = f"{dataset.path}/versions?keep=1"
    assert ok(dataset.http.delete(f"{prune}&unused_days=0&dry_run=true")).json() == {
        "deleted": [1, 2]
    }
    refused(dataset.http.delete(f"{prune}&unused_days=91"), 422, "invalid_option", "unused_days")
    assert ok(dataset.http.delete(f"{prune}&unused_days=1")).json() == {"deleted": [2]}
    (item,) = items(dataset, "usage")
    assert (item["version"], item["key_name"], item["calls"]) == (1, None, 4)


def test_the_partitions_baseline_needs_eight_and_serves_drift_and_traffic_alike(dataset):
    fit_days(dataset, [-1, 1] * 4)
    watch(dataset, baseline="partitions")
    day = RNG.normal(1, 1, (100, 1))
    refused(
        dataset.post("/drift", day, version=7, baseline="partitions"), 422, "invalid_option", "8"
    )
    verdicts = [
        ok(dataset.post("/drift", day, baseline=b)).json()["drifted"]
        for b in ("rows", "partitions")
    ]
    assert verdicts == [True, False]
    for version in (7, 8):
        dataset.transform(day, version=version)
    judged, unjudged = items(dataset, "traffic")
    assert (judged["drifted"], unjudged["drifted"]) == (False, None)
    assert unjudged["features"]["x0"]["mean_shift"] > 0.5
    assert gauges(dataset.http, dataset.id) == {("8", None): 0}
    dataset.transform(day * 100)
    assert gauges_after_a_flush(dataset) == {("8", None): 1, ("8", "x0"): 1}


def gauges_after_a_flush(dataset):
    items(dataset, "usage")
    return gauges(dataset.http, dataset.id)


def test_faded_partitions_do_not_make_a_fit_look_larger_than_it_is(dataset):
    """Only the last 20 rows have any weight, and their mean is off by a usual 1.3 errors."""
    dataset.fit(RNG.normal(size=(20_000, 1)), partition="1", half_life=0.02)
    dataset.fit(np.resize([[-0.7], [1.3]], (20, 1)), partition="2")
    report = ok(dataset.post("/drift", RNG.normal(size=(2000, 1)))).json()
    assert report["features"]["x0"]["mean_shift"] == pytest.approx(-0.3, abs=0.1)
    assert not report["drifted"]


def test_a_version_with_too_many_groups_cannot_be_monitored(dataset):
    options = {"groups": str(list(range(260)))}
    ok(dataset.upload("/fit", npy(np.zeros((260, 1000), np.uint8)), NPY, **options))
    refused(dataset.http.put(f"{dataset.path}/monitor"), 422, "invalid_option", "250,000")


def test_keys_limit_the_gauges_and_counts_arrive_unasked_and_at_a_clean_stop(tmp_path):
    database = str(tmp_path / "zscale.db")
    with Registry.open(database) as registry:
        owner = {"Authorization": f"Bearer {registry.keys.create('owner', write=['a.*'])}"}
        stranger = {"Authorization": f"Bearer {registry.keys.create('stranger', read=['b.*'])}"}
    name = 'in "quotes"\\\n'
    with Service(database, workers=2) as service:
        service.http.headers.update(owner)
        dataset = service.dataset("a.secret")
        dataset.fit(TRAINING, columns=["x", name])
        watch(dataset)
        dataset.transform(SHIFTED)
        eventually(lambda: gauges(service.http, dataset.id) == {("1", None): 1, ("1", name): 1})
        assert gauges(service.http, dataset.id, headers=stranger) == {}
        assert "a.secret" not in ok(service.http.get("/metrics")).text
        dataset.transform(SHIFTED)
        service.process.terminate()
        service.process.wait(30)
    assert sql(database, "SELECT key_name, sum(calls) FROM usage") == [("owner", 2)]
    assert sql(database, "SELECT n_samples FROM traffic") == [(200,)]


def test_a_mounted_app_records_without_a_lifespan(tmp_path):
    database = str(tmp_path / "zscale.db")
    outer = mounted(app := create_app(database=database, allow_anonymous=True))
    body = {"dataset_id": "d", "data": [0, 2]}
    try:
        ok(call(outer, "POST", "/z/fit", body))
        ok(call(outer, "PUT", "/z/datasets/d/monitor", {}))
        ok(call(outer, "POST", "/z/transform", body))
        eventually(lambda: sql(database, "SELECT n_samples FROM traffic") == [(2,)])
    finally:
        app.state.zscale.close()


@pytest.mark.slow
def test_promtool_accepts_the_gauges_and_the_documented_job_and_rule(dataset, tmp_path):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    dataset.fit(TRAINING)
    watch(dataset)
    dataset.transform(SHIFTED)
    assert gauges_after_a_flush(dataset)
    page = (Path(__file__).parents[3] / "docs" / "monitoring.md").read_text()
    job, rules = (fence[4] for fence in FENCE.finditer(page) if fence[3] == "yaml")
    series = 'zscale_drifted{dataset_id="d",version="1",instance="a"}'
    expected = {"exp_labels": {"dataset_id": "d", "version": "1"}}
    expected["exp_annotations"] = {"summary": "The data sent to d version 1 has drifted"}
    checks = [
        {"eval_time": at, "alertname": "ZscaleDrift", "exp_alerts": alerts}
        for at, alerts in (("20m", []), ("40m", [expected]))
    ]
    test = {"input_series": [{"series": series, "values": "0x14 1x30"}], "alert_rule_test": checks}
    files = {
        "prometheus.yml": job,
        "zscale-rules.yml": rules,
        "zscale-key": "key",
        "test.yml": json.dumps(
            {"rule_files": ["zscale-rules.yml"], "tests": [{"interval": "1m", **test}]}
        ),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    scraped = ok(dataset.http.get("/metrics/drift")).content
    for words in ("check metrics", "check config prometheus.yml", "test rules test.yml"):
        subprocess.run(["promtool", *words.split()], input=scraped, cwd=tmp_path, check=True)
