"""Collects what a program shows after something was pressed, and reads the tone of its messages.

What was already so before the press proves nothing. The word lists are a default, since a caller can name the
words to expect.
"""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from deskhand.automation.document_status import has_unsaved_mark
from deskhand.automation.fields import Field
from deskhand.automation.window_cache import Observation
from deskhand.desktop.quirks import is_browser
from deskhand.i18n import msg

LONGEST_MESSAGE = 300  # A text with more characters is a document.


class Tone(Enum):
    """Says what a message means for a save."""

    FAILURE = auto()
    BUSY = auto()
    SUCCESS = auto()
    DOUBT = auto()  # "Please enter a name": a refusal, unless the form shows a save too
    NEUTRAL = auto()


def _word_pattern(stems: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(stems.split())})|{'|'.join(unspaced.split())}", re.IGNORECASE)


_FAILURE = _word_pattern(
    r"""error fail invalid illegal incorrect wrong bad\b not\b cannot unable \w+n['’]t\b must\b required
    missing reject refus declin denied duplicate already unknown exceed warning unsuccessful problem nothing\b
    no\s\w+\s(was\s)?(saved|added) fehl ungültig nicht\b muss\b bereits abgelehnt warnung pflicht
    erreur échec échou impossible obligatoire déjà doit\b
    erro\b inválid obligatori obrigatóri no\sse\b não\b no\sguardad non\senregistr pas\s(été\s)?enregistr""",
    "错误 錯誤 失败 失敗 无效 無效 不能 无法 必须 必填 已存在 重复 警告 未保存 不正确 不成功 未成功"
    " エラー できません",
)
_BUSY = _word_pattern(
    r"saving sending storing submitting processing working validating please\swait bitte\swarten wird\s",
    "正在 保存中 请稍",
)
_SUCCESS = _word_pattern(
    r"""saved stored added created recorded submitted accepted inserted registered booked success done\b
    completed thank gespeichert erfolgreich angelegt hinzugefügt enregistré ajouté succès guardad agregad""",
    "成功 已保存 已添加 已提交 已儲存 保存しました 登録しました",
)
_DOUBT = _word_pattern(
    r"""please only\b out\sof over\b too\b empty need should sorry limit no\ssuch insufficient blocked
    bitte veuillez por\sfavor""",
    "请 不足 超过 ください",
)
_REQUEST = _word_pattern(r"please should need only\b bitte veuillez por\sfavor", "请")
# Words of success that a server's answer may still follow.
_PROVISIONAL = _word_pattern(
    r"submitted sent\b queued pending received gesendet envoyé enviad", "已提交 已发送"
)
# Words of success that a changed record does not get.
_ADDITION = _word_pattern(
    r"added created inserted new\b angelegt hinzugefügt ajouté créé agregad cread", "已添加 已创建 新增 追加"
)
_CLAUSE_END = re.compile(r"[.;:!。；：！\n]")
_RESERVATION = _word_pattern(
    r"warning warnung avertissement but\b however aber\b jedoch mais\b pero\b", "警告 但"
)
_REJECTION = _word_pattern(
    r"error fail reject refus declin denied invalid fehler abgelehnt erreur échec", "错误 失败 拒绝"
)
_NO_FAILURE = re.compile(r"\b(0|no|without) (error|warning|fail|reject|problem)\w*|\b\w+: 0\b", re.IGNORECASE)
_ADDRESS = re.compile(r"\S*(://|\w@\w|\w…\w)\S*")  # Also one that a narrow label has shortened.
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?(\.\d+)?")


def mask_cells(text: str, cells: Iterable[str]) -> str:
    """Take addresses and the row's cells out of a message, since a customer may be called `Error Ltd`."""
    for cell in sorted({cell.strip() for cell in cells if cell.strip()}, key=len, reverse=True):
        if cell in text:
            text = _whole_word(cell).sub("#", text)
    return _ADDRESS.sub("#", text)


def _whole_word(cell: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(cell)}(?![A-Za-z0-9])")


def quotes_cell(text: str, cells: Iterable[str]) -> bool:
    """Return whether a message quotes one of these cells. Very short ones turn up by chance."""
    long_enough = (cell for cell in map(str.strip, cells) if len(cell) > 2)
    return any(cell in text and _whole_word(cell).search(text) for cell in long_enough)


def is_provisional(text: str) -> bool:
    """Return whether a message only says that the row is on its way, as "Submitted" does."""
    return bool(_PROVISIONAL.search(text)) and not _SUCCESS.search(_PROVISIONAL.sub("", text))


def has_reservation(text: str) -> bool:
    """Return whether a complaint may go with a save, as "Saved, but the mail was not sent" does."""
    return bool(_RESERVATION.search(text))


def is_rejection(text: str) -> bool:
    """Return whether a text reports a failure, as against a standing hint such as "Name is required"."""
    return bool(_REJECTION.search(_NO_FAILURE.sub("", text)))


def is_unnumbered(text: str) -> bool:
    """Return whether a message could be the same for every row: it holds no count and no record's number."""
    return not re.search(r"\d", re.sub(r"\b1 (?=\w)", "", without_time(text)))


def tone_of(text: str) -> Tone:
    """Sort a message by what it says about a save."""
    if _FAILURE.search(_NO_FAILURE.sub("", text)):
        return Tone.FAILURE
    if _BUSY.search(text):
        return Tone.BUSY
    if _SUCCESS.search(text):
        return Tone.SUCCESS if any(map(_reports_success, _CLAUSE_END.split(text))) else Tone.DOUBT
    if text.rstrip().endswith(("...", "…")):
        return Tone.BUSY
    return Tone.DOUBT if _DOUBT.search(text) else Tone.NEUTRAL


def _reports_success(clause: str) -> bool:
    """Return whether a clause reports success. "Please say when it was booked" is only a request."""
    found = _SUCCESS.search(clause)
    return found is not None and not _REQUEST.search(clause[: found.start()])


def admits_save(text: str) -> bool:
    """Return whether some part of a message may report a save, whatever the rest of it says."""
    parts = _CLAUSE_END.split(_RESERVATION.sub(".", text))
    return any(
        _SUCCESS.search(part) and tone_of(part) != Tone.FAILURE and not is_provisional(part) for part in parts
    )


def reports_addition(text: str) -> bool:
    """Return whether a message of success says that the record is a new one."""
    return bool(_ADDITION.search(text))


def without_time(text: str) -> str:
    """Take the time of day out of a text."""
    return _CLOCK.sub("", text)


def message_shape(text: str) -> str:
    """Reduce a message to what others of its kind have too."""
    return re.sub(r"[\d#.,]+|s\b", "", text)


def is_question(text: str) -> bool:
    """Return whether a message is a question."""
    return "?" in text or "？" in text


class SaveSignal(Enum):
    """Names a kind of evidence that a row was saved. The values are the words of the result."""

    CLEARED = msg("the fields were cleared")
    CLOSED = msg("the form closed")
    LIST = msg("a list grew")
    WRITTEN = msg("its document was saved")
    MESSAGE = msg("it said")  # The words say that it has saved.
    CHANGE = msg("it showed")  # Something that is neither plainly good nor bad.


@dataclass(frozen=True)
class ProgramMessage:
    """Holds words that the program has newly shown."""

    text: str
    tone: Tone
    at: float  # When it was first seen.
    is_dialog: bool = False


class ProgramResponse:
    """Holds all that was seen since one control was pressed."""

    def __init__(self, before: Observation, cells: Sequence[str], volatile: set[str], idle: set[str]) -> None:
        self.before = self.last = before
        self.cells = cells
        self.begun = self.changed_at = time.monotonic()
        self.signals: dict[SaveSignal, float] = {}  # Those that are not words, with when each was first seen.
        self.questions: list[str] = []
        self._idle = idle  # What the program showed before any row.
        self._volatile = volatile  # The texts that change by themselves; it is added to.
        self._messages: dict[str, ProgramMessage] = {}

    @property
    def messages(self) -> list[ProgramMessage]:
        """List the new texts and the dialogs' words."""
        return [message for message in self._messages.values() if message.text]

    @property
    def unchanged_texts(self) -> list[str]:
        """List the texts that were there before, and still are."""
        return [text for key, text in self.last.texts.items() if text and key not in self._messages]

    @property
    def quiet_seconds(self) -> float:
        """Return how long the program has shown nothing new."""
        return time.monotonic() - self.changed_at

    @property
    def is_busy(self) -> bool:
        """Return whether the program says that it is still at work."""
        return any(self.last.texts.get(key) for key, each in self._messages.items() if each.tone == Tone.BUSY)

    @property
    def is_rebuilt(self) -> bool:
        """Return whether the program has made the form anew, as a page does that reloads."""
        return self.last.generation != self.before.generation

    @property
    def has_moved(self) -> bool:
        """Return whether the fields, the lists or the title have changed, and not only a message."""
        return _state(self.last) != _state(self.before)

    @property
    def has_form_reset(self) -> bool:
        """Return whether the form has cleared or closed, and so made room for the next row."""
        return SaveSignal.CLEARED in self.signals or SaveSignal.CLOSED in self.signals

    def tone(self, words: str) -> Tone:
        """Sort the program's words, with the row's own cells set aside."""
        return tone_of(mask_cells(words, self.cells))

    def is_counter(self, words: str) -> bool:
        """Return whether words are the title, or an earlier text with other numbers, such as "3 records"."""
        earlier = (text for text in self.before.texts.values() if text != words)
        is_recounted = message_shape(words) in map(message_shape, earlier) and any(map(str.isdigit, words))
        return is_recounted or words == self.last.texts.get("title")

    def has_own_number(self, words: str) -> bool:
        """Return whether words hold a number that is neither a cell nor the time, as an id is."""
        return not is_unnumbered(mask_cells(words, self.cells))

    def add(self, observation: Observation) -> None:
        """Take in one more observation."""
        now = time.monotonic()
        last, self.last = self.last, observation
        if _state(observation)[:-1] != _state(last)[:-1]:
            self.changed_at = now
        # On a page that has reloaded every element is new. Only new words, an answer or an alert are news.
        texts = self.before.texts.values() if self.is_rebuilt else ()
        old_texts = {text for text in texts if text in self._idle or self.tone(text) != Tone.SUCCESS}
        known = set(last.texts.values())
        for key, text in observation.texts.items():
            if key not in last.texts and text in known and self.tone(text) == Tone.NEUTRAL:
                continue  # The same label as a new element.
            if key == "title" and observation.window and is_browser(observation.window):
                continue  # It shows the address while a page loads.
            if text != last.texts.get(key, "") and (text not in old_texts or key in observation.alerts):
                self._add_text(key, text, last.texts.get(key, ""), now)
        if any(size > self.before.sizes.get(key, size) for key, size in observation.sizes.items()):
            self.signals.setdefault(SaveSignal.LIST, now)
        if _is_unsaved(self.before) and observation.window and not _is_unsaved(observation):
            self.signals.setdefault(SaveSignal.WRITTEN, now)
        if observation.is_open:
            closed_at = self.signals.pop(SaveSignal.CLOSED, now)
            if self._is_cleared():
                self.signals.setdefault(SaveSignal.CLEARED, closed_at)
        elif observation.window or observation.others:  # With no window left, it may as well have crashed.
            self.signals.setdefault(SaveSignal.CLOSED, now)

    def add_dialog(self, key: str, words: str, tone: Tone) -> None:
        """Take in what a dialog says."""
        if key not in self._messages or self._messages[key].text != words:
            self.changed_at = time.monotonic()
            self._messages[key] = ProgramMessage(words, tone, self.changed_at, is_dialog=True)

    def add_question(self, words: str) -> None:
        """Take note of a question that was answered. It says nothing of the save, which begins only now."""
        self.begun = self.changed_at = time.monotonic()
        self.questions.append(words)

    def emptied(self) -> set[Field]:
        """Find the fields that held a value, and are now blank or back at their default."""
        return {
            field
            for field, value in self.last.values.items()
            if value != self.before.values[field]
            if field.kind != "text" or value == field.default or not any(map(str.isalnum, value))
        }

    def _is_cleared(self) -> bool:
        """Return whether most typed text is gone. Some forms keep a date, or empty a refused field."""
        typed = {
            field
            for field, value in self.before.values.items()
            if field.kind == "text" and value and value != field.default
        }
        return len(typed & self.emptied()) * 2 > len(typed) if typed else bool(self.emptied())

    def _add_text(self, key: str, text: str, old: str, now: float) -> None:
        news = text.removeprefix(old).strip() if "\n" in text and old else text  # A log grows at its end.
        tone = self.tone(news) if len(news) <= LONGEST_MESSAGE else Tone.NEUTRAL
        earlier = self._messages.get(key)
        if tone == Tone.NEUTRAL:
            if (
                earlier
                and earlier.tone == Tone.NEUTRAL
                and message_shape(earlier.text) == message_shape(news)
            ):
                self._volatile.add(key)
                del self._messages[key]
            if key in self._volatile or without_time(text) == without_time(old):
                return
        self.changed_at = now
        # A message that fades after a moment still counts.
        if tone != Tone.NEUTRAL or not earlier or not earlier.text or earlier.tone == Tone.BUSY:
            self._messages[key] = ProgramMessage(news, tone, now)


def _is_unsaved(observation: Observation) -> bool:
    return has_unsaved_mark(observation.texts.get("title", ""))


def _state(observation: Observation) -> tuple[object, ...]:
    return observation.values, observation.sizes, observation.is_open, observation.texts.get("title")
