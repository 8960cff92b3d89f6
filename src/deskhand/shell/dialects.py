"""Chooses the shell that runs commands here, and quotes for it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import Literal

from deskhand.errors import Code, DeskhandError

Dialect = Literal["bash", "PowerShell", "cmd"]

# Linux takes no longer argument.
MAX_COMMAND_BYTES = 131_000
_MAX_CHARACTERS = {"PowerShell": 30_000, "cmd": 8000}

# Where a policy has locked PowerShell down, the first of these is refused.
_BEFORE = (
    "try { $OutputEncoding = [Console]::OutputEncoding = [Text.UTF8Encoding]::new() } catch {}; "
    "$ProgressPreference = 'SilentlyContinue'\n"
)
# By itself PowerShell would turn every program's failure into 1.
_AFTER = "\n\n;if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"


def current() -> Dialect:
    """Return this system's shell: bash, or on Windows PowerShell, unless cmd is chosen or is all there is."""
    if sys.platform != "win32":
        return "bash"
    return "cmd" if os.getenv("DESKHAND_SHELL", "").lower() == "cmd" or not _powershell() else "PowerShell"


def check(command: str) -> None:
    """Refuse a command that the shell would not get whole."""
    dialect, hint = current(), "put it in a file with write_file, and run that"
    if len(os.fsencode(command)) > MAX_COMMAND_BYTES:
        raise DeskhandError(Code.LIMIT, f"the command is longer than {MAX_COMMAND_BYTES:,} bytes", hint)
    most = _MAX_CHARACTERS.get(dialect)
    if most and len(subprocess.list2cmdline([command]).encode("utf-16-le")) > 2 * most:
        raise DeskhandError(Code.LIMIT, f"the command is longer than {most:,} characters", hint)
    if dialect == "cmd" and re.search("[\r\n]", command.strip()):
        raise DeskhandError(Code.INVALID_ARGS, "cmd would run only the first line", "join the lines with &&")


def argv(command: str) -> Sequence[str]:
    """Return what starts the shell on a command. For cmd it is one string, as cmd splits its line itself."""
    match current():
        case "cmd":
            return f'"{system_program("cmd.exe")}" /d /v:off /s /c "{command.strip()}"'
        case "PowerShell":
            script = _BEFORE + command + _AFTER
            return [_powershell() or "", "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", script]
    if bash := shutil.which("bash") or shutil.which("bash", path=os.defpath):
        return [bash, "--norc", "-c", "--", command]
    raise DeskhandError(Code.UNSUPPORTED, "commands need bash, which is not on PATH", "install bash")


def join(words: Iterable[str]) -> str:
    """Write a command for a person to read or paste, in the quoting of this system's shell."""
    match current():
        case "cmd":
            return " ".join(w if re.fullmatch(r"[\w./\\:=-]+", w) else f'"{w}"' for w in words)
        case "PowerShell":
            line = " ".join(w if re.fullmatch(r"[\w./\\:=-]+", w) else _in_single_quotes(w) for w in words)
            return f"& {line}" if line.startswith("'") else line
    return shlex.join(words)


def assignment(name: str, value: str) -> str:
    """Write the line that sets an environment variable in this system's shell."""
    match current():
        case "cmd":
            return f'set "{name}={value}"'
        case "PowerShell":
            return f"$env:{name} = {_in_single_quotes(value)}"
    return f"export {name}={shlex.quote(value)}"


def _in_single_quotes(text: str) -> str:
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", text) + "'"


def system_program(*below: str) -> str:
    """Return the path of a program in Windows' System32 folder."""
    return os.path.join(os.environ["SYSTEMROOT"], "System32", *below)


def _powershell() -> str | None:
    """Find PowerShell. `shutil.which` would not do, as on Windows it looks in the current folder first."""
    installed = (os.path.join(entry, "pwsh.exe") for entry in os.get_exec_path() if os.path.isabs(entry))
    own = system_program("WindowsPowerShell", "v1.0")
    # Wine has a powershell.exe that runs nothing and reports success.
    built_in = os.path.join(own, "powershell.exe") if os.path.isdir(os.path.join(own, "Modules")) else None
    return next(filter(os.path.isfile, installed), built_in)
