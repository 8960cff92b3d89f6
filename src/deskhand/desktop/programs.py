"""Starts programs so that they offer their trees, and closes them as a person would."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from deskhand.desktop import accessibility
from deskhand.desktop.element import Window
from deskhand.desktop.screen import windows_untold
from deskhand.desktop.session import Desktop
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError

CLOSE_SECONDS = 10.0

_TREE_SECONDS = 3.0
_LAST_WORDS = 2000


class Launched(NamedTuple):
    pid: int
    windows: list[Window]


def launch(
    desktop: Desktop,
    words: list[str],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    checkpoint: Callable[[], None],
) -> Launched:
    """Returns once it shows a window. The program outlives deskhand."""
    name = words[0]
    program = shutil.which(
        str(folder / name) if os.path.dirname(name) else name, path=environment.get("PATH")
    )
    if not program:
        raise DeskhandError(Code.NOT_FOUND, f'there is no program "{name}"', "pass its command or its path")
    command = [program, *accessibility.flags(Path(program)), *words[1:]]
    without_wrapper = accessibility.switched_on(environment)
    with_wrapper = accessibility.with_java_wrapper(without_wrapper)
    try:
        return _start(desktop, command, folder, with_wrapper, seconds, checkpoint)
    except DeskhandError as error:
        # A Java that a program brings along may be too old for the wrapper, or lack a module that it needs.
        if error.code != Code.FAILED or accessibility.JAVA_WRAPPER not in _stack_trace(error):
            raise
    return _start(desktop, command, folder, without_wrapper, seconds, checkpoint)


def _stack_trace(error: DeskhandError) -> str:
    """Return a failed program's output without the line in which Java repeats its options."""
    lines = str((error.details or {}).get("output", "")).splitlines()
    return "\n".join(line for line in lines if "JAVA_TOOL_OPTIONS" not in line)


def _start(
    desktop: Desktop,
    command: list[str],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    checkpoint: Callable[[], None],
) -> Launched:
    name = os.path.basename(command[0])
    before = {window.id: window.title for window in desktop.windows()}
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=output,
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()

        def shown() -> list[Window]:
            # One that ends at once has handed its work to a copy that was running already.
            handed_over = process.returncode == 0
            fresh = [w for w in desktop.windows() if before.get(w.id) != w.title and w.responding]
            return [w for w in fresh if handed_over or (w.id not in before and _descends(w.pid, process.pid))]

        def ready() -> list[Window]:
            """A splash screen comes and goes, and a window can be there before its tree is."""
            windows = shown()
            for window in windows:
                first_seen.setdefault(window.id, time.monotonic())
            lasting = (time.monotonic() - first_seen[w.id] > _TREE_SECONDS for w in windows)
            return windows if any(w.handle and w.title for w in windows) or any(lasting) else []

        first_seen: dict[str, float] = {}
        outcome = until(lambda: ready() or process.returncode, seconds, checkpoint)
        if windows := outcome if isinstance(outcome, list) else shown():
            return Launched(windows[0].pid or process.pid, windows)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _LAST_WORDS))
        details = {"pid": process.pid, "output": output.read().decode(errors="replace").strip()}
    if process.returncode:
        message = f"{name} ended with status {process.returncode} and showed no window"
        raise DeskhandError(Code.FAILED, message, "mend what it reports", details)
    message = f"{name} was started, but showed no window in {seconds:g} s"
    raise DeskhandError(Code.TIMEOUT, message, "do not start it again; ui_wait waits for its window", details)


def close(desktop: Desktop, window: Window, checkpoint: Callable[[], None]) -> list[Window]:
    """Asks each of the program's windows to close. Returns the dialogs that stand in the way, if any do."""

    def its_windows() -> list[Window]:
        return [w for w in desktop.windows() if (w.pid == window.pid if window.pid else w.id == window.id)]

    def questions() -> list[Window]:
        return [w for w in its_windows() if w.responding and ("modal" in w.states or not w.ids & known)]

    def gone(closing: Window) -> bool:
        return all(not other.ids & closing.ids and other.responding for other in its_windows())

    def ask_to_close(closing: Window) -> list[Window]:
        def asking() -> list[Window]:
            return [other for other in questions() if not other.ids & closing.ids]

        if asking() or gone(closing):
            return asking()
        if (native := desktop.on_screen(closing)) is None:
            raise windows_untold()
        desktop.screen.close_window(native)
        if not until(lambda: gone(closing) or asking(), CLOSE_SECONDS, checkpoint):
            message = f"{closing} was asked to close and is still open"
            raise DeskhandError(Code.TIMEOUT, message, "look at it with ui_snapshot; nothing was discarded")
        return asking()

    windows = sorted(its_windows(), key=lambda each: each.role != "window")
    known = {id for each in windows for id in each.ids}
    return next(filter(None, map(ask_to_close, windows)), [])


def _descends(pid: int | None, leader: int) -> bool:
    """Whether a window's process came of the one that was started. One that tells no pid may have."""
    import psutil

    try:
        if pid is None or pid == leader or leader in (parent.pid for parent in psutil.Process(pid).parents()):
            return True
        return os.name == "posix" and os.getsid(pid) == leader  # type: ignore[attr-defined, unused-ignore]
    except (psutil.Error, OSError):
        return False
