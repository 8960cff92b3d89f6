"""Decides whether a program took a row. A click proves nothing; only what the program then shows does.

A message or a longer list is the program's answer. A form that only clears or closes may still be
waiting for one from its server, so it gets time to complain before the row counts.
"""

import difflib
import time
from collections import deque
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace

from deskhand.automation.response import (
    ProgramMessage,
    ProgramResponse,
    SaveSignal,
    Tone,
    admits_save,
    has_reservation,
    is_provisional,
    is_rejection,
    is_unnumbered,
    mask_cells,
    message_shape,
    quotes_cell,
    tone_of,
)
from deskhand.automation.resume_ledger import digest
from deskhand.automation.row_loop import LateError, RowRefused, SaveOutcome, TableRow
from deskhand.automation.window_cache import Observation
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

LATE_SECONDS = 2.0  # For an answer that may still come.
FIRST_AND_LAST_FACTOR = 1.5  # The first row shows how the program answers, and nothing follows the last.
SILENT_FACTOR = 5  # A program that never confirms a row does not show how late its refusals come.

# How long an unfamiliar response must hold still before it is judged.
_WHOLE_SECONDS = 0.05  # The form has both shown a message and made room for the next row.
_PARTIAL_SECONDS = 0.35  # It has done one of these, and the other may follow.
_AT_ONCE_SECONDS = 0.05  # Between clearing and a message that belongs to the same handler.
_RECENT_ROWS = 200
_READY = {SaveSignal.CLEARED, SaveSignal.CLOSED}
_WORDS = {SaveSignal.MESSAGE, SaveSignal.CHANGE}


class SaveDetector:
    """Judges the responses to one control, and learns from each saved row what the next should bring."""

    def __init__(
        self, expect: str | None = None, *, accept_unverified: bool = False, timeout_ms: int | None = None
    ) -> None:
        self.expect = expect
        # How late a refusal may come from a program that says nothing of a save.
        self._silent_seconds = LATE_SECONDS * SILENT_FACTOR if timeout_ms is None else timeout_ms / 1000
        # The caller accepts rows without proof, rather than wait.
        self._accept_unverified = accept_unverified
        self._usual_signals: set[SaveSignal] | None = None  # What every saved row has brought.
        self._shapes: set[str] = set()  # The shapes of the words that came with saved rows.
        self._answers_at_once: bool | None = None  # Its words come along with the clearing.
        self._slowest = 0.0  # Seconds from the clearing to its words.
        self._volatile: set[str] = set()
        self._recent: deque[tuple[TableRow, Sequence[str]]] = deque(maxlen=_RECENT_ROWS)
        # The rows that had no word of success, each with the time until which it may be refused.
        self._unconfirmed: list[tuple[TableRow, float]] = []
        self._first_words: tuple[TableRow, str] | None = None  # Its answer, if that was neutral.
        self._attributed: set[str] = set()  # Complaints that have been put down to an earlier row.
        self.idle_texts: set[str] = set()  # What the program showed before any row.
        self.refusal = ""  # A digest of the last complaint that named no row.
        self.confirmation = ""  # A digest of the words that it says at once, the same for every row.
        self.late_error: LateError | None = None

    @property
    def has_learned(self) -> bool:
        """Return whether a row has been saved, so that the program's usual response is known."""
        return self._usual_signals is not None

    @property
    def only_clears(self) -> bool:
        """Return whether every row so far has left the form open and cleared."""
        return SaveSignal.CLEARED in (self._usual_signals or ())

    def begin(self, before: Observation, cells: Sequence[str]) -> ProgramResponse:
        """Start the response to a row that is about to be submitted."""
        return ProgramResponse(before, cells, self._volatile, self.idle_texts)

    def tone(self, words: str, response: ProgramResponse) -> Tone:
        """Sort the program's words. With `expect`, only those words mean success."""
        tone = response.tone(words)
        if self.expect is None:
            return tone
        if self.expect.casefold() not in words.casefold():
            return Tone.NEUTRAL if tone == Tone.SUCCESS else tone
        # "Saved" is also in "Not saved".
        rest = words.casefold().replace(self.expect.casefold(), "#")
        rest = mask_cells(rest, map(str.casefold, response.cells))
        return Tone.FAILURE if tone_of(rest) == Tone.FAILURE else Tone.SUCCESS

    def is_familiar(self, words: str, response: ProgramResponse) -> bool:
        """Return whether earlier rows met these words too, or there were no earlier rows."""
        return self._usual_signals is None or bool(
            difflib.get_close_matches(_shape(words, response), self._shapes, 1, 0.8)
        )

    def is_settled(self, response: ProgramResponse) -> bool:
        """Return whether a response has held still for long enough to be judged."""
        has_words = bool(response.messages)
        if response.is_busy or not (response.signals or has_words or response.emptied()):
            return False
        is_whole = response.has_form_reset and (has_words or SaveSignal.LIST in response.signals)
        return response.quiet_seconds >= (_WHOLE_SECONDS if is_whole else _PARTIAL_SECONDS)

    def judge(self, response: ProgramResponse, row: TableRow, *, is_final: bool) -> SaveOutcome | None:
        """Return the outcome, or None if there is none yet. A refusal is raised.

        `is_final` says that the windows have just been read whole, and the response has settled.
        Without it, only a response that is just like those before is judged.
        """
        if response.is_busy:
            return None
        waited = self._has_waited(response, row)
        words = self._confirmation(response, waited)
        found = {signal: signal.value for signal in response.signals}
        if words:
            signal = (
                SaveSignal.MESSAGE if self.tone(words.text, response) == Tone.SUCCESS else SaveSignal.CHANGE
            )
            found[signal] = msg('{signal} "{words}"', signal=signal.value, words=words.text)
        if complaint := self._complaint(response, found.keys(), waited):
            if is_final:
                raise self.refusal_error(complaint, response)
            return None
        is_usual = self._usual_signals is not None and found.keys() >= self._usual_signals
        if not (is_usual or is_final) or self._lacks_message(found.keys()):
            return None
        if (
            not found
            and response.emptied()
            and not response.messages
            and self._usual_signals in (None, set())
        ):
            found = {SaveSignal.CLEARED: msg("some fields were cleared")}
        return self._outcome_if_proven(
            response, row, found, words, is_final=is_final, is_usual=is_usual, waited=waited
        )

    def _outcome_if_proven(
        self,
        response: ProgramResponse,
        row: TableRow,
        found: dict[SaveSignal, str],
        words: ProgramMessage | None,
        *,
        is_final: bool,
        is_usual: bool,
        waited: bool,
    ) -> SaveOutcome | None:
        """Decide whether the signals of a save are enough yet, given that there is no complaint."""
        is_silent = found.keys() <= _READY or bool(
            words and is_provisional(words.text) and not self.expect and SaveSignal.LIST not in found
        )
        if is_silent and row.is_last:
            waited = waited and time.monotonic() - response.begun >= self._silent_seconds
        is_proven = (waited and is_final) or self._is_conclusive(found.keys(), words, row, is_usual=is_usual)
        if not found or not (is_proven or self._accept_unverified):
            return None
        evidence = joined(", ", found.values())
        if words and _is_not_understood(words, response, found.keys()):
            if not (response.signals or response.has_own_number(words.text) or self._accept_unverified):
                return None  # A refusal in another language would look just the same.
            is_proven, evidence = (
                False,
                msg("{evidence}; pass `expect` if those words mean saved", evidence=evidence),
            )
        if not waited and not (words and words.at and SaveSignal.MESSAGE in found):
            self._unconfirmed.append((row, time.monotonic() + LATE_SECONDS * FIRST_AND_LAST_FACTOR))
        elif is_silent:
            self._unconfirmed.append((row, response.begun + self._silent_seconds))
        self._learn(response, row, found.keys() & (response.signals.keys() | _WORDS), words)
        return SaveOutcome(evidence, is_proven)

    def refusal_error(
        self, complaint: ProgramMessage, response: ProgramResponse, hint: str = ""
    ) -> DeskhandError:
        """Make the error for a complaint. It is `RowRefused` only if the row is certainly not in."""
        words, names_row = complaint.text, quotes_cell(complaint.text, response.cells)
        if not names_row:
            self.refusal = _refusal_digest(words)
        ready_at = min((at for signal, at in response.signals.items() if signal in _READY), default=0)
        is_answer = names_row or complaint.at - ready_at > _AT_ONCE_SECONDS
        is_plain = SaveSignal.LIST not in response.signals and not has_reservation(words)
        if response.signals and not names_row and (awaiting := self._rows_awaiting_answer()):
            is_plain = False  # It may as well be the late answer to one of those.
            self._flag_uncertain(awaiting, words)
        said = (each.text for each in (complaint, *response.messages) if each.text not in self.idle_texts)
        if save := next((each for each in said if admits_save(mask_cells(each, response.cells))), ""):
            both = joined(msg('" and "'), dict.fromkeys([save, words]))
            return DeskhandError(
                Code.NOT_VERIFIED, msg('the program said "{words}"', words=both), hint, {"words": words}
            )
        if not response.signals or (is_answer and is_plain and complaint.tone != Tone.NEUTRAL):
            return RowRefused(
                Code.FAILED, msg('the program refused it: "{words}"', words=words), hint, {"words": words}
            )
        return DeskhandError(
            Code.NOT_VERIFIED,
            msg(
                '{signal}, yet the program said "{words}"',
                signal=next(iter(response.signals)).value,
                words=words,
            ),
            hint,
            {"words": words},
        )

    def attribute_to_earlier_row(self, words: str, cells: Sequence[str], *, or_last: bool = False) -> bool:
        """Put a complaint down to the earlier row that it names, if it does not name the current row.

        With `or_last`, one that names no row goes to the rows that were just saved. It becomes `late_error`.
        """
        others = [(row, set(earlier) - set(cells)) for row, earlier in self._recent]
        named = [row for row, own in others if quotes_cell(words, own)]
        own_cells = set(cells).difference(*(earlier for _, earlier in self._recent))
        if quotes_cell(words, own_cells) or not (named or (or_last and self._recent)):
            return False
        self._flag_uncertain(named or self._rows_awaiting_answer() or [self._recent[-1][0]], words)
        return True

    def check_late_errors(self, earlier: Observation, now: Observation, cells: Sequence[str]) -> None:
        """Look among the texts that have changed between two rows for a complaint about a saved one."""
        for key, text in now.texts.items():
            if text != earlier.texts.get(key) and text not in self.idle_texts and self._recent:
                quoted = [cell for _, row_cells in self._recent for cell in row_cells]
                if tone_of(mask_cells(text, quoted)) == Tone.FAILURE:
                    # Words about a field are the form's opinion of the row that is being typed.
                    is_about_field = any(each.label.casefold() in text.casefold() for each in now.values)
                    may_be_late = is_rejection(text) and not is_about_field and self.may_answer_late
                    self.attribute_to_earlier_row(text, cells, or_last=may_be_late)

    @property
    def may_answer_late(self) -> bool:
        """Return whether the answer to an earlier row could still come."""
        return bool(self._rows_awaiting_answer())

    def late_seconds(self, row: TableRow) -> float:
        """Return the time in which an answer could still come, once the program has first responded."""
        seconds = max(LATE_SECONDS, 2 * self._slowest)
        return seconds * FIRST_AND_LAST_FACTOR if self._usual_signals is None or row.is_last else seconds

    def seconds_to_outcome(self, response: ProgramResponse, row: TableRow) -> float:
        """Return the time until a response that brings nothing more can be judged."""
        silence_ends = response.begun + self._silent_seconds if row.is_last else 0
        return max(0.0, max(response.changed_at + self.late_seconds(row), silence_ends) - time.monotonic())

    def _rows_awaiting_answer(self) -> list[TableRow]:
        self._unconfirmed = [(row, end) for row, end in self._unconfirmed if end >= time.monotonic()]
        return [row for row, _ in self._unconfirmed]

    def _flag_uncertain(self, rows: Sequence[TableRow], words: str) -> None:
        self.late_error = self.late_error or LateError(
            rows, msg('it seemed saved, but then the program said "{words}"', words=words), words=words
        )
        self._attributed.add(words)

    def _has_waited(self, response: ProgramResponse, row: TableRow) -> bool:
        times = [*response.signals.values(), *(each.at for each in response.messages)]
        return time.monotonic() - min(times, default=response.begun) >= self.late_seconds(row)

    def _confirmation(self, response: ProgramResponse, waited: bool) -> ProgramMessage | None:
        """Find the words with which the program has confirmed the row."""
        for message in response.messages:
            # Where a save has always done more than speak, strange words alone are no proof of one.
            is_enough = response.signals or self.expect or self.is_familiar(message.text, response)
            is_news = message.text not in self.idle_texts or SaveSignal.CLOSED not in response.signals
            if self.tone(message.text, response) == Tone.SUCCESS and is_enough and (is_news or self.expect):
                return message
        if response.signals and (waited or (self._answers_at_once and self.expect is None)):
            for text in response.unchanged_texts:
                if self._could_be_repeated(text, response):
                    return ProgramMessage(text, Tone.SUCCESS, 0)
        if self.expect is not None:
            return None
        neutral = (each for each in response.messages if each.tone == Tone.NEUTRAL and not each.is_dialog)
        news = (each for each in neutral if each.text not in self.idle_texts)
        return next((each for each in news if self.is_familiar(each.text, response)), None)

    def _could_be_repeated(self, text: str, response: ProgramResponse) -> bool:
        """Return whether an unchanged text may have been said again, as a plain "Saved" can be."""
        is_known = self.expect is not None or (self._usual_signals and _shape(text, response) in self._shapes)
        if not (is_known or digest(text) == self.confirmation) or self.tone(text, response) != Tone.SUCCESS:
            return False
        rest = mask_cells(text, [*response.cells, self.expect or ""])
        return is_unnumbered(rest) and not (self._recent and quotes_cell(rest, self._recent[-1][1]))

    def _complaint(
        self, response: ProgramResponse, found: AbstractSet[SaveSignal], waited: bool
    ) -> ProgramMessage | None:
        """Find the words with which the program has refused the row, or has cast doubt on it."""
        is_confirmed = SaveSignal.MESSAGE in found or SaveSignal.LIST in found
        is_newly_confirmed = SaveSignal.LIST in response.signals or any(
            self.tone(each.text, response) == Tone.SUCCESS for each in response.messages
        )
        complaints = []
        for message in response.messages:
            tone, text = self.tone(message.text, response), message.text
            if tone in (Tone.SUCCESS, Tone.BUSY) or text in self._attributed:
                continue
            if tone == Tone.FAILURE and self.attribute_to_earlier_row(text, response.cells):
                continue
            if response.signals and text in self.idle_texts and not message.is_dialog:
                continue  # A blank form's own hints, such as "Name is required".
            if self._is_complaint(message, tone, response, is_newly_confirmed):
                complaints.append(message)
        if complaints:  # An error bar has a heading as well as its text.
            return replace(complaints[0], text=": ".join(dict.fromkeys(each.text for each in complaints)))
        if waited and response.signals and not is_confirmed:
            # Words that are still there from an earlier refusal may have been said again.
            for text in response.unchanged_texts:
                is_about_row = quotes_cell(text, response.cells[:1]) and is_rejection(text)
                if _refusal_digest(text) == self.refusal or (
                    is_about_row and response.tone(text) == Tone.FAILURE
                ):
                    # A program that confirms every save has not confirmed this one.
                    is_sure = SaveSignal.MESSAGE in (self._usual_signals or ())
                    return ProgramMessage(text, Tone.FAILURE if is_sure else Tone.NEUTRAL, time.monotonic())
        return None

    def _is_complaint(
        self, message: ProgramMessage, tone: Tone, response: ProgramResponse, is_confirmed: bool
    ) -> bool:
        if is_confirmed:  # Only a plain rejection outweighs a message of success or a longer list.
            own_words = mask_cells(message.text, response.cells)
            return tone == Tone.FAILURE and is_rejection(own_words)
        if tone == Tone.FAILURE:
            return True
        ready_at = min(response.signals.values(), default=None)
        is_late = ready_at is not None and message.at - ready_at > _AT_ONCE_SECONDS
        if tone == Tone.DOUBT:
            return ready_at is None or (
                is_late and not (self._usual_signals and self.is_familiar(message.text, response))
            )
        is_strange = not self.is_familiar(message.text, response)
        if message.is_dialog:
            return is_strange or (self.expect is not None and ready_at is None)
        if not is_strange or self.expect is not None or ready_at is None:
            return False
        # Strange words count at once too if they quote the row, or stand in for those that earlier rows got.
        usually_speaks = not _WORDS.isdisjoint(self._usual_signals or ())
        lacks_usual = usually_speaks and not any(
            self.is_familiar(m.text, response) for m in response.messages
        )
        is_answer = lacks_usual or quotes_cell(message.text, response.cells)
        return (is_late and not response.is_rebuilt) or (is_answer and not response.is_counter(message.text))

    def _lacks_message(self, found: AbstractSet[SaveSignal]) -> bool:
        """Return whether words are missing that must come: those expected, or those that have always come."""
        if self.expect is not None:
            return SaveSignal.MESSAGE not in found
        usual = self._usual_signals or set()
        is_owed = SaveSignal.MESSAGE in usual or (SaveSignal.CHANGE in usual and not self._answers_at_once)
        if is_owed and found <= _READY:
            return True
        return found == {SaveSignal.CHANGE} and usual not in (set(), found)

    def _is_conclusive(
        self, found: AbstractSet[SaveSignal], words: ProgramMessage | None, row: TableRow, *, is_usual: bool
    ) -> bool:
        """Return whether the evidence is final, so that there is no need to wait for a complaint."""
        if SaveSignal.MESSAGE in found and words and (self.expect or not is_provisional(words.text)):
            return bool(words.at) or not row.is_last  # Words that were there before prove less.
        if SaveSignal.WRITTEN in found:
            return True
        if row.is_last or (words and is_provisional(words.text)):
            return False
        return is_usual and bool(
            found & (self._usual_signals or set()) & {SaveSignal.LIST, SaveSignal.CHANGE}
        )

    def _learn(
        self, response: ProgramResponse, row: TableRow, found: set[SaveSignal], words: ProgramMessage | None
    ) -> None:
        if self._first_words and words and SaveSignal.MESSAGE in found and self._first_words[1] != words.text:
            # Now that it is known how the program confirms a row, the first row's answer was something else.
            self._flag_uncertain([self._first_words[0]], self._first_words[1])
        is_odd = (
            self._usual_signals is None
            and words
            and SaveSignal.CHANGE in found
            and SaveSignal.LIST not in found
        )
        self._first_words = (
            (row, words.text) if words and is_odd and quotes_cell(words.text, response.cells) else None
        )
        self._usual_signals = found if self._usual_signals is None else self._usual_signals & found
        self._shapes.update(_shape(each.text, response) for each in response.messages)
        self._shapes.update(_shape(each, response) for each in response.questions)
        self._recent.append((row, response.cells))
        if words and words.at:
            delay = words.at - min(response.signals.values(), default=words.at)
            self._answers_at_once = self._answers_at_once is not False and delay <= _AT_ONCE_SECONDS
            self._slowest = max(self._slowest, delay)
            self.confirmation = digest(words.text) if self._answers_at_once else ""
        elif words and digest(words.text) == self.confirmation and self._answers_at_once is None:
            self._answers_at_once = True  # As an earlier run has seen.


def _is_not_understood(
    words: ProgramMessage, response: ProgramResponse, found: AbstractSet[SaveSignal]
) -> bool:
    """Return whether a row's status rests on words that could as well be a refusal."""
    if SaveSignal.CHANGE not in found or SaveSignal.LIST in found or SaveSignal.WRITTEN in found:
        return False
    ready_at = min(response.signals.values(), default=None)
    came_with_clearing = ready_at is not None and words.at - ready_at <= _AT_ONCE_SECONDS
    return not (came_with_clearing or response.is_counter(words.text))


def _refusal_digest(words: str) -> str:
    """Know a complaint by its last part, which is the same with or without its heading."""
    return digest(words.rpartition(": ")[2])


def _shape(words: str, response: ProgramResponse) -> str:
    return message_shape(mask_cells(words, response.cells))
