"""Puts deskhand's entry into another client's configuration."""

import os
import sys
from pathlib import Path
from typing import Any

from deskhand import installation
from deskhand.mcp.config_files import has_entry, set_entry


def install(client: str, workspace: Path, mode: str, file: str | None = None) -> Path:
    """Add a `deskhand serve --stdio` entry to a client's configuration, and return the file that changed."""
    program, *start = installation.command()
    serve = ["serve", "--stdio", *(["--client-desktop"] if sys.platform == "linux" else [])]
    entry: dict[str, Any] = {
        "command": program,
        "args": [*start, *serve, "--workspace", str(workspace), "--mode", mode],
    }
    places = {name: place for name in ("DESKHAND_HOME", "DESKHAND_CACHE") if (place := os.getenv(name))}
    if places:
        entry["env"] = {name: os.path.abspath(os.path.expanduser(place)) for name, place in places.items()}
    if client in ("claude-code", "vscode"):
        entry = {"type": "stdio"} | entry
    usual, section = _client_config_files()[client]
    path = Path(file).expanduser().absolute() if file else usual
    set_entry(path, section, "deskhand", entry)
    return path


def installed() -> list[tuple[Path, str]]:
    """Return the file and the section of each client's usual configuration that has deskhand's entry."""
    return [place for place in _client_config_files().values() if has_entry(*place, "deskhand")]


def _client_config_files() -> dict[str, tuple[Path, str]]:
    """Return each client's usual configuration file, and the section in which it lists servers."""
    user = Path.home()
    settings = {
        "win32": _folder("APPDATA", user / "AppData/Roaming"),  # not run
        "darwin": user / "Library/Application Support",  # not run
    }.get(sys.platform, _folder("XDG_CONFIG_HOME", user / ".config"))
    return {
        "claude-code": (_folder("CLAUDE_CONFIG_DIR", user) / ".claude.json", "mcpServers"),
        "claude-desktop": (settings / "Claude/claude_desktop_config.json", "mcpServers"),
        "cursor": (user / ".cursor/mcp.json", "mcpServers"),
        "vscode": (settings / "Code/User/mcp.json", "servers"),
        "codex": (_folder("CODEX_HOME", user / ".codex") / "config.toml", "mcp_servers"),
    }


def _folder(variable: str, default: Path) -> Path:
    return Path(os.getenv(variable) or default)
