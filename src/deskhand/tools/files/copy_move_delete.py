"""Holds the tools `make_directory`, `move_path`, `copy_path` and `delete_path`."""

import os
from collections.abc import Iterator
from pathlib import Path

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files import entries, move, previews, write
from deskhand.files.walk import Walk, is_folder
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.policy import sensitive
from deskhand.gate.run import Call
from deskhand.gate.tool import DeletablePath, MovablePath, NewPath, ReadablePath, tool
from deskhand.tools.files.list_search import note_omissions


class MadeFolder(TypedDict):
    """Holds the result of `make_directory`. `created` is false if the folder was there already."""

    path: str
    created: bool


class MovedPath(TypedDict):
    """Holds the result of `move_path`."""

    source: str
    destination: str


class CopiedPath(MovedPath):
    """Holds the result of `copy_path`, with the number of files copied."""

    files: int


class DeletedPath(TypedDict):
    """Holds the result of `delete_path`."""

    path: str


def _contents(call: Call, path: Path) -> Iterator[str]:
    """Yield the lines of a preview: a path, and all that it holds."""
    shown = call.workspace.show(path)
    if entries.is_link(path) or not path.is_dir():
        what = "a link" if entries.is_link(path) else previews.size_in_words(path.stat().st_size)
        yield f"{shown} ({what})"
    else:
        yield f"{shown}/"
        yield from (f"{shown}/{name}{'/' if is_folder(entry) else ''}" for name, entry in Walk(path))


def refuse_folder_for_file(source: Path, destination: str) -> None:
    """Refuse a file's destination that ends in a slash, or it would take the folder's name."""
    if destination.endswith(("/", os.sep)) and source.is_file():
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"{destination} names a folder",
            f"`destination` is the whole new path, as {destination}{source.name}",
        )


def _require_new(call: Call, source: Path, destination: Path) -> None:
    """Refuse a destination that is a folder, with a hint at the path that was probably meant."""
    if destination.is_dir() and not (source.exists() and source.samefile(destination)):
        source.lstat()
        raise DeskhandError(
            Code.CONFLICT,
            f"{call.workspace.show(destination)} already exists",
            f"`destination` is the whole new path, as {call.workspace.show(destination / source.name)}",
        )
    refuse_folder_for_file(source, str(call.args["destination"]))


def refuse_workspace(call: Call, path: Path) -> None:
    """Refuse to move or delete the workspace, or a folder above it."""
    if call.workspace.root.is_relative_to(path):
        raise DeskhandError(
            Code.DENIED, "the workspace itself cannot be moved or deleted", "name the files or folders in it"
        )


def _make_intent(call: Call, path: Path) -> Intent:
    return Intent(preview=lambda: f"make the folder {call.workspace.show(path)}")


@tool(effect=Effect.WRITE, intent=_make_intent)
def make_directory(call: Call, path: NewPath) -> MadeFolder:
    """Make an empty folder. Writing, moving and copying make the folders that they need by themselves."""
    created = not path.is_dir()
    path.mkdir(parents=True, exist_ok=True)
    return {"path": call.workspace.show(path), "created": created}


def _move_intent(call: Call, source: Path, destination: Path) -> Intent:
    refuse_workspace(call, source)
    return Intent(preview=lambda: f"{call.workspace.show(source)} -> {call.workspace.show(destination)}")


@tool(
    effect=Effect.WRITE,
    core=True,
    intent=_move_intent,
    render=lambda data: f"moved {data['source']} to {data['destination']}",
)
def move_path(call: Call, source: MovablePath, destination: NewPath) -> MovedPath:
    """Move or rename one file or folder; `destination` is its whole new path. Never overwrites."""
    _require_new(call, source, destination)
    move.move_entry(source, destination)
    return {"source": call.workspace.show(source), "destination": call.workspace.show(destination)}


def _copy_intent(call: Call, source: Path, destination: Path) -> Intent:
    heading = f"copy to {call.workspace.show(destination)}:\n"
    return Intent(preview=lambda: heading + previews.listing(_contents(call, source)))


@tool(
    effect=Effect.WRITE,
    intent=_copy_intent,
    render=lambda data: f"copied {data['source']} to {data['destination']}",
)
def copy_path(call: Call, source: ReadablePath, destination: NewPath) -> CopiedPath:
    """Copy a file or folder; `destination` is the copy's whole path. Never overwrites."""
    _require_new(call, source, destination)
    passes = call.read_filter()

    def may_copy(path: str) -> bool:
        # A repository needs its config, and a password in it is as secret in the copy.
        return passes(path) or (
            sensitive.is_git_config(Path(path).relative_to(source))
            and not call.gate.policy.guards(Path(path))
        )

    walk = Walk(source, may_read=may_copy, checkpoint=call.checkpoint)
    files = move.copy_tree(walk, destination)
    note_omissions(call, walk)
    return {
        "source": call.workspace.show(source),
        "destination": call.workspace.show(destination),
        "files": files,
    }


def _delete_intent(call: Call, path: Path, recursive: bool) -> Intent:
    refuse_workspace(call, path)
    if call.workspace.holds(path):  # nobody should be asked about a deletion that cannot happen
        _require_deletable(call, path, recursive)
    return Intent(preview=lambda: "delete:\n" + previews.listing(_contents(call, path)))


def _require_deletable(call: Call, path: Path, recursive: bool) -> None:
    path.lstat()
    if not recursive and not entries.is_link(path) and path.is_dir() and os.listdir(path):
        raise DeskhandError(
            Code.CONFLICT,
            f"the folder {call.workspace.show(path)} is not empty",
            "pass recursive=true to delete it with all that it holds",
        )


@tool(effect=Effect.WRITE, core=True, intent=_delete_intent, render=lambda data: f"deleted {data['path']}")
def delete_path(call: Call, path: DeletablePath, recursive: bool = False) -> DeletedPath:
    """Delete a file, or with `recursive` a folder and all that it holds."""
    _require_deletable(call, path, recursive)
    write.remove(path)
    return {"path": call.workspace.show(path)}
