"""Who waits for whom, and what a waiting request holds."""

import asyncio
import gzip
import io
import json
import os
import threading

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.server.waiting import until
from tests.serving import npy, ok
from tests.system.processes import job_processes
from zscale.limits import MIB
from zscale.scaler import document
from zscale.server import create_app
from zscale.server.jobs import pool

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def resources(tmp_path_factory):
    app = create_app(database=tmp_path_factory.mktemp("app") / "z.db", max_bulk_requests=1)
    async with app.router.lifespan_context(app):
        yield app.state.zscale, app


@pytest.fixture(scope="module")
async def http(resources):
    transport = httpx.ASGITransport(resources[1])
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        ok(await client.post("/fit", json={"dataset_id": "small", "data": [0, 2]}))
        yield client


@pytest.fixture(scope="module")
async def scheduler(resources):
    return resources[0].for_running_loop().scheduler


def parquet(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO(), compression="zstd")
    return out.getvalue()


async def read_in_a_thread(http):
    answer = await http.post("/transform?dataset_id=small", content=b"3\n")
    assert float(ok(answer).text) == 2


ROWS = 400_000
NULL_VECTORS = [{"v": [0.5] * 1200}] * 2 + [{"v": None}] * 2000
SMALL_BODIES_OF_MUCH_WORK = {
    "gzip": lambda: ("", gzip.compress(json.dumps({"data": [1.5] * ROWS}).encode()), ROWS),
    "parquet": lambda: ("", parquet(x=np.zeros(5 * ROWS)), 5 * ROWS),
    "records with different keys": lambda: (
        "",
        json.dumps([{f"k{n}": n} for n in range(400)]).encode(),
        400,
    ),
    "nulls for vectors": lambda: ("", json.dumps(NULL_VECTORS).encode(), 2002),
    "packed null vectors": lambda: (
        "",
        gzip.compress(json.dumps(NULL_VECTORS).encode()),
        2002,
    ),
    "absent vectors": lambda: (
        "",
        json.dumps([{"v": [0.5] * 1200, "t": ":" * 5000}] * 2 + [{"t": "a"}] * 2000).encode(),
        2002,
    ),
    "lists that are null in Parquet": lambda: ("", parquet(v=[r["v"] for r in NULL_VECTORS]), 2002),
    "powers": lambda: ("&pre_transform=yeo_johnson", npy(np.arange(200.0).reshape(-1, 2)), 100),
    "groups": lambda: (
        "&group_by=g",
        parquet(g=np.arange(2000), **{f"x{n}": np.zeros(2000, "i1") for n in range(100)}),
        2000,
    ),
}


@pytest.mark.parametrize("kind", SMALL_BODIES_OF_MUCH_WORK)
async def test_a_small_body_of_much_work_waits_for_a_bulk_slot(http, scheduler, kind):
    query, body, rows = SMALL_BODIES_OF_MUCH_WORK[kind]()
    assert len(body) < MIB
    async with scheduler.bulk_slots:
        fit = asyncio.create_task(
            http.post(f"/fit?dataset_id={kind.split()[0]}{query}", content=body)
        )
        await until(lambda: scheduler.bulk_slots._waiters or fit.done())
        assert not fit.done()
        await read_in_a_thread(http)
    described = ok(await fit).json()
    assert (described["version"], described["n_samples"]) == (1, rows)


@pytest.mark.parametrize(
    ("fitted", "cell"), [([f"k{n}" for n in range(1000)], "k1"), ([[0.5] * 1000] * 2, None)]
)
async def test_few_bytes_for_many_cells_wait_for_a_bulk_slot(http, scheduler, fitted, cell):
    options = {"categorical": "one_hot"} if cell else {}
    records = [{"v": value} for value in fitted]
    ok(await http.post("/fit", json={"dataset_id": "many", "data": records, **options}))
    body = {"dataset_id": "many", "data": [{"v": cell}] * 3000}
    async with scheduler.bulk_slots:
        transform = asyncio.create_task(http.post("/transform", json=body))
        await until(lambda: scheduler.bulk_slots._waiters or transform.done())
        assert not transform.done()
    ok(await transform)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 100), {}),
        ((1000, 2), {"method": "quantile_uniform"}),
        ((3000, 2), {"group_by": "x0", "features": "x1"}),
    ],
)
async def test_a_large_sql_query_waits_for_a_bulk_slot(http, scheduler, shape, options):
    rows = np.arange(shape[0])[:, None] + np.arange(shape[1])
    ok(await http.post("/fit", json={"dataset_id": "sql", "data": rows.tolist(), **options}))
    async with scheduler.bulk_slots:
        export = asyncio.create_task(http.get("/datasets/sql/export?format=sql&table=t"))
        await until(lambda: scheduler.bulk_slots._waiters or export.done())
        assert not export.done()
        ok(await http.get("/datasets/small/export?format=sql&table=t"))
    assert "SELECT" in ok(await export).text


async def test_reads_do_not_queue_behind_writes_that_wait_for_a_lock(http, resources, scheduler):
    with resources[0].registry._database.write("other"):
        bodies = [{"dataset_id": f"d{n % 10}", "data": [1, 3]} for n in range(30)]
        writes = [asyncio.create_task(http.post("/fit", json=body)) for body in bodies]
        await until(scheduler.write_slots.locked)
        await read_in_a_thread(http)
    assert sorted([ok(await write).json()["version"] for write in writes]) == sorted([1, 2, 3] * 10)


async def test_writes_that_wait_for_one_dataset_leave_slots_for_others(http, resources, scheduler):
    with resources[0].registry.publishing_turns.hold("d"):
        body = {"dataset_id": "d", "data": [1, 3], "mode": "append"}
        writes = [asyncio.create_task(http.post("/fit", json=body)) for _ in range(12)]
        await until(lambda: len(scheduler.slots_of_dataset("d")._waiters or ()) == 10)
        ok(await http.post("/fit", json=body | {"dataset_id": "other"}))
        ok(await http.post("/fit", json=body | {"dry_run": True}))
    assert sorted([ok(await write).json()["n_samples"] for write in writes]) == [*range(2, 25, 2)]


async def test_a_bulk_request_passes_the_backlog_of_another_dataset(http, scheduler):
    answered, body = [], npy(np.arange(MIB / 4))

    async def fit(dataset_id):
        ok(await http.post(f"/fit?dataset_id={dataset_id}", content=body))
        answered.append(dataset_id)

    async with scheduler.bulk_slots:
        backlog = asyncio.gather(*(fit("backlog") for _ in range(4)))
        await until(lambda: len(scheduler.bulk_slots_of_dataset("backlog")._waiters or ()) == 3)
        other = asyncio.create_task(fit("passing"))
        await until(lambda: len(scheduler.bulk_slots._waiters) == 2)
    await asyncio.gather(backlog, other)
    assert answered.index("passing") <= 1


async def test_a_fit_of_small_records_with_nulls_needs_no_bulk_slot(http, scheduler):
    records = [{"a": n, "b": None, "c": n % 3 or None} for n in range(3000)]
    async with scheduler.bulk_slots:
        ok(await http.post("/fit", json={"dataset_id": "nulls", "data": records}))


async def test_small_arrow_and_gzip_bodies_need_no_bulk_slot(http, scheduler):
    table = parquet(x0=[3.0, 5.0], note=["a", "b"])
    async with scheduler.bulk_slots:
        for body in (table, gzip.compress(table), gzip.compress(b"3\n")):
            ok(await http.post("/transform?dataset_id=small", content=body))


async def test_a_slow_lookup_takes_one_thread_and_is_not_shared_with_later_callers(scheduler):
    may_end, queries = threading.Event(), []

    def query():
        queries.append(len(queries) + 1)
        assert may_end.wait(30)
        return queries[-1]

    def ask():
        return asyncio.create_task(scheduler.look_up("key", lambda: None, query))

    first, later = ask(), []
    while len(later) < 10:
        await asyncio.sleep(0.001)
        later += [ask()] if queries else []
    await asyncio.sleep(0)
    later.pop().cancel()
    assert queries == [1]
    may_end.set()
    assert await asyncio.gather(first, *later) == [1] + [2] * 9


async def test_a_large_answer_waits_for_its_reader_on_the_disk(http, resources):
    body = npy(np.arange(60_000.0).reshape(2, -1) + 0.5)
    ok(await http.post("/fit?dataset_id=wide", content=body))
    pieces = []

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        pieces.append((len(message.get("body", b"")), resources[0].spool_quota.total._used))

    scope = {"type": "http", "method": "GET", "path": "/datasets/wide", "headers": []}
    await resources[1](scope | {"query_string": b""}, receive, send)
    size = sum(length for length, _ in pieces)
    assert size > MIB
    assert {spooled for _, spooled in pieces} == {size}


async def test_an_idle_job_process_ends_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0.05)
    app, others = create_app(database=tmp_path / "z.db"), set(job_processes(os.getpid()))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
    async with app.router.lifespan_context(app), client as http:
        for _ in range(2):
            ok(await http.post("/fit?dataset_id=d", content=npy(np.arange(MIB / 4))))
            await until(lambda: others.issuperset(job_processes(os.getpid())))


async def test_a_job_process_is_sent_each_version_once(http, monkeypatch):
    sent, content = [], pool.Supervisor.content

    def counted(self, sketches):
        sent.append(version := content(self, sketches))
        return version

    monkeypatch.setattr(pool.Supervisor, "content", counted)
    for mean in (1, 5):
        ok(await http.post("/fit", json={"dataset_id": "sent", "data": [mean - 1, mean + 1]}))
        for _ in range(2):
            answer = await http.post("/transform?dataset_id=sent", content=npy(np.ones(MIB // 4)))
            assert set(np.load(io.BytesIO(ok(answer).content))) == {1 - mean}
    assert [version.number for version in sent] == [1, 2]


async def test_a_large_version_is_loaded_in_a_job_process(http, monkeypatch):
    groups = np.arange(100_000) // 2
    body = parquet(g=groups, x=groups + np.resize([-1.0, 1.0], len(groups)))
    ok(await http.post("/fit?dataset_id=large&group_by=g&brief=true", content=body))
    monkeypatch.delattr(document, "load")  # in this process only
    answer = await http.post("/transform", json={"dataset_id": "large", "data": {"g": 7, "x": 9}})
    assert ok(answer).json()["data"] == {"g": 7, "x": 2}
