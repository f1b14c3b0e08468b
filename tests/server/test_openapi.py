import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from tests.serving import Service, ok
from zscale.server.routes import OPERATIONS

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("openapi") / "zscale.db") as running:
        yield running


@pytest.fixture(scope="module")
def api(service):
    return schemathesis.openapi.from_url(f"{service.url}/openapi.json")


def in_the_order_of_the_docs(document):
    tags = [tag["name"] for tag in document["tags"]]
    operations = [
        (method, path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]
    return sorted(operations, key=lambda each: tags.index(each[2]["tags"][0]))


def test_the_examples_run_from_top_to_bottom_twice_and_answer_within_their_schemas(service, api):
    document, without_example = ok(service.http.get("/openapi.json")).json(), set()
    for method, path, operation in 2 * in_the_order_of_the_docs(document):
        if operation["operationId"] in ("report_traffic", "report_summary"):
            continue  # they need the monitor that the example before has deleted, and a real digest
        if any(each.get("required") and "example" not in each for each in operation["parameters"]):
            without_example.add(operation["operationId"])
            continue
        examples = {"path": {}, "query": {}}
        for parameter in operation["parameters"]:
            if "example" in parameter:
                examples[parameter["in"]][parameter["name"]] = parameter["example"]
        content = operation.get("requestBody", {"content": {"application/json": {}}})["content"]
        answer = service.http.request(
            method,
            path.format(**examples["path"]),
            params=examples["query"],
            json=content["application/json"].get("example"),
        )
        api[path][method].validate_response(ok(answer))
    assert without_example == {"delete_version", "delete_partition"}  # no name works twice


@pytest.mark.slow
@pytest.mark.parametrize(
    "route", [route for route in OPERATIONS if route.tag], ids=lambda r: f"{r.method} {r.path}"
)
@pytest.mark.parametrize("mode", GenerationMode)
def test_no_request_gets_a_500_or_an_answer_outside_the_schema(service, api, route, mode):
    if mode is GenerationMode.NEGATIVE and route.options is None:
        mode = GenerationMode.POSITIVE  # nothing about it can be wrong
    service.dataset("demo").fit([[0, 1], [2, 5]], quantiles=True)

    @given(api[route.path][route.method].as_strategy(generation_mode=mode), st.booleans())
    @settings(max_examples=10, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    def check(case, on_a_real_dataset):
        for part in (case.path_parameters, case.query, case.body):
            if on_a_real_dataset and isinstance(part, dict) and "dataset_id" in part:
                part["dataset_id"] = "demo"
        case.call_and_validate(checks=CHECKS)

    check()


def test_the_options_of_a_fit_are_grouped_with_the_common_ones_first(service):
    parameters = ok(service.http.get("/openapi.json")).json()["paths"]["/fit"]["post"]["parameters"]
    described = {each["name"]: each["description"] for each in parameters}
    assert list(described)[:4] == ["dataset_id", "features", "exclude", "method"]
    assert described["encoding"].startswith("*Reading files.* ")
