"""The OpenAPI document, made from the routes' declarations and their options' models."""

import re
from inspect import getdoc
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from zscale.io.formats import FORMATS, JSON, WORKBOOKS
from zscale.options.sections import in_sections
from zscale.server.access import Permission
from zscale.server.jobs.job import BodyKind
from zscale.server.pipeline import Operation
from zscale.server.response import PROBLEM_TYPE
from zscale.server.routes import OPERATIONS
from zscale.server.schemas import Problem

Schema = dict[str, Any]

INTRODUCTION = """
Fit per-feature statistics once, under a dataset id, and get the same numbers everywhere.

    transform:  y = gamma * (x - center) / scale + beta
    inverse:    x = (y - beta) / gamma * scale + center

Options are fields of a JSON body, or query parameters beside any body. The examples work on the
dataset `demo`, from top to bottom: the first makes it, and the last deletes it. Reporting traffic
needs a monitor, so try that before the monitor is deleted.
"""
_DOCUMENTED = [operation for operation in OPERATIONS if operation.tag]
_BINARY = {"type": "string", "format": "binary"}
_DATA = {
    "anyOf": [{"type": "array", "items": {}}, {"type": "object", "additionalProperties": True}],
    "description": "Rows, records, one record, an object of columns, a flat list or a tensor.",
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "For 24 hours, a repeat of the request with this key gets the first answer.",
    "schema": {"type": "string"},
}

_IF_NONE_MATCH = {
    "name": "If-None-Match",
    "in": "header",
    "description": "The `ETag` of an earlier answer. If this one would be the same, it is a 304.",
    "schema": {"type": "string"},
}


def document_of(app: FastAPI) -> Schema:
    """FastAPI's document of the routes that a user added to `app`, with zscale's added to it."""
    cached = app.openapi_schema
    document = FastAPI.openapi(app)
    if document is not cached:
        _add_operations(document)
    return document


def _add_operations(document: Schema) -> None:
    components = document.setdefault("components", {})
    taken = components.setdefault("schemas", {})
    references, definitions = _response_schemas(prefix="")
    if not taken.keys().isdisjoint(definitions):  # a user's model has the name of one of ours
        references, definitions = _response_schemas(prefix="zscale.")
    taken |= definitions
    components.setdefault("securitySchemes", {})["key"] = {"type": "http", "scheme": "bearer"}
    paths: dict[str, Schema] = {}
    for operation in _DOCUMENTED:
        methods = paths.setdefault(operation.path, {})
        methods[operation.method.lower()] = _describe(operation, references)
    for path, methods in document["paths"].items():
        paths[path] = methods | paths.get(path, {})  # where both have a route, ours answers
    document["paths"] = paths
    # Without this list, /docs orders its sections by path, and deletes before it transforms.
    tags = {operation.tag: {"name": operation.tag} for operation in _DOCUMENTED}
    document["tags"] = list(
        (tags | {tag["name"]: tag for tag in document.get("tags", ())}).values()
    )


def _response_schemas(prefix: str) -> tuple[dict[Any, Schema], dict[str, Schema]]:
    """A reference for each type of JSON answer, and the named schemas that those refer to."""
    types = {Problem, *(each.json_response for each in _DOCUMENTED if each.json_response)}
    references, definitions = TypeAdapter.json_schemas(
        [(each, "serialization", TypeAdapter(each)) for each in types],
        ref_template=f"#/components/schemas/{prefix}{{model}}",
    )
    return (
        {each: references[each, "serialization"] for each in types},
        # Generators name a class by its title, which is the same for every `Page`.
        {prefix + name: schema | {"title": name} for name, schema in definitions["$defs"].items()},
    )


def _describe(operation: Operation, schemas: dict[Any, Schema]) -> Schema:
    summary, _, description = (getdoc(operation.handler) or "").partition("\n\n")
    content = (
        {JSON.media_type: {"schema": schemas[operation.json_response]}}
        if operation.json_response
        else {}
    )
    for media_type in operation.media_types:
        content.setdefault(media_type, {"schema": _BINARY})
    success = {"200": {"description": "Done.", "content": content}}
    failure = {"description": "A problem.", "content": {PROBLEM_TYPE: {"schema": schemas[Problem]}}}
    options = _options(operation)
    described: Schema = {
        "operationId": operation.handler.__name__,
        "tags": [operation.tag],
        "summary": summary,
        "description": description,
        "parameters": _parameters(operation, options),
        "responses": {
            **(success if content else {"204": {"description": "Done."}}),
            "4XX": failure,
            "5XX": failure,
        },
    }
    if operation.has_etag:
        described["parameters"] = [*described["parameters"], _IF_NONE_MATCH]
        described["responses"]["304"] = {"description": "The `ETag` is still current."}
    if operation.permission is not Permission.PUBLIC:
        described["security"] = [{}, {"key": []}]
    if operation.body_kind is not BodyKind.NONE:
        described["requestBody"] = {"required": True, "content": _bodies(operation, options)}
    return described


def _options(operation: Operation) -> Schema:
    if operation.options is None:
        return {"properties": {}}
    schema = in_body(operation.options.model_json_schema())
    options, schema["properties"] = schema["properties"], {}
    for heading, names in in_sections(options).items():
        for name in names:
            schema["properties"][name] = option = options[name]
            if heading:  # OpenAPI has no sections of parameters, so each names its own
                option["description"] = f"*{heading}.* {option.get('description', '')}".rstrip()
    return schema


def _parameters(operation: Operation, options: Schema) -> list[Schema]:
    in_path, example = _path_names(operation), _example(operation)
    parameters = []
    for name, option in options["properties"].items():
        if name not in in_path and (
            operation.body_kind is BodyKind.OPTIONS or name in ("index", "warnings")
        ):
            continue
        is_required = operation.body_kind is BodyKind.NONE and name in options.get("required", ())
        parameter = {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in in_path or is_required,
            "description": option.get("description", ""),
            "schema": in_query(option),
        }
        if name in example and (name in in_path or operation.body_kind is BodyKind.NONE):
            parameter["example"] = example[name]
        parameters.append(parameter)
    return [*parameters, _IDEMPOTENCY_KEY] if operation.permission.writes else parameters


def _bodies(operation: Operation, options: Schema) -> Schema:
    in_path = _path_names(operation)
    fields = {name: option for name, option in options["properties"].items() if name not in in_path}
    required = [name for name in options.get("required", ()) if name not in in_path]
    if operation.body_kind is not BodyKind.OPTIONS:
        fields, required = {"data": _DATA, **fields}, [*required, "data"]
    schema = {
        "type": "object",
        "properties": fields,
        "required": required,
        "additionalProperties": False,
    }
    example = {name: value for name, value in _example(operation).items() if name not in in_path}
    bodies: Schema = {JSON.media_type: {"schema": schema, "example": example}}
    if operation.body_kind is not BodyKind.OPTIONS:
        others = [each for each in (*FORMATS, *WORKBOOKS) if each is not JSON]
        bodies |= {each.media_type: {"schema": _BINARY} for each in others}
        bodies["application/octet-stream"] = {"schema": _BINARY}  # its content tells its format
        form = {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
        bodies["multipart/form-data"] = {"schema": form}
    return bodies


def _example(operation: Operation) -> Schema:
    dataset = {"dataset_id": "demo"} if operation.permission.is_on_dataset else {}
    return {**dataset, **operation.example}


def _path_names(operation: Operation) -> list[str]:
    return re.findall(r"\{(\w+)", operation.path)


_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_NULL = {"type": "null"}
_TEXT = {"type": "string"}


def in_body(schema: Schema) -> Schema:
    """An option's schema as a field of a JSON body, in a form that client generators accept.

    A generated client would send a default as if it had been given, and so override what a version
    stores. Defaults therefore go in the description.
    """
    schema = {key: part for key, part in schema.items() if key != "title"}
    if (default := schema.pop("default", None)) is not None:
        schema["description"] = f"{schema.get('description', '')} Default: `{default}`.".lstrip()
    if "prefixItems" in schema:  # our tuples are pairs of one type
        schema["items"], *_ = schema.pop("prefixItems")
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = in_body(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: in_body(each) for name, each in schema["properties"].items()}
    if "enum" in schema and "type" not in schema:
        schema["anyOf"] = _one_for_each_type(schema.pop("enum"))
    if "anyOf" in schema:
        forms = map(in_body, schema["anyOf"])
        schema["anyOf"] = [each for form in forms for each in form.get("anyOf", [form])]
    return schema


def in_query(field: Schema) -> Schema:
    """A field of a body as a query parameter, which spells an object as JSON text."""
    schema = {key: part for key, part in field.items() if key != "description"}
    forms: list[Schema] = []
    for form in schema.get("anyOf", [schema]):
        if (spelled := _TEXT if form.get("type") == "object" else form) not in (*forms, _NULL):
            forms.append(spelled)
    return forms[0] if len(forms) == 1 else {"anyOf": forms}


def _one_for_each_type(values: list[Any]) -> list[Schema]:
    """Generators refuse an enumeration of mixed types, such as "mean", "median" and false."""
    return [
        {"type": "boolean", "const": own[0]} if kind is bool else {"type": name, "enum": own}
        for kind, name in _TYPE_NAMES.items()
        if (own := [value for value in values if type(value) is kind])
    ]
