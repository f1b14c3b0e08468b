import socket

from tests.serving import Service, ok, refused, warning_codes
from tests.system.processes import bearer, eventually, output_of


def test_logs_are_json_lines_that_hold_no_value_key_or_password(new_database):
    database = new_database("postgresql").replace("@", ":private-password@")
    key = output_of("keys", "create", "team", "--write", "risk.*", database=database)
    with Service(database, admin_key="private-admin-key") as service:
        http, dataset = service.http, service.dataset("risk.loans")
        http.headers.update(bearer(key))
        dataset.fit([{"private column": 987654321.5}, {"private column": 987654323.5}])
        wrong = dataset.post("/transform", [{"private column": "private text"}])
        refused(wrong, 422, "invalid_data", "private text")
        ok(dataset.upload("/transform", b"private column\n987654321.5\n", gamma=987654321))
        refused(
            dataset.upload("/fit", b'{"private', {"Content-Type": "application/json"}),
            400,
            "unreadable",
        )
        refused(http.get("/datasets", headers=bearer("private-wrong-key")), 401, "unauthorized")
        refused(http.get("/private?private=1"), 404, "not_found")
        with socket.create_connection(("127.0.0.1", service.port), timeout=60) as caller:
            caller.sendall(b"private and not HTTP\r\n\r\n")
            assert caller.recv(12) == b"HTTP/1.1 400"
        ok(http.get("/datasets", headers=bearer("private-admin-key") | {"X-Request-Id": "last"}))
        eventually(lambda: '"last"' in service.output)

        for secret in ("private", "98765432", key):
            assert secret not in service.output
        assert all({"event", "level", "time"} <= line.keys() for line in service.log)
        requests = {line["request_id"]: line for line in service.log if line["event"] == "request"}
        assert [line["status"] for line in requests.values()] == [200, 422, 200, 400, 401, 404, 200]
        line = requests[wrong.headers["x-request-id"]]
        assert (line["route"], line["key"]) == ("/transform", "team")
        assert line["code"] == wrong.json()["code"]


def test_a_request_s_line_has_its_version_and_warnings(service, dataset):
    answers = [
        dataset.post("/fit", [[0, 5], [2, 5]]),
        dataset.post("/transform", [[1e9, 5]]),
        dataset.post("/inverse", [[1, 0]]),
    ]
    ids = [ok(answer).headers["x-request-id"] for answer in answers]
    eventually(lambda: ids[-1] in service.output)
    lines = [line for line in service.log if line.get("request_id") in ids]
    fitted, scaled, restored = (warning_codes(answer.json()) for answer in answers)
    assert (fitted, bool(scaled), restored) == (["constant_feature"], True, [])
    logged = [(line["version"], line.get("warnings")) for line in lines]
    assert logged == [(1, fitted), (1, scaled), (1, None)]
