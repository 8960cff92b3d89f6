"""Works out a text file's new bytes. Whatever a change does not name stays as it was."""

import codecs
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import AnyStr

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.files.read import read_bytes
from deskhand.i18n import joined, msg
from deskhand.text_match import TextReplacement, find_matches, line_at, naming_edit, with_line_ends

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
    replacements: int = 1


def replace_text(path: Path, edits: Sequence[TextReplacement], encoding: str | None) -> Revision:
    """Make each edit in the result of the one before, whatever line ends the file has."""
    data, decoded = _load(path, encoding)
    before, lines, count = decoded.text, [], 0
    for number, edit in enumerate(map(TextReplacement.with_lf, edits), 1):
        with naming_edit(number, len(edits)):
            places = find_matches(with_line_ends(decoded.text, "\n"), edit, path.name)
            step = _splice(path, data, decoded, _spans(decoded.text, places, len(edit.old)), edit.new)
        data, decoded = step.data, replace(decoded, text=step.after)
        lines.append(step.line)
        count += len(places)
    return Revision(before, decoded.text, data, decoded.encoding, min(lines), count)


def append_text(path: Path, content: str) -> Revision:
    """Add text at the end of a file, in its own encoding and line ends, or start a new file."""
    if not path.exists():
        return new_text(content)
    data, decoded = _load(path, None)
    return _splice(path, data, decoded, [(len(decoded.text), len(decoded.text))], content)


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
        content = with_line_ends(content, "\r\n")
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
        line = line_at(decoded.text, decoded.text.index(text.DAMAGED))
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg(
                "{name} is UTF-8 with a damaged character in line {line}, which would be lost",
                name=path.name,
                line=line,
            ),
            msg("replace the {damaged} with edit_file first", damaged=text.DAMAGED),
        )
    if not source and not decoded.bom and decoded.encoding != "utf-8":
        message = joined(
            ". ",
            [
                msg("{name} was not converted", name=path.name),
                *text.guess_warnings(decoded.text, decoded.encoding),
            ],
        )
        raise DeskhandError(
            Code.INVALID_ARGS,
            message,
            msg(
                'if the words are right, pass encoding="{encoding}"; else pass the true one',
                encoding=decoded.encoding,
            ),
        )
    mark = "\ufeff" if "".encode(target) else ""  # utf-16 and utf-8-sig begin with one
    data = text.encode(mark + decoded.text, encoding)
    # Some codecs write a look-alike without complaint: Shift-JIS turns a yen sign into a backslash.
    if (back := data.decode(encoding, "replace")) != mark + decoded.text:
        at = next(i for i, (a, b) in enumerate(zip(decoded.text, back + "\0", strict=False)) if a != b)
        line = line_at(decoded.text, at)
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg(
                "{encoding} would turn {character!r}, in line {line}, into another character",
                encoding=encoding,
                character=decoded.text[at],
                line=line,
            ),
            msg("choose another encoding, such as utf-8"),
        )
    return Revision(decoded.text, decoded.text, data, encoding), decoded.encoding


def _load(path: Path, encoding: str | None) -> tuple[bytes, text.Decoded]:
    data = read_bytes(path, MAX_BYTES)
    return data, text.read(data, encoding, path.name)


def _splice(
    path: Path, data: bytes, decoded: text.Decoded, spans: Sequence[tuple[int, int]], new: str
) -> Revision:
    """Put `new` in the place of each span of characters, and leave every other byte alone."""
    content = decoded.text
    line_ends = _line_ends_at(content, [start for start, _ in spans])
    news = [with_line_ends(new, line_end) if line_end else new for line_end in line_ends]
    if decoded.bom and spans[0][0] == 0:
        news[0] = news[0].removeprefix("\ufeff")
    bounds = [place for span in spans for place in span]
    # The old bytes are kept, not encoded afresh: some encodings have two spellings of one character.
    encoded = {each: text.encode(each, decoded.encoding) for each in news}
    result = _joined(data, _byte_offsets(data, decoded, bounds), [encoded[each] for each in news])
    after = _joined(content, bounds, news)
    if result[len(decoded.bom) :].decode(decoded.encoding, "replace") != after:
        raise DeskhandError(
            Code.UNSUPPORTED,
            msg(
                "{name} is in {encoding}, in which this change would not read back the same",
                name=path.name,
                encoding=decoded.encoding,
            ),
            msg("convert_encoding to utf-8 first"),
        )
    return Revision(content, after, result, decoded.encoding, line_at(content, spans[0][0]))


def _joined(whole: AnyStr, bounds: Sequence[int], news: Sequence[AnyStr]) -> AnyStr:
    """Put each of `news` between a pair of `bounds`."""
    pieces = [whole[start:end] for start, end in pairwise([0, *bounds, len(whole)])]
    pieces[1::2] = news
    return whole[:0].join(pieces)


def _line_ends_at(content: str, places: Sequence[int]) -> Iterator[str]:
    """Yield the end of each place's line. The last line counts as ending like the first."""
    first, nearest = _LINE_END.search(content), _LINE_END.search(content, places[0])
    for place in places:
        if nearest and nearest.start() < place:
            nearest = _LINE_END.search(content, place)
        found = nearest or first
        yield found[0] if found else ""


def _byte_offsets(data: bytes, decoded: text.Decoded, bounds: Sequence[int]) -> list[int]:
    """Convert rising offsets in the text to offsets in its bytes."""
    content, encoding = decoded.text, decoded.encoding
    if len(bounds) == 2 and not decoded.is_damaged:  # from both ends, which suits ISO 2022 too
        head, tail = (
            len(it.encode(encoding, "replace")) for it in (content[: bounds[0]], content[bounds[1] :])
        )
        return [len(decoded.bom) + head, len(data) - tail]
    offsets, encoder = [len(decoded.bom)], codecs.getincrementalencoder(encoding)("replace")
    for start, end in pairwise([0, *bounds]):
        if decoded.is_damaged:
            size = _damaged_size(data[offsets[-1] : offsets[-1] + 4 * (end - start)], end - start)
        else:
            size = len(encoder.encode(content[start:end]))
        offsets.append(offsets[-1] + size)
    return offsets[1:]


def _damaged_size(data: bytes, characters: int) -> int:
    """Count the bytes behind the first characters of damaged UTF-8. One U+FFFD stands for up to three."""

    def characters_in(size: int) -> int:
        return len(data[:size].decode(errors="replace"))

    return bisect_right(range(len(data) + 1), characters, key=characters_in) - 1


def _spans(content: str, places: Sequence[int], length: int) -> list[tuple[int, int]]:
    """Convert matches in the text with LF line ends to spans of the text itself."""
    pairs = [pair.start() - earlier for earlier, pair in enumerate(re.finditer("\r\n", content))]
    return [(at + bisect_left(pairs, at), at + length + bisect_left(pairs, at + length)) for at in places]
