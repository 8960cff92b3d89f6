"""Finds the format that a field wants by entering dates whose day is over 12, and seeing what it keeps."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date

from deskhand.desktop.action_context import ActionContext
from deskhand.desktop.element import Element, Window
from deskhand.desktop.fields import text_entry
from deskhand.desktop.fields.dates import ISO, DateFormat, FieldFormat, possible_formats, split_time
from deskhand.desktop.fields.text_entry import LATE_ANSWER_SECONDS, answer_seconds
from deskhand.desktop.fields.values import is_blank
from deskhand.desktop.protocols import Action
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

CLOSING_SECONDS = 5.0
PROBE_MONTH_AND_DAY = (3, 25)

_MOST_SEARCHES = 4
_MOST_COMPLAINTS = 20  # that are closed in a row
_NO_DATE = "2024-25-03"
_SHOW_THE_FORMAT = msg("put a date whose day is over 12 into the field, written as the program wants it")
_COMMON_FORMATS = [
    *(f"{order}YYYY".replace("/", mark) for mark in "/.-" for order in ("DD/MM/", "MM/DD/")),
    *("YYYY/MM/DD", "YYYY.MM.DD", "MMM D, YYYY", "D MMM YYYY", "DD-MMM-YYYY"),
    *("DD/MM/YY", "MM/DD/YY", "DD.MM.YY"),
]
# Neither 32 nor 00 can be a day, so a field that wants YY/MM/DD cannot take 25/03/32 by mistake.
_YEARS_THAT_ARE_NO_DAYS = (2032, 2000)


class _LateAnswer(Exception):
    """Signals that the program has answered a date, and that it is not known which one."""


class DateProbe:
    """Probes one field, and then puts back what it held, as far as the field allows.

    Most programs answer as the field is left, so the first search does not wait. It is repeated with a wait
    after each date if the program turns out to answer later.
    """

    def __init__(self, context: ActionContext, field: Element) -> None:
        self._context = context
        self._field = field
        self._held = field.value or ""
        self._date_held, self._time = split_time(self._held)
        self._windows = {window.id for window in context.desktop.app_windows(field.window)}
        self._patience = answer_seconds(field)  # how long each date is given
        self._is_timed = False  # that is longer than a complaint has taken
        self._unanswered: list[float] = []  # when each date since the last complaint was entered
        self._has_kept_one = False  # a date stood as it was entered, perhaps only for want of time
        self._day = date.today()  # the one that was tried last

    def takes_what_it_holds(self) -> bool:
        """Enter the field's own text again. It may be one that the program has refused and left standing."""
        with suppress(_LateAnswer):
            return self._enter(self._held, LATE_ANSWER_SECONDS) and self._field.value == self._held
        return False

    def run(self) -> FieldFormat:
        """Find the field's date format, and put back what it held."""
        held = "" if is_blank(self._held) and self._field.role == "textbox" else self._held
        try:
            found = self._search_until_confirmed()
        except DeskhandError:
            with suppress(DeskhandError):
                self._context.send(self._field, Action.SET_TEXT, held)
            raise
        with suppress(_LateAnswer):
            self._enter(held)
        return replace(found, has_time=bool(self._time))

    def _search_until_confirmed(self) -> FieldFormat:
        for _ in range(_MOST_SEARCHES):
            with suppress(_LateAnswer):
                found = self._search()
                self._confirm(found)
                return found
            self._patience = max(self._patience, LATE_ANSWER_SECONDS)
            self._close_complaints(self._patience)
        message = msg(
            "dates were tried in {field} to learn its format, but its answers came out of turn",
            field=self._field,
        )
        raise DeskhandError(Code.FAILED, message, _SHOW_THE_FORMAT)

    def _confirm(self, found: FieldFormat) -> None:
        """Wait once, with a date that the field should take or, if none is known, one that it should not."""
        text = found.format.write(self._day) + self._time if found.format else _NO_DATE
        is_taken = self._enter(text, LATE_ANSWER_SECONDS)
        if found.format and not is_taken and self._is_timed:
            self._patience *= 2
            raise _LateAnswer
        if self._has_kept_one and not self._patience and not (is_taken and self._field.value == text):
            raise _LateAnswer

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
        self._day = day
        if not self._enter(candidate.write(day) + self._time):
            return None
        shown = split_time(self._field.value or "")[0]
        if shown == candidate.write(day):
            self._has_kept_one = True
            return candidate
        return next((each for each in possible_formats(shown) if each.read(shown) == day), None)

    def _enter(self, text: str, at_least: float = 0) -> bool:
        """Set the field, leave it and wait for an answer. Returns False if the program complains."""
        field = self._field
        earlier = self._field.value
        seconds = max(self._patience, at_least)
        self._unanswered.append(entered_at := time.monotonic())
        was_cut_short = False
        try:
            text_entry.try_text(self._context, field, text)
        except DeskhandError as error:
            if error.code == Code.INTERRUPTED or not self._dialog():
                raise
            was_cut_short = True
        self._context.wait_for(field, lambda: field.value not in (earlier, text) or self._dialog(), seconds)
        if self._is_timed:  # a program may both rewrite a field and complain
            until(self._dialog, entered_at + seconds - time.monotonic(), self._context.checkpoint)
        if not self._dialog():
            return "invalid" not in field.states
        may_be_late = was_cut_short or not self._is_timed
        if may_be_late:  # from now on, each date gets more time than this complaint can have taken
            longest = self._patience if self._is_timed else time.monotonic() - self._unanswered[0]
            self._patience, self._is_timed = longest + LATE_ANSWER_SECONDS, True
        *earlier_dates, _ = self._unanswered
        self._unanswered.clear()
        self._close_complaints(0)
        if may_be_late and earlier_dates:
            raise _LateAnswer
        return False

    def _dialog(self) -> Window | None:
        """Find the newest of the dialogs that have opened since the probe began."""
        windows = self._context.desktop.app_windows(self._field.window)
        dialogs = (each for each in reversed(windows) if each.role != "window" or "modal" in each.states)
        return next((each for each in dialogs if each.id not in self._windows), None)

    def _close_complaints(self, seconds: float) -> None:
        """Close the complaints about our dates, until none has come for this long."""
        for _ in range(_MOST_COMPLAINTS):
            if not (dialog := until(self._dialog, seconds, self._context.checkpoint)):
                return
            self._close(dialog)

    def _close(self, dialog: Window) -> None:
        """Close a complaint about our date. A dialog that offers a choice is not ours to answer."""
        desktop, window = self._context.desktop, self._field.window

        def has_closed() -> bool:
            # The screen may list a window for a moment longer than its program does.
            shown = (each for each in desktop.windows() if each.pid == window.pid)
            return not any(each.id == dialog.id or each.id in native_ids for each in shown)

        native_ids = {each.native.id for each in desktop.windows() if each.id == dialog.id and each.native}
        parts = list(desktop.read(dialog).walk())
        buttons = [part for part in parts if part.role == "button"]
        if len(buttons) == 1:
            self._context.send(buttons[0], Action.CLICK)
            if until(has_closed, CLOSING_SECONDS, self._context.checkpoint):
                return
        words = " ".join(part.name for part in parts if part.role == "label")[:200]
        message = msg(
            "a date was tried in {field} to learn its format, and {dialog} opened: {words}",
            field=self._field,
            dialog=dialog,
            words=words,
        )
        raise DeskhandError(Code.FAILED, message, msg("answer it, and {advice}", advice=_SHOW_THE_FORMAT))


def _padded_otherwise(tidy: DateFormat) -> DateFormat:
    return DateFormat(re.sub("M+", "M" if "MM" in tidy.pattern else "MM", tidy.pattern))
