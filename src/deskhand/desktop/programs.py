"""Starts programs so that they offer their trees, closes them as a person would, and notices a crash."""

import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import FIELDS, Element, Window, plain
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.system.liveness import has_ended

JAVA_WRAPPER = "org.GNOME.Accessibility.AtkWrapper"

# Without the second, a page in a window that is behind others stops updating its tree.
_CHROMIUM_FLAGS = ("--force-renderer-accessibility", "--disable-backgrounding-occluded-windows")
_CHROMIUM = re.compile(r"chrom|electron|brave|microsoft-edge|vivaldi|^opera$|^code$|codium")
_TREE_ON = {
    "ACCESSIBILITY_ENABLED": "1",  # Chromium
    "GNOME_ACCESSIBILITY": "1",  # Firefox
    "QT_LINUX_ACCESSIBILITY_ALWAYS_ON": "1",
}
_TREE_OFF = ("NO_AT_BRIDGE", "GTK_A11Y")
# Where Debian, Fedora and Arch keep the wrapper's two parts.
_WRAPPER_JARS = ("share/java/java-atk-wrapper.jar", "lib*/java-atk-wrapper/java-atk-wrapper.jar")
_WRAPPER_LIBRARIES = (
    "lib/*/jni/libatk-wrapper.so",
    "lib*/java-atk-wrapper/libatk-wrapper.so",
    "lib/libatk-wrapper.so",
)

CLOSE_SECONDS = 10.0
_TREE_SECONDS = 3.0
_OUTPUT_TAIL_BYTES = 2000
_DYING_SECONDS = 1.0  # a process loses its windows a moment before it is over
_QUITS = re.compile(
    r"\b(quit|exit|close|restart|beenden|schliessen|quitter|fermer|salir|cerrar|esci|chiudi|sair|fechar"
    r"|afsluiten|sluiten|выход|выйти|закрыть)\b|退出|关闭|關閉|終了|閉じる"
)
_WINDOWS_CRASHES = 0x80000000  # exit codes from here up are those of unhandled exceptions
# Linux's ioctl PIDFD_GET_INFO, the flag that asks it for the exit status, and the layout of its answer.
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 8
_PIDFD_INFO = struct.Struct("Q52xi")


class LaunchedProgram(NamedTuple):
    """Holds a program that was started, and the first windows that it showed."""

    pid: int
    windows: list[Window]


def launch(
    desktop: Desktop,
    words: list[str],
    folder: Path,
    environment: Mapping[str, str],
    seconds: float,
    checkpoint: Callable[[], None],
) -> LaunchedProgram:
    """Start a program, and return once it shows a window. The program outlives deskhand."""
    name = words[0]
    program = shutil.which(
        str(folder / name) if os.path.dirname(name) else name, path=environment.get("PATH")
    )
    if not program:
        raise DeskhandError(
            Code.NOT_FOUND,
            msg('there is no program "{name}"', name=name),
            msg("pass its command or its path"),
        )
    command = [program, *accessibility_flags(Path(program)), *words[1:]]
    without_wrapper = with_accessibility(environment)
    with_wrapper = with_java_wrapper(without_wrapper)
    try:
        return _start(desktop, command, folder, with_wrapper, seconds, checkpoint)
    except DeskhandError as error:
        # A Java that a program brings along may be too old for the wrapper, or lack a module that it needs.
        if error.code != Code.FAILED or JAVA_WRAPPER not in _stack_trace(error):
            raise
    return _start(desktop, command, folder, without_wrapper, seconds, checkpoint)


def accessibility_flags(program: Path) -> list[str]:
    """Return the arguments that the program needs before its own."""
    is_chromium = _CHROMIUM.search(program.name) or (program.resolve().parent / "resources.pak").exists()
    return list(_CHROMIUM_FLAGS) if is_chromium else []


def with_accessibility(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment with accessibility on for every toolkit but Swing."""
    changed = {name: value for name, value in environment.items() if name not in _TREE_OFF} | _TREE_ON
    # LibreOffice's plain X11 plug-in has no tree, and its Qt plug-ins have only a part of one.
    # Where the GTK 3 plug-in is not installed, LibreOffice chooses another by itself.
    return changed | {"SAL_USE_VCLPLUGIN": "gtk3"}


def with_java_wrapper(environment: Mapping[str, str], prefix: Path = Path("/usr")) -> dict[str, str]:
    """Add the options that load the bridge for Swing, but only if it is there: Java fails without it."""
    jar, library = _first_file(prefix, _WRAPPER_JARS), _first_file(prefix, _WRAPPER_LIBRARIES)
    options = environment.get("JAVA_TOOL_OPTIONS", "")
    if not (jar and library) or "assistive_technologies" in options:
        return dict(environment)
    # The boot paths hold for `java -jar` and for a Java that a program brings along, unlike CLASSPATH.
    added = (
        f"-Xbootclasspath/a:{jar} -Dsun.boot.library.path={library.parent} "
        f"-Djavax.accessibility.assistive_technologies={JAVA_WRAPPER}"
    )
    return {**environment, "JAVA_TOOL_OPTIONS": f"{options} {added}".strip()}


def _first_file(prefix: Path, patterns: tuple[str, ...]) -> Path | None:
    return next((path for pattern in patterns for path in prefix.glob(pattern)), None)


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
) -> LaunchedProgram:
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
            """Return the new windows once one has a tree or has lasted, as a splash screen does not."""
            windows = shown()
            for window in windows:
                first_seen.setdefault(window.id, time.monotonic())
            lasting = (time.monotonic() - first_seen[w.id] > _TREE_SECONDS for w in windows)
            return windows if any(w.handle and w.title for w in windows) or any(lasting) else []

        first_seen: dict[str, float] = {}
        outcome = until(lambda: ready() or process.returncode, seconds, checkpoint)
        windows = outcome if isinstance(outcome, list) else shown()
        if windows:
            return LaunchedProgram(windows[0].pid or process.pid, windows)
        output.seek(max(0, output.seek(0, os.SEEK_END) - _OUTPUT_TAIL_BYTES))
        details = {"pid": process.pid, "output": output.read().decode(errors="replace").strip()}
    if process.returncode:
        message = msg(
            "{name} ended with status {status} and showed no window", name=name, status=process.returncode
        )
        raise DeskhandError(Code.FAILED, message, msg("mend what it reports"), details)
    message = msg("{name} was started, but showed no window in {seconds:g} s", name=name, seconds=seconds)
    raise DeskhandError(
        Code.TIMEOUT, message, msg("do not start it again; ui_wait waits for its window"), details
    )


def close(desktop: Desktop, window: Window, checkpoint: Callable[[], None]) -> list[Window]:
    """Ask each of the program's windows to close. Returns the dialogs that stand in the way, if any do."""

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
        desktop.screen.close_window(desktop.require_on_screen(closing))
        if not until(lambda: gone(closing) or asking(), CLOSE_SECONDS, checkpoint):
            message = msg("{window} was asked to close and is still open", window=closing)
            raise DeskhandError(
                Code.TIMEOUT, message, msg("look at it with ui_snapshot; nothing was discarded")
            )
        return asking()

    windows = sorted(its_windows(), key=lambda each: each.role != "window")
    known = {id for each in windows for id in each.ids}
    return next(filter(None, map(ask_to_close, windows)), [])


def _descends(pid: int | None, leader: int) -> bool:
    """Return whether a window's process came of the one that was started. One with no pid may have."""
    import psutil

    try:
        if pid is None or pid == leader or leader in (parent.pid for parent in psutil.Process(pid).parents()):
            return True
        return os.name == "posix" and os.getsid(pid) == leader  # type: ignore[attr-defined, unused-ignore]
    except (psutil.Error, OSError):
        return False


class ProgramExit(NamedTuple):
    """Holds how a program ended."""

    status: int | None  # negative for a signal; None where the system does not tell

    @property
    def is_crash(self) -> bool:
        """Return whether a signal or an unhandled exception ended it."""
        return self.status is not None and not 0 <= self.status < _WINDOWS_CRASHES

    def __str__(self) -> str:
        if self.status is None:
            return msg("ended")
        if self.status < 0:
            return msg("crashed ({signal})", signal=signal.strsignal(-self.status))
        return (
            msg("crashed (status {status:#x})", status=self.status)
            if self.is_crash
            else msg("ended with status {status}", status=self.status)
        )


class CrashDetector:
    """Tells a program that died of an action from one that was asked to end."""

    def __init__(self, desktop: Desktop, window: Window, handle: int | None) -> None:
        self._desktop = desktop
        self._window = window
        self._handle = handle
        self._was_alone = len(self._windows() or ()) == 1

    def check(self, target: Element, name: str) -> None:
        """Raise FAILED if the program has ended, unless acting on the target was meant to end it.

        `name` is the target's name, or that of the menu item that was chosen in it.
        """
        pid = self._window.pid
        if pid is None or self._windows() != [] or not until(lambda: has_ended(pid), _DYING_SECONDS):
            return
        ending = ProgramExit(_exit_status(pid, self._handle))
        if ending.status == 0 or _QUITS.search(plain(name)):
            return
        if not ending.is_crash and _may_end_it(target, name, was_alone=self._was_alone):
            return
        message = msg("{app} {ending} during this action", app=self._window.app, ending=ending)
        hint = msg("start it again, and check what it had saved before you repeat anything")
        raise DeskhandError(Code.FAILED, message, hint, {"ended": True, "exit_status": ending.status})

    def _windows(self) -> list[Window] | None:
        """List the program's windows, or return None if it is too busy to tell."""
        try:
            return self._desktop.app_windows(self._window)
        except DeskhandError:
            return None


@contextmanager
def detect_crash(desktop: Desktop, window: Window) -> Iterator[CrashDetector]:
    """Hold a window's process during an action, so that its exit status can be read afterwards."""
    handle = _open(window.pid) if window.pid else None
    try:
        yield CrashDetector(desktop, window, handle)
    finally:
        if handle is not None:
            _close(handle)


def _may_end_it(target: Element, name: str, *, was_alone: bool) -> bool:
    """Return whether this is a usual way to end a program: a shortcut, or an answer to its last dialog."""
    if target.parent is None:  # real keys or the mouse, or a menu item
        return not name
    if target.role != "button":
        return False
    if target.window.role == "window":
        return was_alone and plain(name) in ("ok", "cancel", "done", "finish")
    return was_alone or not any(part.role in FIELDS for part in target.root.walk())


if sys.platform == "win32":
    from deskhand.desktop.platforms.windows.api import CStruct, kernel32

    _PROCESS_QUERY_LIMITED_INFORMATION = 0x1000

    def _open(pid: int) -> int | None:
        return kernel32.OpenProcess(_PROCESS_QUERY_LIMITED_INFORMATION, False, pid) or None

    def _close(handle: int) -> None:
        kernel32.CloseHandle(handle)

    def _exit_status(pid: int, handle: int | None) -> int | None:
        code = CStruct("I")
        return int(code.values[0]) if handle and kernel32.GetExitCodeProcess(handle, code) else None

else:
    import fcntl

    def _open(pid: int) -> int | None:
        if sys.platform == "linux":
            with suppress(OSError, AttributeError):  # an old kernel, or a Python that was built on one
                return os.pidfd_open(pid)
        return None

    _close = os.close

    def _exit_status(pid: int, handle: int | None) -> int | None:
        """Read the status from /proc or, once its parent has collected it, from Linux 6.15's pidfd."""
        with suppress(OSError, ValueError):
            return os.waitstatus_to_exitcode(int(Path(f"/proc/{pid}/stat").read_bytes().split()[-1]))
        if handle is None:
            return None
        with suppress(OSError, ValueError):
            answer = fcntl.ioctl(handle, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
            told, status = _PIDFD_INFO.unpack(answer)
            return os.waitstatus_to_exitcode(status) if told & _PIDFD_INFO_EXIT else None
        return None
