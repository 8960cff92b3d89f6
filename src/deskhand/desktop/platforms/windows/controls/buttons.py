"""Push buttons, check boxes and radio buttons.

BM_CLICK would take the focus, and does nothing in a window that is not in front. So the button's state is
set and its parent is told, which is all that a click comes to.
"""

from collections.abc import Iterator
from typing import Any

from deskhand.desktop.platforms.windows import handles, messages
from deskhand.desktop.platforms.windows.api import user32
from deskhand.desktop.platforms.windows.controls.nodes import WM_COMMAND, Control, Facts, caption, states
from deskhand.desktop.protocols import Action
from deskhand.desktop.wait import until

_BM_GETCHECK, _BM_SETCHECK, _BM_GETSTATE, _BM_SETSTATE = 0xF0, 0xF1, 0xF2, 0xF3
_BST_PUSHED = 4
_BN_CLICKED = 0
_DEFAULT, _AUTO_CHECK, _AUTO_THREE_STATE, _AUTO_RADIO = 1, 3, 6, 9
_ROLES = {**dict.fromkeys((2, 3, 5, 6), "checkbox"), 4: "radio", 9: "radio", 7: "group"}
_GW_HWNDNEXT, _GW_HWNDPREV = 2, 3
_WS_GROUP = 0x20000
_WM_GETDLGCODE, _DLGC_RADIOBUTTON = 0x87, 0x40


class Button(Control):
    role = ""  # where the class says more than the style

    def facts(self) -> Facts:
        kind = self.style & 0xF
        role = self.role or _ROLES.get(kind, "button")
        check = self.send(_BM_GETCHECK) if role in ("checkbox", "radio") else 0
        marks = states(checked=check == 1, mixed=check == 2, default=kind == _DEFAULT)
        return Facts(role, caption(self.text()), states=marks)

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.CLICK or self.facts().role == "group":
            return False
        kind = self.style & 0xF
        if kind in (_AUTO_CHECK, _AUTO_THREE_STATE):
            self.send(_BM_SETCHECK, (self.send(_BM_GETCHECK) + 1) % (2 if kind == _AUTO_CHECK else 3))
        elif kind == _AUTO_RADIO:
            for other in self._group():
                if messages.send(other, _WM_GETDLGCODE) & _DLGC_RADIOBUTTON:
                    messages.send(other, _BM_SETCHECK, 0)
            self.send(_BM_SETCHECK, 1)
        # Posted, since a handler of a sent message may not call out through COM, as database code does.
        # The button comes up only after that, and so shows when the handler has run.
        self.send(_BM_SETSTATE, True)
        messages.post(handles.parent(self.hwnd), WM_COMMAND, self.command(_BN_CLICKED), self.hwnd)
        messages.post(self.hwnd, _BM_SETSTATE, False)
        until(lambda: not self.send(_BM_GETSTATE) & _BST_PUSHED, messages.PATIENCE_SECONDS)
        return True

    def _group(self) -> Iterator[int]:
        hwnd = self.hwnd
        while not handles.style(hwnd) & _WS_GROUP and (hwnd := user32.GetWindow(hwnd, _GW_HWNDPREV)):
            yield hwnd
        hwnd = self.hwnd
        while (hwnd := user32.GetWindow(hwnd, _GW_HWNDNEXT)) and not handles.style(hwnd) & _WS_GROUP:
            yield hwnd


class CheckBox(Button):
    role = "checkbox"


class RadioButton(Button):
    role = "radio"
