"""Keeps what this release stores: `python -m tests.registry.releases.write`."""

import pickle
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.pipeline import make_pipeline

import zscale
from tests.fitting import fitted
from tests.registry.steps import append, change, publish
from tests.serving import Service
from zscale.registry import Idempotency, Registry, backup
from zscale.sklearn import Standardizer

if __name__ == "__main__":
    stem = Path(__file__).with_name(version("zscale"))
    database = f"{stem}.sqlite"
    Path(database).unlink(missing_ok=True)
    with Registry.open(database) as registry:
        robust = fitted([1, 2, 4], method="robust")
        change(registry, lambda writer: writer.set_alias("prod", writer.publish(robust).number))
        append(registry, 3, Idempotency("key", "request"), "appended")
        publish(registry, dataset_id="deleted")
        change(registry, lambda writer: writer.delete_dataset(), "deleted")
        registry.keys.create("risk", write=["risk.*"])
    backup(database, Path(f"{stem}.backup"))

    table = {"store": list("aaabbb"), "sales": [0, 1, 4, 10, -1, 30]}
    options = {"method": "robust", "group_by": "store", "missing_values": -1}
    scaler = zscale.fit(table, **options, group_gamma={"b": 2})
    Path(f"{stem}.json").write_text(scaler.to_json() + "\n")

    with TemporaryDirectory() as folder, Service(Path(folder, "zscale.db")) as service:
        rows = [[0, 10], [2, 30]]
        zscale.Client(service.url).fit("d", rows, gamma=2)
        pipeline = make_pipeline(Standardizer("d", url=service.url)).fit(rows)
    Path(f"{stem}.pickle").write_bytes(pickle.dumps(pipeline))
