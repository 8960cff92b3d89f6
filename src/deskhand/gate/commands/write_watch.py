"""Notices when a command that was started read-only tries to change a file after all."""

import errno
import os
from collections.abc import Collection
from pathlib import Path

from deskhand.shell.confinement import within
from deskhand.shell.syscalls import FileCall


class WriteWatch:
    """Receives a read-only command's paused calls. The sandbox, and not this, protects `folders`."""

    def __init__(self, folders: set[Path]) -> None:
        self.has_tried = False
        self._folders = folders

    def before(self, call: FileCall) -> int:
        """Refuse a change in the folders, and note it. A program may swallow the error and report success."""
        if any(
            path.startswith("/") and within(path, self._folders) for path in (call.path, call.destination)
        ):
            self.has_tried = True
        # The thread that starts the command is watched too, and may open the null device only now.
        return errno.EROFS if self.has_tried and call.path != os.devnull else 0

    def idle(self, unfinished: Collection[FileCall]) -> bool:
        """Return False, as no work waits."""
        return False

    def failed(self, error: Exception) -> None:
        """Count a call that could not be read as a try."""
        self.has_tried = True

    def ended(self) -> None:
        """Do nothing, as there is nothing to close."""
