"""Starts a program by its name, with its arguments unchanged even if it is a batch file, as `npx` is."""

import errno
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

from deskhand.errors import Code, DeskhandError

_ENDINGS = (".exe", ".com", ".cmd", ".bat")
_LINE = "DESKHAND_BATCH_LINE"


def prepare(
    words: Sequence[str], environment: Mapping[str, str], folder: str
) -> tuple[list[str], dict[str, str]]:
    """Return the words and the environment that start a program."""
    variables = {name.upper(): value for name, value in environment.items()}
    program = _find(words[0], variables.get("PATH", ""), folder)
    if not program.lower().endswith((".cmd", ".bat")):
        return [program, *words[1:]], variables
    line = {_LINE: _batch_line(program, words[1:]), "NODEFAULTCURRENTDIRECTORYINEXEPATH": "1"}
    return [system_program("cmd.exe"), "/d", "/v:off", "/c", f"%{_LINE}%"], variables | line


def system_program(*below: str) -> str:
    """Return the path of a program in Windows' System32 folder."""
    return os.path.join(os.environ["SYSTEMROOT"], "System32", *below)


def _find(name: str, path: str, folder: str) -> str:
    """Find a program. A bare name is never looked for in the workspace, where anyone's files may lie."""
    listed = (entry.strip('"') for entry in path.split(os.pathsep))
    folders = [folder] if os.path.dirname(name) else filter(os.path.isabs, listed)
    names = [name] if name.lower().endswith(_ENDINGS) else [name + ending for ending in _ENDINGS]
    places = (os.path.normpath(os.path.join(each, name)) for each in folders for name in names)
    if found := next(filter(os.path.isfile, places), None):
        return found
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _batch_line(script: str, args: Sequence[str]) -> str:
    """Write a batch file's line as the value of a variable, which cmd expands once, and so no % in it."""
    if any(re.search("[\r\n]", arg) for arg in args):
        message = f"{script} is a batch file, which cannot take an argument with a line break"
        raise DeskhandError(Code.INVALID_ARGS, message, "pass that value in the environment instead")
    return " ".join([f'"{script}"', *map(_quoted, args)])


def _quoted(arg: str) -> str:
    """Quote an argument for cmd. A doubled quote is one quote to a program, and keeps cmd in the quotes."""
    if re.fullmatch(r"[\w@./:-]+", arg):
        return arg
    return '"' + re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", arg) + '"'


def registered(name: str) -> str:
    """Return where a program such as `excel` is, which Windows' Run box finds though it is not on PATH."""
    if sys.platform == "win32" and not os.path.dirname(name):
        import winreg

        key = rf"Software\Microsoft\Windows\CurrentVersion\App Paths\{name.lower().removesuffix('.exe')}.exe"
        for hive in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError), winreg.OpenKey(hive, key) as entry:
                return os.path.expandvars(str(winreg.QueryValueEx(entry, "")[0])).strip('"')
    return name
