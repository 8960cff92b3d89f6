"""Package managers' caches, which a sandboxed command may write."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

# Program, the variable that moves its cache, the usual place. None of these holds settings or is on PATH.
_CACHES = (
    ("uv", "UV_CACHE_DIR", "{cache}/uv"),
    ("pip", "PIP_CACHE_DIR", "{cache}/pip"),
    ("poetry", "POETRY_CACHE_DIR", "{cache}/pypoetry"),
    ("pre-commit", "PRE_COMMIT_HOME", "{cache}/pre-commit"),
    ("npm", "npm_config_cache", "{home}/.npm"),
    ("npm", "", "{cache}/node-gyp"),
    ("yarn", "YARN_CACHE_FOLDER", "{cache}/yarn"),
    ("yarn", "", "{home}/.yarn/berry"),
    ("pnpm", "", "{cache}/pnpm"),
    ("pnpm", "", "{home}/.local/share/pnpm/store"),
    ("bun", "", "{home}/.bun/install/cache"),
    ("deno", "DENO_DIR", "{cache}/deno"),
    ("cargo", "", "{cargo}/registry"),
    ("cargo", "", "{cargo}/git"),
    ("go", "GOCACHE", "{cache}/go-build"),
    ("go", "GOMODCACHE", "{home}/go/pkg"),
    ("mvn", "", "{home}/.m2/repository"),
    ("gradle", "", "{home}/.gradle/caches"),
    ("composer", "COMPOSER_CACHE_DIR", "{cache}/composer"),
    ("ccache", "CCACHE_DIR", "{cache}/ccache"),
)


def folders(environment: Mapping[str, str], command: str) -> list[Path]:
    """The caches that exist. One is made for an installed program that the command mentions, as it would."""
    home = Path.home()
    bases = {
        "home": home,
        "cache": environment.get("XDG_CACHE_HOME") or home / ".cache",
        "cargo": environment.get("CARGO_HOME") or home / ".cargo",
    }
    found = []
    for program, variable, usual in _CACHES:
        moved = environment.get(variable) or environment.get(variable.upper())
        folder = Path(moved or usual.format_map(bases))
        if not folder.is_absolute():
            continue
        if program in command.replace("npx", "npm") and not os.path.exists(folder) and shutil.which(program):
            with suppress(OSError):
                folder.mkdir(parents=True)
        if os.path.isdir(folder) and not home.is_relative_to(real := folder.resolve()):
            found.append(real)
    return found
