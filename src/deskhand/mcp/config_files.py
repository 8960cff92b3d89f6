"""Reads and changes the files that list MCP servers, ours and other clients'."""

import os
import tomllib
from pathlib import Path
from typing import Any

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files.read import read_bytes
from deskhand.files.write import write_atomically
from deskhand.mcp import jsonc

MAX_BYTES = 100_000_000  # Claude Code keeps its history in the same file


def read_json(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, which may have comments and trailing commas."""
    return _parse_json(path, text.decode(read_bytes(path, MAX_BYTES)))


def has_entry(path: Path, section: str, name: str) -> bool:
    """Tell whether a file lists a server. A missing or broken file lists none, as no client could read it."""
    try:
        source = read_bytes(path, MAX_BYTES).decode("utf-8-sig")
        values = tomllib.loads(source) if path.suffix == ".toml" else _parse_json(path, source)
    except (OSError, ValueError, DeskhandError):
        return False
    return isinstance(values.get(section), dict) and name in values[section]


def set_entry(path: Path, section: str, name: str, entry: dict[str, Any] | None) -> None:
    """Add, replace or (None) remove one server in a JSON or TOML file, and leave the rest as it is."""
    try:
        # Every client reads these files as UTF-8, so one in another encoding is not to be rewritten.
        stored = read_bytes(path, MAX_BYTES).decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise _file_error(path, "is not UTF-8") from None
    source = stored.removeprefix("\ufeff")
    bom = stored[: len(stored) - len(source)]
    edit = _set_in_toml if path.suffix == ".toml" else _set_in_json
    data = (bom + edit(path, source, section, name, entry)).encode()
    write_atomically(Path(os.path.realpath(path)), data, mode=None if path.exists() else 0o600)


def _set_in_json(path: Path, source: str, section: str, name: str, entry: dict[str, Any] | None) -> str:
    if not isinstance(_parse_json(path, source).get(section) or {}, dict):
        raise _file_error(path, f"has a `{section}` that is not an object")
    if entry is None:
        return jsonc.without_member(source, section, name)
    return jsonc.with_member(source, section, name, entry)


def _set_in_toml(path: Path, source: str, section: str, name: str, entry: dict[str, Any] | None) -> str:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError
    from tomlkit.items import InlineTable

    try:
        document = tomlkit.parse(source)
    except TOMLKitError as error:
        raise _file_error(path, f"is not valid TOML: {error}") from None
    servers = document.setdefault(section, tomlkit.table(is_super_table=True))
    if not isinstance(servers, dict):
        raise _file_error(path, f"has a `{section}` that is not a table")
    if entry is None:
        del servers[name]
    else:
        table = tomlkit.inline_table() if isinstance(servers, InlineTable) else tomlkit.table()
        table.update(entry)
        servers[name] = table
    edited = tomlkit.dumps(document)
    return edited.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in source else edited


def _parse_json(path: Path, source: str) -> dict[str, Any]:
    try:
        values = jsonc.loads(source)
    except (ValueError, RecursionError) as error:
        raise _file_error(path, f"is not valid JSON: {error}") from None
    if not isinstance(values, dict):
        raise _file_error(path, "does not hold a JSON object")
    return values


def _file_error(path: Path, fault: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_ARGS, f"{path} {fault}", "correct the file; it was not changed")
