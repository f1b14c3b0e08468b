"""HTTP itself: options in a query, forms, compression, problem documents and request ids."""

import asyncio
import gzip
import json
import re
import socket

import httpx
import numpy as np
import pytest

from tests.serving import NPY, npy, ok, refused
from zscale.io import formats
from zscale.server import create_app


def test_a_query_takes_lists_as_repeats_or_json_and_objects_as_json(dataset):
    names = {"columns": ["1960", "true"], "description": "null", "with_std": "True"}
    fitted = ok(dataset.upload("/fit", "[[0, 0], [2, 2]]", **names)).json()
    assert (fitted["features"], fitted["description"]) == (["1960", "true"], "null")
    for gamma in ([2, 3], "[2, 3]", '{"true": 3, "1960": 2}'):
        assert ok(dataset.upload("/transform", "[2, 2]", gamma=gamma)).json()["data"] == [2, 3]
    assert ok(dataset.upload("/transform", "[2]", features="1960", version=1)).json()["data"] == [1]


def test_an_option_in_both_places_must_agree(dataset):
    dataset.fit([0, 2])
    body = json.dumps({"dataset_id": dataset.id, "data": [2], "gamma": 2.0, "version": 1})
    assert ok(dataset.upload("/transform", body, gamma=2, version=1)).json()["data"] == [2]
    refused(dataset.upload("/transform", body, gamma=3), 422, "invalid_option", "'gamma'")


@pytest.mark.parametrize(
    ("option", "word"),
    [
        ({"gama": 2}, "Did you mean 'gamma'"),
        ({"gama": None}, "gama"),
        ({"gamma": True}, "gamma"),
        ({"gamma": float("nan")}, "finite"),
        ({"gamma": 10**400}, "finite"),
        ({"ddof": 2}, "ddof"),
        ({"ddof": True}, "ddof"),
        ({"eps": -1}, "eps"),
        ({"mode": "merge"}, "mode"),
        ({"dataset_id": "../etc"}, "dataset_id"),
        ({"dataset_id": "name\n"}, "dataset_id"),
        ({"dataset_id": None}, "required"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_option_is_named(dataset, option, word):
    refused(dataset.post("/fit", [0, 2], **option), 422, "invalid_option", word)


def test_an_unknown_option_is_answered_with_a_few_near_ones(dataset):
    detail = dataset.post("/fit", [0, 2], normalisation_kind="l2").json()["detail"]
    assert "The nearest options are" in detail
    assert detail.count("'") == 2 * 4  # the unknown name, and three suggestions


def test_every_kind_of_failure_is_a_problem_document(dataset):
    dataset.fit([0, 2])
    http = dataset.http
    refused(
        dataset.upload("/transform", '{"data": [1,', {"Content-Type": "application/json"}),
        400,
        "unreadable",
    )
    refused(http.get("/nowhere"), 404, "not_found")
    refused(dataset.post("/transform", [1], {"Accept": "image/png"}), 406, "not_acceptable")
    refused(
        dataset.upload("/transform", "<a/>", {"Content-Type": "text/xml"}),
        415,
        "unsupported_format",
    )
    refused(
        dataset.upload("/transform", "[1]", {"Content-Encoding": "br"}), 415, "unsupported_format"
    )
    refused(http.get("/datasets?limt=1"), 422, "invalid_option", "limit")
    refused(http.get("/datasets?prefix=%ff"), 422, "invalid_option", "UTF-8")
    refused(http.post(f"{dataset.path}/versions", json=[1]), 422, "invalid_option", "object")
    refused(answer := http.patch(dataset.path), 405, "method_not_allowed")
    assert answer.headers["allow"] == "GET, HEAD, DELETE"
    assert answer.headers["cache-control"] == "no-store"


def test_a_crash_is_a_problem_document_and_logs_no_data(tmp_path, monkeypatch, capfd):
    def crash(*_, **keywords):
        raise RuntimeError("salary 98765")

    async def post(app):
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            return await http.post("/fit?dataset_id=d", json=[1], headers={"X-Request-Id": "r-1"})

    monkeypatch.setattr("zscale.registry.publishing.fit_source", crash)
    answer = asyncio.run(post(create_app(database=tmp_path / "zscale.db")))
    refused(answer, 500, "internal_error", "r-1")
    logged = capfd.readouterr().out
    assert json.loads(logged)["exception"] == "RuntimeError"
    assert "98765" not in logged + answer.text


def test_a_request_id_is_echoed_if_it_is_plain_and_else_made(dataset):
    def answered(request_id):
        return dataset.http.get("/healthz", headers={"X-Request-Id": request_id}).headers[
            "x-request-id"
        ]

    assert answered("trace-1") == "trace-1"
    assert answered('"quoted" text').isalnum()


def test_warnings_ride_in_headers_where_the_format_has_no_place(dataset):
    dataset.fit({"größe\r\nX: y": [0, 2]})
    headers = ok(dataset.upload("/transform", npy([1e6]), NPY)).headers
    assert headers["zscale-warnings"] == "far_from_center"
    assert "größe" in json.loads(headers["zscale-warning-details"])[0]["message"]


def test_a_gzipped_request_gets_a_gzipped_answer_if_it_accepts_one(dataset):
    dataset.fit([0, 2])
    packed, headers = gzip.compress(b"[2]"), {"Content-Encoding": "gzip"}
    answer = ok(dataset.upload("/transform", packed, headers))
    assert (answer.headers["content-encoding"], answer.json()["data"]) == ("gzip", [1])
    for sent, own in ((packed, headers | {"Accept-Encoding": "gzip;q=0"}), (b"[2]", {})):
        assert "content-encoding" not in ok(dataset.upload("/transform", sent, own)).headers


def test_a_form_carries_a_file_and_options(dataset):
    data = np.arange(600_000.0).reshape(-1, 2)
    fields = {"dataset_id": dataset.id, "columns": ["größe", "b"], "ddof": "1"}
    fitted = ok(dataset.http.post("/fit", data=fields, files={"file": npy(data)})).json()
    assert (fitted["features"], fitted["statistics"]["mean"]) == (
        ["größe", "b"],
        [299_999, 300_000],
    )
    refused(
        dataset.http.post("/fit", data=fields, files={"upload": b"1\n"}),
        422,
        "invalid_option",
        "'file'",
    )
    refused(
        dataset.http.post("/fit", data=fields, files=[("file", b"1\n")] * 2),
        422,
        "invalid_option",
        "two",
    )


@pytest.mark.parametrize(
    ("boundary", "body"),
    [
        ("", b"--b\r\n"),
        ("; boundary=b", b"no form at all"),
        ("; boundary=b", b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\nn\n1\n2'),
    ],
)
def test_a_broken_form_is_unreadable(dataset, boundary, body):
    refused(
        dataset.upload("/fit", body, {"Content-Type": f"multipart/form-data{boundary}"}),
        400,
        "unreadable",
    )


def test_a_small_body_is_answered_as_one_that_needs_a_thread(dataset):
    dataset.fit({"a": [0, 3], "b": [1, 2]})
    for data in ([[0.1, 2]], [{"b": 1, "a": None}], [[1, "x"]], [[1e308, 1]], [[1]]):
        body = json.dumps({"data": data, "gamma": 7})
        quick, threaded = (
            dataset.upload("/transform", body + padding, {"Content-Type": "application/json"})
            for padding in ("", " " * 2**21)
        )
        assert (quick.status_code, quick.content) == (threaded.status_code, threaded.content)


def test_metrics_are_labelled_by_route_and_never_by_dataset(dataset):
    dataset.fit([0, 2])
    dataset.describe()
    dataset.http.get(f"/{dataset.id}")
    text = ok(dataset.http.get("/metrics")).text
    assert 'duration_seconds_bucket{le="0.001",method="GET",route="/datasets/{dataset_id}"}' in text
    assert dataset.id not in text


@pytest.mark.parametrize("rows", [2, 200_000])
@pytest.mark.parametrize("accept", formats.FORMATS, ids=lambda each: each.name)
def test_npy_is_answered_in_any_format(dataset, accept, rows):
    values = np.tile([[0.0, 4.0], [2.0, 0.0]], (rows // 2, 1))
    dataset.fit(values[:2])
    scaled = ok(dataset.upload("/transform", npy(values), NPY | {"Accept": accept.media_type}))
    headers = {"Content-Type": accept.media_type, "Accept": NPY["Content-Type"]}
    assert ok(dataset.upload("/inverse", scaled.content, headers)).content == npy(values)


def test_pipelined_requests_are_answered_in_order_before_the_connection_closes(service):
    request = "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Request-Id: {}\r\n{}\r\n"
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as caller:
        caller.sendall(
            (request.format("a", "") + request.format("b", "Connection: close\r\n")).encode()
        )
        answers = b"".join(iter(lambda: caller.recv(4096), b""))
    assert re.findall(rb"x-request-id: (\w)", answers) == [b"a", b"b"]
    assert answers.endswith(b"}")


def test_a_caller_that_closes_its_sending_half_still_gets_a_quick_answer(service):
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as caller:
        caller.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        caller.shutdown(socket.SHUT_WR)
        assert caller.makefile("rb").read().startswith(b"HTTP/1.1 200")


def test_a_body_is_whole_whether_its_pieces_arrive_together_or_apart(service, dataset):
    dataset.fit([0, 2])
    body = json.dumps({"dataset_id": dataset.id, "data": [3, 5]}).encode()
    chunks = [b"1\r\n%c\r\n" % byte for byte in body]
    head = b"POST /transform HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n"
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as caller:
        caller.sendall(head + b"Connection: close\r\n\r\n" + chunks[0])
        for piece in (b"".join(chunks[1:-1]), chunks[-1], b"0\r\n\r\n"):
            ok(service.http.get("/healthz"))  # by now the service has read what was sent
            caller.sendall(piece)
        answer = caller.makefile("rb").read().partition(b"\r\n\r\n")[2]
    assert json.loads(answer)["data"] == [2, 4]
