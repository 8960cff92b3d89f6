"""Maps the text that `read_file` gives for a DOCX back to the characters of its paragraphs.

That text has marks that are in no run: numbers of clauses, `#`, table bars, addresses of links. To tell
them apart without knowing them, a copy of the file is read that has a tracer character in each piece.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from deskhand.documents import reader
from deskhand.documents.writer.package import Splice, WordPackage, run_content, spliced
from deskhand.documents.writer.paragraphs import TextChange, WordParagraph, text_of
from deskhand.text_match import plain_spaces

# A tracer is a number in two characters of Unicode's private planes.
_HIGH, _LOW, _BASE = 0xF0000, 0x100000, 0x8000
_TRACER = re.compile("([\U000f0000-\U000f7fff][\U00100000-\U00107fff])")


class TextOrigin(NamedTuple):
    """Names a character of a paragraph."""

    paragraph: WordParagraph
    offset: int


@dataclass(frozen=True)
class ShownText:
    """Holds a document's text, with the origin of each character. A mark has none."""

    text: str
    origins: Sequence[TextOrigin | None]
    empty_cells: Mapping[int, WordParagraph]  # by where their text would stand

    def holds_text(self, start: int, end: int) -> bool:
        """Tell whether a stretch has any of the document's own text, rather than marks alone."""
        return any(self.origins[start:end]) or any(at in self.empty_cells for at in range(start, end))

    def count(self, words: str) -> int:
        """Count where `words` stand in the document's own text, with any kind of space for a space."""
        matches = re.finditer(re.escape(plain_spaces(words)), plain_spaces(self.text))
        return sum(self.holds_text(*match.span()) for match in matches)


def read_text(data: bytes, name: str, checkpoint: Callable[[], None]) -> str:
    """Return all of a document's text, as `read_file` gives it."""
    return reader.read_document(data, name, lambda *_: False, checkpoint).text


def plain_text(paragraphs: Sequence[WordParagraph]) -> ShownText:
    """Return the paragraphs' own text, a line for each, with no marks."""
    origins: list[TextOrigin | None] = []
    filled = [paragraph for paragraph in paragraphs if paragraph.text.strip()]
    for paragraph in filled:
        origins += [*(TextOrigin(paragraph, at) for at in range(len(paragraph.text))), None]
    return ShownText("".join(f"{paragraph.text}\n" for paragraph in filled), origins, {})


def trace_text(
    package: WordPackage,
    copies: Mapping[WordParagraph, Sequence[WordParagraph]],
    text: str,
    checkpoint: Callable[[], None],
) -> ShownText:
    """Find the origins of `text`, which `read_text` gave for the package."""
    data, traced = _with_tracers(package, copies)
    first, *rest = _TRACER.split(read_text(data, package.name, checkpoint))
    origins: list[TextOrigin | None] = [None] * len(first)
    empty_cells = {}
    for tracer, following in zip(rest[::2], rest[1::2], strict=True):
        number = (ord(tracer[0]) - _HIGH) * _BASE + ord(tracer[1]) - _LOW
        origin = traced[number] if number < len(traced) else None
        if origin and not origin.paragraph.pieces:
            empty_cells[len(origins)] = origin.paragraph
        origins += _follow(origin, following)
    return _aligned(ShownText("".join([first, *rest[1::2]]), origins, empty_cells), text)


def _with_tracers(
    package: WordPackage, copies: Mapping[WordParagraph, Sequence[WordParagraph]]
) -> tuple[bytes, list[TextOrigin]]:
    """Return the file with a tracer before the first word of each piece, and what each tracer stands at."""
    traced: list[TextOrigin] = []
    splices: dict[str, list[Splice]] = defaultdict(list)

    def tracer(paragraph: WordParagraph, offset: int) -> str:
        high, low = divmod(len(traced), _BASE)
        traced.append(TextOrigin(paragraph, offset))
        return chr(_HIGH + high) + chr(_LOW + low)

    for paragraph, others in copies.items():
        for other in others:
            splices[other.part] += (Splice(piece.start, piece.end) for piece in other.pieces)
        if _is_empty_cell(paragraph):
            splices[paragraph.part] += paragraph.splices([TextChange(0, 0, tracer(paragraph, 0))])
        for piece, offset in zip(paragraph.pieces, paragraph.offsets, strict=False):
            if words := (whole := text_of(piece)).lstrip():
                spaces = len(whole) - len(words)
                content = run_content(
                    whole[:spaces] + tracer(paragraph, offset + spaces) + words, piece.prefix
                )
                splices[paragraph.part].append(Splice(piece.start, piece.end, content.encode()))
    return package.save({part: spliced(package.parts[part], it) for part, it in splices.items()}), traced


def _is_empty_cell(paragraph: WordParagraph) -> bool:
    cell = paragraph.element.parent
    if paragraph.pieces or not cell or cell.tag != "w:tc" or cell.find("w:p") is not paragraph.element:
        return False
    merge = cell.find("w:tcPr", "w:vMerge")
    is_covered = merge is not None and merge.attributes.get("val") != "restart"
    return not is_covered and not any(it.text for it in cell.walk())


def _follow(origin: TextOrigin | None, shown: str) -> list[TextOrigin | None]:
    """Match the text after a tracer to its paragraph, up to the next piece that has a tracer of its own."""
    if not (origin and origin.paragraph.pieces):
        return [None] * len(shown)
    paragraph, at = origin
    own, piece = paragraph.text, paragraph.piece_at(at)
    origins: list[TextOrigin | None] = []
    for character in shown:
        wanted = own[at : at + 1]
        if wanted.isspace() and character.isspace():
            fits = character != "\n" or wanted == "\n"
        else:
            fits = character == wanted and paragraph.piece_at(at) is piece
        origins.append(TextOrigin(paragraph, at) if fits else None)
        at += fits
    return origins


def _aligned(traced: ShownText, text: str) -> ShownText:
    """Carry origins over to the true text, from which a tracer can make the marks differ a little."""
    if traced.text == text:
        return traced
    ours, theirs = traced.text.splitlines(keepends=True), text.splitlines(keepends=True)
    our_starts, their_starts = ([0, *accumulate(map(len, lines))] for lines in (ours, theirs))
    if len(ours) == len(theirs):
        blocks = [(at, at + 1, at, at + 1) for at in range(len(ours))]
    else:
        blocks = [opcode[1:] for opcode in SequenceMatcher(None, ours, theirs).get_opcodes()]
    origins: list[TextOrigin | None] = [None] * len(text)
    empty_cells: dict[int, WordParagraph] = {}
    for first, last, their_first, their_last in blocks:
        start, their_start = our_starts[first], their_starts[their_first]
        before, after = traced.text[start : our_starts[last]], text[their_start : their_starts[their_last]]
        for here, there, size in _common_stretches(before, after):
            i, j = start + here, their_start + there
            origins[j : j + size] = traced.origins[i : i + size]
            empty_cells |= {
                j + at: traced.empty_cells[i + at] for at in range(size) if i + at in traced.empty_cells
            }
    return ShownText(text, origins, empty_cells)


def _common_stretches(before: str, after: str) -> Sequence[tuple[int, int, int]]:
    if before == after:
        return [(0, 0, len(before))]
    return SequenceMatcher(None, before, after, autojunk=len(after) > 2000).get_matching_blocks()
