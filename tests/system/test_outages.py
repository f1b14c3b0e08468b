import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.serving import NPY, Service, npy, ok
from tests.system.processes import bearer, eventually, job_processes, output_of, unavailable


def test_on_a_full_disk_writes_wait_and_reads_go_on(small_disk):
    with Service(small_disk.folder / "zscale.db", admin_key="the key") as service:
        service.http.headers.update(bearer("the key"))
        dataset, wide = service.dataset(), np.arange(4000.0).reshape(2, 2000)
        dataset.fit(wide)
        retried = {"Idempotency-Key": "second"}

        small_disk.fill()
        unavailable(dataset.post("/fit", wide, retried, mode="append"), "full")
        assert dataset.transform(wide[:1], version=1) == [[-1] * 2000]
        assert dataset.describe()["version"] == 1

        small_disk.make_room()
        answer = ok(dataset.post("/fit", wide, retried, mode="append")).json()
        assert (answer["version"], answer["n_samples"]) == (2, 4)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_full_spool_refuses_only_large_requests_and_keeps_no_file(small_disk, tmp_path, workers):
    large = npy(np.tile([[1.0], [3.0]], (150_000, 1)))
    small_disk.fill()
    with Service(
        tmp_path / "zscale.db", spool_directory=small_disk.folder, workers=workers
    ) as service:
        dataset = service.dataset()
        dataset.fit([[1], [3]])
        for route in ("/fit", "/transform"):
            unavailable(dataset.upload(route, large, NPY), "no room")
        assert dataset.transform([[5]]) == [[3]]
        assert dataset.describe()["version"] == 1
        ok(service.http.get("/metrics"))

        small_disk.make_room()
        assert ok(dataset.upload("/fit", large, NPY)).json()["n_samples"] == 300_000
        scaled = ok(dataset.upload("/transform", large, NPY)).content
        assert scaled.endswith(np.tile([-1.0, 1.0], 150_000).tobytes())
        assert list(small_disk.folder.iterdir()) == []
        eventually(lambda: (free := os.statvfs(small_disk.folder)).f_bfree == free.f_blocks)


@pytest.mark.parametrize("outage", ["stopped", "frozen"])
def test_pinned_versions_and_loaded_keys_bridge_an_outage(postgres, new_database, outage):
    database = new_database("postgresql")
    key = output_of("keys", "create", "team", "--write", "*", database=database)
    with Service(database) as service:
        http, dataset = service.http, service.dataset()
        http.headers.update(bearer(key))
        dataset.fit([[1], [3]])
        ok(http.put(f"{dataset.path}/aliases/prod", json={"version": 1}))
        assert dataset.transform([[5]], version="prod") == [[3]]

        with getattr(postgres, outage)():
            unavailable(http.get("/readyz"))
            unavailable(dataset.post("/fit", [[5]], mode="append"))
            for moving in ("latest", "prod"):
                unavailable(dataset.post("/transform", [[5]], version=moving))
            unavailable(dataset.post("/transform", [[5]], bearer("unknown"), version=1))
            assert dataset.transform([[5]], version=1) == [[3]]
            assert dataset.inverse([[3]], version=1) == [[5]]
            ok(http.get("/healthz"))
            eventually(lambda: "The database is down" in service.output)

        eventually(lambda: http.get("/readyz").is_success)
        answer = dataset.fit([[5]], mode="append")
        assert (answer["version"], answer["statistics"]["mean"]) == (2, [3])
        eventually(lambda: "The database is back" in service.output)


def test_an_outage_ends_the_wait_for_a_large_version(postgres, new_database):
    with Service(new_database("postgresql")) as service, ThreadPoolExecutor(1) as pool:
        dataset, wide = service.dataset(), np.random.default_rng(0).random((2, 60_000))
        ok(dataset.upload("/fit", npy(wide), NPY, brief=True))
        ok(dataset.upload("/transform", npy(np.tile(wide, (2, 1))), NPY))  # leaves an idle job
        [job] = job_processes(service.process.pid)
        job.suspend()
        loading = pool.submit(dataset.post, "/transform", {"x0": 1}, features="x0")
        with pytest.raises(TimeoutError):
            loading.result(0.5)
        with postgres.stopped():
            unavailable(loading.result(20), "down")


def test_after_the_grace_period_pinned_versions_wait_too(postgres, new_database):
    with Service(new_database("postgresql"), outage_grace_seconds=1) as service:
        dataset = service.dataset()
        dataset.fit([[1], [3]])

        def pinned():
            return dataset.post("/transform", [[5]], version=1)

        with postgres.stopped():
            eventually(lambda: not pinned().is_success)
            unavailable(pinned())
        eventually(lambda: pinned().is_success)
        assert pinned().json()["data"] == [[3]]
