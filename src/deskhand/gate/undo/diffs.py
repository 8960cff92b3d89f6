"""Shows what a run or a step did to the files, with the text that changed: `deskhand diff`."""

import stat
from collections.abc import Iterator
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.gate.undo import history, summary
from deskhand.gate.undo.changes import Change, FileInfo, alike, info_at, is_file, same_content
from deskhand.gate.undo.journal import Journal
from deskhand.gate.undo.store import Store, read_small
from deskhand.redaction.keys import Masker

MAX_CHANGES = 10_000
MAX_TEXT_BYTES = 2_000_000  # of one file
MAX_COMPARED_BYTES = 20_000_000  # of all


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
    room = MAX_COMPARED_BYTES
    for change, source in total[:MAX_CHANGES]:
        item = summary.summarize(change, source, journal.workspace)
        result["changes"].append(item)
        if source or room <= 0:
            continue
        if details := "\n".join(_details(journal, masker, change, item["path"])):
            item["diff"] = masker.text(details)
            room -= sum(it.size for it in (change.before, change.after) if it and it.size <= MAX_TEXT_BYTES)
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
    """Yield the lines that show one change: its mode, a link's target, and a unified diff."""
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
    old = _text(journal.store, before)
    new = None if old is None else _text(journal.store, after, change.path)
    if old is None or new is None:
        yield f"binary or large: {sizes}"
    elif old or new:
        # A key of several lines must be masked before the lines are marked.
        yield previews.diff(name, masker.text(old), masker.text(new))


def _text(store: Store, info: FileInfo | None, path: str = "") -> str | None:
    """Read a file from the store, or from its `path` if it is still there as it was."""
    if info is None or not is_file(info):
        return ""
    if info.size > MAX_TEXT_BYTES:
        return None
    data = store.content(info)
    if data is None and path and alike(info_at(path), info):
        data = read_small(path, info.size)
    try:
        return None if data is None else text.decode(data)
    except DeskhandError:
        return None
