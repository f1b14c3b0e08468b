"""`create_app`: the service as a FastAPI app that a program extends, mounts and runs."""

import asyncio
import contextlib
import io
import json
import re
import threading

import httpx
import pytest
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

import zscale
from tests.serving import ok, refused
from zscale.server import create_app

FIT = {"dataset_id": "d", "data": [0, 2]}


@pytest.fixture
def app(tmp_path):
    app = create_app(database=tmp_path / "z.db", stall_seconds=0.05)
    yield app
    app.state.zscale.close()


def client_of(app, url="http://localhost"):
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=url)


def call(app, method, path, body=None, *, url="http://localhost", **options):
    """One request, on an event loop of its own and with no lifespan."""

    async def run():
        async with client_of(app, url) as http:
            return await http.request(method, path, json=body, **options)

    return asyncio.run(run())


def mounted(app, prefix="/z"):
    outer = FastAPI()
    outer.mount(prefix, app)
    return outer


def record_paths(app):
    paths = []

    @app.middleware("http")
    async def record(request, call_next):
        paths.append(request.url.path)
        return await call_next(request)

    return paths


def test_middleware_sees_every_request(app):
    seen = record_paths(app)
    ok(call(app, "POST", "/fit", FIT))
    assert ok(call(app, "POST", "/transform", FIT)).json()["data"] == [-1, 1]
    refused(call(app, "GET", "/nowhere"), 404, "not_found")
    assert seen == ["/fit", "/transform", "/nowhere"]


def test_an_added_route_keeps_its_own_errors(app):
    @app.get("/mine")
    def mine():
        raise HTTPException(404, "no such thing of mine")

    answer = call(app, "GET", "/mine")
    assert (answer.status_code, answer.json()) == (404, {"detail": "no such thing of mine"})
    assert call(app, "POST", "/mine").headers["allow"] == "GET"
    refused(call(app, "POST", "/docs"), 405, "method_not_allowed")
    refused(call(app, "GET", "/static-offline-docs/absent.js"), 404, "not_found")


def test_added_routes_are_documented_even_if_a_model_has_the_name_of_one_of_ours(app):
    class Health(BaseModel):
        pulse: int

    ok(call(app, "GET", "/openapi.json"))

    @app.get("/patient")
    def patient() -> Health:
        return Health(pulse=60)

    document = ok(call(app, "GET", "/openapi.json")).json()

    def fields_of(path):
        content = document["paths"][path]["get"]["responses"]["200"]["content"]
        name = content["application/json"]["schema"]["$ref"].rpartition("/")[2]
        return list(document["components"]["schemas"][name]["properties"])

    assert (fields_of("/patient"), fields_of("/healthz")) == (["pulse"], ["status"])


@pytest.mark.parametrize(("prefix", "at"), [("/z", "/z"), ("/{team}/z", "/risk/z")])
def test_a_mounted_app_serves_its_routes_docs_and_page(app, prefix, at):
    outer = mounted(app, prefix)
    ok(call(outer, "POST", f"{at}/fit", FIT))
    assert ok(call(outer, "GET", f"{at}/datasets/d")).json()["statistics"]["mean"] == [1]
    refused(wrong := call(outer, "GET", f"{at}/fit"), 405, "method_not_allowed")
    assert wrong.headers["allow"] == "POST"
    assert ok(call(outer, "GET", f"{at}/openapi.json")).json()["servers"] == [{"url": at}]
    for page in ("/docs", "/"):
        links = re.findall(r'(?:src|href)="([^"#]+)"', ok(call(outer, "GET", at + page)).text)
        assert links
        for link in links:
            ok(call(outer, "GET", httpx.URL(at + page).join(link)))


def test_a_retry_is_recognized_under_another_prefix(app):
    key = {"Idempotency-Key": "k"}
    first = ok(call(app, "POST", "/fit", FIT, headers=key))
    assert ok(call(mounted(app), "POST", "/z/fit", FIT, headers=key)).content == first.content


def test_head_is_answered_wherever_get_is(app):
    ok(call(app, "HEAD", "/readyz"))


def test_a_lane_can_be_full_on_one_event_loop_after_another(app):
    async def crowd():
        async with client_of(app) as http:
            body = {"kind": "layer", "data": [[0, 2]]}
            return await asyncio.gather(*(http.post("/normalize", json=body) for _ in range(40)))

    for _ in range(2):
        assert {answer.status_code for answer in asyncio.run(crowd())} == {200}


@pytest.mark.parametrize("with_middleware", [False, True])
def test_a_stalled_upload_is_dropped_on_a_later_event_loop(app, with_middleware):
    async def stalling():
        yield b"[1,"
        await asyncio.sleep(30)

    if with_middleware:
        record_paths(app)
    ok(call(app, "POST", "/fit", FIT))
    refused(call(app, "POST", "/fit?dataset_id=d", content=stalling()), 408, "stalled")


def test_each_lifespan_leaves_no_thread_behind(app):
    async def fit_in_a_lifespan():
        async with app.router.lifespan_context(app), client_of(app) as http:
            return ok(await http.post("/fit", json=FIT)).json()["version"]

    before = set(threading.enumerate())
    for version in (1, 2):
        assert asyncio.run(fit_in_a_lifespan()) == version
        assert set(threading.enumerate()) <= before


def test_a_database_that_is_gone_by_the_first_request_is_a_503_until_it_is_back(tmp_path):
    (folder := tmp_path / "private").mkdir()
    app = create_app(database=folder / "z.db")
    folder.rename(tmp_path / "away")
    ok(call(app, "GET", "/healthz"))
    assert "private" not in refused(call(app, "GET", "/readyz"), 503, "unavailable")["detail"]
    (tmp_path / "away").rename(folder)
    ok(call(app, "POST", "/fit", FIT))
    app.state.zscale.close()


def test_without_keys_a_request_must_arrive_over_loopback(app):
    # In process: the URL only sets the address that the app is told the request came in at.
    options = {"url": "http://192.0.2.1:8000", "headers": {"Host": "localhost"}}
    refused(call(app, "GET", "/datasets", **options), 403, "forbidden", "loopback")


def test_the_log_reaches_a_standard_output_that_takes_only_text(app):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        ok(call(app, "POST", "/fit", FIT))
    assert json.loads(output.getvalue())["route"] == "/fit"


def test_keywords_win_over_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("ZSCALE_DATABASE", str(tmp_path / "z.db"))
    monkeypatch.setenv("ZSCALE_ADMIN_KEY", "from-environment")
    app = create_app(admin_key="from-keyword")
    assert (tmp_path / "z.db").exists()
    ok(call(app, "GET", "/datasets", headers={"Authorization": "Bearer from-keyword"}))
    answer = call(app, "GET", "/datasets", headers={"Authorization": "Bearer from-environment"})
    refused(answer, 401, "unauthorized")
    app.state.zscale.close()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"admin_kee": "x"}, "Did you mean 'admin_key'"),
        ({"zzz": None}, "no setting 'zzz'.*cache_bytes"),
        ({"cache_bytes": -1}, "'cache_bytes' is wrong"),
    ],
)
def test_a_wrong_setting_is_refused_before_a_database_is_made(tmp_path, settings, words):
    with pytest.raises(zscale.InvalidOption, match=words):
        create_app(database=tmp_path / "z.db", **settings)
    assert not list(tmp_path.iterdir())


def test_an_unusable_database_is_refused_at_once(tmp_path):
    with pytest.raises(zscale.Unavailable, match="folder does not exist"):
        create_app(database=tmp_path / "absent" / "z.db")
