"""Schemas of kinds that other servers' tools have."""

import pytest

from deskhand.mcp.server.arguments import fit_arguments

LIST = {"type": "array", "items": {"type": "number"}}


@pytest.mark.parametrize(
    ("schema", "given", "meant"),
    [
        ({"anyOf": [LIST, {"type": "null"}]}, '["1.5", 2]', [1.5, 2]),
        ({"anyOf": [LIST, {"type": "string"}]}, "[1]", "[1]"),
        ({"type": ["integer", "null"]}, None, None),
        ({"type": "integer"}, "true", "true"),
        ({"type": "number"}, "NaN", "NaN"),
        ({"type": "boolean"}, " false ", False),
        ({"$ref": "#/definitions/list"}, "[1]", [1]),
        ({"$ref": "#/definitions/circle"}, "[1]", "[1]"),
        ({"$ref": "https://other.example/schema"}, "[1]", "[1]"),
        ({}, "[1]", "[1]"),
        (True, None, None),
    ],
)
def test_a_value_changes_only_to_a_type_that_its_schema_names(schema, given, meant):
    definitions = {"list": LIST, "circle": {"$ref": "#/definitions/circle"}}
    fitted = fit_arguments({"value": given}, {"properties": {"value": schema}, "definitions": definitions})
    assert repr(fitted) == repr({"value": meant})


def test_null_is_left_out_only_for_a_known_optional_argument():
    schema = {"properties": {"needed": LIST, "optional": LIST}, "required": ["needed"]}
    given = dict.fromkeys(("needed", "optional", "unknown"))
    assert fit_arguments(given, schema) == {"needed": None, "unknown": None}
