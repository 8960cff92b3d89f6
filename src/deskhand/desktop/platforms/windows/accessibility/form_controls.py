"""Reads and operates buttons, text fields, sliders, and date and time pickers."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import product
from typing import Any

from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.accessibility import nodes
from deskhand.desktop.platforms.windows.accessibility.nodes import (
    WM_COMMAND,
    WM_GETDLGCODE,
    WM_HSCROLL,
    WM_VSCROLL,
    NodeProperties,
    RemoteAccess,
    Win32Control,
    caption,
    states,
)
from deskhand.desktop.platforms.windows.api import user32, wide
from deskhand.desktop.protocols import Action, ValueRange
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_BM_GETCHECK, _BM_SETCHECK, _BM_GETSTATE, _BM_SETSTATE = 0xF0, 0xF1, 0xF2, 0xF3
_BST_PUSHED = 4
_BN_CLICKED = 0
_DEFAULT, _AUTO_CHECK, _AUTO_THREE_STATE, _AUTO_RADIO = 1, 3, 6, 9
_ROLES = {**dict.fromkeys((2, 3, 5, 6), "checkbox"), 4: "radio", 9: "radio", 7: "group"}
_GW_HWNDNEXT, _GW_HWNDPREV = 2, 3
_WS_GROUP = 0x20000
_DLGC_RADIOBUTTON = 0x40

_EM_SETSEL, _EM_REPLACESEL = 0xB1, 0xC2
_ES_MULTILINE, _ES_PASSWORD, _ES_READONLY = 0x4, 0x20, 0x800

_TBM_GETPOS, _TBM_GETRANGEMIN, _TBM_GETRANGEMAX, _TBM_SETPOS = 0x400, 0x401, 0x402, 0x405
_TBS_VERT = 2
_TB_THUMBPOSITION, _TB_ENDTRACK = 4, 8

_DTM_GETSYSTEMTIME, _DTM_SETSYSTEMTIME = 0x1001, 0x1002
_GDT_VALID = 0
_DTS_TIMEFORMAT = 0x9
_SYSTEMTIME = "8H"  # year, month, weekday, day, and four for the time of day
_WM_KEYDOWN, _WM_KEYUP = 0x100, 0x101
_VK_SPACE, _VK_UP, _VK_RIGHT, _VK_DOWN = 0x20, 0x26, 0x27, 0x28
_DTS_SHOWNONE = 0x2
_MAX_DATE_PARTS = 8
_TIME_OF_DAY = re.compile(r"\D*\d{1,2}(:\d\d){1,2}\D*")


class ButtonControl(Win32Control):
    """Stands for a push button, check box, radio button or group box, as its style says."""

    role = ""  # A subclass sets it where the window class says more than the style.

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the caption, and whether the button is checked or the default."""
        kind = self.style & 0xF
        role = self.role or _ROLES.get(kind, "button")
        check = self.send(_BM_GETCHECK) if role in ("checkbox", "radio") else 0
        flags = states(checked=check == 1, mixed=check == 2, default=kind == _DEFAULT)
        return NodeProperties(role, caption(self.text()), states=flags)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Click the button by setting its state and notifying its parent, which is all that a click comes to.

        BM_CLICK would take the focus, and does nothing in a window that is not in front.
        """
        if action is not Action.CLICK or self.properties(remote).role == "group":
            return False
        kind = self.style & 0xF
        if kind in (_AUTO_CHECK, _AUTO_THREE_STATE):
            self.send(_BM_SETCHECK, (self.send(_BM_GETCHECK) + 1) % (2 if kind == _AUTO_CHECK else 3))
        elif kind == _AUTO_RADIO:
            for other in self._group():
                if hwnds.send_message(other, WM_GETDLGCODE) & _DLGC_RADIOBUTTON:
                    hwnds.send_message(other, _BM_SETCHECK, 0)
            self.send(_BM_SETCHECK, 1)
        # Posted, since a handler of a sent message may not call out through COM, as database code does.
        # The button comes up only after that, and so shows when the handler has run.
        self.send(_BM_SETSTATE, True)
        hwnds.post_message(hwnds.parent(self.hwnd), WM_COMMAND, self.command(_BN_CLICKED), self.hwnd)
        hwnds.post_message(self.hwnd, _BM_SETSTATE, False)
        until(lambda: not self.send(_BM_GETSTATE) & _BST_PUSHED, hwnds.TIMEOUT_SECONDS)
        return True

    def _group(self) -> Iterator[int]:
        """Yield the other controls in this one's WS_GROUP."""
        hwnd = self.hwnd
        while not hwnds.style(hwnd) & _WS_GROUP and (hwnd := user32.GetWindow(hwnd, _GW_HWNDPREV)):
            yield hwnd
        hwnd = self.hwnd
        while (hwnd := user32.GetWindow(hwnd, _GW_HWNDNEXT)) and not hwnds.style(hwnd) & _WS_GROUP:
            yield hwnd


class CheckBox(ButtonControl):
    """Stands for a button whose window class says that it is a check box."""

    role = "checkbox"


class RadioButton(ButtonControl):
    """Stands for a button whose window class says that it is a radio button."""

    role = "radio"


class EditControl(Win32Control):
    """Stands for a plain or rich text field."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the field's states, and its text unless it holds a password."""
        style = self.style
        flags = states(
            password=style & _ES_PASSWORD,
            multiline=style & _ES_MULTILINE,
            readonly=style & _ES_READONLY,
            editable=not style & _ES_READONLY,
        )
        value = None if style & _ES_PASSWORD else self.text().replace("\r\n", "\n")
        # The field may show any character, but an ANSI program gets only those of the code page from it.
        if value and not user32.IsWindowUnicode(hwnds.parent(self.hwnd)):
            value = value.encode("mbcs", "replace").decode("mbcs")
        return NodeProperties("textbox", value=value, states=flags)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Replace or insert text with EM_REPLACESEL, so that the program sees an edit."""
        if action not in (Action.SET_TEXT, Action.INSERT_TEXT) or self.style & _ES_READONLY:
            return super().act(remote, action, value)
        # WM_SETTEXT would pass the field's limit, leave it unmodified, and not tell a memo's program.
        text = wide(re.sub(r"\r?\n", "\r\n", value))
        if action is Action.SET_TEXT:
            self.send(_EM_SETSEL, 0, -1)
            self.send(_EM_REPLACESEL, True, text)
        else:
            # No later click by message would take the focus from it, so it is left at once.
            with nodes.simulated_focus(self.hwnd):
                self.send(_EM_REPLACESEL, True, text)
        return True


class Trackbar(Win32Control):
    """Stands for a slider."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the slider's position."""
        position = self.send(_TBM_GETPOS)
        return NodeProperties("slider", value=str(position), number=position)

    def range(self) -> ValueRange:
        """Read the slider's position and limits."""
        return ValueRange(self.send(_TBM_GETPOS), self.send(_TBM_GETRANGEMIN), self.send(_TBM_GETRANGEMAX), 1)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Set the position, and send the parent the messages of a finished drag."""
        if action is not Action.SET_NUMBER:
            return False
        self.send(_TBM_SETPOS, True, round(min(max(value, -(2**31)), 2**31 - 1)))
        scroll = WM_VSCROLL if self.style & _TBS_VERT else WM_HSCROLL
        for code in ((self.send(_TBM_GETPOS) & 0xFFFF) << 16 | _TB_THUMBPOSITION, _TB_ENDTRACK):
            hwnds.send_message(hwnds.parent(self.hwnd), scroll, code, self.hwnd)
        return True


class DateTimePicker(Win32Control):
    """Stands for a date or time picker. A date is read and set in ISO form, however it is shown."""

    holds_controls = False

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the date, which is empty while the picker's check box is clear, or a time as it is shown."""
        if not self.holds_a_date():
            return NodeProperties("textbox", value=self.text())
        moment = self._system_time(remote)
        value = f"{moment[0]:04}-{moment[1]:02}-{moment[3]:02}" if moment else ""
        return NodeProperties("textbox", value=value, states=states(editable=True))

    def holds_a_date(self) -> bool:
        """Tell whether the picker shows a date. One that shows only a time takes it from real keys alone."""
        return self.style & _DTS_TIMEFORMAT != _DTS_TIMEFORMAT and not _TIME_OF_DAY.fullmatch(self.text())

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Set the date, or clear the picker's check box for an empty text."""
        if action is not Action.SET_TEXT or not self.holds_a_date():
            return super().act(remote, action, value)
        nodes.send_focus(self.hwnd)  # It takes no keys otherwise.
        if value.strip():
            self._enter(remote, _parsed(value))
        elif not self.style & _DTS_SHOWNONE:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("this picker cannot be emptied"), msg("give it a date")
            )
        elif self._system_time(remote):
            self._untick(remote)
        return True

    def _enter(self, remote: RemoteAccess, day: date) -> None:
        """Set a date, then step one of its parts away and back, since only that is reported to the program.

        A step in the month or the year may cut the day short, and then the next part is tried.
        """
        before = self._system_time(remote)
        wanted = (day.year, day.month, 0, day.day, *(before[4:] if before else (0, 0, 0, 0)))
        for _, (away, back) in product(range(_MAX_DATE_PARTS), ((_VK_UP, _VK_DOWN), (_VK_DOWN, _VK_UP))):
            self._set(remote, wanted)
            if not self._shows(remote, wanted):
                break  # it is out of the picker's range
            self._press(away)
            if not self._shows(remote, wanted):
                self._press(back)
                if self._shows(remote, wanted):
                    return
            if away == _VK_DOWN:
                self._press(_VK_RIGHT)
        if before:  # It must not show a date that its program was not told of.
            self._set(remote, before)

    def _untick(self, remote: RemoteAccess) -> None:
        """Clear the check box by pressing Space in each part, which does nothing in the other parts."""
        for _ in range(_MAX_DATE_PARTS):
            self._press(_VK_SPACE)
            if not self._system_time(remote):
                return
            self._press(_VK_RIGHT)

    def _system_time(self, remote: RemoteAccess) -> tuple[int, ...] | None:
        buffer = remote.buffer(self.hwnd)
        if buffer.send(self.hwnd, _DTM_GETSYSTEMTIME, 0) != _GDT_VALID:
            return None
        return buffer.structure(_SYSTEMTIME)

    def _shows(self, remote: RemoteAccess, wanted: tuple[int, ...]) -> bool:
        now = self._system_time(remote)
        return now is not None and now[:2] + now[3:7] == wanted[:2] + wanted[3:7]

    def _set(self, remote: RemoteAccess, moment: tuple[int, ...]) -> None:
        remote.buffer(self.hwnd).send(self.hwnd, _DTM_SETSYSTEMTIME, _GDT_VALID, _SYSTEMTIME, *moment)

    def _press(self, key: int) -> None:
        self.send(_WM_KEYDOWN, key)
        self.send(_WM_KEYUP, key)


def _parsed(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        message = msg("this picker takes a date, and {text!r} is none that it can read", text=text[:40])
        raise DeskhandError(Code.INVALID_ARGS, message, msg("write it as in 2024-01-05")) from None
