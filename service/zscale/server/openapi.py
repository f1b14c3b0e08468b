"""The OpenAPI document, made from the table of routes and the models that parse their options."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from inspect import getdoc
from typing import Any

from pydantic import TypeAdapter

from zscale.formats.media import FORMATS, JSON
from zscale.server.access import Need
from zscale.server.problems import PROBLEM_TYPE
from zscale.server.route import Route, Takes
from zscale.server.schemas import Problem

Schema = dict[str, Any]

_INTRODUCTION = """
Fit per-feature statistics once, under a dataset id, and get the same numbers everywhere.

    transform:  y = gamma * (x - center) / scale + beta
    inverse:    x = (y - beta) / gamma * scale + center

Options are fields of a JSON body, or query parameters beside any body. The examples work on the
dataset `demo`, so run that of `/fit` first.
"""
_BINARY = {"type": "string", "format": "binary"}
_DATA = {
    "type": ["array", "object"],
    "description": "Rows, records, one record, an object of columns, a flat list or a tensor.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For 24 hours, a repeat of the request with this key gets the first answer.",
    "schema": {"type": "string"},
}


def openapi(routes: Sequence[Route]) -> Schema:
    documented = [route for route in routes if route.tag]
    answers = {Problem, *(route.answers for route in documented if route.answers)}
    references, definitions = TypeAdapter.json_schemas(
        [(answer, "serialization", TypeAdapter(answer)) for answer in answers],
        ref_template="#/components/schemas/{model}",
    )
    schemas = {answer: references[answer, "serialization"] for answer in answers}
    paths: dict[str, Schema] = {}
    for route in documented:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "zscale", "version": version("zscale"), "description": _INTRODUCTION},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[Any, Schema]) -> Schema:
    summary, _, description = (getdoc(route.handler) or "").partition("\n\n")
    content = {JSON.media_type: {"schema": schemas[route.answers]}} if route.answers else {}
    for media_type in route.other_answers:
        content.setdefault(media_type, {"schema": _BINARY})
    success = {"200": {"description": "Done.", "content": content}}
    failure = {"description": "A problem.", "content": {PROBLEM_TYPE: {"schema": schemas[Problem]}}}
    options = _options(route)
    operation = {
        "operationId": route.handler.__name__,
        "tags": [route.tag],
        "summary": summary,
        "description": description,
        "parameters": _parameters(route, options),
        "responses": {
            **(success if content else {"204": {"description": "Done."}}),
            "4XX": failure,
            "5XX": failure,
        },
    }
    if route.need is not Need.NOTHING:
        operation["security"] = [{}, {"key": []}]
    if route.takes is not Takes.NOTHING:
        operation["requestBody"] = {"required": True, "content": _bodies(route, options)}
    return operation


def _options(route: Route) -> Schema:
    if route.options is None:
        return {"properties": {}}
    schema = route.options.model_json_schema()
    for option in schema["properties"].values():
        option.pop("title", None)
        if option.get("default", ...) is None:
            del option["default"]
    return schema


def _parameters(route: Route, options: Schema) -> list[Schema]:
    in_path, example = _path_names(route), _example(route)
    parameters = []
    for name, option in options["properties"].items():
        if name not in in_path and (route.takes is Takes.OPTIONS or name in ("index", "warnings")):
            continue
        # Swagger UI would send a default as if it had been given, and contradict the body.
        schema = {
            key: part for key, part in option.items() if key not in ("default", "description")
        }
        if forms := [form for form in schema.pop("anyOf", []) if form != {"type": "null"}]:
            schema |= forms[0] if len(forms) == 1 else {"anyOf": forms}
        default = f" Default: `{option['default']}`." if "default" in option else ""
        is_required = route.takes is Takes.NOTHING and name in options.get("required", ())
        parameter = {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in in_path or is_required,
            "description": option.get("description", "") + default,
            "schema": {"type": "string"} if schema.get("type") == "object" else schema,
        }
        if name in example and (name in in_path or route.takes is Takes.NOTHING):
            parameter["example"] = example[name]
        parameters.append(parameter)
    return [*parameters, _IDEMPOTENCY_KEY] if route.need is Need.WRITE else parameters


def _bodies(route: Route, options: Schema) -> Schema:
    in_path = _path_names(route)
    fields = {name: option for name, option in options["properties"].items() if name not in in_path}
    required = [name for name in options.get("required", ()) if name not in in_path]
    if route.takes is not Takes.OPTIONS:
        fields, required = {"data": _DATA, **fields}, [*required, "data"]
    schema = {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }
    example = {name: value for name, value in _example(route).items() if name not in in_path}
    bodies: Schema = {JSON.media_type: {"schema": schema, "example": example}}
    if route.takes is not Takes.OPTIONS:
        bodies |= {each.media_type: {"schema": _BINARY} for each in FORMATS if each is not JSON}
        form = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
        bodies["multipart/form-data"] = {"schema": form}
    return bodies


def _example(route: Route) -> Schema:
    dataset = {"dataset_id": "demo"} if route.need in (Need.READ, Need.WRITE) else {}
    return {**dataset, **route.example}


def _path_names(route: Route) -> list[str]:
    return re.findall(r"\{(\w+)", route.path)
