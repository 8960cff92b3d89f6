"""Date and time pickers. A date is read and set in ISO form, however the picker shows it."""

import re
from datetime import date
from itertools import product
from typing import Any

from deskhand.desktop.platforms.windows.controls import focus
from deskhand.desktop.platforms.windows.controls.nodes import Control, Facts, states
from deskhand.desktop.platforms.windows.controls.remote import memory
from deskhand.desktop.protocols import Action
from deskhand.errors import Code, DeskhandError

_DTM_GETSYSTEMTIME, _DTM_SETSYSTEMTIME = 0x1001, 0x1002
_GDT_VALID = 0
_DTS_TIMEFORMAT = 0x9
_SYSTEMTIME = "8H"  # year, month, weekday, day, and four for the time of day
_WM_KEYDOWN, _WM_KEYUP = 0x100, 0x101
_VK_SPACE, _VK_UP, _VK_RIGHT, _VK_DOWN = 0x20, 0x26, 0x27, 0x28
_DTS_SHOWNONE = 0x2
_MOST_PARTS = 8
_TIME_OF_DAY = re.compile(r"\D*\d{1,2}(:\d\d){1,2}\D*")


class Picker(Control):
    holds_controls = False

    def facts(self) -> Facts:
        if not self.holds_a_date():
            return Facts("textbox", value=self.text())
        moment = self._moment()
        value = f"{moment[0]:04}-{moment[1]:02}-{moment[3]:02}" if moment else ""
        return Facts("textbox", value=value, states=states(editable=True))

    def holds_a_date(self) -> bool:
        """One that shows only a time of day takes it from real keys alone."""
        return self.style & _DTS_TIMEFORMAT != _DTS_TIMEFORMAT and not _TIME_OF_DAY.fullmatch(self.text())

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.SET_TEXT or not self.holds_a_date():
            return super().act(action, value)
        focus.enter(self.hwnd)  # it takes no keys otherwise
        if value.strip():
            self._enter(_parsed(value))
        elif not self.style & _DTS_SHOWNONE:
            raise DeskhandError(Code.INVALID_ARGS, "this picker cannot be emptied", "give it a date")
        elif self._moment():
            self._untick()
        return True

    def _enter(self, day: date) -> None:
        """A date that is only set is not reported to the program, so a part is stepped away and back.

        A step in the month or the year may cut the day short, and then the next part is tried.
        """
        before = self._moment()
        wanted = (day.year, day.month, 0, day.day, *(before[4:] if before else (0, 0, 0, 0)))
        for _, (away, back) in product(range(_MOST_PARTS), ((_VK_UP, _VK_DOWN), (_VK_DOWN, _VK_UP))):
            self._set(wanted)
            if not self._shows(wanted):
                break  # it is out of the picker's range
            self._press(away)
            if not self._shows(wanted):
                self._press(back)
                if self._shows(wanted):
                    return
            if away == _VK_DOWN:
                self._press(_VK_RIGHT)
        if before:  # so that it does not show a date that its program has not heard of
            self._set(before)

    def _untick(self) -> None:
        """Space clears its check box once that is the current part, and does nothing in the others."""
        for _ in range(_MOST_PARTS):
            self._press(_VK_SPACE)
            if not self._moment():
                return
            self._press(_VK_RIGHT)

    def _moment(self) -> tuple[int, ...] | None:
        there = memory(self.hwnd)
        if there.send(self.hwnd, _DTM_GETSYSTEMTIME, 0) != _GDT_VALID:
            return None
        return there.structure(_SYSTEMTIME)

    def _shows(self, wanted: tuple[int, ...]) -> bool:
        now = self._moment()
        return now is not None and now[:2] + now[3:7] == wanted[:2] + wanted[3:7]

    def _set(self, moment: tuple[int, ...]) -> None:
        memory(self.hwnd).send(self.hwnd, _DTM_SETSYSTEMTIME, _GDT_VALID, _SYSTEMTIME, *moment)

    def _press(self, key: int) -> None:
        self.send(_WM_KEYDOWN, key)
        self.send(_WM_KEYUP, key)


def _parsed(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        message = f"this picker takes a date, and {text[:40]!r} is none that it can read"
        raise DeskhandError(Code.INVALID_ARGS, message, "write it as in 2024-01-05") from None
