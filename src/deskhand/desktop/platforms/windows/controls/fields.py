"""Text fields and sliders."""

import re
from typing import Any

from deskhand.desktop.platforms.windows import handles, messages
from deskhand.desktop.platforms.windows.api import user32, wide
from deskhand.desktop.platforms.windows.controls import focus
from deskhand.desktop.platforms.windows.controls.nodes import WM_HSCROLL, WM_VSCROLL, Control, Facts, states
from deskhand.desktop.protocols import Action, ValueRange

_EM_SETSEL, _EM_REPLACESEL = 0xB1, 0xC2
_ES_MULTILINE, _ES_PASSWORD, _ES_READONLY = 0x4, 0x20, 0x800
_TBM_GETPOS, _TBM_GETRANGEMIN, _TBM_GETRANGEMAX, _TBM_SETPOS = 0x400, 0x401, 0x402, 0x405
_TBS_VERT = 2
_TB_THUMBPOSITION, _TB_ENDTRACK = 4, 8


class Edit(Control):
    def facts(self) -> Facts:
        style = self.style
        marks = states(
            password=style & _ES_PASSWORD,
            multiline=style & _ES_MULTILINE,
            readonly=style & _ES_READONLY,
            editable=not style & _ES_READONLY,
        )
        value = None if style & _ES_PASSWORD else self.text().replace("\r\n", "\n")
        # The field may show any character, but an ANSI program gets only those of the code page from it.
        if value and not user32.IsWindowUnicode(handles.parent(self.hwnd)):
            value = value.encode("mbcs", "replace").decode("mbcs")
        return Facts("textbox", value=value, states=marks)

    def act(self, action: Action, value: Any) -> bool:
        if action not in (Action.SET_TEXT, Action.INSERT_TEXT) or self.style & _ES_READONLY:
            return super().act(action, value)
        # WM_SETTEXT would pass the field's limit, leave it unmodified, and not tell a memo's program.
        text = wide(re.sub(r"\r?\n", "\r\n", value))
        if action is Action.SET_TEXT:
            self.send(_EM_SETSEL, 0, -1)
            self.send(_EM_REPLACESEL, True, text)
        else:
            # No later click by message would take the focus from it, so it is left at once.
            with focus.visiting(self.hwnd):
                self.send(_EM_REPLACESEL, True, text)
        return True


class Slider(Control):
    def facts(self) -> Facts:
        position = self.send(_TBM_GETPOS)
        return Facts("slider", value=str(position), number=position)

    def range(self) -> ValueRange:
        return ValueRange(self.send(_TBM_GETPOS), self.send(_TBM_GETRANGEMIN), self.send(_TBM_GETRANGEMAX), 1)

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.SET_NUMBER:
            return False
        self.send(_TBM_SETPOS, True, round(min(max(value, -(2**31)), 2**31 - 1)))
        scroll = WM_VSCROLL if self.style & _TBS_VERT else WM_HSCROLL
        for code in ((self.send(_TBM_GETPOS) & 0xFFFF) << 16 | _TB_THUMBPOSITION, _TB_ENDTRACK):
            messages.send(handles.parent(self.hwnd), scroll, code, self.hwnd)
        return True
