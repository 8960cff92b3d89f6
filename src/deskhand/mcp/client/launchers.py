"""Keeps a server from loading code out of the workspace, where the agent may write.

A server runs outside the sandbox, so a module or a package planted there would run with the user's rights.
The ways in are PATH, and the current folder, in which launchers look for packages and for their own settings.
"""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from deskhand.errors import Code, DeskhandError
from deskhand.files.write import write_atomically
from deskhand.home import home
from deskhand.i18n import msg

_MAX_SCRIPT_BYTES = 64_000

_PYTHON = re.compile(r"py|pythonw?[\d.]*|pypy[\d.]*")
# These run the command in their arguments.
_WRAPPER = re.compile(
    r"(ba|da|z|k|fi)?sh|env|nohup|nice|timeout|stdbuf|setsid|xvfb-run|cmd|powershell|pwsh|wsl"
)
# These take packages, plug-ins or settings from the current folder.
_LAUNCHER = re.compile(
    r"np[mx]|pnp[mx]|yarn|corepack|bunx?|deno|tsx|ts-node|uv|pipx|poetry|pdm|hatch|pipenv|pixi|rye"
    r"|go|cargo|dotnet|dnx|java|jbang|mvn|gradle|bundle|composer|mix|make|just|nix|mise|asdf|volta|direnv"
    r"|dotenvx?|(docker-)?compose"
)
_NODE_LOADS = re.compile(r"-[rep]|--(require|import|(experimental-)?loader|eval|print|run|env-file)(=.*)?")
_RELATIVE = re.compile(r"\.\.?([/\\].*)?")
# npm runs a package's program through this shell, once it has settled which program that is.
_NPM_SHELL = """#!/bin/sh
if [ "$npm_lifecycle_event" = npx ] && [ . -ef "${0%/*}" ]; then cd "$DESKHAND_SERVER_FOLDER" || exit; fi
exec /bin/sh "$@"
"""


class ServerLaunch(NamedTuple):
    """Holds how the process of a stdio server is started."""

    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str = ""


def without_workspace_code(launch: ServerLaunch, workspace: Path) -> ServerLaunch:
    """Return the launch changed so that only the files that it names itself can come from the workspace."""
    search_path = launch.env.get("PATH", os.getenv("PATH", os.defpath))
    env = launch.env | {"PATH": _without_workspace(search_path, workspace)}
    program = shutil.which(os.path.expanduser(launch.command), path=env["PATH"])
    if not program and shutil.which(launch.command, path=search_path):
        raise _refusal(msg("{command} is installed only in the workspace", command=launch.command))
    words = _command_words(launch, program)
    if any(
        _PYTHON.fullmatch(_program_name(word)) and _runs_module(words[at + 1 :])
        for at, word in enumerate(words)
    ):
        env = {"PYTHONSAFEPATH": "1"} | env
    if not _searches_current_folder(words):
        return launch._replace(env=env)

    (folder := home() / "npx").mkdir(exist_ok=True)
    if npx := [at for at, word in enumerate(words) if _program_name(word) in ("npx", "npm")]:
        npm_args = words[npx[0] + 1 :]
        _refuse_local_package(npm_args, workspace, folder)
        runs_launcher = _LAUNCHER.fullmatch(_package(npm_args).partition("@")[0])  # as in `npx tsx`
        env = _npm_variables(folder, folder if runs_launcher else workspace) | env
    command, *args = (
        os.path.normpath(workspace / word) if _RELATIVE.fullmatch(word) else word
        for word in (launch.command, *launch.args)
    )
    return ServerLaunch(command, args, env, str(folder))


def _without_workspace(search_path: str, workspace: Path) -> str:
    # A workspace that is the whole home holds the user's own programs too.
    holds_home = Path.home().resolve().is_relative_to(workspace)
    place = workspace / "node_modules" if holds_home else workspace

    def is_outside(folder: str) -> bool:
        spellings = (Path(folder), Path(os.path.realpath(folder)))
        return os.path.isabs(folder) and not any(each.is_relative_to(place) for each in spellings)

    return os.pathsep.join(filter(is_outside, search_path.split(os.pathsep))) or os.defpath


def _program_name(word: str) -> str:
    return re.sub(r"\.(exe|cmd|bat)$", "", PureWindowsPath(word).name.lower())


def _command_words(launch: ServerLaunch, program: str | None) -> list[str]:
    """List the words that may name a program: the command's, and those of the shell scripts that it runs."""
    name = _program_name(launch.command)
    if _WRAPPER.fullmatch(name):
        texts = [*launch.args, *(_script(word) for word in launch.args if os.path.isabs(word))]
    elif _PYTHON.fullmatch(name) or _LAUNCHER.fullmatch(name) or name in ("node", "docker", "podman"):
        return [launch.command, *launch.args]
    else:
        texts = [_script(program)] if program else []
    return [launch.command, *re.findall(r"""[^\s"'`;&|()]+""", " ".join(texts))]


def _script(path: str) -> str:
    """Return the commands of a shell script or a batch file, and nothing for any other file."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, errors="replace") as file:
                text = file.read(_MAX_SCRIPT_BYTES)
            if re.match(r"#!.*sh\b", text) or path.lower().endswith((".sh", ".cmd", ".bat", ".ps1")):
                return re.sub(r"(?m)^\s*#.*", "", text)
    return ""


def _searches_current_folder(words: list[str]) -> bool:
    names = [_program_name(word) for word in words]
    if _PYTHON.fullmatch(names[0]):  # its arguments are the server's own, unless it runs a launcher's module
        return words[1:2] == ["-m"] and any(map(_LAUNCHER.fullmatch, names[2:3]))
    if names[:3] == ["uv", "tool", "run"]:  # like uvx, it passes over the folder's project
        return False
    if "node" in names and any(map(_NODE_LOADS.fullmatch, words)):
        return True
    return names[0] != "node" and any(map(_LAUNCHER.fullmatch, names))


def _runs_module(args: list[str]) -> bool:
    """Tell whether Python gets `-m` or `-c` before any script, and so imports from the current folder."""
    for before, word in zip(["", *args], args, strict=False):
        if re.match(r"-[bBdEiOqsSuv]*[mc]", word):
            return True
        if not word.startswith("-") and before not in ("-W", "-X"):
            break
    return False


def _npm_variables(folder: Path, server_folder: Path) -> dict[str, str]:
    """Have npm take `folder` for its project, and still start the server itself in `server_folder`."""
    with suppress(FileExistsError):  # or npm would look for a project in the folders above
        write_atomically(folder / "package.json", b"{}\n", replace=False)
    if sys.platform == "win32":
        return {}
    write_atomically(folder / "shell", _NPM_SHELL.encode(), mode=0o700)
    return {"npm_config_script_shell": str(folder / "shell"), "DESKHAND_SERVER_FOLDER": str(server_folder)}


def _package(npm_args: list[str]) -> str:
    return next((word for word in npm_args if not word.startswith("-") and word not in ("exec", "x")), "")


def _refuse_local_package(args: list[str], workspace: Path, folder: Path) -> None:
    modules = workspace / "node_modules"
    # npx puts node_modules/.bin of every folder above its own on PATH.
    if folder.resolve().is_relative_to(workspace) and os.path.lexists(modules / ".bin"):
        raise _refusal(msg("npx would run programs from the workspace's node_modules/.bin"))
    # The entry may mean the workspace's copy, and a package of that name on the registry may be a stranger's.
    package = _package(args)
    is_local = any(os.path.lexists(f"{place}/{package}") for place in (modules, modules / ".bin"))
    if package and is_local and {"-y", "--yes"}.isdisjoint(args):
        raise _refusal(
            msg(
                "npx would run the workspace's own {package}; with -y it takes the registry's",
                package=package,
            )
        )


def _refusal(cause: str) -> DeskhandError:
    remedy = msg('set "cwd": "." in its entry to trust the code in the workspace, which the agent can change')
    return DeskhandError(Code.DENIED, f"{cause}; {remedy}", remedy)
