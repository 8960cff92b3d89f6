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
    missing reject refus denied duplicate already unknown exceed warning unsuccessful problem nothing\b
    no\s\w+\s(was\s)?(saved|added) fehl ungültig nicht\b muss\b bereits abgelehnt warnung pflicht
    erreur échec échou impossible obligatoire déjà doit\b
    erro\b inválid obligatori obrigatóri no\sse\b não\b""",
    "错误 錯誤 失败 失敗 无效 無效 不能 无法 必须 必填 已存在 重复 警告 未保存 不正确 エラー できません",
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
_NO_FAILURE = re.compile(r"\b(0|no|without) (error|warning|fail|reject|problem)\w*|\b\w+: 0\b", re.IGNORECASE)
_CLOCK = re.compile(r"\d{1,2}:\d\d(:\d\d)?(\.\d+)?")


def without(text: str, cells: Iterable[str]) -> str:
    """A message with the row's own cells taken out, since a customer may be called `Error Ltd`."""
    for cell in sorted({cell.strip() for cell in cells if cell.strip()}, key=len, reverse=True):
        if cell in text:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(cell)}(?![A-Za-z0-9])", "#", text)
    return text


def tone(text: str) -> Tone:
    if _FAILURE.search(_NO_FAILURE.sub("", text)):
        return Tone.FAILURE
    if _BUSY.search(text):
        return Tone.BUSY
    if _SUCCESS.search(text):
        return Tone.SUCCESS
    if text.rstrip().endswith(("...", "…")):
        return Tone.BUSY
    return Tone.DOUBT if _DOUBT.search(text) else Tone.NEUTRAL


def timeless(text: str) -> str:
    return _CLOCK.sub("", text)


def shape(text: str) -> str:
    """What two messages of one kind have in common."""
    return re.sub(r"[\d#.,]+|s\b", "", text)


def asks(text: str) -> bool:
    return "?" in text or "？" in text
