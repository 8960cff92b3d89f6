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
from deskhand.shell.windows.launcher import system_program

Dialect = Literal["bash", "PowerShell", "cmd"]

# Linux takes no longer argument.
MAX_COMMAND_BYTES = 131_000
_MAX_CHARACTERS = {"PowerShell": 30_000, "cmd": 8000}
_MAX_COMMAND_LINE = 32_766  # characters, in all that Windows passes to a program


def current() -> Dialect:
    """Return this system's shell: bash, or on Windows PowerShell, unless cmd is chosen or is all there is."""
    if sys.platform != "win32":
        return "bash"
    return "cmd" if os.getenv("DESKHAND_SHELL", "").lower() == "cmd" or not _powershell() else "PowerShell"


def title() -> str:
    """Name this system's shell for a model, which must know which PowerShell it writes for."""
    if (dialect := current()) != "PowerShell":
        return dialect
    return "Windows PowerShell 5.1" if _is_windows_powershell() else "PowerShell 7"


def check(command: str) -> None:
    """Refuse a command that the shell would not get whole."""
    dialect, hint = current(), "put it in a file with write_file, and run that"
    if len(os.fsencode(command)) > MAX_COMMAND_BYTES:
        raise DeskhandError(Code.LIMIT, f"the command is longer than {MAX_COMMAND_BYTES:,} bytes", hint)
    most = _MAX_CHARACTERS.get(dialect)
    if most and _length([command]) > most:
        raise DeskhandError(Code.LIMIT, f"the command is longer than {most:,} characters", hint)
    if dialect == "PowerShell" and _length(argv(command)) > _MAX_COMMAND_LINE:
        raise DeskhandError(Code.LIMIT, f"the command has too many && and || for {title()}", hint)
    if dialect == "cmd" and re.search("[\r\n]", command.strip()):
        raise DeskhandError(Code.INVALID_ARGS, "cmd would run only the first line", "join the lines with &&")


def _length(words: Sequence[str]) -> int:
    """Count the characters of a command line as Windows does."""
    return len(subprocess.list2cmdline(words).encode("utf-16-le")) // 2


def argv(command: str) -> Sequence[str]:
    """Return what starts the shell on a command. For cmd it is one string, as cmd splits its line itself."""
    match current():
        case "cmd":
            return f'"{system_program("cmd.exe")}" /d /v:off /s /c "{command.strip()}"'
        case "PowerShell":
            from deskhand.shell.windows import script

            return [_powershell() or "", *script.arguments(command, is_version_5=_is_windows_powershell())]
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


def _is_windows_powershell() -> bool:
    return (_powershell() or "").endswith("powershell.exe")


def _powershell() -> str | None:
    """Find PowerShell. `shutil.which` would not do, as on Windows it looks in the current folder first."""
    installed = (os.path.join(entry, "pwsh.exe") for entry in os.get_exec_path() if os.path.isabs(entry))
    own = system_program("WindowsPowerShell", "v1.0")
    # Wine has a powershell.exe that runs nothing and reports success.
    built_in = os.path.join(own, "powershell.exe") if os.path.isdir(os.path.join(own, "Modules")) else None
    return next(filter(os.path.isfile, installed), built_in)
