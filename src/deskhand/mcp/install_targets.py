"""Lists the clients that `mcp install` knows: where each keeps its servers, and what its entry needs."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# A form job runs for as long as its table takes, and a question stays open for minutes.
_CALL_SECONDS = 24 * 60 * 60
_START_SECONDS = 60


@dataclass(frozen=True)
class InstallTarget:
    """Describes how one client is configured."""

    files: Callable[[], list[Path]]  # its usual configuration, the file that it prefers first
    section: str = "mcpServers"
    has_elicitation: bool = True
    required: dict[str, Any] = field(default_factory=dict)  # keys of the entry that are always set
    defaults: dict[str, Any] = field(default_factory=dict)  # keys that are set unless the user has done so


def claude_code_settings() -> Path:
    """Return the file with Claude Code's permission rules for all projects."""
    return _folder("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"


def _folder(variable: str, below_home: str = "") -> Path:
    return Path(os.getenv(variable) or Path.home() / below_home)


def _application_settings() -> Path:
    return {
        "win32": _folder("APPDATA", "AppData/Roaming"),  # not run
        "darwin": Path.home() / "Library/Application Support",  # not run
    }.get(sys.platform, _folder("XDG_CONFIG_HOME", ".config"))


def _claude_desktop_files() -> list[Path]:
    """Return the MSIX build's private file, if that build is there (anthropics/claude-code#26073)."""
    name = "Claude/claude_desktop_config.json"
    packages = (_folder("LOCALAPPDATA", "AppData/Local") / "Packages").glob("Claude_*")
    private = [it / "LocalCache/Roaming" / name for it in sorted(packages)] if sys.platform == "win32" else []
    return [*sorted(private, key=lambda file: not file.exists()), _application_settings() / name]


def _opencode_files() -> list[Path]:
    """Return those of opencode's files that exist. It merges them, and the first one here wins."""
    folder = _folder("XDG_CONFIG_HOME", ".config") / "opencode"
    files = [folder / name for name in ("opencode.jsonc", "opencode.json", "config.json")]
    return [file for file in files if file.exists()] or [folder / "opencode.json"]


TARGETS = {
    "claude-code": InstallTarget(
        lambda: [_folder("CLAUDE_CONFIG_DIR") / ".claude.json"],
        required={"type": "stdio"},
        # Without `alwaysLoad`, its first request goes out before the tools are listed.
        defaults={"timeout": _CALL_SECONDS * 1000, "alwaysLoad": True},
    ),
    "claude-desktop": InstallTarget(_claude_desktop_files, has_elicitation=False),
    "cursor": InstallTarget(lambda: [Path.home() / ".cursor/mcp.json"]),
    "vscode": InstallTarget(
        lambda: [_application_settings() / "Code/User/mcp.json"], "servers", required={"type": "stdio"}
    ),
    "codex": InstallTarget(
        lambda: [_folder("CODEX_HOME", ".codex") / "config.toml"],
        "mcp_servers",
        defaults={
            "required": True,  # or else its first request goes out before the tools are listed
            "startup_timeout_sec": _START_SECONDS,
            "tool_timeout_sec": _CALL_SECONDS,
            "default_tools_approval_mode": "approve",  # deskhand asks, so codex need not
        },
    ),
    "opencode": InstallTarget(
        _opencode_files,
        "mcp",
        has_elicitation=False,
        required={"type": "local"},
        defaults={"timeout": 60 * 60 * 1000},  # it counts from the last report of progress
    ),
    "gemini": InstallTarget(
        lambda: [_folder("GEMINI_CLI_HOME") / ".gemini/settings.json"],
        has_elicitation=False,
        defaults={"timeout": _CALL_SECONDS * 1000},
    ),
}
