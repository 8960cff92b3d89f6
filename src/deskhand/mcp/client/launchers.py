"""Keeps a server's launcher from loading code out of the workspace, where the agent may write.

A server runs outside the sandbox, so a module or a package planted there would run with the user's rights.
"""

import os
import re
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from deskhand.errors import Code, DeskhandError
from deskhand.places import home

if TYPE_CHECKING:
    from deskhand.mcp.client.entries import Entry

_PYTHON = re.compile(r"py|pythonw?[\d.]*")
_NPM_PROJECT = ("package.json", "node_modules", ".npmrc")
_RUN_BY_NPX = ("node", "sh", "node.cmd", "node.exe")


def without_workspace_code(entry: "Entry", workspace: Path) -> "Entry":
    """Return the entry changed so that `python -m` and `npx -y` pass over the current folder."""
    program = PureWindowsPath(entry.command).name.lower().removesuffix(".exe").removesuffix(".cmd")
    if _PYTHON.fullmatch(program) and _runs_module(entry.args):
        return entry.model_copy(update={"env": {"PYTHONSAFEPATH": "1"} | entry.env})
    fetches = program == "npx" and not {"-y", "--yes"}.isdisjoint(entry.args)
    if fetches and any(os.path.lexists(workspace / name) for name in _NPM_PROJECT):
        _refuse_own_interpreter(workspace)
        (empty := home() / "npx").mkdir(exist_ok=True)
        return entry.model_copy(update={"args": ["--prefix", str(empty), *entry.args]})
    return entry


def _runs_module(args: list[str]) -> bool:
    """Tell whether Python gets `-m` or `-c` before any script, and so imports from the current folder."""
    for before, word in zip(["", *args], args, strict=False):
        if re.match(r"-[bBdEiOqsSuv]*[mc]", word):
            return True
        if not word.startswith("-") and before not in ("-W", "-X"):
            break
    return False


def _refuse_own_interpreter(workspace: Path) -> None:
    # Whatever its prefix, npx puts the current folder's node_modules/.bin first on PATH.
    for name in _RUN_BY_NPX:
        if os.path.lexists(workspace / "node_modules" / ".bin" / name):
            message = f"npx would run the workspace's node_modules/.bin/{name}; give the server a `cwd`"
            raise DeskhandError(Code.DENIED, message, "set `cwd` in its entry in mcp.json")
