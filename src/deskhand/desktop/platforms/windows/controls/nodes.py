"""What every kind of control can be asked. A control is a window; a part, such as a row, is not."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import handles, messages, windows
from deskhand.desktop.platforms.windows.api import text_from, user32
from deskhand.desktop.platforms.windows.controls import focus
from deskhand.desktop.protocols import Action, Grid, ValueRange

MOST_PARTS = 5000  # of one control in one tree; a grid goes through all of them

WM_COMMAND, WM_HSCROLL, WM_VSCROLL = 0x111, 0x114, 0x115
WS_CHILD = 0x40000000
_WM_GETTEXT, _WM_GETTEXTLENGTH, _WM_MDIACTIVATE, _WM_MDIGETACTIVE = 0xD, 0xE, 0x222, 0x229
_WS_HSCROLL, _WS_VSCROLL, _WS_DISABLED = 0x100000, 0x200000, 0x8000000
_SB_PAGEUP, _SB_PAGEDOWN, _SB_ENDSCROLL = 2, 3, 8
_SS_NOPREFIX, _SS_TYPEMASK = 0x80, 0x1F
_SS_PICTURES = (0x3, 0xE, 0xF)  # whose text is the name of a resource


class Facts(NamedTuple):
    role: str
    name: str = ""
    value: str | None = None
    states: frozenset[str] = frozenset()
    number: float | None = None


GONE = Facts("", states=frozenset({"gone"}))


def states(**holding: object) -> frozenset[str]:
    return frozenset(state for state, holds in holding.items() if holds)


def caption(text: str) -> str:
    """Without the mark of its mnemonic, or its shortcut."""
    return re.sub(r"\(&\w\)|&(.)", lambda found: found[1] or "", text.partition("\t")[0]).strip()


class Node:
    def __init__(self, hwnd: int, *place: int) -> None:
        self.hwnd = hwnd
        self.place = place  # of a part within its control

    @property
    def handle(self) -> str:
        return "/".join([f"{self.hwnd:x}", *map(str, self.place)])

    def facts(self) -> Facts:
        raise NotImplementedError

    def parts(self, *, hidden: bool) -> "Iterable[Node]":
        return ()

    def box(self) -> Rect | None:
        return None

    def act(self, action: Action, value: Any) -> bool:
        """Whether it has a way to do that."""
        return False

    def grid(self, start: int, limit: int) -> Grid | None:
        return None

    def range(self) -> ValueRange | None:
        return None

    def send(self, message: int, first: object = 0, second: object = 0) -> int:
        return messages.send(self.hwnd, message, first, second)

    def notify(self, code: int) -> None:
        """Tells the control's parent, as the control does when a person has used it."""
        messages.send(handles.parent(self.hwnd), WM_COMMAND, self.command(code), self.hwnd)

    def command(self, code: int) -> int:
        return code << 16 | user32.GetDlgCtrlID(self.hwnd) & 0xFFFF

    def shared_states(self) -> frozenset[str]:
        """Those of a control that hold for its parts too."""
        hwnd, disabled = self.hwnd, False
        # A window that waits on a modal dialog is disabled, but that is told by the dialog.
        while (style := handles.style(hwnd)) & WS_CHILD and not (disabled := bool(style & _WS_DISABLED)):
            hwnd = handles.parent(hwnd)
        return states(hidden=not user32.IsWindowVisible(self.hwnd), disabled=disabled)


class Control(Node):
    """One of no known kind, which may hold others."""

    holds_controls = True

    def facts(self) -> Facts:
        return Facts("generic")

    def box(self) -> Rect | None:
        return handles.outline(self.hwnd)

    def act(self, action: Action, value: Any) -> bool:
        if action is Action.ENTER:
            focus.enter(self.hwnd)
        elif action is Action.LEAVE:
            focus.leave(self.hwnd)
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
        return handles.style(self.hwnd)

    def text(self) -> str:
        length = self.send(_WM_GETTEXTLENGTH)
        return text_from(lambda into, room: self.send(_WM_GETTEXT, room, into), length) if length > 0 else ""


class Frame(Control):
    """A top-level window."""

    def facts(self) -> Facts:
        return Facts("window", handles.title(self.hwnd)) if windows.is_shown(self.hwnd) else GONE

    def box(self) -> Rect | None:
        return handles.frame(self.hwnd)


class Document(Control):
    """A window inside an MDI program's frame."""

    def facts(self) -> Facts:
        in_front = messages.send(handles.parent(self.hwnd), _WM_MDIGETACTIVE) == self.hwnd
        return Facts("window", self.text(), states=states(selected=in_front))

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.CLICK:
            return super().act(action, value)
        messages.send(handles.parent(self.hwnd), _WM_MDIACTIVATE, self.hwnd)
        return True


class Group(Control):
    def facts(self) -> Facts:
        return Facts("group", caption(self.text()))


class Label(Control):
    def facts(self) -> Facts:
        if self.style & _SS_TYPEMASK in _SS_PICTURES:
            return Facts("generic")
        return Facts("label", self.text().strip() if self.style & _SS_NOPREFIX else caption(self.text()))
