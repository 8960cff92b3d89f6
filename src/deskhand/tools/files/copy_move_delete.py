"""Holds the tools `make_directory`, `move_path`, `copy_path` and `delete_path`."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, NotRequired

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files import entries, move, previews, write
from deskhand.files.walk import Walk, is_folder
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.policy import sensitive
from deskhand.gate.run import Call
from deskhand.gate.tool import DeletablePath, MovablePath, NewPath, ReadablePath, Takes, tool
from deskhand.i18n import msg
from deskhand.text import name_some
from deskhand.tools.files.list_search import note_omissions
from deskhand.tools.files.wildcards import fitting_files

_RENDERED = 20
_ONE_STAR = re.compile(r"[^*?[{]*\*[^*?[{]*")


class MadeFolder(TypedDict):
    """Holds the result of `make_directory`. `created` is false if the folder was there already."""

    path: str
    created: bool


class MovedPath(TypedDict):
    """Holds the result of `move_path`. If a glob fitted several files, `paths` has their new paths."""

    source: str
    destination: str
    paths: NotRequired[list[str]]


class CopiedPath(MovedPath):
    """Holds the result of `copy_path`, with the number of files copied."""

    files: int


class DeletedPath(TypedDict):
    """Holds the result of `delete_path`. For a glob, `paths` has the files that it fitted."""

    path: str
    paths: NotRequired[list[str]]


def _contents(call: Call, path: Path) -> Iterator[str]:
    """Yield the lines of a preview: a path, and all that it holds."""
    shown = call.workspace.show(path)
    if entries.is_link(path) or not path.is_dir():
        what = msg("a link") if entries.is_link(path) else previews.size_in_words(path.stat().st_size)
        yield f"{shown} ({what})"
    else:
        yield f"{shown}/"
        yield from (f"{shown}/{name}{'/' if is_folder(entry) else ''}" for name, entry in Walk(path))


def inside_if_folder(call: Call, source: Path, destination: Path, given: str) -> Path:
    """Return a source's whole new path. It goes into a folder that exists, and a file also into `new/`."""
    is_itself = destination.exists() and source.exists() and source.samefile(destination)  # a change of case
    if (destination.is_dir() and not is_itself) or (given.endswith(("/", os.sep)) and source.is_file()):
        return call.workspace.resolve(destination / source.name, follow_link=False)
    return destination


def _new_name(name: str, old: str, new: str) -> str:
    """Rename by two patterns with one star each, such as `*.txt` and `*.md`."""
    if not (_ONE_STAR.fullmatch(old) and _ONE_STAR.fullmatch(new)):
        message = msg("to rename by a glob, the old and the new name each need one * and no other wildcard")
        raise DeskhandError(Code.INVALID_ARGS, message, msg("move_files with `rename` takes other patterns"))
    before, _, after = old.partition("*")
    return new.replace("*", name[len(before) : len(name) - len(after)])


def _pairs(call: Call, source: Path, destination: Path) -> list[tuple[Path, Path]]:
    """Return each path that a call moves or copies, with its new path."""
    given, resolve = os.fspath(call.args["destination"]), call.workspace.resolve
    if (files := fitting_files(call, "source")) is None:
        if "*" in destination.name and "*" not in source.name:
            message = msg("{given} has a *, and `source` has none", given=given)
            raise DeskhandError(Code.INVALID_ARGS, message, msg("name a folder, or the whole new path"))
        return [(source, inside_if_folder(call, source, resolve(given, follow_link=False), given))]
    if "*" in destination.name:
        stays = Path(given).parent == Path(call.args["source"]).parent  # also under **/
        targets = [
            (file if stays else destination).with_name(_new_name(file.name, source.name, destination.name))
            for file in files
        ]
    elif destination.is_dir() or given.endswith(("/", os.sep)) or not destination.suffix:
        targets = [destination / file.name for file in files]
    elif len(files) == 1:
        targets = [destination]
    else:
        message = msg(
            "`source` fits {count:,} files, and {given} looks like one file", count=len(files), given=given
        )
        raise DeskhandError(Code.INVALID_ARGS, message, msg("name a folder, with a / at its end"))
    pairs = zip(files, (resolve(target, follow_link=False) for target in targets), strict=True)
    return [(file, target) for file, target in pairs if file != target] or [(files[0], files[0])]


def _require_free(call: Call, pairs: list[tuple[Path, Path]]) -> None:
    """Refuse before the first of several files is touched, if one would find its place taken."""
    taken = Counter(target for _, target in pairs)
    for _, target in pairs if len(pairs) > 1 else ():
        if taken[target] > 1 or os.path.lexists(target):
            name = call.workspace.show(target)
            raise DeskhandError(
                Code.CONFLICT,
                msg("{name} already exists, so nothing was done", name=name)
                if os.path.lexists(target)
                else msg("{name} would be the name of several files, so nothing was done", name=name),
                msg("narrow the glob, or use move_files, which gives such files other names"),
            )


def _arrows(call: Call, pairs: list[tuple[Path, Path]]) -> str:
    show = call.workspace.show
    return previews.listing(f"{show(source)} -> {show(target)}" for source, target in pairs)


def _moved(call: Call, pairs: list[tuple[Path, Path]], source: Path, destination: Path) -> MovedPath:
    show = call.workspace.show
    if len(pairs) == 1:
        return {"source": show(pairs[0][0]), "destination": show(pairs[0][1])}
    return {"source": show(source), "destination": show(destination), "paths": [show(it) for _, it in pairs]}


def _render_moved(data: MovedPath) -> str:
    if paths := data.get("paths"):
        return msg("moved {count} files to {paths}", count=len(paths), paths=name_some(paths, _RENDERED))
    return msg("moved {source} to {destination}", source=data["source"], destination=data["destination"])


def _render_copied(data: MovedPath) -> str:
    if paths := data.get("paths"):
        return msg("copied {count} files to {paths}", count=len(paths), paths=name_some(paths, _RENDERED))
    return msg("copied {source} to {destination}", source=data["source"], destination=data["destination"])


def refuse_workspace(call: Call, path: Path) -> None:
    """Refuse to move or delete the workspace, or a folder above it."""
    if call.workspace.root.is_relative_to(path):
        raise DeskhandError(
            Code.DENIED,
            msg("the workspace itself cannot be moved or deleted"),
            msg("name the files or folders in it"),
        )


def _make_intent(call: Call, path: Path) -> Intent:
    return Intent(preview=lambda: msg("make the folder {path}", path=call.workspace.show(path)))


def _render_made(data: MadeFolder) -> str:
    if data["created"]:
        return msg("made the folder {path}", path=data["path"])
    return msg("the folder {path} was there already", path=data["path"])


@tool(effect=Effect.WRITE, intent=_make_intent, render=_render_made)
def make_directory(call: Call, path: NewPath) -> MadeFolder:
    """Make an empty folder. Writing, moving and copying make the folders that they need by themselves."""
    created = not path.is_dir()
    path.mkdir(parents=True, exist_ok=True)
    return {"path": call.workspace.show(path), "created": created}


def _move_intent(call: Call, source: Path, destination: Path) -> Intent:
    refuse_workspace(call, source)
    call.prepared = pairs = _pairs(call, source, destination)
    uses = (use for old, new in pairs for use in (PathUse(old, Access.MOVE), PathUse(new, Access.CREATE)))
    return Intent(paths=tuple(uses), preview=lambda: _arrows(call, pairs))


@tool(effect=Effect.WRITE, core=True, intent=_move_intent, render=_render_moved)
def move_path(
    call: Call, source: Annotated[MovablePath, Takes.GLOB], destination: Annotated[NewPath, Takes.GLOB]
) -> MovedPath:
    """Move or rename a file, folder or glob, to a new path or into a folder. Never overwrites."""
    _require_free(call, call.prepared)
    for old, new in call.prepared:
        call.checkpoint()
        move.move_entry(old, new)
    return _moved(call, call.prepared, source, destination)


def _copy_intent(call: Call, source: Path, destination: Path) -> Intent:
    # The copy of a link has the link's name, and the content of its target.
    named = call.workspace.locate(call.args["source"], follow_link=False)
    found = _pairs(call, named, destination)
    call.prepared = pairs = [(call.workspace.resolve(old), new) for old, new in found]
    uses = [use for old, new in pairs for use in (PathUse(old, Access.READ), PathUse(new, Access.CREATE))]
    uses += [PathUse(old, Access.READ) for old, _ in found if old != named and sensitive.is_secret_link(old)]

    def preview() -> str:
        if len(pairs) > 1:
            return msg("copy:\n{files}", files=_arrows(call, pairs))
        return msg(
            "copy to {destination}:\n{contents}",
            destination=call.workspace.show(pairs[0][1]),
            contents=previews.listing(_contents(call, pairs[0][0])),
        )

    return Intent(paths=tuple(uses), preview=preview)


def _copy(call: Call, source: Path, destination: Path) -> int:
    passes = call.read_filter()

    def may_copy(path: str) -> bool:
        # A repository needs its config, and a password in it is as secret in the copy.
        return passes(path) or (
            sensitive.is_git_config(Path(path).relative_to(source))
            and not call.gate.policy.guards(Path(path))
        )

    call.checkpoint()
    walk = Walk(source, may_read=may_copy, checkpoint=call.checkpoint)
    files = move.copy_tree(walk, destination)
    note_omissions(call, walk)
    return files


@tool(effect=Effect.WRITE, intent=_copy_intent, render=_render_copied)
def copy_path(
    call: Call, source: Annotated[ReadablePath, Takes.GLOB], destination: Annotated[NewPath, Takes.GLOB]
) -> CopiedPath:
    """Copy a file, folder or glob, to a new path or into a folder. Never overwrites."""
    _require_free(call, call.prepared)
    files = sum(_copy(call, old, new) for old, new in call.prepared)
    return {**_moved(call, call.prepared, source, destination), "files": files}


def _delete_intent(call: Call, path: Path, recursive: bool) -> Intent:
    refuse_workspace(call, path)
    call.prepared = files = fitting_files(call, "path")
    if not files and call.workspace.holds(path):  # nobody should be asked about a deletion that cannot happen
        _require_deletable(call, path, recursive)
    paths = files or [path]
    return Intent(
        paths=tuple(PathUse(it, Access.DELETE) for it in paths),
        preview=lambda: "delete:\n" + previews.listing(line for it in paths for line in _contents(call, it)),
    )


def _require_deletable(call: Call, path: Path, recursive: bool) -> None:
    path.lstat()
    if not recursive and not entries.is_link(path) and path.is_dir() and os.listdir(path):
        raise DeskhandError(
            Code.CONFLICT,
            msg("the folder {path} is not empty", path=call.workspace.show(path)),
            msg("pass recursive=true to delete it with all that it holds"),
        )


def _render_deleted(data: DeletedPath) -> str:
    return msg("deleted {paths}", paths=name_some(data.get("paths", [data["path"]]), _RENDERED))


@tool(effect=Effect.WRITE, core=True, intent=_delete_intent, render=_render_deleted)
def delete_path(
    call: Call, path: Annotated[DeletablePath, Takes.GLOB], recursive: bool = False
) -> DeletedPath:
    """Delete a file or the files that fit a glob, or with `recursive` a folder and all that it holds."""
    result = DeletedPath(path=call.workspace.show(path))
    if call.prepared:
        result["paths"] = list(map(call.workspace.show, call.prepared))
    for each in call.prepared or [path]:
        call.checkpoint()
        _require_deletable(call, each, recursive and not call.prepared)
        write.remove(each)
    return result
