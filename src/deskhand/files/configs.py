"""Reads other programs' settings files, in JSON, TOML, YAML or INI, as JSON values."""

import configparser
import json
import math
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, time
from itertools import count
from pathlib import Path
from typing import Any, Literal

from deskhand import text
from deskhand.errors import Code, DeskhandError, cause_of
from deskhand.files.read import read_bytes
from deskhand.i18n import joined, msg

MAX_BYTES = 10_000_000
MAX_YAML_BYTES = 2_000_000
MAX_COMMENTED_JSON_BYTES = 200_000
MAX_RESULT_CHARACTERS = 200_000

Format = Literal["json", "toml", "yaml", "ini"]

_FORMATS: dict[Format, str] = {
    "json": "json jsonc json5 webmanifest code-workspace babelrc eslintrc prettierrc",
    "toml": "toml pipfile",
    "yaml": "yaml yml clang-format",
    "ini": "ini cfg conf env desktop editorconfig gitconfig gitmodules flake8 pylintrc coveragerc npmrc",
}
_TOP = "\0"  # the section of the keys that come before any

_Built = dict[Any, Any]  # by PyYAML's node, the values so far, which aliases share
_YAML_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_YAML_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(\.(?:0|\d*[1-9]))?", re.A)


def format_of(path: Path) -> Format:
    """Return the format that a file's name implies, or raise if it implies none."""
    ending = path.name.rpartition(".")[2].lower()
    for name, endings in _FORMATS.items():
        if ending in endings.split():
            return name
    raise DeskhandError(
        Code.INVALID_ARGS,
        msg("the name {name} does not tell its format", name=path.name),
        msg("pass `format`: json, toml, yaml or ini"),
    )


def read(path: Path, format: Format, key: str | None, encoding: str | None) -> tuple[Any, str]:
    """Return the value at a dotted key, or the whole file's value, and the file's encoding."""
    data = read_bytes(path, MAX_YAML_BYTES if format == "yaml" else MAX_BYTES)
    content = text.read(data, encoding, path.name)
    parsers: dict[str, Callable[[str], Any]] = {
        "json": _load_json,
        "toml": _load_toml,
        "yaml": _load_yaml,
        "ini": _load_ini,
    }
    try:
        value = _value_at(parsers[format](re.sub(r"\r\n?", "\n", content.text)), key or "", path.name)
        room = iter(range(MAX_RESULT_CHARACTERS))
        return _as_json(value, room), content.encoding
    except StopIteration:
        raise DeskhandError(
            Code.LIMIT,
            msg(
                "the values in {name} come to more than {limit:,} characters",
                name=path.name,
                limit=MAX_RESULT_CHARACTERS,
            ),
            msg("ask for a part with `key`; {keys}", keys=_describe_keys(value)),
        ) from None
    except (ValueError, RecursionError) as error:
        cause = msg("it is nested too deeply") if isinstance(error, RecursionError) else cause_of(error, 500)
        raise DeskhandError(
            Code.UNREADABLE,
            msg("{name} is not valid {format}: {cause}", name=path.name, format=format.upper(), cause=cause),
            msg("read_file shows it as text"),
        ) from None


def has_dialect_marks(value: Any) -> bool:
    """Tell whether an INI value holds what some programs would take for quotes or a comment."""
    if isinstance(value, dict | list):
        return any(map(has_dialect_marks, value.values() if isinstance(value, dict) else value))
    return bool(re.search(r"""^["']|\s[#;]""", value or ""))


def _load_json(content: str) -> Any:
    try:
        return json.loads(content)
    except ValueError as error:
        if len(content) > MAX_COMMENTED_JSON_BYTES:
            limit = f"comments and trailing commas are read up to {MAX_COMMENTED_JSON_BYTES:,} characters"
            raise ValueError(f"{error}; {limit}") from None
    import json5  # for comments and trailing commas, as in tsconfig.json; far slower

    try:
        return json5.loads(content)
    except ValueError as error:
        raise ValueError(str(error).replace("<string>:", "line ")) from None


def _load_toml(content: str) -> Any:
    try:
        return tomllib.loads(content)
    except ValueError:
        import tomlkit  # for TOML 1.1; far slower

        try:
            return tomlkit.parse(content).unwrap()
        except tomlkit.exceptions.TOMLKitError as error:  # not all of which are ValueError
            raise ValueError(str(error)) from None


def _load_ini(content: str) -> Any:
    """Parse INI. A key that is repeated, as `extension` is in php.ini, gives the list of its values."""
    parser = configparser.ConfigParser(
        interpolation=None, allow_no_value=True, default_section="", strict=False
    )
    numbers = count()  # Each key gets a number, since the parser would keep only the last of equal ones.
    parser.optionxform = lambda key: f"{key} {next(numbers)}"  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(f"[{_TOP}]\n{content}", "it")
    except (configparser.Error, AttributeError) as error:  # the second: an indented line under a bare key
        cause = re.sub(r"line +(\d+)", lambda found: f"line {int(found[1]) - 1}", str(error))
        raise ValueError(cause.replace(f" in section {_TOP!r}", "")) from None
    sections: dict[str, dict[str, Any]] = {}
    for name in parser.sections():
        values = defaultdict(list)
        for key, value in parser.items(name, raw=True):
            values[key.rpartition(" ")[0]].append(value)
        sections[name] = {key: each if each[1:] else each[0] for key, each in values.items()}
    return sections.pop(_TOP) | sections


def _value_at(value: Any, key: str, name: str) -> Any:
    """Follow a dotted key, such as `server.ports.0`, down into a value."""
    rest = key
    while rest:
        keyed = dict(enumerate(value)) if isinstance(value, list) else value
        children = keyed if isinstance(keyed, dict) else {}
        # A name may hold dots itself, as "editor.fontSize" does.
        fitting = [
            (str(part), child) for part, child in children.items() if f"{rest}.".startswith(f"{part}.")
        ]
        if not fitting:
            raise DeskhandError(
                Code.NOT_FOUND, msg("{name} has no key {key}", name=name, key=key), _describe_keys(value)
            )
        part, value = max(fitting, key=lambda pair: len(pair[0]))
        rest = rest[len(part) + 1 :]
    return value


def _describe_keys(value: Any) -> str:
    if isinstance(value, dict):
        return msg("the keys there are: {keys}", keys=joined(", ", map(str, list(value)[:50])))
    return (
        msg("a list of {count} is there, counted from 0", count=len(value))
        if isinstance(value, list)
        else msg("one value is there")
    )


def _as_json(value: Any, room: Iterator[int]) -> Any:
    """Convert a value to JSON's types, using up `room`, as YAML's aliases can make a small file vast."""
    for _ in range(len(value) + 1 if isinstance(value, str) else 1):
        next(room)
    if isinstance(value, dict):
        return {_as_json(str(name), room): _as_json(item, room) for name, item in value.items()}
    if isinstance(value, list):
        return [_as_json(item, room) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _load_yaml(content: str) -> Any:
    """Parse YAML as its authors mean it. A file of several documents gives a list.

    PyYAML's own loaders read `on` as true, `22:22` as 1342 and `3.10` as 3.1.
    """
    import yaml

    try:
        built: _Built = {}
        documents = [_yaml_value(node, built) for node in yaml.compose_all(content, yaml.BaseLoader)]
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).replace('in "<unicode string>", ', "at ").split())) from None
    return documents[0] if len(documents) == 1 else documents or None


def _yaml_value(node: Any, built: _Built) -> Any:
    if node not in built:
        value: Any
        if node.id == "mapping":
            value = _yaml_mapping(node, built)
        elif node.id == "scalar":
            tagged_text = node.tag.endswith(":str") and _yaml_source(node).startswith("!!")
            value = node.value if node.style or tagged_text else _yaml_scalar(node.value)
        else:
            value = [_yaml_value(item, built) for item in node.value]
        built[node] = {node.tag: value} if node.tag.startswith("!") else value
    return built[node]


def _yaml_mapping(node: Any, built: _Built) -> dict[str, Any]:
    """Build a mapping. Its own keys win over those that `<<` merges in."""
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for name, item in node.value:
        value = _yaml_value(item, built)
        if name.value != "<<":
            own[name.value if name.id == "scalar" else _yaml_source(name)] = value
            continue
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, dict):
                raise ValueError(msg("<< needs a mapping, at line {line}", line=name.start_mark.line + 1))
            merged = other | merged
    return merged | own


def _yaml_scalar(word: str) -> Any:
    if number := _YAML_NUMBER.fullmatch(word):
        return float(word) if number[1] else int(word)
    return _YAML_WORDS.get(word.lower(), word)


def _yaml_source(node: Any) -> str:
    return str(node.start_mark.buffer)[node.start_mark.pointer : node.end_mark.pointer]
