"""Reads a call's arguments as they were meant, where a client has sent them in another JSON type.

Clients send lists, objects, numbers and booleans as strings that hold JSON (anthropics/claude-code#24597,
QwenLM/qwen-code#379), and null for what they mean to leave out. The tool's schema tells what was meant.
A value that the schema takes as text is never changed, and what still does not fit is the gate's to refuse.
"""

from typing import Any

from pydantic_core import from_json

from deskhand.gate.tool import Data
from deskhand.mcp.server.protocol import INVALID_PARAMS, ProtocolError, as_object

MAX_SCHEMA_DEPTH = 20  # Deeper values stay as they are.

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null", "": "null"}
_JSON_TYPES = {
    dict: {"object"},
    list: {"array"},
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
}


def fit_arguments(arguments: Any, schema: Data) -> Data:
    """Return the `arguments` of `tools/call` in the types of the tool's input schema."""
    if isinstance(arguments, str):
        arguments = _decode(arguments, {"object"})
    # PHP and Lua write an empty object as an empty list.
    if arguments is None or (arguments == [] and not schema.get("required")):
        return {}
    if not isinstance(arguments, dict):
        raise ProtocolError(INVALID_PARAMS, 'arguments must be an object, such as {"path": "notes.txt"}')
    return _fit_object(arguments, schema, schema, 0)


def _fit(value: Any, schema: Any, root: Data, depth: int) -> Any:
    """Return one value in the type that its schema names, and so for all that it holds."""
    options = _options(schema, root)
    types = _types(options)
    if not types or depth > MAX_SCHEMA_DEPTH:
        return value
    if isinstance(value, str) and "string" not in types:
        value = _decode(value, types)
    if value == [] and "object" in types and "array" not in types:
        return {}
    if isinstance(value, dict) and (only := _only_option("object", options)):
        return _fit_object(value, only, root, depth)
    if isinstance(value, list) and (only := _only_option("array", options)):
        return [_fit(item, only.get("items"), root, depth + 1) for item in value]
    return value


def _fit_object(members: Data, schema: Data, root: Data, depth: int) -> Data:
    """Fit each member of an object, and leave out the optional ones that are null but may not be."""
    properties, required = as_object(schema.get("properties")), schema.get("required")
    fitted = {}
    for name, given in members.items():
        value = _fit(given, properties.get(name, schema.get("additionalProperties")), root, depth + 1)
        is_optional = name in properties and not (isinstance(required, list) and name in required)
        if value is not None or not is_optional or _takes_null(properties[name], root):
            fitted[name] = value
    return fitted


def _decode(text: str, types: set[str]) -> Any:
    """Return the JSON value in a string if it is null or has one of the types, and otherwise the string."""
    try:
        value = from_json(_PYTHON_WORDS.get(text.strip(), text), allow_inf_nan=False)
    except ValueError:
        return text
    return value if value is None or types & _JSON_TYPES.get(type(value), set()) else text


def _options(schema: Any, root: Data) -> list[Data]:
    """Return the alternatives that a schema allows, with its references followed."""
    options, waiting, followed = [], [schema], set()
    while waiting:
        option = as_object(waiting.pop())
        choices = option.get("anyOf") or option.get("oneOf")
        if isinstance(reference := option.get("$ref"), str):
            if reference not in followed:
                followed.add(reference)
                waiting.append(_look_up(reference, root))
        elif isinstance(choices, list) and "type" not in option:
            waiting += choices
        else:
            options.append(option)
    return options


def _look_up(reference: str, root: Data) -> Any:
    """Return the part of a schema that a reference such as `#/$defs/Move` names, or None."""
    part: Any = root
    for name in reference.split("/"):
        part = root if name == "#" else as_object(part).get(name)
    return part


def _types(options: list[Data]) -> set[str]:
    """Return the JSON types that the alternatives name. An empty set means that any type will do."""
    types: set[str] = set()
    for option in options:
        if not (named := option.get("type")):
            return set()
        types.update(map(str, named) if isinstance(named, list) else [str(named)])
    return types


def _only_option(kind: str, options: list[Data]) -> Data | None:
    """Return the one alternative of a type. With several, it is not plain which one is meant."""
    matching = [option for option in options if kind in _types([option])]
    return matching[0] if len(matching) == 1 else None


def _takes_null(schema: Any, root: Data) -> bool:
    types = _types(_options(schema, root))
    return not types or "null" in types
