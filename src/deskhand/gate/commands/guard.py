"""Uses a command's paused calls for what the sandbox cannot do by itself."""

import errno
from collections.abc import Collection
from pathlib import Path

from deskhand.gate.commands.controls import NewControls
from deskhand.shell.interception.calls import FileCall
from deskhand.shell.interception.listener import Handler
from deskhand.shell.interception.syscalls import Operation
from deskhand.shell.view import within

_UNSEEN_BY_LANDLOCK = (Operation.SET_ATTRIBUTES, Operation.SET_TIMES)


class Guard:
    """Goes before undo's handler, if there is one. It tells `controls` which files are the command's work.

    Landlock has no right for a file's permissions, times or attributes. Under it, `changeable` are the
    folders where those may change.
    """

    def __init__(self, undo: Handler | None, controls: NewControls, changeable: set[Path] | None) -> None:
        self._undo = undo
        self._controls = controls
        self._changeable = changeable
        controls.expect_reports()

    def before(self, call: FileCall) -> int:
        if self._changeable is not None and call.operation in _UNSEEN_BY_LANDLOCK:
            is_a_file = call.path.startswith("/")  # and no pipe or socket
            if is_a_file and not within(call.path, self._changeable):
                return errno.EACCES
        if call.operation is Operation.RENAME:
            self._controls.report_move(call.path, call.destination)
        if call.operation is not Operation.DELETE:
            self._controls.report(call.destination or call.path)
        return self._undo.before(call) if self._undo else 0

    def idle(self, unfinished: Collection[FileCall]) -> bool:
        return bool(self._undo and self._undo.idle(unfinished))

    def failed(self, error: Exception) -> None:
        if self._undo:
            self._undo.failed(error)

    def ended(self) -> None:
        if self._undo:
            self._undo.ended()
