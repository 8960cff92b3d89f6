"""Detects the encoding of bytes, decodes them, and encodes text again."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from deskhand.errors import Code, DeskhandError

# The encodings that people still save in. Among all that chardet knows, `5 €` passes for DOS Hebrew
# and base64 for UTF-7.
_GUESSED = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "utf-32-be", "utf-32-le"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "euc_jis_2004", "iso2022_jp_2"),
    *(f"cp{page}" for page in (850, 874, *range(1250, 1259))),
    *("koi8-r", "koi8-u", "mac-roman"),
)
_TEXT_BYTES = b"\t\n\r" + bytes(range(0x20, 0x100))
_DECLARATION_BYTES = 4096  # in which chardet looks for the name of an encoding
DAMAGED = "\ufffd"
_FOREIGN_WORD = re.compile(r"\w{0,12}[^\x00-\x7f]{1,12}\w{0,12}", re.A)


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


def read(data: bytes, encoding: str | None = None, name: str = "the file", *, whole: bool = True) -> Decoded:
    """Decode bytes in the given encoding or the detected one.

    Unless `whole`, they may end in mid-character.
    """
    used = codec(encoding or _detect(data), data)
    is_damaged = (not encoding or used == "utf-8") and _is_damaged_utf8(data, used, whole)
    used, errors = ("utf-8", "replace") if is_damaged else (used, "strict")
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
        return [f"{DAMAGED} stands for a character that is damaged in the file, as in: {place}"]
    found = () if guessed.startswith("utf") else islice(_FOREIGN_WORD.finditer(text[:200_000]), 50)
    words = ", ".join(list(dict.fromkeys(word[0] for word in found))[:5])
    return [f"{guessed} is a guess; if these look wrong, pass `encoding`: {words}"] if words else []


def is_single_byte(encoding: str) -> bool:
    """Tell whether an encoding has one byte for each character, so that almost any bytes are valid in it."""
    return not encoding.startswith(("utf", "iso2022")) and len(b"\xe1\xa1".decode(encoding, "replace")) == 2


def encode(text: str, encoding: str) -> bytes:
    """Encode text, or raise an error that names the character that would be lost."""
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        lost, line = text[error.start], text.count("\n", 0, error.start) + 1
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"{encoding} cannot hold {lost!r} (U+{ord(lost):04X}), in line {line} of the text",
            "leave it out, or use UTF-8 (convert_encoding); if the guess is wrong, pass `encoding`",
        ) from None


def codec(encoding: str, data: bytes = b"") -> str:
    """Return Python's name for an encoding, with the byte order of `data` spelled out."""
    try:
        "a".encode(encoding, "replace")  # refuses codecs that are not for files, such as base64 and idna
        name = codecs.lookup(encoding).name.removesuffix("-sig")
    except (LookupError, ValueError):
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"there is no encoding {encoding[:40]!r}",
            "use a name such as utf-8, utf-16, cp1252, gbk, big5 or shift_jis",
        ) from None
    if name in ("utf-16", "utf-32"):
        return f"{name}-be" if data.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)) else f"{name}-le"
    return name


def undecodable(name: str, encoding: str) -> DeskhandError:
    """Build the error for a file that is not valid in an encoding."""
    hint = "pass its `encoding`, such as utf-8, cp1252, gbk or shift_jis; latin-1 reads any bytes"
    return DeskhandError(Code.UNREADABLE, f"{name} is not valid {encoding} text", hint)


def _binary(name: str) -> DeskhandError:
    hint = "file_info describes it; if it is text after all, pass its `encoding`"
    return DeskhandError(Code.UNREADABLE, f"{name} is binary, not text", hint)


def _is_damaged_utf8(data: bytes, guessed: str, whole: bool) -> bool:
    """Tell whether bytes are UTF-8 with a few faults. chardet rules UTF-8 out at the first one."""
    if guessed.startswith(("utf-16", "utf-32")) or data.isascii():
        return False
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    text = decoder.decode(data, final=whole)
    valid = len(text.encode())
    stray = len(data) - len(decoder.getstate()[0]) - valid
    multibyte = valid - len(text.encode("ascii", "ignore"))
    # Other scripts' bytes form a UTF-8 sequence by chance far more often than a few accented letters do.
    is_latin = valid > 2 * multibyte and (guessed == "utf-8" or is_single_byte(guessed))
    odds = 2 if is_latin else 8
    return 0 < stray * odds <= multibyte


def _is_plain_utf8(data: bytes) -> bool:
    """Tell whether bytes can only be UTF-8. Most files can, and chardet takes long to load."""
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

    guess = guess_common_encoding(data)
    if guess not in ("cp1250", "cp1257"):
        return guess
    # These two also win for text in ISO 8859-2, and for a Western name or two, unless the ISO pages compete.
    eras = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO
    second = chardet.detect(data, max_bytes=len(data), compat_names=False, encoding_era=eras)["encoding"]
    return str(second) if second in ("iso8859-2", "cp1252") else guess


def guess_common_encoding(data: bytes) -> str:
    """Return chardet's best guess among the encodings that are still in common use."""
    import chardet

    result = chardet.detect(data, max_bytes=len(data) or 1, compat_names=False, include_encodings=_GUESSED)
    # chardet names no encoding for text with many control characters, such as a coloured log.
    return "utf-8" if result["encoding"] in (None, "ascii") else str(result["encoding"])


def name_some(names: Sequence[str], most: int = 5) -> str:
    """Join the first few names for a message, and count the rest."""
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more:,} more" if more > 0 else "")
