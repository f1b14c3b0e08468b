import asyncio
import inspect
import pickle
import threading

import httpx
import numpy as np
import pandas as pd
import pytest

import zscale
from zscale.client import connection


def call(url, use, **arguments):
    async def run():
        async with zscale.AsyncClient(url, api_key="", **arguments) as client:
            return await use(client)

    return asyncio.run(run())


def operations(client_class):
    names = {name for name in dir(client_class) if not name.startswith("_")}
    return {name: getattr(client_class, name) for name in names - {"close", "aclose"}}


def test_both_clients_have_every_operation_with_the_same_arguments():
    blocking, awaitable = operations(zscale.Client), operations(zscale.AsyncClient)
    assert blocking.keys() == awaitable.keys()
    for name, method in awaitable.items():
        assert inspect.iscoroutinefunction(method), name
        assert inspect.signature(method) == inspect.signature(blocking[name]), name
        assert method.__doc__.splitlines()[0] == blocking[name].__doc__.splitlines()[0]
        assert ">>>" not in method.__doc__
    constructors = map(inspect.signature, (zscale.Client, zscale.AsyncClient))
    assert len({tuple(each.parameters) for each in constructors}) == 1


def test_calls_at_the_same_time_give_what_the_definition_gives(service, dataset, tmp_path):
    values = np.random.default_rng(0).normal(5, 2, (20_000, 2))
    np.save(tmp_path / "in.npy", values)

    async def use(client):
        await client.fit(dataset.id, values, columns=["a", "b"])
        return await asyncio.gather(
            client.transform(dataset.id, values),
            client.transform(dataset.id, values.tolist()),
            client.transform(dataset.id, pd.DataFrame(values, columns=["a", "b"])),
            client.transform(dataset.id, tmp_path / "in.npy", output=tmp_path / "out.npy"),
        )

    *in_memory, path = call(service.url, use)
    for scaled in (*in_memory, np.load(path)):
        np.testing.assert_allclose(scaled, (values - values.mean(0)) / values.std(0), atol=1e-12)


def test_gathered_calls_wait_outside_httpxs_queue():
    running = []

    async def answer(request):
        running.append(running[-1] + 1 if running else 1)
        await asyncio.sleep(0.05)
        running.append(running[-1] - 1)
        return httpx.Response(200, json={})

    async def use(client):
        return await asyncio.gather(*(client.health() for _ in range(100)))

    assert call("http://127.0.0.1", use, transport=httpx.MockTransport(answer)) == [{}] * 100
    assert 1 < max(running) <= 20


def test_errors_are_raised_and_warnings_point_at_the_caller(service, dataset):
    async def use(client):
        with pytest.raises(zscale.NotFound):
            await client.describe(dataset.id)
        with pytest.warns(zscale.DataWarning, match="constant") as caught:
            await client.fit(dataset.id, [1, 1])
        return caught[0].filename

    assert call(service.url, use) == __file__


def test_a_write_is_retried_with_the_same_key_and_body(monkeypatch):
    pauses, sent = [], []

    async def sleep(seconds):
        pauses.append(seconds)

    def answer(request):
        sent.append((request.headers["Idempotency-Key"], request.content))
        if len(sent) == 1:
            raise httpx.ReadError("lost")
        if len(sent) == 2:
            return httpx.Response(503, headers={"Retry-After": "7"})
        return httpx.Response(200, json={"version": 1, "warnings": []})

    monkeypatch.setattr(connection, "async_sleep", sleep)
    transport = httpx.MockTransport(answer)
    stored = call("http://127.0.0.1", lambda client: client.fit("a", [1, 2]), transport=transport)
    assert stored["version"] == 1
    assert sent == [sent[0]] * 3
    assert pauses[0] < pauses[1] == 7


def test_the_event_loop_runs_while_data_is_encoded(service, dataset):
    loop_has_run = threading.Event()

    class Slow:
        def __array__(self, dtype=None, copy=None):
            assert loop_has_run.wait(30)
            return np.arange(4.0)

    async def use(client):
        asyncio.get_running_loop().call_later(0.01, loop_has_run.set)
        return await client.fit(dataset.id, Slow())

    assert call(service.url, use)["n_samples"] == 4


def test_a_cancelled_call_leaves_no_file(tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    arrived = asyncio.Event()

    async def never_answer(request):
        arrived.set()
        await asyncio.Event().wait()

    async def use(client):
        scaling = client.transform("a", tmp_path / "in.csv", output=tmp_path / "out.csv")
        task = asyncio.create_task(scaling)
        await arrived.wait()
        assert len(list(tmp_path.iterdir())) == 2
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    call("http://127.0.0.1", use, transport=httpx.MockTransport(never_answer))
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_the_blocking_client_takes_a_transport_too():
    transport = httpx.MockTransport(
        lambda request: httpx.Response(200, json={"at": request.url.path})
    )
    with zscale.Client("http://127.0.0.1/prefix", transport=transport) as client:
        assert client.health() == {"at": "/prefix/healthz"}


def test_only_a_pulled_scaler_has_a_dataset_and_a_version(client, dataset):
    dataset.fit([1, 3])
    dataset.fit([5, 9])
    client.set_alias(dataset.id, "prod", 1)
    pulled, own = client.pull(dataset.id, "prod"), zscale.fit([1, 3])
    assert (pulled.dataset_id, pulled.version, client.pull(dataset.id).version) == (
        dataset.id,
        1,
        2,
    )
    assert (pulled, pulled.to_json()) == (own, own.to_json())
    for other in (own, pulled.derive(gamma=2), pulled + pulled, pickle.loads(pickle.dumps(pulled))):
        assert (other.dataset_id, other.version) == (None, None)
