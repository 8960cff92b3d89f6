"""The settings files of git and of package managers, which a sandboxed command sees without their logins."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from deskhand.shell import credentials, repositories, toolchains

MAX_BYTES = 1_000_000

_FILES = (
    *(
        "PIP_CONFIG_FILE {config}/pip/pip.conf",
        "~/.pip/pip.conf",
        "/etc/pip.conf",
        "UV_CONFIG_FILE {config}/uv/uv.toml",
    ),
    *("{config}/pypoetry/config.toml", "CONDARC ~/.condarc", "~/.mambarc", "~/.conda/environments.txt"),
    *("npm_config_userconfig ~/.npmrc", "~/.yarnrc", "~/.yarnrc.yml", "{config}/pnpm/rc", "~/.bunfig.toml"),
    *("{cargo}/config.toml", "{cargo}/config", "GOENV {config}/go/env", "~/.gemrc", "~/.bundle/config"),
    *(
        "~/.m2/settings.xml",
        "~/.m2/toolchains.xml",
        "~/.gradle/gradle.properties",
        "{config}/mise/config.toml",
    ),
)
_GIT_FILES = ("GIT_CONFIG_GLOBAL ~/.gitconfig", "{config}/git/config", "GIT_CONFIG_SYSTEM /etc/gitconfig")
_GIT_DEFAULTS = ("{config}/git/ignore", "{config}/git/attributes")
_GIT_INCLUDE = re.compile(r"include(if\..*)?\.path")
_GIT_PATH = re.compile(
    r"core\.(excludesfile|attributesfile|hookspath)|commit\.template|init\.templatedir|blame\.ignorerevsfile"
    r"|http\.(.*\.)?sslca(info|path)|gpg\.ssh\.allowedsignersfile|diff\.orderfile|mailmap\.file"
)


def of_package_managers(environment: Mapping[str, str]) -> Iterator[str]:
    return toolchains.places(_FILES, environment)


def movable(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each settings file that a variable can move, as that variable's name and the file's place now."""
    entries = [entry for entry in (*_FILES, *_GIT_FILES) if " " in entry]
    return zip((entry.split()[0] for entry in entries), toolchains.places(entries, environment), strict=True)


def with_absolute_includes(text: bytes, folder: str) -> bytes:
    """Rewrite git's settings from a folder, so that a copy elsewhere includes the same files."""
    relative = re.compile(rb'(?im)^([ \t]*path[ \t]*=[ \t]*+"?+)(?![/~])')
    return relative.sub(lambda found: found[1] + os.fsencode(f"{folder}/"), text)


def of_git(git: str, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Git's global settings files with all that they include, and the other files and folders they name."""
    files = list(toolchains.places(_GIT_FILES, environment))
    named = list(toolchains.places(_GIT_DEFAULTS, environment))
    seen = set()
    for file in files:  # it grows as includes are found
        with suppress(OSError):
            status = os.stat(file)
            if status.st_ino in seen:
                continue
            seen.add(status.st_ino)
            for key, value in _git_settings(git, file, (status.st_ino, status.st_ctime_ns, status.st_size)):
                if _GIT_INCLUDE.fullmatch(key):
                    files.append(os.path.join(os.path.dirname(file), os.path.expanduser(value)))
                elif _GIT_PATH.fullmatch(key):
                    named.append(os.path.expanduser(value))
    return files, named


def without_credentials(file: Path) -> bytes | None:
    """A settings file's text with its passwords and tokens taken out. Returns None if it has none."""
    try:
        with file.open("rb") as opened:
            text = opened.read(MAX_BYTES + 1)
    except OSError:
        return None
    return b"" if len(text) > MAX_BYTES else _cleaned(text)


@lru_cache(maxsize=64)
def _cleaned(text: bytes) -> bytes | None:
    settings = os.fsdecode(text)
    return (
        os.fsencode(credentials.strip_settings(settings))
        if credentials.may_be_in_settings(settings)
        else None
    )


@lru_cache(maxsize=64)
def _git_settings(git: str, file: str, _version: tuple[int, ...]) -> list[tuple[str, str]]:
    with open(file, "rb") as opened:
        # Most files name no other, and asking git takes longer than the rest of the plan.
        if not re.search(rb"(?i)path|file|template|sslca", opened.read(MAX_BYTES)):
            return []
    return repositories.settings(git, file)
