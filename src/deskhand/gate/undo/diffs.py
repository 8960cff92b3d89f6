"""Shows what a run or a step did to the files, with the text that changed: `deskhand diff`."""

import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.gate.undo import file_diffs, history, summary
from deskhand.gate.undo.changes import Change, FileInfo, alike, info_at, is_file, same_content
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.store import Store, read_small
from deskhand.redaction.keys import Masker

MAX_CHANGES = 10_000
MAX_COMPARED_BYTES = 20_000_000  # of all files
MAX_SECONDS = 30  # as documents take long to read


class Diff(TypedDict):
    """Holds the changes of a run or a step, as `deskhand diff --json` prints them."""

    run: str
    step: NotRequired[int]
    changes: list[summary.ChangeSummary]
    count: int
    truncated: NotRequired[bool]
    warnings: list[str]


def diff(journal: Journal, masker: Masker, run: str | None = None, step: int | None = None) -> Diff:
    """Return the changes of a run or a step. By default it is the run that `undo` would take back."""
    journal.catch_up()
    if not run:
        if (newest := journal.log.newest(journal.root)) is None:
            raise DeskhandError(
                Code.NOT_FOUND,
                f"no run has left changes in {journal.root}",
                "`deskhand history` lists the runs; name one to see it",
            )
        run = newest.run
    changes = [it.change for it in history.logged_changes(journal, run, step)]
    total = summary.net_changes(changes)
    result = Diff(
        run=run, changes=[], count=len(total), warnings=summary.loss_warnings(changes, journal.workspace)
    )
    room, deadline = MAX_COMPARED_BYTES, time.monotonic() + MAX_SECONDS
    for change, source in total[:MAX_CHANGES]:
        item = summary.summarize(change, source, journal.workspace)
        result["changes"].append(item)
        if source or room <= 0:
            continue
        if details := "\n".join(_details(journal, masker, change, item["path"])):
            item["diff"] = masker.text(details)
            limit = file_diffs.size_limit(item["path"])
            room -= sum(it.size for it in (change.before, change.after) if it and it.size <= limit)
        if time.monotonic() > deadline:
            room = 0
    if step is not None:
        result["step"] = step
    if room <= 0 or len(total) > MAX_CHANGES:
        result["truncated"] = True
    return result


def as_text(found: Diff) -> str:
    """Render a diff for a terminal: a line for each change, and its text below."""
    lines = [f"{summary.name_run(found['run'], found.get('step'))}: {found['count']:,} changed"]
    for item in found["changes"]:
        lines += [summary.format_line(item), *([item["diff"], ""] if "diff" in item else [])]
    if "truncated" in found:
        lines.append("… the rest is left out; --step shows less at once")
    return "\n".join(lines + [f"note: {warning}" for warning in found["warnings"]]).rstrip("\n")


def _details(journal: Journal, masker: Masker, change: Change, name: str) -> Iterator[str]:
    """Yield the lines that show one change: its mode, a link's target, and how its content differs."""
    before, after = change.before, change.after
    if before and after and before.kind == after.kind and before.mode != after.mode:
        yield f"mode {stat.S_IMODE(before.mode):o} -> {stat.S_IMODE(after.mode):o}"
    if before and after and same_content(before, after):
        if before.mode == after.mode and before != after:
            yield "only its time, owner or attributes changed"
        return
    for sign, info in (("-", before), ("+", after)):
        if info and info.kind == stat.S_IFLNK:
            yield f"{sign}link to {info.content}"
    sizes = " -> ".join(previews.size_in_words(it.size) for it in (before, after) if it and is_file(it))
    if not sizes:  # neither side is a file
        return
    if journal.policy.hides(Path(change.path)):
        yield f"a secret file, so not shown: {sizes}"
        return
    limit = file_diffs.size_limit(name)
    old = _content(journal.store, before, limit)
    new = None if old is None else _content(journal.store, after, limit, change.path)
    shown = None if old is None or new is None else file_diffs.content_diff(name, old, new, masker.text)
    if shown is None:
        yield f"binary or large: {sizes}"
    elif shown:
        yield shown


def _content(store: Store, info: FileInfo | None, limit: int, path: str = "") -> bytes | None:
    """Read a file from the store, or from its `path` if it is still there as it was."""
    if info is None or not is_file(info):
        return b""
    if info.size > limit:
        return None
    data = store.content(info)
    if data is None and path and alike(info_at(path), info):
        data = read_small(path, info.size)
    return data
