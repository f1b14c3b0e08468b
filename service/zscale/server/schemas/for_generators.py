"""Pydantic's schemas of options, reworded so that generators of clients read them correctly."""

from typing import Any

Schema = dict[str, Any]

_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number"}
_NULL = {"type": "null"}
_TEXT = {"type": "string"}


def in_body(schema: Schema) -> Schema:
    """An option, or a part of one, as a field of a JSON body.

    A generated client would send a default as if it had been given, and so override what a version
    stores. Defaults are therefore told in the description.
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
