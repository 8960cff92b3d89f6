"""Finds the format that a field wants by entering dates whose day is over 12, and seeing what it keeps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from deskhand.desktop import text_entry
from deskhand.desktop.acting import Acting
from deskhand.desktop.backend import Action
from deskhand.desktop.dates import ISO, DateFormat, FieldFormat, possible_formats, split_time
from deskhand.desktop.element import Element, Window
from deskhand.desktop.spellings import LATE_ANSWER_SECONDS, answer_seconds
from deskhand.desktop.values import is_blank
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError

CLOSING_SECONDS = 5.0
PROBE_MONTH_AND_DAY = (3, 25)

_COMMON_FORMATS = [
    *(f"{order}YYYY".replace("/", mark) for mark in "/.-" for order in ("DD/MM/", "MM/DD/")),
    *("YYYY/MM/DD", "YYYY.MM.DD", "MMM D, YYYY", "D MMM YYYY", "DD-MMM-YYYY"),
    *("DD/MM/YY", "MM/DD/YY", "DD.MM.YY"),
]
# Neither 32 nor 00 can be a day, so a field that wants YY/MM/DD cannot take 25/03/32 by mistake.
_YEARS_THAT_ARE_NO_DAYS = (2032, 2000)


class DateProbe:
    """Probes one field, and then puts back what it held, as far as the field allows."""

    def __init__(self, act: Acting, field: Element) -> None:
        self._act = act
        self._field = field
        self._held = field.value or ""
        self._date_held, self._time = split_time(self._held)
        self._windows = {window.id for window in act.desktop.app_windows(field.window)}
        self._has_complained = False
        self._patience = answer_seconds(field)

    def takes_what_it_holds(self) -> bool:
        """Enter the field's own text again. It may be one that the program has refused and left standing."""
        return self._enter(self._held) and self._field.value == self._held

    def run(self) -> FieldFormat:
        held = "" if is_blank(self._held) and self._field.role == "textbox" else self._held
        try:
            found = self._search()
            if self._has_complained and not self._patience:
                # A late complaint was counted against the wrong date, so ask again and wait for each.
                self._patience = LATE_ANSWER_SECONDS
                found = self._search()
        except DeskhandError:
            with suppress(DeskhandError):
                self._act.send(self._field, Action.SET_TEXT, held)
            raise
        self._enter(held)
        return replace(found, has_time=bool(self._time))

    def _search(self) -> FieldFormat:
        for candidate, day in self._candidates():
            if shown_as := self._format_shown(candidate, day):
                break
        else:
            return FieldFormat(is_date=bool(possible_formats(self._date_held)))
        # That it kept one order proves nothing until it has turned down or rewritten the other.
        swapped = shown_as.swapped()
        answer = self._format_shown(swapped, day)
        if answer != swapped:
            return FieldFormat(is_date=True, format=answer or shown_as)
        if tidied := self._format_when_tidied(shown_as, day):
            return FieldFormat(is_date=True, format=tidied)
        has_mask = bool(self._held.strip()) and is_blank(self._held)
        if has_mask and shown_as.order == "YMD":  # nobody writes the day before the month after a year
            return FieldFormat(is_date=True, format=shown_as)
        keeps_anything = shown_as == ISO or self._format_shown(ISO, day) == ISO
        return FieldFormat(is_date=not keeps_anything)

    def _format_when_tidied(self, kept: DateFormat, day: date) -> DateFormat | None:
        """Find the format of a field that leaves bad text standing, but pads a date that it can read."""
        formats = map(DateFormat, _COMMON_FORMATS[:3]) if kept.order == "YMD" else (kept, kept.swapped())
        for untidy in map(_padded_otherwise, formats):
            shown_as = self._format_shown(untidy, day)
            if shown_as and shown_as != untidy:
                # A mask may pad any digits, in whichever order they come.
                swapped = shown_as.swapped()
                return None if self._format_shown(_padded_otherwise(swapped), day) == swapped else shown_as
        return None

    def _candidates(self) -> Iterator[tuple[DateFormat, date]]:
        """Yield the formats to try, each with its date. A field may take only dates near the one it holds."""
        like_held = possible_formats(self._date_held)
        held = like_held[0].read(self._date_held) if like_held else None
        year = held.year if held and 1900 < held.year < 2100 else date.today().year
        if len(like_held) == 1 and like_held[0].order != "YMD":  # the program may have refused what it holds
            like_held.append(like_held[0].swapped())
        formats = like_held or [ISO, *map(DateFormat, _COMMON_FORMATS)]
        year_may_be_first = not like_held or any(each.order == "YMD" for each in like_held)
        for attempt, nearby_year in enumerate((year, year + 1, year - 1)):
            for candidate in formats:
                needs_care = year_may_be_first and "YYYY" not in candidate.pattern
                its_year = _YEARS_THAT_ARE_NO_DAYS[attempt % 2] if needs_care else nearby_year
                yield candidate, date(its_year, *PROBE_MONTH_AND_DAY)

    def _format_shown(self, candidate: DateFormat, day: date) -> DateFormat | None:
        """Enter the date in one format. If the field then holds it, return the format that it shows."""
        if not self._enter(candidate.write(day) + self._time):
            return None
        shown = split_time(self._field.value or "")[0]
        if shown == candidate.write(day):
            return candidate
        return next((each for each in possible_formats(shown) if each.read(shown) == day), None)

    def _enter(self, text: str) -> bool:
        """Set the field and leave it. Returns False if the program complains."""
        field, earlier = self._field, self._field.value
        text_entry.try_text(self._act, field, text)
        self._act.holds(field, lambda: field.value not in (earlier, text) or self._dialog(), self._patience)
        if dialog := self._dialog():
            self._close(dialog)
            self._has_complained = True
            return False
        return "invalid" not in field.states

    def _dialog(self) -> Window | None:
        windows = self._act.desktop.app_windows(self._field.window)
        dialogs = (each for each in windows if each.role != "window" or "modal" in each.states)
        return next((each for each in dialogs if each.id not in self._windows), None)

    def _close(self, dialog: Window) -> None:
        """Close a complaint about our date. A dialog that offers a choice is not ours to answer."""
        parts = list(self._act.desktop.read(dialog).walk())
        buttons = [part for part in parts if part.role == "button"]
        if len(buttons) == 1:
            self._act.send(buttons[0], Action.CLICK)
            if until(lambda: self._dialog() is None, CLOSING_SECONDS, self._act.checkpoint):
                return
        words = " ".join(part.name for part in parts if part.role == "label")[:200]
        message = f"a date was tried in {self._field} to learn its format, and {dialog} opened: {words}"
        hint = (
            "answer it, and put a date whose day is over 12 into the field, written as the program wants it"
        )
        raise DeskhandError(Code.FAILED, message, hint)


def _padded_otherwise(tidy: DateFormat) -> DateFormat:
    return DateFormat(re.sub("M+", "M" if "MM" in tidy.pattern else "MM", tidy.pattern))
