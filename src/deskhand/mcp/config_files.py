"""Reads and changes the files that list MCP servers, ours and other clients'."""

import os
import tomllib
from pathlib import Path
from typing import Any

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files.read import read_bytes
from deskhand.files.write import write_atomically
from deskhand.i18n import msg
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
    file = ConfigFile(path)
    file.set(section, name, entry)
    file.save()


class ConfigFile:
    """Edits a JSON or TOML file in memory, keeping its comments and layout, and saves all edits at once."""

    def __init__(self, path: Path, start_from: Path | None = None) -> None:
        """Read the file, or in its place the one to start from. A missing file counts as empty."""
        self.path = path
        origin = start_from or path
        try:
            # Every client reads these files as UTF-8, so one in another encoding is not to be rewritten.
            stored = read_bytes(origin, MAX_BYTES).decode() if origin.exists() else ""
        except UnicodeDecodeError:
            raise _file_error(origin, msg("is not UTF-8")) from None
        self._source = stored.removeprefix("\ufeff")
        self._bom = stored[: len(stored) - len(self._source)]
        self._is_toml = path.suffix == ".toml"
        self._is_edited = origin != path
        self.values = self._parse(origin)

    def section(self, section: str) -> dict[str, Any]:
        """Return the members of a top-level object or table, which are none if it is missing."""
        members = self.values.get(section) or {}
        if not isinstance(members, dict):
            kind = msg("a table") if self._is_toml else msg("an object")
            raise _file_error(
                self.path, msg("has a `{section}` that is not {kind}", section=section, kind=kind)
            )
        return members

    def set(self, section: str, name: str, value: Any, *, after: str | None = None) -> None:
        """Add, replace or (None) remove a member. In JSON, a new one comes first, or follows `after`."""
        if self.section(section).get(name) == value:
            return
        if self._is_toml:
            self._take(_set_in_toml(self._source, section, name, value))
        elif value is None:
            self._take(jsonc.without_member(self._source, section, name))
        else:
            self._take(jsonc.with_member(self._source, section, name, value, after))

    def set_item(self, section: str, name: str, item: str, *, present: bool) -> bool:
        """Add a text to a member that is a JSON list, or remove it. Return whether that was a change."""
        items = self.section(section).get(name) or []
        if not isinstance(items, list):
            raise _file_error(
                self.path, msg("has a `{section}.{name}` that is not a list", section=section, name=name)
            )
        if present == (item in items):
            return False
        if not items:
            self.set(section, name, [item])
        else:
            edit = jsonc.with_item if present else jsonc.without_item
            self._take(edit(self._source, section, name, item))
        return True

    def replace_section(self, section: str, name: str, value: Any) -> None:
        """Put an object with this one member in the place of a top-level JSON value that is not an object."""
        self._take(jsonc.with_member(self._source, section, name, value))

    def save(self) -> None:
        """Write the edits, if there are any. A new file is private, and a link stays a link."""
        if self._is_edited:
            mode = None if self.path.exists() else 0o600
            write_atomically(
                Path(os.path.realpath(self.path)), (self._bom + self._source).encode(), mode=mode
            )

    def _take(self, source: str) -> None:
        self._source, self._is_edited = source, True
        self.values = self._parse(self.path)

    def _parse(self, origin: Path) -> dict[str, Any]:
        return (_parse_toml if self._is_toml else _parse_json)(origin, self._source)


def _set_in_toml(source: str, section: str, name: str, entry: dict[str, Any] | None) -> str:
    import tomlkit
    from tomlkit.items import InlineTable

    document = tomlkit.parse(source)
    servers = document.setdefault(section, tomlkit.table(is_super_table=True))
    if entry is None:
        del servers[name]
    else:
        if not isinstance(servers.get(name), dict):
            servers[name] = tomlkit.inline_table() if isinstance(servers, InlineTable) else tomlkit.table()
        _update_table(servers[name], entry)
    edited = tomlkit.dumps(document)
    return edited.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in source else edited


def _update_table(table: Any, values: dict[str, Any]) -> None:
    """Change a table key by key, since it also holds the comments that stand before the next table."""
    for key in table.keys() - values.keys():
        del table[key]
    for key, value in values.items():
        if isinstance(table.get(key), dict) and isinstance(value, dict):
            _update_table(table[key], value)
        elif table.get(key) != value:
            table[key] = value


def _parse_toml(path: Path, source: str) -> dict[str, Any]:
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    try:
        return tomlkit.parse(source).unwrap()
    except TOMLKitError as error:
        raise _file_error(path, msg("is not valid TOML: {error}", error=error)) from None


def _parse_json(path: Path, source: str) -> dict[str, Any]:
    try:
        values = jsonc.loads(source)
    except (ValueError, RecursionError) as error:
        raise _file_error(path, msg("is not valid JSON: {error}", error=error)) from None
    if not isinstance(values, dict):
        raise _file_error(path, msg("does not hold a JSON object"))
    return values


def _file_error(path: Path, fault: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_ARGS, f"{path} " + fault, msg("correct the file; it was not changed"))
