import socket

import pytest

from tests.serving import Service, ok, refused
from zscale.registry import Registry
from zscale.server.access import Permission
from zscale.server.routes import OPERATIONS

OPEN_PATHS = {"/healthz", "/readyz", "/", "/web/{name:path}"}
GUARDED = [route for route in OPERATIONS if route.path not in OPEN_PATHS]
WITHOUT_A_DATASET = {
    "/datasets",
    "/key",
    "/metrics",
    "/metrics/drift",
    "/normalize",
    "/denormalize",
}
TRAFFIC = "/datasets/{dataset_id}/traffic"
READING_POSTS = {"/transform", "/inverse", "/drift", TRAFFIC, f"{TRAFFIC}/summaries"}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    database = str(tmp_path_factory.mktemp("access") / "zscale.db")
    with Registry.open(database) as registry:
        create = registry.keys.create
        secrets = {
            "writer": create("writer", write=["demo", "risk.*"]),
            "reader": create("reader", read=["demo"]),
            "stranger": create("stranger", write=["ads.*"]),
        }
    headers = {name: {"Authorization": f"Bearer {secret}"} for name, secret in secrets.items()}
    return {"database": database, "admin": {"Authorization": "bearer from-environment"}, **headers}


@pytest.fixture(scope="module")
def guarded(keys):
    with Service(keys["database"], admin_key="from-environment", allow_anonymous=True) as service:
        ok(service.dataset("demo").post("/fit", [[0, 1], [2, 3]], keys["writer"]))
        yield service


def call(service, route, headers):
    """The route's own example, with the dataset's id wherever the route has it."""
    example = {"dataset_id": "demo", **route.example}
    path = route.path.format(**{"version": 2, "name": "monday"} | example)
    rest = {name: value for name, value in example.items() if f"{{{name}}}" not in route.path}
    where = "json" if route.method in ("POST", "PUT") else "params"
    return service.http.request(route.method, path, headers=headers, **{where: rest})


@pytest.mark.parametrize("route", GUARDED, ids=lambda route: f"{route.method} {route.path}")
def test_no_route_is_left_open(guarded, keys, route):
    for headers in ({}, {"Authorization": "Bearer guess"}, {"Authorization": "Basic eDp5"}):
        answer = call(guarded, route, headers)
        refused(answer, 401, "unauthorized")
        assert answer.headers["www-authenticate"] == "Bearer"
    if route.path not in WITHOUT_A_DATASET:
        refused(call(guarded, route, keys["stranger"]), 403, "forbidden", "stranger")
        only_reads = route.method == "GET" or route.path in READING_POSTS
        assert (call(guarded, route, keys["reader"]).status_code != 403) == only_reads


def test_only_health_the_docs_and_the_page_need_no_key(guarded):
    assert {
        route.path for route in OPERATIONS if route.permission is Permission.PUBLIC
    } <= OPEN_PATHS
    for path in ("/healthz", "/readyz", "/docs", "/openapi.json"):
        ok(guarded.http.get(path))


def test_a_refusal_does_not_tell_whether_the_dataset_exists(guarded, keys):
    answers = [
        guarded.http.get(f"/datasets/{n}", headers=keys["stranger"]) for n in ("demo", "demi")
    ]
    assert refused(answers[0], 403, "forbidden") == refused(answers[1], 403, "forbidden") | {
        "detail": answers[0].json()["detail"]
    }


def test_an_allowed_id_in_the_query_does_not_cover_another_in_the_body(guarded, keys):
    body = {"dataset_id": "demo", "data": [1]}
    answer = guarded.http.post("/fit?dataset_id=ads.own", json=body, headers=keys["stranger"])
    refused(answer, 422, "invalid_option", "dataset_id")


def test_writes_name_their_author_and_lists_show_what_the_key_may_read(guarded, keys):
    fitted = ok(guarded.dataset("risk.loans").post("/fit", [0, 2], keys["admin"])).json()
    assert fitted["created_by"] == "admin"
    for name, visible in (("reader", ["demo"]), ("writer", ["demo", "risk.loans"])):
        items = ok(guarded.http.get("/datasets", headers=keys[name])).json()["items"]
        assert [item["dataset_id"] for item in items] == visible


@pytest.mark.parametrize(
    ("target", "content_type", "start"),
    [
        ("/fit?dataset_id=demo", "text/csv", ""),
        ("/fit", "application/json", '{"dataset_id": "demo", "data": ['),
        (
            "/fit",
            "multipart/form-data; boundary=b",
            '--b\r\nContent-Disposition: form-data; name="dataset_id"\r\n\r\ndemo\r\n--b\r\n',
        ),
    ],
)
def test_access_is_refused_before_the_upload_ends(guarded, keys, target, content_type, start):
    head = (
        f"POST {target} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\n"
        f"Authorization: {keys['reader']['Authorization']}\r\nContent-Length: 100000000\r\n\r\n"
    )
    with socket.create_connection(("127.0.0.1", guarded.port), timeout=30) as connection:
        connection.sendall((head + start).encode())
        assert connection.recv(12) == b"HTTP/1.1 403"


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://site.example"},
        {"Origin": "null"},
        {"Host": "site.example"},
        {"Host": "localhost.site.example"},
        {"Forwarded": "for=unknown"},
        {"X-Forwarded-For": "127.0.0.1"},
    ],
    ids=str,
)
def test_without_keys_the_service_is_for_its_own_machine(dataset, headers):
    refused(dataset.post("/fit", [0, 2], headers), 403, "forbidden")


def test_the_services_own_page_needs_no_key(service, dataset):
    for host in (f"localhost:{service.port}", f"[::1]:{service.port}"):
        ok(dataset.post("/fit", [0, 2], {"Host": host, "Origin": f"http://{host}"}))


def test_allowing_anonymous_callers_admits_other_machines_but_no_other_site(tmp_path):
    with Service(tmp_path / "zscale.db", allow_anonymous=True) as service:
        dataset, far = service.dataset(), {"Host": "scalers:8000", "Forwarded": "for=unknown"}
        ok(dataset.post("/fit", [0, 2], far))
        refused(
            dataset.post("/fit", [0, 2], far | {"Origin": "https://site.example"}), 403, "forbidden"
        )
        with Registry.open(service.database) as registry:
            registry.keys.create("first", admin=True)
        refused(dataset.post("/transform", [1]), 401, "unauthorized")


def test_only_a_key_that_may_write_gets_the_sketches(guarded, keys):
    dataset = guarded.dataset("demo")
    ok(dataset.post("/fit", [[0, 1], [2, 3]], keys["writer"], quantiles=True))

    def exported(key, **params):
        return ok(
            guarded.http.get("/datasets/demo/export", headers=keys[key], params=params)
        ).json()

    whole = exported("writer")
    assert whole["sketches"]
    for bare in (exported("reader", sketches=True), exported("writer", sketches=False)):
        assert (bare["sketches"], bare["digest"]) == (None, whole["digest"])
