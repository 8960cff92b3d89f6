"""Works out a text file's new bytes. Whatever a change does not name stays as it was."""

import difflib
import re
from bisect import bisect_right
from dataclasses import dataclass
from pathlib import Path

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files.read import read_bytes

MAX_BYTES = 100_000_000

_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Revision:
    """Holds a file's text before and after a change, and the bytes to write."""

    before: str
    after: str
    data: bytes
    encoding: str
    line: int = 1  # where the change begins


def replace_text(path: Path, old: str, new: str, encoding: str | None) -> Revision:
    """Replace the one occurrence of `old`, whatever line ends the file has."""
    data, decoded = _load(path, encoding)
    start, end = _only_match(decoded.text, _with_line_ends(old, "\n"), path.name)
    return _splice(path, data, decoded, start, end, new)


def append_text(path: Path, content: str) -> Revision:
    """Add text at the end of a file, in its own encoding and line ends, or start a new file."""
    if not path.exists():
        return new_text(content)
    data, decoded = _load(path, None)
    return _splice(path, data, decoded, len(decoded.text), len(decoded.text), content)


def new_text(content: str, before: str = "") -> Revision:
    """Encode the content of a new file, as UTF-8."""
    return Revision(before, content, text.encode(content, "utf-8"), "utf-8")


def overwrite_text(path: Path, content: str) -> Revision:
    """Replace a file's whole text. It keeps its encoding if that can hold the content, or gets UTF-8."""
    try:
        _, decoded = _load(path, None)
    except (FileNotFoundError, DeskhandError):
        return new_text(content)
    content = content.removeprefix("\ufeff") if decoded.bom else content
    # A model writes LF whatever it read, and a batch file misbehaves without its CRLF.
    if "\r" not in content and 0 < decoded.text.count("\n") == decoded.text.count("\r\n"):
        content = _with_line_ends(content, "\r\n")
    try:
        return Revision(
            decoded.text, content, decoded.bom + content.encode(decoded.encoding), decoded.encoding
        )
    except UnicodeEncodeError:
        return new_text(content, decoded.text)


def convert_text(path: Path, target: str, source: str | None) -> tuple[Revision, str]:
    """Return the file in another encoding, and the encoding that it had. Raises if text would be lost."""
    _, decoded = _load(path, source)
    encoding = text.codec(target)
    if decoded.is_damaged:
        line = _line_at(decoded.text, decoded.text.index(text.DAMAGED))
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"{path.name} is UTF-8 with a damaged character in line {line}, which would be lost",
            f"replace the {text.DAMAGED} with edit_file first",
        )
    if not source and not decoded.bom and decoded.encoding != "utf-8":
        message = ". ".join(
            [f"{path.name} was not converted", *text.guess_warnings(decoded.text, decoded.encoding)]
        )
        raise DeskhandError(
            Code.INVALID_ARGS,
            message,
            f'if the words are right, pass encoding="{decoded.encoding}"; else pass the true one',
        )
    mark = "\ufeff" if "".encode(target) else ""  # utf-16 and utf-8-sig begin with one
    data = text.encode(mark + decoded.text, encoding)
    # Some codecs write a look-alike without complaint: Shift-JIS turns a yen sign into a backslash.
    if (back := data.decode(encoding, "replace")) != mark + decoded.text:
        at = next(i for i, (a, b) in enumerate(zip(decoded.text, back + "\0", strict=False)) if a != b)
        line = _line_at(decoded.text, at)
        raise DeskhandError(
            Code.INVALID_ARGS,
            f"{encoding} would turn {decoded.text[at]!r}, in line {line}, into another character",
            "choose another encoding, such as utf-8",
        )
    return Revision(decoded.text, decoded.text, data, encoding), decoded.encoding


def _load(path: Path, encoding: str | None) -> tuple[bytes, text.Decoded]:
    data = read_bytes(path, MAX_BYTES)
    return data, text.read(data, encoding, path.name)


def _splice(path: Path, data: bytes, decoded: text.Decoded, start: int, end: int, new: str) -> Revision:
    """Put `new` in the place of the characters from `start` to `end`, and leave every other byte alone."""
    nearest = _LINE_END.search(decoded.text, start) or _LINE_END.search(decoded.text)
    if nearest:
        new = _with_line_ends(new, nearest[0])
    if decoded.bom and start == 0:
        new = new.removeprefix("\ufeff")
    after = decoded.text[:start] + new + decoded.text[end:]
    # The old bytes are kept, not encoded afresh: some encodings have two spellings of one character.
    if decoded.is_damaged:
        head, tail = (_byte_offset(data, place + bool(decoded.bom)) for place in (start, end))
    else:
        head = len(decoded.bom) + len(decoded.text[:start].encode(decoded.encoding, "replace"))
        tail = len(data) - len(decoded.text[end:].encode(decoded.encoding, "replace"))
    result = data[:head] + text.encode(new, decoded.encoding) + data[tail:]
    if result[len(decoded.bom) :].decode(decoded.encoding, "replace") != after:
        raise DeskhandError(
            Code.UNSUPPORTED,
            f"{path.name} is in {decoded.encoding}, in which this change would not read back the same",
            "convert_encoding to utf-8 first",
        )
    return Revision(decoded.text, after, result, decoded.encoding, _line_at(decoded.text, start))


def _byte_offset(data: bytes, characters: int) -> int:
    """Count the bytes behind the first characters of damaged UTF-8. One U+FFFD stands for up to three."""

    def characters_in(size: int) -> int:
        return len(data[:size].decode(errors="replace"))

    return bisect_right(range(len(data) + 1), characters, key=characters_in) - 1


def _only_match(content: str, old: str, name: str) -> tuple[int, int]:
    """Return where `old` starts and ends in the content. Raises unless it occurs exactly once."""
    plain = _with_line_ends(content, "\n")
    start = plain.find(old)
    if start < 0:
        raise DeskhandError(Code.NOT_FOUND, f"`old` is not in {name}", _nearest_passage(plain, old))
    places = [start]
    while len(places) < 10 and (another := plain.find(old, places[-1] + 1)) >= 0:
        places.append(another)
    if len(places) > 1:
        lines = [_line_at(plain, place) for place in places]
        raise DeskhandError(
            Code.AMBIGUOUS_TARGET,
            f"`old` is in {name} {max(plain.count(old), len(places))} times, "
            f"in lines {', '.join(map(str, lines))}",
            "add neighbouring text to `old` and `new` until `old` matches once",
            {"lines": lines},
        )
    return _offset_with_crlf(content, start), _offset_with_crlf(content, start + len(old))


def _offset_with_crlf(content: str, place: int) -> int:
    """Convert an offset in the text with LF line ends to one in the text itself."""
    for pair in re.finditer("\r\n", content):
        if pair.start() >= place:
            break
        place += 1
    return place


def _nearest_passage(content: str, old: str) -> str:
    """Word a hint with the passage that was probably meant, which saves a model another read."""
    wanted = old.strip().split("\n", 20)[:20]
    lines = content.split("\n", 20_000)[:20_000]
    starts = [line.strip()[:100] for line in lines]
    near = difflib.get_close_matches(wanted[0].strip()[:100], set(starts), n=1)
    if not near or not near[0]:
        return "read the file, and copy the text exactly"
    at = starts.index(near[0])
    passage = "\n".join(line[:300] for line in lines[at : at + len(wanted)])
    return f"copy the text exactly, spaces included. The nearest is at line {at + 1}:\n{passage}"


def _with_line_ends(content: str, line_end: str) -> str:
    return content.replace("\r\n", "\n").replace("\r", "\n").replace("\n", line_end)


def _line_at(content: str, place: int) -> int:
    return _with_line_ends(content[:place], "\n").count("\n") + 1
