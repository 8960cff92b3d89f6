"""What every kind of control can be asked. A control is a window; a part, such as a row, is not."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, cast

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import hwnds, windows
from deskhand.desktop.platforms.windows.api import CStruct, from_wide, kernel32, text_from, user32
from deskhand.desktop.protocols import Action, Grid, ValueRange
from deskhand.errors import DeskhandError

_WM_SETFOCUS, _WM_KILLFOCUS, WM_GETDLGCODE = 7, 8, 0x87
_DLGC_PUSH_BUTTONS = 0x30
MAX_PARTS = 5000  # of one control in one tree; a grid goes through all of them
WM_COMMAND, WM_HSCROLL, WM_VSCROLL = 0x111, 0x114, 0x115
WS_CHILD = 0x40000000
_WM_GETTEXT, _WM_GETTEXTLENGTH, _WM_MDIACTIVATE, _WM_MDIGETACTIVE = 0xD, 0xE, 0x222, 0x229
_WS_HSCROLL, _WS_VSCROLL, _WS_DISABLED = 0x100000, 0x200000, 0x8000000
_SB_PAGEUP, _SB_PAGEDOWN, _SB_ENDSCROLL = 2, 3, 8
_SS_NOPREFIX, _SS_TYPEMASK = 0x80, 0x1F
_SS_PICTURES = (0x3, 0xE, 0xF)  # whose text is the name of a resource
TEXT_LENGTH = 4096
_TEXT_OFFSET = 256  # the structure comes first
_SIZE = _TEXT_OFFSET + 2 * 0x10000  # a status bar is not told how much room there is, and may need this much
_ACCESS = 0x8 | 0x10 | 0x20 | 0x1000  # to allocate, read, write and ask
_MEM_COMMIT_RESERVE, _MEM_RELEASE, _PAGE_READWRITE = 0x3000, 0x8000, 4
Result = TypeVar("Result")


class RemoteBuffer:
    """Layouts are `struct` formats, in which P is a pointer as wide as the program's own."""

    def __init__(self, hwnd: int) -> None:
        self._process = kernel32.OpenProcess(_ACCESS, False, hwnds.creator(hwnd).pid)
        self.address = kernel32.VirtualAllocEx(self._process, 0, _SIZE, _MEM_COMMIT_RESERVE, _PAGE_READWRITE)
        if not self.address and hwnds.creator(hwnd).pid:
            kernel32.CloseHandle(self._process)
            raise hwnds.access_denied(hwnd)
        self.text_address = self.address + _TEXT_OFFSET
        narrow = CStruct("i")
        kernel32.IsWow64Process(self._process, narrow)
        self._pointer = "I" if narrow.values[0] else "P"
        self._may_be_written = False

    def send(self, hwnd: int, message: int, first: int, layout: str = "", *values: int) -> int:
        """With a pointer to a structure of these values. The text is emptied first."""
        data = struct.pack(layout.replace("P", self._pointer), *values).ljust(_TEXT_OFFSET + 2, b"\0")
        kernel32.WriteProcessMemory(self._process, self.address, data, len(data), None)
        try:
            return hwnds.send_message(hwnd, message, first, self.address)
        except DeskhandError:
            self._may_be_written = True
            raise

    def structure(self, layout: str) -> tuple[Any, ...]:
        return self._read(self.address, layout.replace("P", self._pointer))

    def text(self, length: int = TEXT_LENGTH, address: int = 0) -> str:
        return from_wide(self._read(address or self.text_address, f"{2 * max(0, length)}s")[0])

    def release(self) -> None:
        # A program that wakes up and answers into freed memory would crash.
        if not self._may_be_written:
            kernel32.VirtualFreeEx(self._process, self.address, 0, _MEM_RELEASE)
        kernel32.CloseHandle(self._process)

    def _read(self, address: int, layout: str) -> tuple[Any, ...]:
        record = CStruct(layout)
        kernel32.ReadProcessMemory(self._process, address, record, record.size, None)
        return record.values


class RemoteAccess:
    """Holds what one read or action borrows from other processes, until it is closed."""

    def __init__(self) -> None:
        self._buffers: dict[int, RemoteBuffer] = {}  # by pid
        self._results: dict[tuple[object, ...], Any] = {}

    def buffer(self, hwnd: int) -> RemoteBuffer:
        """Return a buffer in the process that owns a window, allocating it on first use."""
        pid = self.once(hwnds.creator, hwnd).pid
        if pid not in self._buffers:
            self._buffers[pid] = RemoteBuffer(hwnd)
        return self._buffers[pid]

    def once(self, function: Callable[..., Result], *arguments: int) -> Result:
        """Call a function, or return its earlier result, for what every part of a control would ask again."""
        key = (function, *arguments)
        if key not in self._results:
            self._results[key] = function(*arguments)
        return cast(Result, self._results[key])

    def close(self) -> None:
        """Free the buffers."""
        for buffer in self._buffers.values():
            buffer.release()


def send_focus(hwnd: int) -> None:
    if hwnds.focused_control(hwnd) != hwnd:
        hwnds.send_message(hwnd, _WM_SETFOCUS)


def send_blur(hwnd: int) -> None:
    """Passes the focus on to a button, since Delphi and WinForms commit as the next control gets it."""
    holder, button = hwnds.focused_control(hwnd), _push_button_near(hwnd)
    hwnds.send_message(hwnd, _WM_KILLFOCUS, button)
    if button and button != holder:
        hwnds.send_message(button, _WM_SETFOCUS, hwnd)
        hwnds.send_message(button, _WM_KILLFOCUS)
    if holder and hwnds.focused_control(hwnd) == holder:
        hwnds.send_message(holder, _WM_SETFOCUS)  # which gives it its caret back


@contextmanager
def simulated_focus(hwnd: int) -> Iterator[None]:
    send_focus(hwnd)
    yield
    send_blur(hwnd)


def _push_button_near(hwnd: int) -> int:
    """Returns 0 if its window has none. The focus alone would check a radio button."""
    for other in hwnds.descendants(hwnds.root_window(hwnd)):
        is_usable = user32.IsWindowVisible(other) and user32.IsWindowEnabled(other)
        if is_usable and hwnds.send_message(other, WM_GETDLGCODE) & _DLGC_PUSH_BUTTONS:
            return other
    return 0


class NodeProperties(NamedTuple):
    role: str
    name: str = ""
    value: str | None = None
    states: frozenset[str] = frozenset()
    number: float | None = None


GONE = NodeProperties("", states=frozenset({"gone"}))


def states(**holding: object) -> frozenset[str]:
    return frozenset(state for state, holds in holding.items() if holds)


def caption(text: str) -> str:
    """Without the mark of its mnemonic, or its shortcut."""
    return re.sub(r"\(&\w\)|&(.)", lambda found: found[1] or "", text.partition("\t")[0]).strip()


class Win32Node:
    role = "generic"

    def __init__(self, hwnd: int, *position: int) -> None:
        self.hwnd = hwnd
        self.position = position  # of a part within its control

    @property
    def handle(self) -> str:
        return "/".join([f"{self.hwnd:x}", *map(str, self.position)])

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        return NodeProperties(self.role)

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> "Iterable[Win32Node]":
        return ()

    def box(self, remote: RemoteAccess) -> Rect | None:
        return None

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Whether it has a way to do that."""
        return False

    def grid(self, remote: RemoteAccess, start: int, limit: int) -> Grid | None:
        return None

    def range(self) -> ValueRange | None:
        return None

    def send(self, message: int, first: object = 0, second: object = 0) -> int:
        return hwnds.send_message(self.hwnd, message, first, second)

    def notify(self, code: int) -> None:
        """Tells the control's parent, as the control does when a person has used it."""
        hwnds.send_message(hwnds.parent(self.hwnd), WM_COMMAND, self.command(code), self.hwnd)

    def command(self, code: int) -> int:
        return code << 16 | user32.GetDlgCtrlID(self.hwnd) & 0xFFFF

    def shared_states(self) -> frozenset[str]:
        """Those of a control that hold for its parts too."""
        hwnd = self.hwnd
        # A window that waits on a modal dialog is disabled, but that is told by the dialog.
        while (style := hwnds.style(hwnd)) & WS_CHILD and not style & _WS_DISABLED:
            hwnd = hwnds.parent(hwnd)
        return states(hidden=not user32.IsWindowVisible(self.hwnd), disabled=style & WS_CHILD)


class Win32Control(Win32Node):
    """One of no known kind, which may hold others."""

    holds_controls = True

    def box(self, remote: RemoteAccess) -> Rect | None:
        return hwnds.outline(self.hwnd)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        if action is Action.ENTER:
            send_focus(self.hwnd)
        elif action is Action.LEAVE:
            send_blur(self.hwnd)
        elif action is Action.PAGE:
            return self._turn_page(value)
        return action in (Action.ENTER, Action.LEAVE)

    def _turn_page(self, value: str) -> bool:
        bar, message = (_WS_VSCROLL, WM_VSCROLL) if value in ("up", "down") else (_WS_HSCROLL, WM_HSCROLL)
        if not self.style & bar:
            return False
        self.send(message, _SB_PAGEUP if value in ("up", "left") else _SB_PAGEDOWN)
        self.send(message, _SB_ENDSCROLL)
        return True

    @property
    def style(self) -> int:
        return hwnds.style(self.hwnd)

    def text(self) -> str:
        length = self.send(_WM_GETTEXTLENGTH)
        return text_from(lambda into, room: self.send(_WM_GETTEXT, room, into), length) if length > 0 else ""


class TopLevelWindow(Win32Control):
    """A top-level window."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        return NodeProperties("window", hwnds.title(self.hwnd)) if windows.is_shown(self.hwnd) else GONE

    def box(self, remote: RemoteAccess) -> Rect | None:
        return hwnds.frame(self.hwnd)


class MdiChild(Win32Control):
    """A window inside an MDI program's frame."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        in_front = hwnds.send_message(hwnds.parent(self.hwnd), _WM_MDIGETACTIVE) == self.hwnd
        return NodeProperties("window", self.text(), states=states(selected=in_front))

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        if action is not Action.CLICK:
            return super().act(remote, action, value)
        hwnds.send_message(hwnds.parent(self.hwnd), _WM_MDIACTIVATE, self.hwnd)
        return True


class GroupBox(Win32Control):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        return NodeProperties("group", caption(self.text()))


class StaticControl(Win32Control):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        if self.style & _SS_TYPEMASK in _SS_PICTURES:
            return NodeProperties("generic")
        return NodeProperties(
            "label", self.text().strip() if self.style & _SS_NOPREFIX else caption(self.text())
        )
