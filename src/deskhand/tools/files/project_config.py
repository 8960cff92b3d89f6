"""Holds the tools `find_project_root` and `read_config`."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files import configs
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import InspectedPath, ReadablePath, Refers, tool
from deskhand.gate.workspace import is_too_wide
from deskhand.i18n import msg

_REPOSITORIES = (".git", ".hg", ".jj", ".svn")
_MARKERS = (
    *_REPOSITORIES,
    *("pyproject.toml", "setup.py", "Pipfile", "package.json", "deno.json", "Cargo.toml", "go.mod"),
    *("pom.xml", "settings.gradle", "settings.gradle.kts", "Gemfile", "composer.json", "mix.exs"),
    *("pubspec.yaml", "Package.swift"),
)
# Subfolders have these too, so they count only where nothing above does.
_WEAK_MARKERS = ("CMakeLists.txt", "Makefile", "meson.build", "build.gradle", "requirements.txt")


class ProjectRoot(TypedDict):
    """Holds a project's top folder, the files that mark it as one, and its repository's top folder."""

    root: str
    markers: list[str]
    repository: str | None


class ConfigValues(TypedDict):
    """Holds the values in a settings file, and how the file was read."""

    path: str
    format: str
    encoding: str
    value: Any


@tool(effect=Effect.READ)
def find_project_root(call: Call, path: InspectedPath = Path()) -> ProjectRoot:
    """Find the top folder of the project that a path belongs to, and of its repository."""
    path.stat()
    folders = [
        f for f in (path, *path.parents) if f.is_dir() and (call.workspace.holds(f) or not is_too_wide(f))
    ]

    def first_with(markers: tuple[str, ...], among: list[Path]) -> Path | None:
        return next((f for f in among if any(os.path.lexists(f / name) for name in markers)), None)

    root = first_with(_MARKERS, folders) or first_with(_WEAK_MARKERS, folders[::-1])
    if root is None:
        raise DeskhandError(
            Code.NOT_FOUND,
            msg("no repository or project file is in {path} or above it", path=call.workspace.show(path)),
            msg("search_files finds projects in subfolders"),
        )
    repository = first_with(_REPOSITORIES, folders)
    return {
        "root": call.workspace.show(root),
        "markers": [name for name in (*_MARKERS, *_WEAK_MARKERS) if os.path.lexists(root / name)],
        "repository": call.workspace.show(repository) if repository else None,
    }


@tool(effect=Effect.READ)
def read_config(
    call: Call,
    path: Annotated[ReadablePath, Refers.FILE],
    key: Annotated[str | None, Field(description="one part of it, as server.ports.0")] = None,
    format: configs.Format | None = None,
    encoding: str | None = None,
) -> ConfigValues:
    """Read the values in a JSON, TOML, YAML or INI file."""
    path.stat()
    format = format or configs.format_of(path)
    value, used = configs.read(path, format, key, encoding)
    if format == "ini" and configs.has_dialect_marks(value):
        call.notes.append(
            msg("quotes and end-of-line comments are left in the values: INI dialects differ on them")
        )
    return {"path": call.workspace.show(path), "format": format, "encoding": used, "value": value}
