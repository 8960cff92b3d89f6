"""Writes a tool's input schema in the part of JSON Schema that every model provider accepts.

Clients pass schemas on as they are, and one that is refused fails each request of the whole chat. Gemini
is the strictest: it refuses references (google-gemini/gemini-cli#13326), exclusive bounds
(danny-avila/LibreChat#13845) and values that have no type (google-gemini/gemini-cli#6632).
"""

from typing import Any

_ANY_VALUE = [
    *({"type": kind} for kind in ("object", "string", "number", "boolean")),
    {"type": "array", "items": {"type": "object"}},
]
_INCLUSIVE_BOUNDS = {"exclusiveMinimum": ("minimum", 1), "exclusiveMaximum": ("maximum", -1)}


def portable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema to show to a client. Arguments are still checked against the tool's signature."""
    if "$defs" in schema:
        from deskhand.models.schemas import plain_schema

        schema = plain_schema(schema)
    return _portable(schema)


def _portable(schema: dict[str, Any]) -> dict[str, Any]:
    node = dict(schema)
    for exclusive, (inclusive, step) in _INCLUSIVE_BOUNDS.items():
        if exclusive in node:
            node[inclusive] = node.pop(exclusive) + (step if node.get("type") == "integer" else 0)
    if "properties" in node:
        node["properties"] = {name: _portable(member) for name, member in node["properties"].items()}
    if "anyOf" in node:
        node["anyOf"] = list(map(_portable, node["anyOf"]))
    elif not node.keys() & {"type", "enum", "const", "oneOf", "allOf"}:
        node["anyOf"] = _ANY_VALUE
    if node.get("type") == "array":
        node["items"] = _portable(node.get("items") or {})
    if isinstance(node.get("additionalProperties"), dict):
        node["additionalProperties"] = _portable(node["additionalProperties"])
    return node
