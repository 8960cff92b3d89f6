"""Finds a Word file's paragraphs, and changes their text wherever Word has split it into runs."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from deskhand.documents.writer.package import Splice, WordPackage, XmlElement, run_content

_CHARACTERS = {"w:tab": "\t", "w:br": "\n", "w:cr": "\n", "w:noBreakHyphen": "-"}
# Text that a tracked change took away, reading aids, and the tab stops among a paragraph's properties.
_UNSEEN = frozenset({"w:del", "w:moveFrom", "w:rt", "w:pPr", "w:rPr"})


class TextChange(NamedTuple):
    """Puts `text` in the place of a paragraph's characters from `start` to `end`."""

    start: int
    end: int
    text: str


@dataclass(eq=False)
class WordParagraph:
    """Holds a paragraph, with the elements in its runs that stand for text."""

    part: str
    kind: str  # of its part, such as "header"
    element: XmlElement
    pieces: list[XmlElement] = field(default_factory=list)

    @cached_property
    def text(self) -> str:
        """Return the paragraph's text, without that of any text box in it."""
        return "".join(map(text_of, self.pieces))

    @cached_property
    def offsets(self) -> list[int]:
        """Return where each piece starts in the text, and then where the last one ends."""
        return [0, *accumulate(len(text_of(piece)) for piece in self.pieces)]

    def piece_at(self, offset: int) -> XmlElement:
        """Return the piece that holds a character, or the last one for the end of the text."""
        return self.pieces[self._index_at(offset)]

    def changed_texts(self, changes: Iterable[TextChange]) -> dict[XmlElement, str]:
        """Return the new text of each piece that changes.

        New text goes where the first character that it replaces was, or else after the one before it.
        """
        characters: dict[int, str] = {}
        touched: set[int] = set()
        for start, end, text in changes:
            if start < end:
                characters |= dict.fromkeys(range(start, end), "") | {start: text}
            elif start:
                characters[start - 1] = characters.get(start - 1, self.text[start - 1]) + text
            else:
                characters[0] = text + characters.get(0, self.text[0])
        touched.update(map(self._index_at, characters))
        return {
            self.pieces[index]: "".join(
                characters.get(at, self.text[at]) for at in range(*self.offsets[index : index + 2])
            )
            for index in sorted(touched)
        }

    def splices(self, changes: Iterable[TextChange]) -> Iterator[Splice]:
        """Yield the splices that make the changes. Each run keeps its formatting."""
        if not self.pieces:
            w = self.element.prefix
            content = run_content("".join(change.text for change in changes), w)
            yield self.element.appended(f"<{w}r>{content}</{w}r>")
            return
        for piece, text in self.changed_texts(changes).items():
            yield from replace_piece(piece, run_content(text, piece.prefix))

    def _index_at(self, offset: int) -> int:
        return min(bisect_right(self.offsets, offset), len(self.pieces)) - 1


def text_of(piece: XmlElement) -> str:
    """Return the text that an element of a run stands for."""
    return _CHARACTERS.get(piece.tag, piece.text)


def replace_piece(piece: XmlElement, xml: str) -> Iterator[Splice]:
    """Yield the splices that put XML in a piece's place. A run that is left with nothing goes too."""
    run = piece.parent
    if run and not xml and all(it is piece or it.tag == "w:rPr" for it in run.children):
        yield Splice(run.start, run.end)
    else:
        yield Splice(piece.start, piece.end, xml.encode())
    yield from _unbound(piece)


def _unbound(piece: XmlElement) -> Iterator[Splice]:
    """Cut the content controls around a piece loose from their stored values, which Word would put back."""
    for control in piece.ancestors():
        if control.tag == "w:sdt" and (properties := control.find("w:sdtPr")):
            stale = ("w:dataBinding", "dataBinding", "w:showingPlcHdr")
            yield from (Splice(it.start, it.end) for it in properties.children if it.tag in stale)


def paragraphs_of(package: WordPackage) -> list[WordParagraph]:
    """Return the paragraphs of the body, notes, comments, headers and footers, with tables and text boxes."""
    parts = {package.main: "body"}
    for kind in ("footnotes", "endnotes", "comments", "header", "footer"):
        parts |= dict.fromkeys(package.related(package.main, kind), kind)
    found: list[WordParagraph] = []

    def gather(element: XmlElement, part: str, paragraph: WordParagraph | None) -> None:
        for child in element.children:
            if child.tag == "w:p":
                found.append(WordParagraph(part, parts[part], child))
                gather(child, part, found[-1])
            elif paragraph and element.tag == "w:r" and text_of(child):
                paragraph.pieces.append(child)
            elif child.tag not in _UNSEEN:
                gather(child, part, paragraph)

    for part in parts:
        gather(package.parse(part), part, None)
    return found


def copies_of(paragraphs: Iterable[WordParagraph]) -> dict[WordParagraph, list[WordParagraph]]:
    """Pair each paragraph with its copies, which a reader sees as one with it.

    Word stores a text box twice, for new programs and old, and repeats a header for each section.
    """
    groups: dict[object, list[WordParagraph]] = defaultdict(list)
    counts: dict[object, int] = defaultdict(int)
    for paragraph in paragraphs:
        around = paragraph.element.ancestors()
        branch = next((it for it in around if it.tag in ("Choice", "Fallback")), None)
        if paragraph.kind in ("header", "footer") and paragraph.text:
            shared: object = paragraph.kind
        else:
            shared = branch.parent if branch else paragraph
        counts[place := (paragraph.part, branch, shared, paragraph.text)] += 1
        groups[shared, paragraph.text, counts[place]].append(paragraph)
    return {first: others for first, *others in groups.values()}
