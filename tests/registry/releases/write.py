"""Keeps what this release stores: `python -m tests.registry.releases.write`."""

import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from sklearn.pipeline import make_pipeline

import zscale
from tests.fitting import fitted
from tests.registry.steps import append, change, publish, store_version
from tests.serving import Service
from zscale.registry import Idempotency, Registry, backup
from zscale.sklearn import LocalStandardizer, Standardizer
from zscale.torch import Standardize


def write_feed(database):
    """Partitions, a monitor with traffic, and usage."""
    with Service(database) as service, zscale.Client(service.url) as client:
        for day, values in enumerate([[90, 100], [0, 2], [4, 6]], 1):
            client.fit("feed", values, partition=f"day-{day}", window=2, method="robust")
        client.set_monitor("feed", period_seconds=86400)
        client.transform("feed", [3, 9])
        service.process.terminate()  # a clean stop writes what was counted
        service.process.wait()


def write_whole_table(database):
    """Categories, a unit, a vector and a nested number: in partitions, promoted and monitored."""
    days = [
        {"kind": "a", "price": "$1", "pose": [0.5, 1.0], "temp": {"high": 10}},
        {"kind": "b", "price": "$3", "pose": [2.5, 5.0], "temp": {"high": 30}},
    ]
    options = {"categorical": "one_hot", "per_feature": {"price": {"missing_indicator": True}}}
    with Service(database) as service, zscale.Client(service.url) as client:
        for day, record in enumerate(days, 1):
            client.fit("table", [record], partition=f"day-{day}", **options)
            client.set_alias("table", "prod", day, note=f"Day {day}")
        client.set_monitor("table", period_seconds=86400)
        client.report("table", days)
        service.process.terminate()
        service.process.wait()


def write_database(stem):
    database = f"{stem}.sqlite"
    Path(database).unlink(missing_ok=True)
    write_feed(database)
    write_whole_table(database)
    with Registry.open(database) as registry:
        robust = fitted([1, 2, 4], method="robust")
        change(
            registry, lambda writer: writer.set_alias("prod", store_version(writer, robust).number)
        )
        append(registry, 3, Idempotency("key", "request"), "appended")
        publish(registry, dataset_id="deleted")
        change(registry, lambda writer: writer.delete_dataset(), "deleted")
        registry.keys.create("risk", write=["risk.*"])
        registry.keys.create("nightly", fit=["risk.*"], expires_in_days=3650)
    backup(database, Path(f"{stem}.backup"))


def write_documents(stem):
    table = {"store": list("aaabbb"), "sales": [0, 1, 4, 10, -1, 30]}
    options = {"method": "robust", "group_by": "store", "missing_values": -1}
    scaler = zscale.fit(table, **options, group_gamma={"b": 2})
    Path(f"{stem}.json").write_text(scaler.to_json() + "\n")

    table = {"area": [1, 9, None], "price": ["$1", "$9", None], "rank": [10, 20, 50]}
    per_feature = {
        "area": {"pre_transform": "sqrt", "fill": "mean"},
        "price": {"pre_transform": "box_cox", "power": 0.5, "clip": [None, 2]},
        "rank": {"method": "quantile_uniform"},
    }
    scaler = zscale.fit(table, per_feature=per_feature, formatted_numbers=True)
    Path(f"{stem}.recipes.json").write_text(scaler.to_json() + "\n")


def write_models(stem):
    rows = [[0, 10], [2, 30]]
    with TemporaryDirectory() as folder, Service(Path(folder, "zscale.db")) as service:
        zscale.Client(service.url).fit("d", rows, gamma=2)
        pipeline = make_pipeline(Standardizer("d", url=service.url)).fit(rows)
    Path(f"{stem}.pickle").write_bytes(pickle.dumps(pipeline))
    pipeline = make_pipeline(LocalStandardizer(gamma=2)).fit(rows)
    Path(f"{stem}.local.pickle").write_bytes(pickle.dumps(pipeline))
    layer = Standardize(zscale.fit(rows, gamma=2), trainable=True)
    torch.save(layer.state_dict(), f"{stem}.pt")


if __name__ == "__main__":
    for write in (write_database, write_documents, write_models):
        write(Path(__file__).with_name(zscale.__version__))
