"""Gives the model what the user adds to a message: the files named with `@`, and commands run with `!`.

Both go through the gate like any call, so deny rules, the sandbox, the audit and undo hold for them.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from deskhand import events
from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.policy.approval import Answer, Approver, Question
from deskhand.gate.run import Run
from deskhand.gate.tool import Data, Tool
from deskhand.gate.workspace import Workspace
from deskhand.i18n import joined, msg
from deskhand.text import name_some

MAX_FILES = 20  # in one message
MAX_MENTIONS = 200  # that are looked at, as pasted code may hold thousands
COMMAND_TIMEOUT_MS = 86_400_000  # the user is there, and can press Esc

Render = Callable[[Tool, Data], tuple[str, bool]]  # words a result for the model, and says if it was cut

# To type a command or name a file is to agree to these. A secret, a danger or a loss is still asked about.
_AGREED = frozenset({"mode", "outside", "network", "no-sandbox", "untrusted"})

_MENTION = re.compile(r"""(?<![A-Za-z0-9_@/.+-])@(?="([^"\n]{1,1000})"|([^\s"][^\n]{0,254}))""")
_END_OF_NAME = re.compile(r"(?![A-Za-z0-9_/\\-]|\.\w)")
_LIKE_A_PATH = re.compile(r"[\w~./-]*\w\.[A-Za-z]{1,4}(?![\w(./])", re.A)
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def attach_files(run: Run, message: str, render: Render) -> Iterator[events.Event]:
    """Read the files and folders that a message names with `@`. Yields each, or a notice of why not."""
    paths, missing = _mentioned(message, run.gate.workspace)
    if missing:
        yield events.Notice(
            run.id,
            msg("nothing was attached for {missing}, as there is no such file", missing=name_some(missing)),
        )
    if len(paths) > MAX_FILES:
        yield events.Notice(
            run.id,
            msg(
                "only the first {limit} of the {count} files were attached", limit=MAX_FILES, count=len(paths)
            ),
        )
    approve, run.approve = run.approve, _agreeing(run.approve)
    try:
        attached = [_attach_file(run, path, render) for path in paths[:MAX_FILES]]
    finally:
        run.approve = approve
    yield from attached


def run_command(gate: Gate, entry_point: str, command: str, on_event: events.Emit) -> tuple[str, Data]:
    """Run the user's command in the sandbox, with the network. Returns the id of its run, and its result."""
    with Run(gate, entry_point, approve=_agreeing(gate.approve)) as run:
        return run.id, run.invoke(
            "execute_command",
            {"command": command, "network": True, "timeout_ms": COMMAND_TIMEOUT_MS},
            on_output=lambda lines: on_event(events.CommandOutput(run.id, "", lines)),
        )


def _attach_file(run: Run, path: str, render: Render) -> events.Event:
    tool = "read_table" if path.lower().endswith(_WORKBOOKS) else "read_file"
    if os.path.isdir(run.gate.workspace.locate(path)):
        tool = "list_directory"
    try:
        text, cut = render(run.gate.find(tool)[0], run.invoke(tool, {"path": path}))
    except DeskhandError as error:
        if error.code == Code.INTERRUPTED:
            raise
        return events.Notice(
            run.id, msg("{path} was not attached: {message}", path=path, message=error.message)
        )
    return events.Attached(run.id, "file", path, f"I attach {path}, as {tool} gives it:\n{text}", cut)


def _mentioned(message: str, workspace: Workspace) -> tuple[list[str], list[str]]:
    """Return the paths after an `@` that exist, and the words that look like a path but name nothing.

    A name may hold spaces, and Chinese leaves none after it, so the longest text that names a file is taken.
    """
    found, missing = [], []
    for mention in islice(_MENTION.finditer(message), MAX_MENTIONS):
        quoted, rest = mention[1], mention[2] or ""
        names = [quoted] if quoted else [rest[: end.start()] for end in _END_OF_NAME.finditer(rest)][::-1]
        if name := next((it for it in names if _exists(it, workspace)), None):
            found.append(name)
        elif quoted or (like := _LIKE_A_PATH.match(rest)):
            missing.append(f"@{quoted or (like and like[0])}")
    return list(dict.fromkeys(found)), list(dict.fromkeys(missing))


def _exists(name: str, workspace: Workspace) -> bool:
    # Windows ignores a final dot or space, which belongs to the sentence.
    if re.search(r"\w", name) and not name.endswith((" ", ".")):
        with suppress(OSError, ValueError):
            return os.path.exists(workspace.root / os.path.expanduser(name))
    return False


def _agreeing(ask: Approver | None) -> Approver:
    """Return an approver that says yes to what the user's own words ask for, and asks about the rest."""

    def approve(question: Question) -> Answer | bool:
        if _AGREED.issuperset(question.causes):
            return True
        question = replace(question, offers=())  # a lasting answer would hold for the model's calls too
        return (
            ask(question)
            if ask
            else Answer(
                "no", msg("nobody is there to ask: {reasons}", reasons=joined("; ", question.reasons))
            )
        )

    return approve
