"""Puts deskhand's entry into another client's configuration, so that a change is asked about once.

A client with elicitation is told to leave the asking to deskhand, whose question shows the diff. A client
without it is made to ask, and deskhand then allows the file changes that undo can take back.
"""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from deskhand import installation
from deskhand.mcp.config_files import ConfigFile, has_entry
from deskhand.mcp.install_targets import TARGETS, claude_code_settings

_NAME = "deskhand"
_CLAUDE_CODE_RULE = f"mcp__{_NAME}"  # runs our tools unasked; the user's ask and deny rules beat it
_OPENCODE_ALL = f"{_NAME}_*"
_OPENCODE_READS = tuple(
    f"{_NAME}_{tool}" for tool in ("read_file", "read_table", "list_directory", "search_files", "history")
)
_USERS_FLAGS = ("--tools", "--prefix", "--mcp-config")  # of `serve`; a new entry keeps them
_REMOTE_KEYS = ("url", "httpUrl", "type", "headers", "http_headers", "bearer_token_env_var", "oauth")


@dataclass(frozen=True)
class Installed:
    """Tells which file has the entry, and who now asks the user."""

    file: Path
    client_asks: bool  # deskhand allows what can be undone, since the client has asked
    deskhand_alone_asks: bool  # the client runs deskhand's tools with no question of its own
    settings: tuple[str, ...]  # what was changed in the client besides the command, one line for each


def install(client: str, workspace: Path, mode: str, file: str | None = None) -> Installed:
    """Add or upgrade the entry for `deskhand serve --stdio`. If a file is broken, none is changed."""
    target = TARGETS[client]
    places = [Path(file).expanduser().absolute()] if file else target.files()
    # A new file would hide the one that the client has read so far, so it starts as a copy of that.
    config = ConfigFile(places[0], start_from=next(filter(Path.exists, places), None))
    client_asks = mode == "ask" and not target.has_elicitation
    old = _as_table(config.section(target.section).get(_NAME))
    entry = _entry(client, old, workspace, mode, client_asks)
    config.set(target.section, _NAME, entry)
    changes = _changes("", old, {key: entry[key] for key in (*target.defaults, "trust") if key in entry})
    if client == "opencode":
        old_rules = _as_table(config.values.get("permission"))
        _set_opencode_rules(config, asks=client_asks)
        rules = dict.fromkeys(old_rules) | _as_table(config.values.get("permission"))
        changes += _changes("permission.", old_rules, rules)
    permissions = _claude_code_permissions(config.path) if client == "claude-code" else None
    if permissions and permissions.set_item("permissions", "allow", _CLAUDE_CODE_RULE, present=True):
        changes.append(f"{_CLAUDE_CODE_RULE} in permissions.allow of {permissions.path}")
    config.save()
    if permissions:
        permissions.save()
    is_approved = entry.get("default_tools_approval_mode") == "approve" or entry.get("trust") is True
    return Installed(config.path, client_asks, bool(permissions) or is_approved, tuple(changes))


def installed() -> list[tuple[Path, str]]:
    """Return the file and the section of each client's usual configuration that has deskhand's entry."""
    places = ((file, target.section) for target in TARGETS.values() for file in target.files())
    return [place for place in places if has_entry(*place, _NAME)]


def remove(file: Path, section: str) -> None:
    """Remove an entry that `installed` found, and the permission rules that came with it."""
    config = ConfigFile(file)
    config.set(section, _NAME, None)
    if file in TARGETS["opencode"].files():
        _set_opencode_rules(config, asks=False)
    config.save()
    if permissions := _claude_code_permissions(file):
        permissions.set_item("permissions", "allow", _CLAUDE_CODE_RULE, present=False)
        permissions.save()


def _as_table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _changes(prefix: str, old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Describe each value that is new or different. None stands for one that was removed."""
    return [
        f"{prefix}{key} removed" if value is None else f"{prefix}{key} = {json.dumps(value)}"
        for key, value in new.items()
        if old.get(key) != value
    ]


def _entry(client: str, old: dict[str, Any], workspace: Path, mode: str, client_asks: bool) -> dict[str, Any]:
    """Build the entry in the client's format, with all that the user has added to the old one."""
    target = TARGETS[client]
    words_key, env_key = ("command", "environment") if client == "opencode" else ("args", "env")
    command = [*installation.command(), "serve", "--stdio", *_users_flags(old.get(words_key))]
    if sys.platform == "linux":
        command.append("--client-desktop")
    if client_asks:
        command.append("--client-asks")
    command += ["--workspace", str(workspace), "--mode", mode]

    entry = {key: value for key, value in old.items() if key not in _REMOTE_KEYS} | target.required
    entry |= {"command": command} if client == "opencode" else {"command": command[0], "args": command[1:]}
    if places := _places():
        entry[env_key] = _as_table(old.get(env_key)) | places
    if client == "gemini":
        entry["trust"] = mode == "auto"  # It asks about other servers' tools, and hides them when unattended.
    return entry | {key: value for key, value in target.defaults.items() if key not in entry}


def _users_flags(words: object) -> Iterator[str]:
    """Yield the flags of an old command line that `mcp install` does not write itself, with their values."""
    remaining = map(str, words if isinstance(words, list) else [])
    for word in remaining:
        if word.partition("=")[0] in _USERS_FLAGS:
            yield from [word] if "=" in word else [word, next(remaining, "")]


def _places() -> dict[str, str]:
    given = {name: place for name in ("DESKHAND_HOME", "DESKHAND_CACHE") if (place := os.getenv(name))}
    return {name: os.path.abspath(os.path.expanduser(place)) for name, place in given.items()}


def _claude_code_permissions(servers: Path) -> ConfigFile | None:
    """Return the file of Claude Code's permission rules that goes with a file of its servers, if one does."""
    if servers in TARGETS["claude-code"].files():
        return ConfigFile(claude_code_settings())
    return ConfigFile(servers.parent / ".claude/settings.local.json") if servers.name == ".mcp.json" else None


def _set_opencode_rules(config: ConfigFile, *, asks: bool) -> None:
    """Add or remove the rules by which opencode asks before our tools. By default it asks about none.

    The last rule that fits wins there. So ours follow the user's `*`, and come before the user's others.
    """
    if isinstance(for_all := config.values.get("permission"), str):
        if not asks or for_all != "allow":
            return
        config.replace_section("permission", "*", for_all)
    rules = config.section("permission")
    if rules.get(_OPENCODE_ALL) == "deny":
        return
    ours = {_OPENCODE_ALL: "ask"}
    if rules.get("*", "allow") == "allow":
        ours |= {tool: "allow" for tool in _OPENCODE_READS if rules.get(tool, "allow") == "allow"}
    for pattern, action in reversed(ours.items()):
        if pattern in rules and (asks or rules[pattern] == action):
            config.set("permission", pattern, None)
        if asks:
            config.set("permission", pattern, action, after="*")
