"""Repairs the `inputSchema` of another server's tool, which is often written by hand."""

import json
from contextlib import suppress
from typing import Any

_TYPES = {
    **{name: name for name in ("object", "array", "string", "integer", "number", "boolean", "null")},
    "dict": "object",
    "list": "array",
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
}
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def repair_input_schema(schema: Any) -> Any:
    """Return a tool's schema as one of an object with `properties`, unless it means something else."""
    if isinstance(schema, str):
        with suppress(ValueError, RecursionError):
            schema = json.loads(schema)
    if not schema or schema is True:
        schema = {}
    if not isinstance(schema, dict):
        return schema
    repaired = {"type": "object", "properties": {}} | _repair(schema)
    if isinstance(repaired["type"], list) and "object" in repaired["type"]:
        repaired["type"] = "object"
    return repaired


def _repair(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_repair(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    repaired = {
        key: value for key, value in schema.items() if value is not None or key in ("const", "default")
    }
    for key in repaired.keys() & _SCHEMAS:
        repaired[key] = _repair(repaired[key])
    for key in repaired.keys() & _NAMED_SCHEMAS:
        named = repaired[key] or {}  # PHP and Lua write an empty object as []
        if isinstance(named, dict):
            repaired[key] = {name: _repair(_as_schema(part)) for name, part in named.items()}
    if "type" in repaired:
        repaired["type"] = _type(repaired["type"])
    repaired["required"] = _required(schema)
    return {key: value for key, value in repaired.items() if value or key not in ("type", "required")}


def _as_schema(part: Any) -> Any:
    """Return a property's schema, which may be given as null, as true or as the name of a type."""
    if isinstance(part, str):
        return {"type": part}
    return {} if part is None or part is True or part == [] else part


def _type(given: Any) -> str | list[str] | None:
    """Return a `type` in JSON Schema's words, or None for one such as `any`, which allows all."""
    known = [_TYPES.get(str(name).lower(), "") for name in (given if isinstance(given, list) else [given])]
    if not all(known):
        return None
    return known if isinstance(given, list) else known[0]


def _required(schema: dict[str, Any]) -> list[str]:
    """List the required properties, also those that say so themselves, as draft 3 has it."""
    given, properties = schema.get("required"), schema.get("properties")
    names = [name for name in (given if isinstance(given, list) else [given]) if isinstance(name, str)]
    if isinstance(properties, dict):
        names += [
            name for name, it in properties.items() if isinstance(it, dict) and it.get("required") is True
        ]
    return list(dict.fromkeys(names))
