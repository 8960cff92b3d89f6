"""Has a person asked, in every mode, before a small model changes a file that the task does not point to."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from deskhand.agent.small_model.scene import Scene
from deskhand.gate.intent import Access, AskReasons, Intent, NamedReason
from deskhand.gate.policy.reasons import PolicyRequest
from deskhand.gate.run import Run
from deskhand.i18n import msg
from deskhand.text import name_some

REASON_KIND = "unnamed"

_PLAIN_PROGRAMS = ("mv", "rm", "cp", "mkdir", "touch", "echo", "printf")  # their words show what they change
_COMPUTED = re.compile(r"[$`{]")


def unnamed_changes(run: Run, scene: Scene, tool: str, intent: Intent) -> AskReasons:
    """Return a reason to ask if a call would move, overwrite or delete what the task does not point to."""
    mentions, unnamed, parts = scene.mentions, [], []
    spoken_of = {table.path for table in scene.tables.values() if table.is_spoken_of(mentions)}
    meant = {scene.tables[name].path for name in scene.meant_tables}
    is_edit = intent.edits or intent.appends
    for path, is_lost in dict(_at_risk(run, tool, intent)).items():
        name = run.gate.workspace.show(path)
        if not path.exists() or run.gate.journal.created_by(run.id, path):
            continue
        if is_lost and name in spoken_of:  # "delete Ann from staff.xlsx" must not delete the workbook
            parts.append(name)
        elif not (
            mentions.points_to(name, as_part_of_folder=tool == "move_files") or (is_edit and name in meant)
        ):
            unnamed.append(name)
    reasons = []
    if unnamed:
        reasons.append(msg("the task does not point to {names}", names=name_some(unnamed)))
    if parts:
        reasons.append(
            msg("the task speaks of a part of {names}, and all of it would be lost", names=name_some(parts))
        )
    if programs := _unnamed_programs(run, scene, tool, intent):
        reasons.append(msg("the task does not ask to run {programs}", programs=name_some(programs)))
    return tuple(NamedReason(REASON_KIND, reason) for reason in reasons)


def _unnamed_programs(run: Run, scene: Scene, tool: str, intent: Intent) -> list[str]:
    """Return a command's programs that may change any file, unless the task names them or their script."""
    named = {PurePath(path).name for path in (*scene.mentions.named_files, *scene.mentions.other_paths)}
    return [
        part.text
        for part in PolicyRequest(tool, intent, run.gate.workspace).parts
        if part.words and not part.reads_only
        if not (part.words[0] in _PLAIN_PROGRAMS and not _COMPUTED.search(part.text))
        if not (scene.mentions.says(part.words[0]) or named & {PurePath(it).name for it in part.words[:2]})
    ]


def _at_risk(run: Run, tool: str, intent: Intent) -> Iterator[tuple[Path, bool]]:
    """Yield each path that a call moves, changes or deletes, and whether its whole content would be lost."""
    if intent.command is None:
        for use in intent.uses:
            if use.access in (Access.MOVE, Access.DELETE):
                yield use.path, use.access == Access.DELETE
            elif use.access == Access.WRITE:
                yield use.path, not (intent.edits or intent.appends)
        return
    request = PolicyRequest(tool, intent, run.gate.workspace)
    for subject in request.named_in_command:
        if subject.path and subject.words and subject.words[0] in ("mv", "rm"):
            found = map(Path, glob.glob(str(subject.path)))
            yield from ((path, subject.words[0] == "rm") for path in found if path.exists())
    replaced = request.replaced_by_command()
    yield from ((path, path in replaced) for path in request.overwritten_by_command())
