"""What a message says about a save. These words are a default: a caller can name those to expect."""

import re
from collections.abc import Iterable
from enum import Enum, auto


class Tone(Enum):
    FAILURE = auto()
    BUSY = auto()
    SUCCESS = auto()
    DOUBT = auto()  # "Please enter a name": a refusal, unless the form shows a save too
    NEUTRAL = auto()


def _words(stems: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(stems.split())})|{'|'.join(unspaced.split())}", re.IGNORECASE)


_FAILURE = _words(
    r"""error fail invalid illegal incorrect wrong bad\b not\b cannot unable \w+n['’]t\b must\b required
    missing reject refus declin denied duplicate already unknown exceed warning unsuccessful problem nothing\b
    no\s\w+\s(was\s)?(saved|added) fehl ungültig nicht\b muss\b bereits abgelehnt warnung pflicht
    erreur échec échou impossible obligatoire déjà doit\b
    erro\b inválid obligatori obrigatóri no\sse\b não\b no\sguardad non\senregistr pas\s(été\s)?enregistr""",
    "错误 錯誤 失败 失敗 无效 無效 不能 无法 必须 必填 已存在 重复 警告 未保存 不正确 不成功 未成功"
    " エラー できません",
)
_BUSY = _words(
    r"saving sending storing submitting processing working validating please\swait bitte\swarten wird\s",
    "正在 保存中 请稍",
)
_SUCCESS = _words(
    r"""saved stored added created recorded submitted accepted inserted registered booked success done\b
    completed thank gespeichert erfolgreich angelegt hinzugefügt enregistré ajouté succès guardad agregad""",
    "成功 已保存 已添加 已提交 已儲存 保存しました 登録しました",
)
_DOUBT = _words(
    r"""please only\b out\sof over\b too\b empty need should sorry limit no\ssuch insufficient blocked
    bitte veuillez por\sfavor""",
    "请 不足 超过 ください",
)
_REQUEST = _words(r"please should need only\b bitte veuillez por\sfavor", "请")
# Words of success that a server's answer may still follow.
_PROVISIONAL = _words(r"submitted sent\b queued pending received gesendet envoyé enviad", "已提交 已发送")
# Words of success that a changed record does not get.
_ADDITION = _words(
    r"added created inserted new\b angelegt hinzugefügt ajouté créé agregad cread", "已添加 已创建 新增 追加"
)
_CLAUSE_END = re.compile(r"[.;:!。；：！\n]")
_RESERVATION = _words(r"warning warnung avertissement but\b however aber\b jedoch mais\b pero\b", "警告 但")
_REJECTION = _words(
    r"error fail reject refus declin denied invalid fehler abgelehnt erreur échec", "错误 失败 拒绝"
)
_NO_FAILURE = re.compile(r"\b(0|no|without) (error|warning|fail|reject|problem)\w*|\b\w+: 0\b", re.IGNORECASE)
_ADDRESS = re.compile(r"\S*(://|\w@\w|\w…\w)\S*")  # also one that a narrow label has shortened
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?(\.\d+)?")


def without(text: str, cells: Iterable[str]) -> str:
    """Take addresses and the row's cells out of a message, since a customer may be called `Error Ltd`."""
    for cell in sorted({cell.strip() for cell in cells if cell.strip()}, key=len, reverse=True):
        if cell in text:
            text = _quoted(cell).sub("#", text)
    return _ADDRESS.sub("#", text)


def _quoted(cell: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(cell)}(?![A-Za-z0-9])")


def names(text: str, cells: Iterable[str]) -> bool:
    """Tell whether a message quotes one of these cells. Very short ones turn up by chance."""
    long_enough = (cell for cell in map(str.strip, cells) if len(cell) > 2)
    return any(cell in text and _quoted(cell).search(text) for cell in long_enough)


def is_provisional(text: str) -> bool:
    """Tell whether a message only says that the row is on its way, as "Submitted" does."""
    return bool(_PROVISIONAL.search(text)) and not _SUCCESS.search(_PROVISIONAL.sub("", text))


def has_reservation(text: str) -> bool:
    """Tell whether a complaint may go with a save, as "Saved, but the mail was not sent" does."""
    return bool(_RESERVATION.search(text))


def is_rejection(text: str) -> bool:
    """Tell whether a text reports a failure, as against a standing hint such as "Name is required"."""
    return bool(_REJECTION.search(_NO_FAILURE.sub("", text)))


def is_repeatable(text: str) -> bool:
    """Tell whether a message could be the same for every row: it holds no count and no record's number."""
    return not re.search(r"\d", re.sub(r"\b1 (?=\w)", "", timeless(text)))


def tone(text: str) -> Tone:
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
    """In "Please say when it was booked", the word of success is part of a request."""
    found = _SUCCESS.search(clause)
    return found is not None and not _REQUEST.search(clause[: found.start()])


def admits_save(text: str) -> bool:
    """Tell whether some part of a message may report a save, whatever the rest of it says."""
    parts = _CLAUSE_END.split(_RESERVATION.sub(".", text))
    return any(
        _SUCCESS.search(part) and tone(part) != Tone.FAILURE and not is_provisional(part) for part in parts
    )


def reports_addition(text: str) -> bool:
    """Tell whether a message of success says that the record is a new one."""
    return bool(_ADDITION.search(text))


def timeless(text: str) -> str:
    """Take the time of day out of a text."""
    return _CLOCK.sub("", text)


def shape(text: str) -> str:
    """Reduce a message to what others of its kind have too."""
    return re.sub(r"[\d#.,]+|s\b", "", text)


def asks(text: str) -> bool:
    """Tell whether a message is a question."""
    return "?" in text or "？" in text
