"""Holds the base classes of classic controls, and the memory that their messages need in other processes.

A control is a window. A part of one, such as a row, is not. Windows carries no pointers across processes for
lists, trees, tabs and bars, so the structures for those messages are written into the program's own memory.
"""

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
    """Holds a structure and a text inside another process.

    Layouts are `struct` formats, in which P is a pointer as wide as that process's own.
    """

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
        """Write a structure of these values, empty the text, and send a message that points to them."""
        data = struct.pack(layout.replace("P", self._pointer), *values).ljust(_TEXT_OFFSET + 2, b"\0")
        kernel32.WriteProcessMemory(self._process, self.address, data, len(data), None)
        try:
            return hwnds.send_message(hwnd, message, first, self.address)
        except DeskhandError:
            self._may_be_written = True
            raise

    def structure(self, layout: str) -> tuple[Any, ...]:
        """Read the structure back."""
        return self._read(self.address, layout.replace("P", self._pointer))

    def text(self, length: int = TEXT_LENGTH, address: int = 0) -> str:
        """Read the text back, or one at another address."""
        return from_wide(self._read(address or self.text_address, f"{2 * max(0, length)}s")[0])

    def release(self) -> None:
        """Free the memory, unless a message that timed out may still write to it."""
        # A program that wakes up and answers into freed memory would crash.
        if not self._may_be_written:
            kernel32.VirtualFreeEx(self._process, self.address, 0, _MEM_RELEASE)
        kernel32.CloseHandle(self._process)

    def _read(self, address: int, layout: str) -> tuple[Any, ...]:
        structure = CStruct(layout)
        kernel32.ReadProcessMemory(self._process, address, structure, structure.size, None)
        return structure.values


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
    """Tell a control that it has gained the focus, while the real focus stays where it is."""
    if hwnds.focused_control(hwnd) != hwnd:
        hwnds.send_message(hwnd, _WM_SETFOCUS)


def send_blur(hwnd: int) -> None:
    """Tell a control that it has lost the focus.

    The focus is passed on to a button, since Delphi and WinForms commit as the next control gets it.
    """
    holder, button = hwnds.focused_control(hwnd), _push_button_near(hwnd)
    hwnds.send_message(hwnd, _WM_KILLFOCUS, button)
    if button and button != holder:
        hwnds.send_message(button, _WM_SETFOCUS, hwnd)
        hwnds.send_message(button, _WM_KILLFOCUS)
    if holder and hwnds.focused_control(hwnd) == holder:
        hwnds.send_message(holder, _WM_SETFOCUS)  # This gives it its caret back.


@contextmanager
def simulated_focus(hwnd: int) -> Iterator[None]:
    """Make a control believe that it has the focus while the block runs."""
    send_focus(hwnd)
    yield
    send_blur(hwnd)


def _push_button_near(hwnd: int) -> int:
    """Return a usable push button in the same window, or 0. The focus alone would check a radio button."""
    for other in hwnds.descendants(hwnds.root_window(hwnd)):
        is_usable = user32.IsWindowVisible(other) and user32.IsWindowEnabled(other)
        if is_usable and hwnds.send_message(other, WM_GETDLGCODE) & _DLGC_PUSH_BUTTONS:
            return other
    return 0


class NodeProperties(NamedTuple):
    """Holds what a control or a part reports of itself."""

    role: str
    name: str = ""
    value: str | None = None
    states: frozenset[str] = frozenset()
    number: float | None = None


GONE = NodeProperties("", states=frozenset({"gone"}))


def states(**holding: object) -> frozenset[str]:
    """Return the names of the keyword arguments that are true."""
    return frozenset(state for state, holds in holding.items() if holds)


def shared_states(hwnd: int) -> frozenset[str]:
    """Return the states of a control that hold for its parts too: gone, hidden and disabled."""
    if not user32.IsWindow(hwnd):
        return GONE.states
    holder = hwnd
    # A window that waits on a modal dialog is disabled, but that is told by the dialog.
    while (style := hwnds.style(holder)) & WS_CHILD and not style & _WS_DISABLED:
        holder = hwnds.parent(holder)
    return states(hidden=not user32.IsWindowVisible(hwnd), disabled=style & WS_CHILD)


def caption(text: str) -> str:
    """Return a control's text without the mark of its mnemonic, or its shortcut."""
    return re.sub(r"\(&\w\)|&(.)", lambda found: found[1] or "", text.partition("\t")[0]).strip()


class Win32Node:
    """Stands for a control or a part of one. It is an element's `native`."""

    role = "generic"
    box_message = 0  # asks the control for a part's rectangle by its index, if it has such a message

    def __init__(self, hwnd: int, *position: int) -> None:
        self.hwnd = hwnd
        self.position = position  # where a part is within its control

    @property
    def handle(self) -> str:
        """Return a key that tells this node from every other."""
        return "/".join([f"{self.hwnd:x}", *map(str, self.position)])

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the node's role, name, value and states. Returns GONE if it no longer exists."""
        return NodeProperties(self.role)

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> "Iterable[Win32Node]":
        """Return the children that are not windows. With `hidden`, those out of view are included."""
        return ()

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the node's rectangle on the screen, if it has one."""
        return self.reported_box(remote, self.box_message, self.position[0]) if self.box_message else None

    def reported_box(
        self, remote: RemoteAccess, message: int, first: int, layout: str = "", *values: int
    ) -> Rect | None:
        """Send a message that fills in a RECT, and return that in screen coordinates."""
        buffer = remote.buffer(self.hwnd)
        if not buffer.send(self.hwnd, message, first, layout, *values):
            return None
        return hwnds.on_screen(self.hwnd, hwnds.rect(*buffer.structure("4i")))

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Perform an action, and return whether this kind of node supports it."""
        return False

    def grid(self, remote: RemoteAccess, start: int, limit: int) -> Grid | None:
        """Read `limit` rows from `start`, if the node is a list."""
        return None

    def range(self) -> ValueRange | None:
        """Return the position and limits, if the node is a slider."""
        return None

    def send(self, message: int, first: object = 0, second: object = 0) -> int:
        """Send a message to the node's window, and return the result."""
        return hwnds.send_message(self.hwnd, message, first, second)

    def notify(self, code: int) -> None:
        """Send WM_COMMAND to the control's parent, as the control does when a person has used it."""
        hwnds.send_message(hwnds.parent(self.hwnd), WM_COMMAND, self.command(code), self.hwnd)

    def command(self, code: int) -> int:
        """Build the WPARAM of a WM_COMMAND from a notification code and the control's id."""
        return code << 16 | user32.GetDlgCtrlID(self.hwnd) & 0xFFFF


class Win32Control(Win32Node):
    """Stands for a window of no known kind, which may hold other controls."""

    holds_controls = True

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the window's rectangle."""
        return hwnds.outline(self.hwnd)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Perform what every control supports: gaining and losing the focus, and scrolling by a page."""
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
        """Return the window's style bits."""
        return hwnds.style(self.hwnd)

    def text(self) -> str:
        """Read the window's text with WM_GETTEXT."""
        length = self.send(_WM_GETTEXTLENGTH)
        return text_from(lambda into, room: self.send(_WM_GETTEXT, room, into), length) if length > 0 else ""


class TopLevelWindow(Win32Control):
    """Stands for a top-level window, the root of a tree."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the window's title, or return GONE if it is no longer shown."""
        return NodeProperties("window", hwnds.title(self.hwnd)) if windows.is_shown(self.hwnd) else GONE

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the window's visible frame."""
        return hwnds.frame(self.hwnd)


class MdiChild(Win32Control):
    """Stands for a window inside an MDI program's frame."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the title. The active child is `selected`."""
        in_front = hwnds.send_message(hwnds.parent(self.hwnd), _WM_MDIGETACTIVE) == self.hwnd
        return NodeProperties("window", self.text(), states=states(selected=in_front))

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Activate the child on a click."""
        if action is not Action.CLICK:
            return super().act(remote, action, value)
        hwnds.send_message(hwnds.parent(self.hwnd), _WM_MDIACTIVATE, self.hwnd)
        return True


class GroupBox(Win32Control):
    """Stands for a frame or a tab's page, in a class of Delphi's or Visual Basic's."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the group's caption."""
        return NodeProperties("group", caption(self.text()))


class StaticControl(Win32Control):
    """Stands for a label or a picture."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read a label's text. A picture is a nameless box."""
        if self.style & _SS_TYPEMASK in _SS_PICTURES:
            return NodeProperties("generic")
        return NodeProperties(
            "label", self.text().strip() if self.style & _SS_NOPREFIX else caption(self.text())
        )
