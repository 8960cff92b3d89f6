"""Translates other clients' ways to list MCP servers into the usual `mcpServers` form.

Sources: opencode.ai/docs/mcp-servers, and docs/tools/mcp-server.md in google-gemini/gemini-cli.
"""

import os
import re
import shlex
import shutil
from typing import Any

_KEYS = {"serverUrl": "url", "httpUrl": "url", "environment": "env"}
_TYPES = {"local": "stdio", "remote": "http", "streamablehttp": "http"}
_OPENCODE_VARIABLE = re.compile(r"(?<!\$)\{env:(\w+)\}")
_BARE_VARIABLE = re.compile(r"(?<!\S)\$([A-Za-z_]\w*)\Z")  # a whole last word, unlike a $ in a password


def listed_servers(values: dict[str, Any]) -> dict[str, Any] | None:
    """Return the entry of each enabled server in a file, or None if the file has no list of servers."""
    # opencode lists its servers under `mcp` or `mcp.servers`. gemini-cli keeps settings under `mcp`.
    mcp = values["mcp"] if isinstance(values.get("mcp"), dict) else {}
    direct = {name: it for name, it in mcp.items() if isinstance(it, dict) and it.keys() & {"command", "url"}}
    nested = None if "servers" in direct else mcp.get("servers")
    sections = (values.get("mcpServers"), values.get("servers"), nested, direct if "mcp" in values else None)
    servers = next((section for section in sections if isinstance(section, dict)), None)
    if servers is None:
        return None
    return {name: entry for name, entry in servers.items() if _is_enabled(name, entry, mcp)}


def _is_enabled(name: str, entry: Any, mcp: dict[str, Any]) -> bool:
    allowed, excluded = mcp.get("allowed"), mcp.get("excluded")
    if (isinstance(allowed, list) and name not in allowed) or (
        isinstance(excluded, list) and name in excluded
    ):
        return False
    return not (isinstance(entry, dict) and (entry.get("disabled") is True or entry.get("enabled") is False))


def usual_entry(written: Any) -> Any:
    """Return a server's entry with the usual keys and units. What is wrong is left for validation to name."""
    if not isinstance(written, dict):
        return written
    given = {key: _usual_variables(value) for key, value in written.items() if value is not None}
    entry = given | {usual: given[other] for other, usual in _KEYS.items() if other in given}
    if isinstance(kind := entry.get("type"), str):
        kind = re.sub("[-_]", "", kind.lower())
        entry["type"] = _TYPES.get(kind, kind)
    if (words := _command_words(entry)) and isinstance(args := entry.get("args", []), list):
        entry |= {"command": words[0], "args": [*words[1:], *args]}
    for key in ("env", "headers"):
        if isinstance(entry.get(key), dict):
            entry[key] = {name: _usual_value(value) for name, value in entry[key].items()}
    if "timeout" in entry:
        entry["timeout"] = _seconds(given)
    if "oauth" in entry:
        entry["oauth"] = _usual_oauth(entry["oauth"])
    return entry


def _command_words(entry: dict[str, Any]) -> list[Any]:
    """Return the words of a `command` that is a list, or a whole command line. Otherwise there are none."""
    command = entry.get("command")
    if isinstance(command, list):
        return command
    if not isinstance(command, str) or entry.get("args") or not re.match(r"[\w.-]+ ", command):
        return []
    try:
        words = shlex.split(command.replace("\\", "\\\\") if os.name == "nt" else command)
    except ValueError:
        return []
    return words if shutil.which(words[0]) else []


def _usual_variables(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _usual_variables(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_usual_variables(item) for item in value]
    return _OPENCODE_VARIABLE.sub(r"${\1}", value) if isinstance(value, str) else value


def _usual_value(value: Any) -> Any:
    """Return the value of a variable or header as text, with `$NAME` as `${NAME}` if that is set."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and (bare := _BARE_VARIABLE.search(value)) and bare[1] in os.environ:
        return f"{value[: bare.start()]}${{{bare[1]}}}"
    return value


def _seconds(given: dict[str, Any]) -> Any:
    """Return an entry's timeout in seconds. opencode and gemini-cli give milliseconds."""
    timeout = given["timeout"]
    if isinstance(timeout, dict):  # opencode has one for each phase
        return max((it / 1000 for it in timeout.values() if isinstance(it, int | float)), default=None)
    if not isinstance(timeout, int | float) or timeout < 1000:
        return timeout
    is_theirs = given.get("type") in ("local", "remote") or given.keys() & {"httpUrl", "trust"}
    return timeout / 1000 if is_theirs else timeout


def _usual_oauth(oauth: Any) -> Any:
    if isinstance(oauth, bool):
        return {"enabled": oauth}
    if isinstance(oauth, dict) and isinstance(scopes := oauth.get("scopes", oauth.get("scope")), str):
        return oauth | {"scopes": scopes.split()}
    return oauth
