import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

RNG = np.random.default_rng(0)


def save(name, mean):
    np.save(name, RNG.normal(mean, 1, (100, 1)))
    return name


def test_a_monitor_its_traffic_and_usage(run, dataset):
    run("fit", dataset.id, save("fit.npy", 0))
    run("monitor", dataset.id, status=1)
    run("monitor", dataset.id, "--period-seconds", 366 * 86400)
    changed = json.loads(run("monitor", dataset.id, "--threshold", 0.2, "--json").out)
    assert (changed["period_seconds"], changed["threshold"]) == (366 * 86400, 0.2)
    for flags in ((), ("--no-monitor",)):
        run("transform", dataset.id, save("live.npy", 30), "-o", "out.npy", *flags)
    assert Path("out.npy").exists()
    assert run("traffic", dataset.id).out.splitlines()[1].split()[2:] == [
        "1",
        "100",
        "0",
        "yes",
        "x0",
    ]
    assert run("usage", dataset.id).out.splitlines()[1].split()[:3] == ["1", "-", "2"]
    run("monitor", dataset.id, "--delete", "--start", status=2)
    run("monitor", dataset.id, "--delete")
    assert json.loads(run("traffic", dataset.id, "--json").out) == []


def test_a_dry_run_deletes_nothing_and_unused_days_spares(run, dataset):
    for _ in range(3):
        dataset.fit([0, 2])
    dataset.transform([1], version=1)
    words = "delete", dataset.id, "--keep", 1, "--unused-days", 7
    assert run(*words, "--dry-run").out == f"Would delete version 2 of {dataset.id}.\n"
    assert run(*words).out == f"Deleted version 2 of {dataset.id}.\n"
    run("delete", dataset.id, "--dry-run", "--yes", status=2)
    assert dataset.describe()["version"] == 3


def test_a_file_is_reported_as_traffic(run, dataset):
    run("fit", dataset.id, save("fit.npy", 0))
    run("report", dataset.id, save("served.npy", 30), status=1)
    run("monitor", dataset.id, "--start")
    at = datetime.now(UTC) - timedelta(days=2)
    said = run("report", dataset.id, "served.npy", "--at", at.isoformat()).out
    assert f"100 samples for {dataset.id} version 1, in the period from {at:%Y-%m-%d %H}:00" in said
    assert json.loads(run("traffic", dataset.id, "--json").out)[0]["drifted"]


def test_a_feed_is_judged_against_its_partitions_by_default(run, dataset):
    for day, mean in enumerate([-1, 1] * 4):
        dataset.fit(RNG.normal(mean, 1, (100, 1)), partition=str(day))
    run("drift", dataset.id, save("day.npy", 1), "--baseline", "rows", status=3)
    run("drift", dataset.id, "day.npy")
    run("drift", dataset.id, save("broken.npy", 20), "--baseline", "partitions", status=3)
