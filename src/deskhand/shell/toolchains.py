"""Finds the toolchains and settings files, outside the system's folders, that a sandboxed command needs."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from glob import escape, glob
from pathlib import Path

from deskhand.redaction import credentials
from deskhand.shell import repositories
from deskhand.shell.confinement import VisiblePaths, holds_a_home, resolve_links, within
from deskhand.shell.environment import places

# Each is a folder, or the variable that moves it and its usual place. None holds the user's own files.
_FOLDERS = (
    *("PYENV_ROOT ~/.pyenv", "UV_PYTHON_INSTALL_DIR {data}/uv/python", "UV_TOOL_DIR {data}/uv/tools"),
    *("{data}/pipx/venvs", "~/.local/pipx/venvs", "{data}/pypoetry/venv", "{data}/virtualenvs", "~/.rye/py"),
    *("WORKON_HOME ~/.virtualenvs", "{data}/hatch/env", "~/.conda/envs", "~/.pixi/envs", "~/.pixi/bin"),
    *("~/miniconda3", "~/anaconda3", "~/miniforge3", "~/mambaforge", "MAMBA_ROOT_PREFIX ~/micromamba"),
    *("NVM_DIR ~/.nvm", "FNM_DIR {data}/fnm", "VOLTA_HOME ~/.volta", "NODENV_ROOT ~/.nodenv", "~/.bun/bin"),
    *("PNPM_HOME {data}/pnpm", "~/.deno/bin", "COREPACK_HOME {cache}/node/corepack"),
    *("PLAYWRIGHT_BROWSERS_PATH {cache}/ms-playwright", "{cache}/puppeteer", "{cache}/Cypress"),
    *("RUSTUP_HOME ~/.rustup", "{cargo}/bin", "{cargo}/env", "~/go/bin", "GOENV_ROOT ~/.goenv"),
    *("SDKMAN_DIR ~/.sdkman", "~/.jdks", "~/.jenv", "~/.m2/wrapper", "~/.gradle/wrapper", "~/.gradle/jdks"),
    *(
        "RBENV_ROOT ~/.rbenv",
        "~/.rvm",
        "~/.gem/ruby",
        "{data}/gem/ruby",
        "~/perl5",
        "{config}/composer/vendor",
    ),
    *("ASDF_DATA_DIR ~/.asdf", "~/.tool-versions", "MISE_DATA_DIR {data}/mise", "~/.nix-profile"),
    *("DOTNET_ROOT ~/.dotnet", "~/.nuget/packages", "~/.ghcup", "OPAMROOT ~/.opam", "~/.elan", "~/.juliaup"),
    *("~/.julia/juliaup", "~/.julia/packages", "~/.julia/artifacts", "~/.TinyTeX", "~/texmf"),
    *("ANDROID_HOME ~/Android/Sdk", "HOMEBREW_PREFIX /home/linuxbrew/.linuxbrew", "~/.fonts", "{data}/fonts"),
    *("~/.local/bin", "~/.local/lib"),
)
# These name a toolchain, its libraries or certificates. Some hold a list.
_VARIABLES = (
    *(
        "JAVA_HOME",
        "GOROOT",
        "GEM_HOME",
        "MAVEN_HOME",
        "GRADLE_HOME",
        "CUDA_HOME",
        "FLUTTER_ROOT",
        "R_LIBS_USER",
    ),
    *("LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "PKG_CONFIG_PATH", "NODE_PATH", "PERL5LIB", "BASH_ENV"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "PIP_CERT", "PIP_FIND_LINKS", "PIP_CONSTRAINT"),
)
# What the programs in a `bin` folder use from beside it.
_PARTS = frozenset({"bin", "sbin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"})
_CLUTTER = frozenset({".gitignore", ".lock", "CACHEDIR.TAG", "man"})
# A folder with one of these is an installation and nothing else: conda, a JDK, Go, Maven, Flutter.
_MARKS = ("conda-meta", "lib/modules", "pkg/tool", "bin/m2.conf", "bin/cache/dart-sdk")
_VENV_NAMES = (".venv", "venv", "env", ".env")
_DISTRIBUTION_PROGRAMS = ("/usr/bin", "/usr/sbin")  # thousands of links, and none leads out of the system

_MAX_SETTINGS_BYTES = 1_000_000

PACKAGE_SETTINGS = (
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


def environments(folders: Iterable[Path], command: str, cwd: Path) -> set[str]:
    """Return the virtual environments that lie in one of the folders, or that the command names."""
    named = re.findall(r"(?<![^\s'\"=;&|(])([^\s'\"=;&|()]{1,4096}?)/bin/", command)
    prefixes = {f"{folder}/{name}" for folder in folders for name in _VENV_NAMES}
    with_tilde = {re.sub(r"^\$(HOME|\{HOME\})", "~", word) for word in named}
    return set(
        filter(_is_environment, prefixes | {os.path.join(cwd, os.path.expanduser(it)) for it in with_tilde})
    )


def find(environment: Mapping[str, str], writable: Iterable[Path], venvs: Iterable[str]) -> "Toolchains":
    """Find the toolchains, or return the last search's if nothing that it looked at has changed."""
    latest = _latest(tuple(environment.items()), frozenset(writable), frozenset(venvs))
    found = latest.get("search")
    if found is None or not found.is_current():
        found = latest["search"] = Toolchains(environment, writable, venvs)
    return found


@lru_cache(maxsize=16)
def _latest(*_arguments: object) -> dict[str, "Toolchains"]:
    return {}


class Toolchains:
    """Finds the well-known toolchains, those that variables name, and what PATH and the `venvs` lead to.

    A command can change what is `writable`, so no link there is taken on trust.
    """

    def __init__(
        self, environment: Mapping[str, str], writable: Iterable[Path], venvs: Iterable[str]
    ) -> None:
        self.visible = VisiblePaths()
        self._system = VisiblePaths.of_system()
        self._writable = set(writable)
        self._seen: set[str] = set()
        self._versions: dict[str, object] = {}  # of each path that was looked at
        named = (path for name in _VARIABLES for path in environment.get(name, "").split(os.pathsep))
        for path in (*places(_FOLDERS, environment), *filter(None, named)):
            self._add(path)
        for folder in environment.get("PATH", "").split(os.pathsep):
            self._add_program_folder(folder)
        for prefix in (sys.prefix, environment.get("VIRTUAL_ENV"), environment.get("CONDA_PREFIX"), *venvs):
            self._add_python(prefix or "")
        outside = {path for path in self.visible.paths if not self._is_system(path)}
        self.files = [file for path in outside for file in _top_files(str(path))]  # where logins may be kept
        self.visible.paths = {path for path in outside if not within(os.path.dirname(path), outside)}

    def is_current(self) -> bool:
        """Tell whether every path that the search looked at is as it was."""
        return all(_version(path) == version for path, version in self._versions.items())

    def _add(self, path: str | Path) -> Path | None:
        self._versions[str(path)] = _version(str(path))
        return self.visible.add(path, self._writable)

    def _add_program_folder(self, folder: str) -> None:
        if folder in self._seen or not os.path.isabs(folder):
            return
        self._seen.add(folder)
        real = self._add_bin(folder)
        if real and str(real) not in _DISTRIBUTION_PROGRAMS:
            with suppress(OSError):
                for program in _programs_elsewhere(str(real), real.stat().st_mtime_ns):
                    if file := self._add(program):
                        self._add_installation_of(file)
                        for link in resolve_links(program)[1]:
                            self._add_python(str(link.parent.parent))

    def _add_bin(self, folder: str) -> Path | None:
        """Show a folder of programs, and the rest of their installation."""
        real = self._add(folder)
        prefix = os.path.dirname(real or os.path.normpath(folder))
        self._add_python(prefix)
        if real is None or real.name not in ("bin", "sbin") or self._is_system(real):
            return real
        if not holds_a_home(Path(prefix)):
            self._add_prefix(prefix)
        return real

    def _add_prefix(self, prefix: str) -> None:
        """Show the folder above a `bin` if it is only an installation, or else its usual parts."""
        self._versions[prefix] = _version(prefix)
        try:
            names = set(os.listdir(prefix))
        except OSError:
            return
        if prefix.endswith("/.local"):
            names.discard("share")  # it holds the data of every desktop program
        elif names <= _PARTS | _CLUTTER or any(os.path.exists(f"{prefix}/{mark}") for mark in _MARKS):
            self._add(prefix)
            return
        for path in (f"{prefix}/{name}" for name in names & _PARTS):
            if not os.path.islink(path) or within(os.path.realpath(path), [Path(prefix)]):
                self._add(path)

    def _add_installation_of(self, program: Path) -> None:
        if "node_modules" in program.parts:
            self._add(Path(*program.parts[: program.parts.index("node_modules") + 1]))
        elif program.parent.name == "bin" and str(program.parent) not in self._seen:
            self._seen.add(str(program.parent))
            self._add_bin(str(program.parent))

    def _add_python(self, prefix: str) -> None:
        """Show a Python environment and its interpreter. It may be a command's work, so each is checked."""
        if not os.path.isabs(prefix) or prefix in self._seen:
            return
        self._seen.add(prefix)
        if not _is_environment(prefix):
            return
        self._versions[prefix] = _version(prefix)
        environment, links = resolve_links(prefix)
        if not within(environment, self._writable) and not holds_a_home(environment):
            self._add_prefix(str(environment))
            self.visible.links |= links
        self._add_interpreter(f"{environment}/bin/python")
        # An environment made with --copies has no link, only this line.
        with suppress(OSError):
            if os.path.isfile(settings := f"{environment}/pyvenv.cfg"):
                with open(settings, errors="surrogateescape") as file:
                    if home := re.search(r"^home *= *(/[^\0\n]*)$", file.read(10_000), re.M):
                        self._add_interpreter(f"{home[1]}/python3")

    def _add_interpreter(self, path: str) -> None:
        self._versions[path] = _version(path)
        interpreter, links = resolve_links(path)
        if self._is_system(interpreter) or str(interpreter.parent) in self._seen:
            self.visible.links |= links
        elif glob(f"{escape(str(interpreter.parent.parent))}/lib*/py*/os.py"):  # how Python finds its library
            self._add_installation_of(interpreter)
            self.visible.links |= links

    def _is_system(self, path: Path) -> bool:
        return within(path, self._system.paths) and not within(path, self._system.private)


@lru_cache(maxsize=256)
def _programs_elsewhere(folder: str, _changed: int) -> list[str]:
    """Return a folder's links to programs, and its scripts' interpreters, that lie elsewhere."""
    found = set()
    for entry in os.scandir(folder):
        with suppress(OSError):
            if not entry.is_file() or not os.access(entry.path, os.X_OK):
                continue
            if entry.is_symlink() and "/" in os.readlink(entry.path):
                found.add(entry.path)
            with open(entry.path, "rb", buffering=0) as file:
                if first_line := re.match(rb"#! *(/(?!usr/|bin/)\S+)", file.read(256)):
                    found.add(os.fsdecode(first_line[1]))
    return [path for path in found if os.path.isfile(path) and os.access(path, os.X_OK)]


def _is_environment(prefix: str) -> bool:
    return os.path.exists(f"{prefix}/pyvenv.cfg") or os.path.exists(f"{prefix}/conda-meta")


def _top_files(path: str) -> list[str]:
    """Return a file itself, or what lies at the top of a folder and of its `etc` and `conf`."""
    found = [path]
    for folder in (path, f"{path}/etc", f"{path}/conf"):
        with suppress(OSError), os.scandir(folder) as entries:
            found += [entry.path for entry in entries if not entry.is_dir()]
    return found


def _version(path: str) -> object:
    if not os.access(path, os.F_OK):  # most are missing, and this is faster than an exception
        return None
    with suppress(OSError):
        status = os.stat(path)
        return status.st_dev, status.st_ino, status.st_ctime_ns
    return None


def movable_settings_files(environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each settings file that a variable can move, as that variable and the file's place."""
    entries = [entry for entry in (*PACKAGE_SETTINGS, *_GIT_FILES) if " " in entry]
    return zip((entry.split()[0] for entry in entries), places(entries, environment), strict=True)


def with_absolute_includes(text: bytes, folder: str) -> bytes:
    """Rewrite git's settings from a folder, so that a copy elsewhere includes the same files."""
    relative = re.compile(rb'(?im)^([ \t]*path[ \t]*=[ \t]*+"?+)(?![/~])')
    return relative.sub(lambda found: found[1] + os.fsencode(f"{folder}/"), text)


def git_settings_files(git: str, environment: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """Return git's global settings files with all they include, and the other paths that they name."""
    files = list(places(_GIT_FILES, environment))
    named = list(places(_GIT_DEFAULTS, environment))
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
    """Return a settings file's text less its passwords and tokens, or None if it has none."""
    try:
        with file.open("rb") as opened:
            text = opened.read(_MAX_SETTINGS_BYTES + 1)
    except OSError:
        return None
    return b"" if len(text) > _MAX_SETTINGS_BYTES else _cleaned(text)


@lru_cache(maxsize=64)
def _cleaned(text: bytes) -> bytes | None:
    settings = os.fsdecode(text)
    has_credentials = credentials.may_be_in_settings(settings)
    return os.fsencode(credentials.strip_settings(settings)) if has_credentials else None


@lru_cache(maxsize=64)
def _git_settings(git: str, file: str, _version: tuple[int, ...]) -> list[tuple[str, str]]:
    with open(file, "rb") as opened:
        # Most files name no other, and asking git takes longer than the rest of the plan.
        if not re.search(rb"(?i)path|file|template|sslca", opened.read(_MAX_SETTINGS_BYTES)):
            return []
    return repositories.settings(git, file)
