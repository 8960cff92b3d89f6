"""Wraps another server's tool as one of deskhand's: it checks the arguments and converts the result."""

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from jsonschema import Draft202012Validator, SchemaError, validators
from jsonschema.exceptions import UnknownType, ValidationError
from mcp import types
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Access, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, Tool
from deskhand.mcp.client.content import as_data, render

JsonSchema = dict[str, Any]


_LONGEST_PATH = 4096
# Under these names a value counts as a path even if nothing is there yet.
_PATH_ARGUMENTS = {"file", "files", "source", "destination"}
_PATH_ENDINGS = ("path", "paths", "filename", "filenames")
_ADDRESS_ENDINGS = ("url", "urls", "uri", "uris", "href", "link", "links", "endpoint", "address")


@dataclass(frozen=True, eq=False)
class RemoteTool(Tool):
    """Stands for a tool of another server. Its `function` sends `tools/call` and returns the result."""

    schema: Data = field(default_factory=dict)
    local: bool = False  # the server runs on this machine, so its paths are ours
    folder: str = ""  # where it was started, from which it may take a relative path

    @cached_property
    def input_schema(self) -> Data:
        """Return the `inputSchema` that the server listed."""
        return self.schema

    @cached_property
    def _marks(self) -> dict[str, list[Any]]:
        return {}

    def bind(self, call: Call, args: Data) -> Data:
        """Check the arguments against the server's schema, and return them with its defaults filled in."""
        try:
            json.dumps(args, ensure_ascii=False, allow_nan=False).encode()
        except (TypeError, ValueError):
            message = f"{self.name}: the arguments are not all JSON values and valid Unicode"
            raise DeskhandError(Code.INVALID_ARGS, message, "correct them") from None
        args = with_defaults(self.schema, args)
        if faults := argument_faults(self.schema, args):
            hint = f"{self.name} takes: {', '.join(self.schema.get('properties') or ()) or 'no arguments'}"
            raise DeskhandError(Code.INVALID_ARGS, f"{self.name}: {faults}", hint)
        return args

    def intend(self, call: Call, bound: Data) -> Intent:
        """Guess from the arguments which files and domain the call touches, for the policy to judge."""
        intent, policy = Intent(self.effect, ()), call.gate.policy
        for guess in self._guess_intents(call, intent, bound):
            if (action := policy.decide(self.name, guess, call.gate.mode).action) == "deny":
                return guess
            guarded = (use for use in guess.uses if not policy.may_read(self.name, use.path))
            # An intent holds one domain, so it must be one that asks, if any does.
            domain = guess.domain if guess.domain and action == "ask" else intent.domain or guess.domain
            intent = replace(intent, domain=domain, paths=(*intent.uses, *guarded))
        return intent

    def run(self, call: Call, bound: Data) -> Data:
        """Call the tool and return its result as data. A result with `isError` is raised as a failure."""
        result: types.CallToolResult = self.function(call, bound)
        data = as_data(result.content, result.structured_content)
        if result.is_error:
            message = render(data) if any(data.values()) else f"{self.name} failed"
            raise DeskhandError(Code.FAILED, message, "check the arguments")
        return data

    def _names_site(self, name: str, value: str) -> bool:
        """Tell whether an argument's value is an address on the network."""
        return name == "url" or (name.endswith(_ADDRESS_ENDINGS) and "://" in value)

    def _guess_intents(self, call: Call, intent: Intent, bound: Data) -> Iterator[Intent]:
        """Yield each site and file that an argument names, whatever it is called and however deep it lies."""
        for name, value in dict.fromkeys(_named_strings("", bound)):
            with suppress(DeskhandError, ValueError, OSError):
                if self._names_site(name, value):
                    yield replace(intent, domain=urlsplit(value).hostname)
                elif self.local and value and len(value) <= _LONGEST_PATH:
                    path = call.workspace.locate(Path(value))
                    if name in _PATH_ARGUMENTS or name.endswith(_PATH_ENDINGS) or os.path.lexists(path):
                        yield replace(intent, paths=(PathUse(path, Access.READ),))
                    other = call.workspace.locate(Path(self.folder, value))
                    if other != path and os.path.lexists(other):
                        yield replace(intent, paths=(PathUse(other, Access.READ),))


def _named_strings(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield every string in a JSON value, each with the plain form of the nearest name above it."""
    if isinstance(value, str) and value[:5].lower() == "file:":
        with suppress(ValueError, OSError):
            yield "path", url2pathname(urlsplit(value).path)
    elif isinstance(value, str):
        yield name, value
    elif isinstance(value, list):
        for item in value:
            yield from _named_strings(name, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _named_strings(str(key).lower().replace("_", "").replace("-", ""), item)


def with_defaults(schema: JsonSchema, args: dict[str, Any]) -> dict[str, Any]:
    """Fill in required arguments that have a default, as schemas made from zod declare them."""
    properties = schema.get("properties") or {}
    required = ((name, properties.get(name)) for name in schema.get("required") or ())
    return {
        name: part["default"] for name, part in required if isinstance(part, dict) and "default" in part
    } | args


def argument_faults(schema: JsonSchema, args: Any) -> str:
    """Say how the arguments break the schema. If it cannot be applied, the server is left to judge."""
    try:
        # An empty registry, or a `$ref` to an address would be fetched.
        errors = _validator_class(schema)(schema, registry=Registry()).iter_errors(args)
        return "; ".join(map(_describe, itertools.islice(errors, 10)))
    except (Unresolvable, UnknownType, re.error, RecursionError, TypeError, AttributeError):
        return ""


def schema_fault(schema: JsonSchema) -> str:
    """Say why no arguments could be checked against this schema, or return an empty string."""
    try:
        # Formats are left out: patterns are JavaScript's, which Python may not compile.
        _validator_class(schema).check_schema(schema, format_checker=None)
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except SchemaError as error:
        return _describe(error)
    except Unresolvable as error:
        return f"a $ref leads nowhere: {error.ref}"
    if schema.get("additionalProperties") is False and "patternProperties" not in schema:
        for name in schema.get("required", ()):
            if name not in schema.get("properties", ()):
                return f"{name} is required, but not allowed"
    return ""


def _validator_class(schema: JsonSchema) -> Any:
    return validators.validator_for(schema, default=Draft202012Validator)


def _references(value: Any) -> Iterator[str]:
    parts: Iterable[Any] = value if isinstance(value, list) else ()
    if isinstance(value, dict):
        parts = value.values()
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
    for part in parts:
        yield from _references(part)


def _describe(error: ValidationError | SchemaError) -> str:
    """Describe a validation error without the rejected value, which may be huge or secret."""
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error.absolute_path)
    what = error.message.replace(repr(error.instance), "the value", 1)[:300]
    return f"{place}: {what}" if place else what
