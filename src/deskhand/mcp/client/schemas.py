"""Checks arguments against another server's schema, and that schema itself."""

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import UnknownType, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

Schema = dict[str, Any]


def with_defaults(schema: Schema, args: dict[str, Any]) -> dict[str, Any]:
    """Schemas made from zod call an argument required although it has a default."""
    properties = schema.get("properties") or {}
    required = ((name, properties.get(name)) for name in schema.get("required") or ())
    return {
        name: part["default"] for name, part in required if isinstance(part, dict) and "default" in part
    } | args


def argument_faults(schema: Schema, args: Any) -> str:
    """Empty also when the schema cannot be applied: then the server is the judge."""
    try:
        # An empty registry, or a `$ref` to an address would be fetched.
        errors = _dialect(schema)(schema, registry=Registry()).iter_errors(args)
        return "; ".join(map(_worded, itertools.islice(errors, 10)))
    except (Unresolvable, UnknownType, re.error, RecursionError, TypeError, AttributeError):
        return ""


def schema_fault(schema: Schema) -> str:
    """Why no arguments could be checked against this schema, if so."""
    try:
        # Formats are left out: patterns are JavaScript's, which Python may not compile.
        _dialect(schema).check_schema(schema, format_checker=None)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        return _worded(error)
    except Unresolvable as error:
        return f"a $ref leads nowhere: {error.ref}"
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        for name in schema.get("required", ()):
            if name not in schema.get("properties", ()):
                return f"{name} is required, but not allowed"
    return ""


def _dialect(schema: Schema) -> Any:
    return validators.validator_for(schema, default=Draft202012Validator)


def _references(value: Any) -> Iterator[str]:
    parts: Iterable[Any] = value if isinstance(value, list) else ()
    if isinstance(value, dict):
        parts = value.values()
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
    for part in parts:
        yield from _references(part)


def _worded(error: ValidationError | SchemaError) -> str:
    """The rejected value is left out, as it may be huge or secret."""
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error.absolute_path)
    what = error.message.replace(repr(error.instance), "the value", 1)[:300]
    return f"{place}: {what}" if place else what
