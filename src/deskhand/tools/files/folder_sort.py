"""Holds the tool `move_files`, which sorts a folder or makes a list of moves in one step."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, NotRequired

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError, explain
from deskhand.files import previews
from deskhand.files.globs import compile_glob
from deskhand.files.move import (
    MAX_MOVES,
    Grouping,
    MovePlan,
    OnClash,
    SortOrder,
    add_listed,
    add_sorted,
    move_entry,
    type_folders,
)
from deskhand.files.name_patterns import NamePattern
from deskhand.files.walk import make_filter
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import InspectedPath, Refers, tool
from deskhand.i18n import joined, msg
from deskhand.language import USED_BY_A_PERSON
from deskhand.language import language as persons_language
from deskhand.tools.files.copy_move_delete import inside_if_folder, refuse_workspace

_RENDERED = 8
_BETWEEN_GLOBS = re.compile(r"(?:[,;]|\s+(?=\*\.))(?![^{]*})")


@with_config(ConfigDict(extra="forbid"))
class Move(TypedDict):
    """Names one file's old and new path."""

    source: str
    destination: str


@with_config(ConfigDict(extra="forbid"))
class SortRule(TypedDict):
    """Sends the files that fit a glob, and perhaps an age or a size, to a folder."""

    glob: str
    to: Annotated[str, Field(description="a folder, relative to `folder`")]
    older_than: NotRequired[str]
    min_size: NotRequired[str]


class SkippedFile(TypedDict):
    """Names a file that stays where it is, and why."""

    path: str
    reason: str


class MovedFiles(TypedDict):
    """Holds the result of `move_files`: the counts in full, and the lists up to a limit."""

    dry_run: bool
    moved: int
    folders: dict[str, int]
    moves: list[Move]
    renamed: list[Move]
    skipped: list[SkippedFile]
    truncated: bool


def _plan(
    call: Call,
    folder: Path,
    by: Grouping | None,
    rules: list[SortRule] | None,
    moves: list[Move] | None,
    on_clash: OnClash,
    leave: str | None,
    glob: str | None,
    rename: str | None,
    language: str,
) -> MovePlan:
    if bool(moves) == bool(by or rules or rename):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("give either `moves`, or `by`, `rules` or `rename`"),
            msg('to sort a folder, pass `folder` and by="type"'),
        )
    if moves and (leave or glob):
        message = msg("`{argument}` is for `by`, `rules` and `rename`", argument="leave" if leave else "glob")
        raise DeskhandError(Code.INVALID_ARGS, message, msg("list only what is to move"))
    plan = MovePlan(on_clash)
    resolve = call.workspace.resolve
    if moves:
        pairs = []
        for move in moves:
            source = resolve(move["source"], follow_link=False)
            refuse_workspace(call, source)
            destination = resolve(move["destination"], follow_link=False)
            pairs.append((source, inside_if_folder(call, source, destination, move["destination"])))
        add_listed(plan, pairs)
        return plan
    tests = [
        (make_filter(rule["glob"], rule.get("min_size"), older_than=rule.get("older_than")), rule["to"])
        for rule in rules or ()
    ]
    from_elsewhere = ("~/", f"{call.workspace.show(folder)}/")  # "Downloads/PDF" is not meant to nest
    place = cache(lambda to: resolve(to if to.startswith(from_elsewhere) else folder / to))
    why_spared = _reasons_to_stay(call, _names_to_leave(call, folder, leave) if leave else set())
    pattern = NamePattern(rename, glob) if rename else None
    order = SortOrder(tests, by, make_filter(glob), pattern, type_folders(folder, language))
    add_sorted(plan, folder, order, place, why_spared)
    for _, destination in plan.moves if rename else ():
        resolve(destination, follow_link=False)  # which refuses a name that the system does not allow
    return plan


def _language_of_folders(call: Call) -> str:
    """Return the person's language, or English for a program or a flow, which may rely on the names."""
    return persons_language() if call.run.entry_point in USED_BY_A_PERSON and not call.parent else "en"


def _names_to_leave(call: Call, folder: Path, leave: str) -> set[str]:
    """Return the names in `folder` that the globs in `leave` fit."""
    names, show = os.listdir(folder), call.workspace.show
    if leave in names:  # a name may hold a comma
        return {leave}
    spellings = {name: (name, show(folder / name), (folder / name).as_posix().lstrip("/")) for name in names}
    left: set[str] = set()
    for glob in filter(None, _BETWEEN_GLOBS.split(re.sub(r"\s*([,;])\s*", r"\1", leave.strip()))):
        fits = compile_glob(glob)
        found = {name for name in names if any(map(fits, spellings[name]))}
        if not found:
            call.notes.append(msg("in `leave`, {glob} fits no file", glob=glob))
        left |= found
    return left


def _reasons_to_stay(call: Call, left: set[str]) -> Callable[[Path], str | None]:
    """Return a function that says why a file must stay, or gives None if it may move."""
    may_read, scope = call.read_filter(), call.gate.policy.scope

    def why(file: Path) -> str | None:
        if file.name in left:
            return msg("as asked")
        if scope and scope.keeps(file):
            return msg("the brief keeps it")
        return None if may_read(str(file)) else msg("the policy withholds it")

    return why


def _intent(
    call: Call,
    folder: Path,
    by: Grouping | None,
    rules: list[SortRule] | None,
    moves: list[Move] | None,
    dry_run: bool,
    on_clash: OnClash,
    leave: str | None,
    glob: str | None,
    rename: str | None,
    language: str | None,
) -> Intent:
    language = language or _language_of_folders(call)
    call.prepared = plan = _plan(call, folder, by, rules, moves, on_clash, leave, glob, rename, language)
    accesses = (Access.INSPECT, Access.INSPECT) if dry_run else (Access.MOVE, Access.CREATE)
    uses = [PathUse(path, access) for move in plan.moves for path, access in zip(move, accesses, strict=True)]
    return Intent(
        effect=Effect.READ if dry_run else Effect.WRITE,
        paths=(*uses, PathUse(folder, Access.INSPECT)),
        preview=lambda: joined("\n", _render(_result(call, plan, True, MAX_MOVES), previews.MAX_LINES // 4)),
    )


def _result(call: Call, plan: MovePlan, dry_run: bool, limit: int) -> MovedFiles:
    show = call.workspace.show

    def listed(pairs: list[tuple[Path, Path]]) -> list[Move]:
        return [{"source": show(source), "destination": show(target)} for source, target in pairs[:limit]]

    folders = Counter(destination.parent for _, destination in plan.moves)
    return {
        "dry_run": dry_run,
        "moved": len(plan.moves),
        "folders": {show(folder): count for folder, count in folders.most_common()},
        "moves": listed(plan.moves),
        "renamed": listed(plan.renamed),
        "skipped": [{"path": show(path), "reason": reason} for path, reason in plan.skipped[:limit]],
        "truncated": max(len(plan.moves), len(plan.skipped)) > limit,
    }


def _render(data: MovedFiles, most: int = _RENDERED) -> Iterator[str]:
    folders = joined(
        ", ",
        (
            msg("{count} to {name}", count=count, name=name)
            for name, count in list(data["folders"].items())[:30]
        ),
    )
    count = data["moved"]
    headline = (
        msg("would move {count} files", count=count)
        if data["dry_run"]
        else msg("moved {count} files", count=count)
    )
    yield msg("{subject}: {detail}", subject=headline, detail=folders) if folders else headline
    sections = {
        msg("left in place"): [
            msg("{subject}: {detail}", subject=file["path"], detail=file["reason"])
            for file in data["skipped"]
        ],
        msg("renamed, as the name was taken"): [
            f"{m['source']} -> {m['destination']}" for m in data["renamed"]
        ],
        msg("moves"): [f"{m['source']} -> {m['destination']}" for m in data["moves"] if data["dry_run"]],
    }
    for heading, lines in sections.items():
        if lines:
            yield (
                msg("{heading} (the first {most}):", heading=heading, most=most)
                if len(lines) > most
                else msg("{heading}:", heading=heading)
            )
            yield from ("  " + line for line in lines[:most])


@tool(effect=Effect.WRITE, intent=_intent, render=lambda data: joined("\n", _render(data)))
def move_files(
    call: Call,
    folder: Annotated[InspectedPath, Refers.FOLDER] = Path(),
    by: Grouping | None = None,
    rules: list[SortRule] | None = None,
    moves: list[Move] | None = None,
    dry_run: bool = False,
    on_clash: OnClash = "rename",
    limit: Annotated[int, Field(ge=1, description="of files listed, not of files moved")] = 100,
    leave: Annotated[
        str | None, Field(max_length=1000, description="globs of files that stay, as in *.zip, *.iso")
    ] = None,
    glob: Annotated[str | None, Field(description="only the files that fit it")] = None,
    rename: Annotated[
        str | None,
        Field(
            max_length=1000,
            description="new names, with {name}, {n:03}, {taken:YYYY-MM-DD}, {modified}, "
            "or {1} for the glob's first *; a / makes subfolders",
        ),
    ] = None,
    language: Annotated[Literal["en", "zh"] | None, Field(description="of new folders by type")] = None,
) -> MovedFiles:
    """Sort a folder's files into subfolders `by` type or date, or move many by `rules` or a list of `moves`.

    `rename` renames many by a pattern. `taken` is when a photo was taken. The first rule that fits a file
    wins, and `by` takes the rest. Never overwrites; `dry_run` shows the plan.
    """
    plan: MovePlan = call.prepared
    failed = set()
    for number, (source, destination) in enumerate(() if dry_run else plan.moves):
        if number % 100 == 0:
            call.checkpoint()
            call.progress(number, len(plan.moves), msg("moving files"))
        try:
            move_entry(source, destination)
        except OSError as error:
            failed.add(source)
            plan.skipped.insert(
                0, (source, msg("failed: {reason}", reason=error.strerror or explain(error).message))
            )
    if failed:
        plan.moves = [move for move in plan.moves if move[0] not in failed]
        plan.renamed = [move for move in plan.renamed if move[0] not in failed]
        call.notes.append(msg("{count} moves failed; `skipped` says why", count=len(failed)))
    result = _result(call, plan, dry_run, limit)
    if result["truncated"]:
        rest = msg("a higher limit lists them all") if dry_run else msg("`diff` lists every move")
        call.notes.append(
            msg(
                "{count} left in place; the lists are cut at {limit}, and {rest}",
                count=len(plan.skipped),
                limit=limit,
                rest=rest,
            )
        )
    if not (plan.moves or plan.skipped):
        call.notes.append(
            msg("no file directly in `folder` fits; a glob is written as *.pdf or *.{{jpg,png}}")
        )
    return result
