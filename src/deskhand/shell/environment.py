"""Builds the environment that commands start with, and finds programs on its PATH."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.redaction import credentials
from deskhand.redaction.keys import has_key, secret_variables

# Nobody is there to page, edit or type a password.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER", "AWS_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
}

# Or else cmd would run a git.bat in the workspace for `git`, and Python fail on text outside the code page.
_ON_WINDOWS = {"NODEFAULTCURRENTDIRECTORYINEXEPATH": "1", "PYTHONIOENCODING": "utf-8"}

_RUNS_UNSEEN = re.compile(
    r"BASH\w*|ENV|SHELLOPTS|PS4|PROMPT_COMMAND|(?i:DESKHAND_\w+|NoDefaultCurrentDirectoryInExePath)"
)
_LOGIN_NAME = re.compile(r"_auth(?:_?token|_?ident)?$|_accesstoken$", re.I)
# As in a connection string, a URL's query or a Java option.
_LOGIN_INSIDE = re.compile(
    r"(?:pass(?:word|wd)|\bpwd|secret|token|(?:api|access|account)[-_]?key)"
    r"\"?\s*(?:=\s*[^\s;&/$]|:\s*\"[^\"])",
    re.I,
)
_STEERS = re.compile(
    r"\w*(PATH|HOME|PAGER|EDITOR|PROXY|CONFIG|OPTIONS|OPTS?|COMMAND|ASKPASS|WRAPPER)|IFS|SHELL|VISUAL|BROWSER"
    r"|(LD_|DYLD_|GIT_|XDG_|SSH_|SSL_|NPM_|PIP_|UV_|CARGO_|LESS|PERL|RUBY|MAKE)\w*"
    r"|PYTHON(STARTUP|USERBASE)|CC|CXX|PATHEXT|COMSPEC|SYSTEMROOT|USERPROFILE|(LOCAL)?APPDATA|(COR|CORECLR|DOTNET|COMPLUS)_\w+",
    re.I,
)


def without(key_variables: Collection[str]) -> dict[str, str]:
    """Return this process's environment less the named variables."""
    keys = {name.upper() for name in key_variables} if sys.platform == "win32" else key_variables
    return {name: value for name, value in os.environ.items() if name not in keys}


def for_commands(key_variables: Collection[str]) -> dict[str, str]:
    """Return the environment for a command: less the named variables, and set never to prompt."""
    return without(key_variables) | _UNATTENDED | (_ON_WINDOWS if sys.platform == "win32" else {})


def secret_names() -> set[str]:
    """Return the variables of this process that hold a secret, going by their names or their values."""
    return secret_variables() | {name for name, value in os.environ.items() if _holds_a_secret(name, value)}


def without_passwords(names: Collection[str]) -> dict[str, str]:
    """Return those of the secret variables that are of use without the password in their URL."""
    values = {name: credentials.strip_urls(os.environ[name]) for name in set(names) - secret_variables()}
    return {name: value for name, value in values.items() if not _holds_a_secret(name, value)}


@lru_cache(maxsize=1024)
def _holds_a_secret(name: str, value: str) -> bool:
    if name.upper().startswith("GIT_CONFIG_"):  # git fails if one of these is missing
        return bool(credentials.in_urls(value))
    return bool(value) and bool(
        _LOGIN_NAME.search(name)
        or _LOGIN_INSIDE.search(value)
        or credentials.in_urls(value)
        or has_key(value)
    )


def check_settable(name: str) -> None:
    """Raise DENIED for a variable that no tool may set."""
    if _RUNS_UNSEEN.fullmatch(name):
        message = f"{name} makes the shell run code that the policy cannot see, or is deskhand's own"
        raise DeskhandError(Code.DENIED, message, "put what should run in the command itself")


def steers_programs(name: str) -> bool:
    """Tell whether a variable can change what a harmless-looking command runs, or where it connects."""
    return bool(_STEERS.fullmatch(name) or _RUNS_UNSEEN.fullmatch(name))


def trusted_program(name: str, writable: Iterable[Path]) -> str | None:
    """Find a program on PATH that no sandboxed command could have put there, as it could in a .venv."""
    return _find_program(name, tuple(os.get_exec_path()), frozenset(writable))


@lru_cache(maxsize=64)
def _find_program(name: str, path: tuple[str, ...], writable: frozenset[Path]) -> str | None:
    roots = tuple(os.path.normcase(f"{root}{os.sep}") for root in writable)
    entries = (os.path.realpath(entry) for entry in path if os.path.isabs(entry))
    safe = (entry for entry in entries if not os.path.normcase(f"{entry}{os.sep}").startswith(roots))
    if sys.platform == "win32":  # where `which` would look in the current folder first
        return next(filter(os.path.isfile, (os.path.join(entry, f"{name}.exe") for entry in safe)), None)
    return shutil.which(name, path=os.pathsep.join(safe))


def places(entries: Iterable[str], environment: Mapping[str, str]) -> Iterator[str]:
    """Spell out entries of the form `[VARIABLE ]usual/place`. The variable wins where it is set."""
    home = os.path.expanduser("~")
    bases = {
        "cache": environment.get("XDG_CACHE_HOME") or f"{home}/.cache",
        "config": environment.get("XDG_CONFIG_HOME") or f"{home}/.config",
        "data": environment.get("XDG_DATA_HOME") or f"{home}/.local/share",
        "cargo": environment.get("CARGO_HOME") or f"{home}/.cargo",
    }
    for entry in entries:
        variable, _, usual = entry.rpartition(" ")
        moved = environment.get(variable) or environment.get(variable.upper())
        yield moved or (home + usual[1:] if usual.startswith("~") else usual.format_map(bases))
