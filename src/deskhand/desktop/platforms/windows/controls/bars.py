"""Tabs, tool bars and status bars."""

from collections.abc import Iterable
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import handles, messages
from deskhand.desktop.platforms.windows.controls.nodes import (
    GONE,
    WM_COMMAND,
    Control,
    Facts,
    Node,
    caption,
    states,
)
from deskhand.desktop.platforms.windows.controls.remote import TEXT_LENGTH, memory
from deskhand.desktop.platforms.windows.controls.views import told_box
from deskhand.desktop.protocols import Action

_TCM_GETITEMCOUNT, _TCM_GETITEMRECT, _TCM_GETCURSEL = 0x1304, 0x130A, 0x130B
_TCM_SETCURFOCUS, _TCM_GETITEMW, _TCIF_TEXT, _TCS_BUTTONS = 0x1330, 0x133C, 1, 0x100
_TCITEM = "IIIPi"  # mask, state, state mask, text, its room
_SB_GETPARTS, _SB_GETTEXTLENGTHW, _SB_GETTEXTW, _SBT_OWNERDRAW = 0x406, 0x40C, 0x40D, 0x1000
_TB_GETBUTTON, _TB_BUTTONCOUNT, _TB_GETITEMRECT, _TB_GETBUTTONTEXTW = 0x417, 0x418, 0x41D, 0x44B
_TBSTATE_CHECKED, _TBSTATE_ENABLED, _TBSTATE_HIDDEN = 1, 4, 8
_BTNS_SEP, _BTNS_CHECK, _BTNS_DROPDOWNS = 1, 2, 0x88


class Tabs(Control):
    def facts(self) -> Facts:
        return Facts("tablist")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return [Tab(self.hwnd, index) for index in range(self.send(_TCM_GETITEMCOUNT))]


class Tab(Node):
    def facts(self) -> Facts:
        there, index = memory(self.hwnd), self.place[0]
        asked = (_TCIF_TEXT, 0, 0, there.text_address, TEXT_LENGTH)
        if not there.send(self.hwnd, _TCM_GETITEMW, index, _TCITEM, *asked):
            return GONE
        return Facts("tab", caption(there.text()), states=states(selected=self.send(_TCM_GETCURSEL) == index))

    def box(self) -> Rect | None:
        return told_box(self, _TCM_GETITEMRECT, self.place[0])

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.SELECT or handles.style(self.hwnd) & _TCS_BUTTONS:
            return False
        self.send(_TCM_SETCURFOCUS, self.place[0])  # TCM_SETCURSEL would not tell the program
        return True


class StatusBar(Control):
    def facts(self) -> Facts:
        texts = map(self._part_text, range(self.send(_SB_GETPARTS)))
        return Facts("status", " | ".join(filter(None, texts)) or self.text())

    def _part_text(self, index: int) -> str:
        kind, length = divmod(self.send(_SB_GETTEXTLENGTHW, index), 0x10000)
        if not length or kind & _SBT_OWNERDRAW:
            return ""
        there = memory(self.hwnd)
        there.send(self.hwnd, _SB_GETTEXTW, index)
        return there.text(length, there.address).strip()


class ToolBar(Control):
    def facts(self) -> Facts:
        return Facts("toolbar")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return [Tool(self.hwnd, index) for index in range(self.send(_TB_BUTTONCOUNT))]


class Tool(Node):
    def facts(self) -> Facts:
        command, state, style = self._button()
        if style & _BTNS_SEP:
            return Facts("separator")
        there = memory(self.hwnd)
        length = there.send(self.hwnd, _TB_GETBUTTONTEXTW, command)
        marks = states(
            checked=state & _TBSTATE_CHECKED,
            checkable=style & _BTNS_CHECK,
            disabled=not state & _TBSTATE_ENABLED,
            hidden=state & _TBSTATE_HIDDEN,
        )
        return Facts("button", caption(there.text(length, there.address)), states=marks)

    def box(self) -> Rect | None:
        return told_box(self, _TB_GETITEMRECT, self.place[0])

    def act(self, action: Action, value: Any) -> bool:
        command, _, style = self._button()
        # Only the system's own class is sure to work by command: Delphi's and VB's follow the mouse.
        is_plain = handles.class_name(self.hwnd) == "ToolbarWindow32" and not style & (
            _BTNS_CHECK | _BTNS_DROPDOWNS
        )
        if action is not Action.CLICK or not is_plain:
            return False
        messages.post(handles.parent(self.hwnd), WM_COMMAND, command & 0xFFFF, self.hwnd)
        messages.await_posted(self.hwnd)
        return True

    def _button(self) -> tuple[int, ...]:
        there = memory(self.hwnd)
        there.send(self.hwnd, _TB_GETBUTTON, self.place[0])
        return there.structure("4xiBB")
