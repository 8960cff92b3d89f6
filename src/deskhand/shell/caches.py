"""Lets a sandboxed command read the user's package caches, and write to its workspace's own.

What runs outside the sandbox trusts its caches, so no command may change them. Where the sandbox can mount
an overlay, a command sees both as one folder. Elsewhere it gets one or the other.
"""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from deskhand.shell.environment import places

KEPT_DAYS = 30


class _CacheKind(NamedTuple):
    """Says where one package manager keeps its cache, and how that is moved."""

    name: str
    programs: str
    place: str  # as `environment.places` takes it
    setting: str = ""  # moves it, if the place's own variable does not
    is_store: bool = False  # builds read packages from it, so an empty one is of no use offline


_KINDS = (
    _CacheKind("uv", "uv uvx", "UV_CACHE_DIR {cache}/uv"),
    _CacheKind("pip", "pip pipx", "PIP_CACHE_DIR {cache}/pip"),
    _CacheKind("poetry", "poetry", "POETRY_CACHE_DIR {cache}/pypoetry", is_store=True),
    _CacheKind("pre-commit", "pre-commit", "PRE_COMMIT_HOME {cache}/pre-commit", is_store=True),
    _CacheKind("npm", "npm npx", "npm_config_cache ~/.npm"),
    _CacheKind("node-gyp", "npm npx", "npm_config_devdir {cache}/node-gyp"),
    _CacheKind("yarn", "yarn", "YARN_CACHE_FOLDER {cache}/yarn"),
    _CacheKind("berry", "yarn", "YARN_GLOBAL_FOLDER ~/.yarn/berry", is_store=True),
    _CacheKind("pnpm", "pnpm", "npm_config_cache_dir {cache}/pnpm"),
    _CacheKind("pnpm-store", "pnpm", "npm_config_store_dir {data}/pnpm/store"),
    _CacheKind("bun", "bun bunx", "BUN_INSTALL_CACHE_DIR ~/.bun/install/cache"),
    _CacheKind("deno", "deno", "DENO_DIR {cache}/deno", is_store=True),
    _CacheKind("cargo/registry", "cargo", "{cargo}/registry", "CARGO_HOME={parent}", is_store=True),
    _CacheKind("cargo/git", "cargo", "{cargo}/git", "CARGO_HOME={parent}", is_store=True),
    _CacheKind("go-build", "go", "GOCACHE {cache}/go-build"),
    _CacheKind("go/pkg", "go", "GOMODCACHE ~/go/pkg", "GOPATH={parent} GOMODCACHE={own}/mod", is_store=True),
    _CacheKind("maven", "mvn mvnw", "~/.m2/repository", "MAVEN_OPTS=-Dmaven.repo.local={own}", is_store=True),
    _CacheKind(
        "gradle/caches", "gradle gradlew", "~/.gradle/caches", "GRADLE_USER_HOME={parent}", is_store=True
    ),
    _CacheKind("composer", "composer", "COMPOSER_CACHE_DIR {cache}/composer"),
    _CacheKind("ccache", "ccache", "CCACHE_DIR {cache}/ccache"),
)
# These lie beside a cache in a folder that one variable moves as a whole.
_SETTINGS_BESIDE = ("config.toml", "config", "credentials.toml", "credentials", "gradle.properties")


@dataclass(frozen=True)
class Cache:
    """Holds one of the user's caches, with how a command is to get it."""

    kind: _CacheKind
    place: Path  # the user's
    own: Path  # the folder of all the workspace's caches
    is_used: bool  # the command has the network or mentions the program, so what it writes is worth keeping
    network: bool

    def overlay(self, work: Path) -> tuple[str, ...]:
        """Return bubblewrap's options for an overlay. `work` is for this mount alone, and is made here."""
        upper, lower = self.own / "changes" / self.kind.name, ("--overlay-src", str(self.place))
        if not self.is_used:  # on disk, each unmount would flush the whole file system
            return (*lower, *(("--overlay-src", str(upper)) if upper.is_dir() else ()), "--tmp-overlay")
        return (*lower, "--overlay", str(self._make(upper)), str(self._make(work)))

    def substitute(self) -> Path | None:
        """Return the folder to use without overlays, or None if the user's is of more use read-only."""
        folder = self.own / "whole" / self.kind.name
        if self.kind.is_store and not self.network and not any(folder.glob("*")):
            return None
        return self._make(folder)

    def move_to(self, folder: Path, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that make the program use the folder, where nothing can be mounted."""
        settings = self.kind.setting or f"{self.kind.place.split()[0]}={{own}}"
        pairs = (setting.split("=", 1) for setting in settings.split())
        variables = {name: value.format(own=folder, parent=folder.parent) for name, value in pairs}
        if "MAVEN_OPTS" in variables and (given := environment.get("MAVEN_OPTS")):
            variables["MAVEN_OPTS"] = f"{given} {variables['MAVEN_OPTS']}"
        for name in _SETTINGS_BESIDE if "_HOME={parent}" in settings else ():
            with suppress(FileExistsError):
                if os.path.isfile(file := self.place.parent / name):
                    (folder.parent / name).symlink_to(file)
        return variables

    def _make(self, folder: Path) -> Path:
        """Make a folder below `own`. A command may have put a link in its place, or in its parent's."""
        for step in (folder.parent, folder):
            if step.is_symlink():
                step.unlink()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(self.own)
        return folder


def find(environment: Mapping[str, str], text: str, own: Path, *, network: bool) -> list[Cache]:
    """Return the caches that exist. One is made for an installed program that the text mentions."""
    found, words = [], set(re.findall(r"[a-z]+(?:-commit)?", text))
    for kind, place in zip(_KINDS, places((it.place for it in _KINDS), environment), strict=True):
        mentioned = [program for program in kind.programs.split() if program in words]
        if os.path.isabs(place) and not os.path.lexists(place) and any(map(shutil.which, mentioned)):
            with suppress(OSError):
                os.makedirs(place)
        if os.path.isabs(place) and os.path.isdir(place):
            found.append(Cache(kind, Path(place), own, network or bool(mentioned), network))
    return found


@cache
def folder_of(workspace: Path, home: Path) -> Path:
    """Return the folder in deskhand's home for a workspace's caches, and remove those long unused."""
    folder = home / "packages" / hashlib.sha256(bytes(workspace)).hexdigest()[:16]
    with suppress(OSError):
        for other in folder.parent.iterdir():
            if other != folder and time.time() - other.lstat().st_mtime > KEPT_DAYS * 86_400:
                remove(other)
    return folder


def remove(folder: Path) -> None:
    """Remove a tree, also where Go or an overlay has left folders without permissions."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            with suppress(OSError):
                if not os.path.islink(path):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
