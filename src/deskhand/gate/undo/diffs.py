"""Shows what a run or a step did to the files, with the text that changed: `deskhand diff`."""

import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NotRequired

from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files import previews
from deskhand.gate.undo import change_lists, file_diffs, history, summary
from deskhand.gate.undo.changes import Change, is_file, same_content
from deskhand.gate.undo.journal import Journal
from deskhand.i18n import edited, joined, msg
from deskhand.redaction.keys import Masker

MAX_CHANGES = 10_000
MAX_COMPARED_BYTES = 20_000_000  # of all files
MAX_LOCK_FILE_LINES = 40  # past it, a lock file's changed lines are only counted
MAX_SECONDS = 30  # as documents take long to read


class Diff(TypedDict):
    """Holds the changes of a run or a step, as `deskhand diff --json` prints them."""

    run: str
    step: NotRequired[int]
    changes: list[summary.ChangeSummary]
    count: int  # of files and folders, with those in folded folders
    truncated: NotRequired[bool]
    warnings: list[str]


def diff(
    journal: Journal,
    masker: Masker,
    run: str | None = None,
    step: int | None = None,
    *,
    globs: Sequence[str] = (),
    stat_only: bool = False,
) -> Diff:
    """Return the changes of a run or a step. By default it is the run that `undo` would take back.

    With `globs` it has only the paths that fit, and their text is not cut. With `stat_only` it has no text,
    but still counts the lines.
    """
    journal.catch_up()
    if not run:
        if (newest := journal.log.newest(journal.root)) is None:
            raise DeskhandError(
                Code.NOT_FOUND,
                msg("no run has left changes in {root}", root=journal.root),
                msg("`deskhand history` lists the runs; name one to see it"),
            )
        run = newest.run
    changes = [it.change for it in history.logged_changes(journal, run, step)]
    lines = change_lists.ChangeLister(journal, run).lines(changes, globs)
    warnings = summary.loss_warnings(changes, journal.workspace)
    result = Diff(run=run, changes=[], count=change_lists.count_paths(lines), warnings=warnings)
    if not lines:
        warnings.append(
            msg("no changed path fits --path") if globs else msg("no file's content or permissions differ")
        )
    room, deadline = MAX_COMPARED_BYTES, time.monotonic() + MAX_SECONDS
    for rank, item, change, _ in lines[:MAX_CHANGES]:
        result["changes"].append(item)
        if change is None or "source" in item or room <= 0:
            continue
        details = joined("\n", _details(journal, masker, change, item["path"]))
        if counts := previews.count_lines(details):
            item["added"], item["removed"] = counts
        is_noise = (
            rank == change_lists.Rank.LOCK_FILE and not globs and sum(counts or ()) > MAX_LOCK_FILE_LINES
        )
        if details and not (stat_only or is_noise):
            item["diff"] = masker.text(details if globs else edited(details, previews.shortened))
        limit = file_diffs.size_limit(item["path"])
        room -= sum(it.size for it in (change.before, change.after) if it and it.size <= limit)
        if time.monotonic() > deadline:
            room = 0
    if step is not None:
        result["step"] = step
    if room <= 0 or len(lines) > MAX_CHANGES:
        result["truncated"] = True
    return result


def as_text(found: Diff) -> str:
    """Render a diff for a terminal: a line for each change, and below it the text, if it has any."""
    run, count = summary.name_run(found["run"], found.get("step")), found["count"]
    heading = msg("{run}: {count:,} changed", run=run, count=count)
    if folded := [item for item in found["changes"] if "files" in item]:
        inside = count - (len(found["changes"]) - len(folded))
        heading = msg(
            "{run}: {count:,} changed, of which {inside:,} are in folded folders",
            run=run,
            count=count,
            inside=inside,
        )
    lines = [heading]
    for item in found["changes"]:
        line = summary.format_line(item)
        if "diff" in item:
            lines += [line, item["diff"], ""]
        else:
            lines.append(line + f"  +{item['added']:,} -{item['removed']:,}" if "added" in item else line)
    if "truncated" in found:
        lines.append(msg("… the rest is left out; --path or --step shows less at once"))
    lines += [msg("note: {note}", note=warning) for warning in found["warnings"]]
    return joined("\n", lines if lines[-1] else lines[:-1])


def _details(journal: Journal, masker: Masker, change: Change, name: str) -> Iterator[str]:
    """Yield the lines that show one change: its mode, a link's target, and how its content differs."""
    before, after = change.before, change.after
    if before and after and before.kind == after.kind and before.mode != after.mode:
        yield msg("mode {old:o} -> {new:o}", old=stat.S_IMODE(before.mode), new=stat.S_IMODE(after.mode))
    if before and after and same_content(before, after):
        if before.mode == after.mode and before != after:
            yield msg("only its owner or attributes changed")
        return
    for sign, info in (("-", before), ("+", after)):
        if info and info.kind == stat.S_IFLNK:
            yield msg("{sign}link to {target}", sign=sign, target=info.content)
    sizes = " -> ".join(previews.size_in_words(it.size) for it in (before, after) if it and is_file(it))
    if not sizes:  # neither side is a file
        return
    if journal.policy.hides(Path(change.path)):
        yield msg("a secret file, so not shown: {sizes}", sizes=sizes)
        return
    limit = file_diffs.size_limit(name)
    old, new = (change_lists.read_version(journal.store, it, limit, change.path) for it in (before, after))
    if old is None or new is None:
        is_large = any(it.size > limit for it in (before, after) if it)
        yield (
            msg("binary or large: {sizes}", sizes=sizes)
            if is_large
            else msg("no copy is left to compare: {sizes}", sizes=sizes)
        )
    elif (shown := file_diffs.whole_content_diff(name, old, new, masker.text)) is None:
        yield msg("binary or large: {sizes}", sizes=sizes)
    elif shown:
        yield shown
