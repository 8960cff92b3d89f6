"""Detects the encoding of bytes, decodes them, and encodes text again."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

# Hardly anybody saves files in these, and a short Western text such as `5 €` or `it's` passes for them.
_RARE_ENCODINGS = (
    *(f"cp{page}" for page in (437, 737, 775, 852, *range(855, 859), *range(860, 866), 869)),
    *("mac-latin2", "mac-iceland", "mac-turkish", "mac-greek", "johab"),
)
_TEXT_BYTES = b"\t\n\r" + bytes(range(0x20, 0x100))
_DECLARATION_BYTES = 4096  # in which chardet looks for the name of an encoding
DAMAGED = "\ufffd"
_FOREIGN_WORD = re.compile(r"\w{0,12}[^\x00-\x7f][\w\x80-\U0010ffff]{0,16}", re.A)


@dataclass(frozen=True)
class Decoded:
    """Holds decoded text, and what is needed to write it back as it was."""

    text: str  # with the file's own line ends, and no byte-order mark
    encoding: str  # a codec that writes no mark of its own
    bom: bytes
    is_damaged: bool = False  # it is UTF-8 but for a few bytes, which `text` shows as U+FFFD


def decode(data: bytes, encoding: str | None = None) -> str:
    """Return bytes as text, in the given encoding or the detected one."""
    return read(data, encoding).text


def read(
    data: bytes, encoding: str | None = None, name: str = msg("the file"), *, whole: bool = True
) -> Decoded:
    """Decode bytes in the given encoding or the detected one.

    Unless `whole`, they may end in mid-character.
    """
    used = codec(encoding or _detect(data), data)
    is_damaged = used == "utf-8" and _is_damaged_utf8(data, whole)
    errors = "replace" if is_damaged else "strict"
    try:
        text = codecs.getincrementaldecoder(used)(errors).decode(data, final=whole)
    except UnicodeError as error:
        raise undecodable(name, used) if encoding or b"\0" not in data else _binary(name) from error
    if not encoding and "\0" in text[:8000]:
        raise _binary(name)
    if text.startswith("\ufeff"):
        return Decoded(text[1:], used, "\ufeff".encode(used), is_damaged)
    return Decoded(text, used, b"", is_damaged)


def guess_warnings(text: str, guessed: str) -> list[str]:
    """Return a note by which to judge a guessed encoding, since the older ones look much alike."""
    if guessed == "utf-8" and (at := text.find(DAMAGED)) >= 0:
        place = " ".join(text[max(at - 20, 0) : at + 20].split())
        return [
            msg(
                "{damaged} stands for a character that is damaged in the file, as in: {place}",
                damaged=DAMAGED,
                place=place,
            )
        ]
    found = () if guessed.startswith("utf") else islice(_FOREIGN_WORD.finditer(text[:200_000]), 50)
    words = ", ".join(list(dict.fromkeys(word[0] for word in found))[:5])
    return (
        [
            msg(
                "{guessed} is a guess; if these look wrong, pass `encoding`: {words}",
                guessed=guessed,
                words=words,
            )
        ]
        if words
        else []
    )


def encode(text: str, encoding: str) -> bytes:
    """Encode text, or raise an error that names the character that would be lost."""
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        lost, line = text[error.start], text.count("\n", 0, error.start) + 1
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg(
                "{encoding} cannot hold {character!r} (U+{code:04X}), in line {line} of the text",
                encoding=encoding,
                character=lost,
                code=ord(lost),
                line=line,
            ),
            msg("leave it out, or use UTF-8 (convert_encoding); if the guess is wrong, pass `encoding`"),
        ) from None


def codec(encoding: str, data: bytes = b"") -> str:
    """Return Python's name for an encoding, with the byte order of `data` spelled out."""
    try:
        "a".encode(encoding, "replace")  # refuses codecs that are not for files, such as base64 and idna
        name = codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("there is no encoding {encoding!r}", encoding=encoding[:40]),
            msg("use a name such as utf-8, utf-16, cp1252, gbk, big5 or shift_jis"),
        ) from None
    if name in ("utf-16", "utf-32"):
        return f"{name}-be" if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)) else f"{name}-le"
    return name


def undecodable(name: str, encoding: str) -> DeskhandError:
    """Build the error for a file that is not valid in an encoding."""
    hint = msg("pass its `encoding`, such as utf-8, cp1252, gbk or shift_jis; latin-1 reads any bytes")
    return DeskhandError(
        Code.UNREADABLE, msg("{name} is not valid {encoding} text", name=name, encoding=encoding), hint
    )


def _binary(name: str) -> DeskhandError:
    hint = msg("file_info describes it; if it is text after all, pass its `encoding`")
    return DeskhandError(Code.UNREADABLE, msg("{name} is binary, not text", name=name), hint)


def _is_damaged_utf8(data: bytes, whole: bool) -> bool:
    """Tell whether bytes that are said to be UTF-8 have faults, but fewer than sound foreign characters."""
    text = "" if data.isascii() else codecs.getincrementaldecoder("utf-8")("replace").decode(data, whole)
    faults = text.count(DAMAGED) - data.count(DAMAGED.encode())
    return 0 < 2 * faults <= len(text) - len(text.encode("ascii", "ignore"))


def _is_plain_utf8(data: bytes) -> bool:
    """Tell whether bytes can only be UTF-8. Most can, which saves the 0.1 s that chardet takes to load."""
    # Control characters may mean UTF-16 or ISO 2022, and a page or a script may name its own encoding.
    start = data[:_DECLARATION_BYTES].lower()
    if b"charset" in start or b"coding" in start or data.translate(None, _TEXT_BYTES):
        return False
    try:
        data.decode()
    except UnicodeError:
        return False
    return True


def _detect(data: bytes) -> str:
    if _is_plain_utf8(data):
        return "utf-8"
    import chardet

    era = chardet.EncodingEra
    result = chardet.detect(
        data,
        encoding_era=era.MODERN_WEB | era.LEGACY_ISO | era.LEGACY_MAC | era.DOS,
        exclude_encodings=_RARE_ENCODINGS,
        max_bytes=len(data),
        compat_names=False,
    )
    # chardet names no encoding for text with many control characters, such as a coloured log.
    return "utf-8" if result["encoding"] in (None, "ascii") else str(result["encoding"])


def name_some(names: Sequence[str], most: int = 5) -> str:
    """Join the first few names for a message, and count the rest."""
    first, more = joined(", ", names[:most]), len(names) - most
    return msg("{names} and {more:,} more", names=first, more=more) if more > 0 else first
