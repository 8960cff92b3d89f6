"""Adds a server to `mcp.json`. Some well-known ones are ready to use."""

import re
import shutil
from pathlib import Path
from typing import Any

from deskhand.errors import Code, DeskhandError
from deskhand.mcp.client.entries import location, section_of
from deskhand.mcp.config_files import read_json, set_entry

READY = ("filesystem", "playwright", "sqlite", "chrome-devtools", "github")


def entry_for(name: str, words: tuple[str, ...]) -> dict[str, Any]:
    """`words` are a command, or else more arguments for the ready entry of that name."""
    if words and (name not in READY or shutil.which(words[0])):
        return {"command": words[0], "args": list(words[1:])}
    entry = ready_entry(name)
    if words and "args" not in entry:
        raise DeskhandError(Code.NOT_FOUND, f"there is no program {words[0]!r}", "install it first")
    return entry | {"args": [*entry["args"], *words]} if words else entry


def ready_entry(name: str) -> dict[str, Any]:
    """Versions are pinned, so that a server does not change under the user."""
    # Both browser servers look for Google Chrome alone.
    browser = shutil.which("google-chrome") or shutil.which("chromium") or shutil.which("chromium-browser")
    program = [f"--executable-path={browser}"] if browser else []
    match name:
        case "filesystem":
            return _npx("@modelcontextprotocol/server-filesystem@2026.8.31", "${workspaceFolder}")
        case "playwright":
            return _npx(
                "@playwright/mcp@0.0.86", "--output-dir=${deskhandHome}/received/playwright", *program
            )
        case "chrome-devtools":
            entry = _npx(
                "chrome-devtools-mcp@1.13.0", "--no-usage-statistics", "--no-performance-crux", *program
            )
            return entry | {"env": {"CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS": "1"}}
        case "sqlite":
            server = ["tool", "run", "--with", "mcp<2", "mcp-server-sqlite@2025.4.25"]
            return {"command": "uv", "args": [*server, "--db-path", "${deskhandHome}/sqlite-server.db"]}
        case "github":
            url = "https://api.githubcopilot.com/mcp/"
            return {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${GITHUB_TOKEN}"}}
    hint = f"give its command after --, or its --url; ready to use are: {', '.join(READY)}"
    raise DeskhandError(Code.INVALID_ARGS, f"there is no ready entry for {name!r}", hint)


def add(config_file: str | None, name: str, entry: dict[str, Any], *, replace: bool) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9-]+(_[A-Za-z0-9-]+)*", name):
        hint = "use letters, digits, - and single underscores"
        raise DeskhandError(Code.INVALID_ARGS, f"{name!r} cannot be a server's name", hint)
    path = location(config_file)
    values = read_json(path) if path.exists() else {}
    section = section_of(values)
    servers = values.get(section)
    if isinstance(servers, dict) and servers.get(name, entry) != entry and not replace:
        raise DeskhandError(
            Code.CONFLICT, f"{path} already has a server {name}", "pass --force to replace it"
        )
    set_entry(path, section, name, entry)
    return path


def _npx(package: str, *args: str) -> dict[str, Any]:
    return {"command": "npx", "args": ["-y", package, *args]}
