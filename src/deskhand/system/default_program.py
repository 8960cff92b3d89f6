"""Opens a file in the program that the user would get by a double click."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

# Some openers return at once; others last as long as the program does. A failure comes early in both.
_SECONDS_TO_FAIL = 2


def open_in_usual_program(
    path: Path, environment: Mapping[str, str], which: Callable[[str], str | None]
) -> None:
    """Open a file with the system's opener, and raise if that fails within two seconds.

    `which` finds the opener, so that the caller can rule out programs that a command may have written.
    """
    path.stat()
    if sys.platform == "win32":
        os.startfile(path)
        return
    if sys.platform == "linux" and not (environment.get("DISPLAY") or environment.get("WAYLAND_DISPLAY")):
        raise DeskhandError(
            Code.UNSUPPORTED, msg("there is no desktop to open it on"), msg("read_file gives its text")
        )
    opener = which("open" if sys.platform == "darwin" else "xdg-open")
    if opener is None:
        raise DeskhandError(Code.UNSUPPORTED, msg("xdg-open is not installed"), msg("install xdg-utils"))
    # A file, not a pipe: the program goes on writing after deskhand has gone.
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            [opener, path],
            cwd=path.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        reaper = threading.Thread(target=child.wait, daemon=True)
        reaper.start()
        reaper.join(_SECONDS_TO_FAIL)
        if child.returncode:
            log.seek(0)
            said = os.fsdecode(log.read(20_000)).strip().rpartition("\n")[2] or msg(
                "exit code {returncode}", returncode=child.returncode
            )
            raise DeskhandError(
                Code.FAILED,
                msg("{name} could not be opened: {said}", name=path.name, said=said),
                msg("name a program with ui_launch, or set a default one"),
            )
