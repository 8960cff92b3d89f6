"""Replaces text in a Word file. Only the words that differ are rewritten, so the rest keep their format."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby, takewhile
from operator import eq

from deskhand.documents.writer.package import Splice, WordPackage, XmlElement, run_content
from deskhand.documents.writer.paragraphs import TextChange, WordParagraph, copies_of, paragraphs_of
from deskhand.documents.writer.shown_text import ShownText, TextOrigin, plain_text, read_text, trace_text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.text_match import TextReplacement, find_matches, line_at, with_line_ends

_TOKEN = re.compile(r"[^\W\u2e80-\U0003ffff]+|.", re.DOTALL)  # a word, or one Chinese or other character
_CELL_BAR = re.compile(r"((?<!\\)\|)")
_LINE_MARK = re.compile(r" *(?:#{1,9} )?(?:(?:[-*•]|\(?(?:[\d.]*\d|[a-z]|[ivx]+)[.)]|\d+(?:\.\d+)+) )?")
# A paragraph that holds one of these is emptied rather than removed.
_KEPT = {"w:sectPr", "w:drawing", "w:pict", "w:object", "w:fldChar", "w:commentReference", "w:footnoteRef"}


def replace_in_docx(
    data: bytes, name: str, edit: TextReplacement, checkpoint: Callable[[], None]
) -> tuple[bytes, int, int]:
    """Return the edited file, the line of its text at which the edit begins, and the number of matches."""
    package = WordPackage(data, name)
    copies = copies_of(paragraphs_of(package))
    text = read_text(data, name, checkpoint)
    shown, plain = trace_text(package, copies, text, checkpoint), plain_text(list(copies))
    # A mark, such as a link's bracket, may stand in the middle of some of the matches.
    if plain.count(edit.old) > shown.count(edit.old):
        shown = plain
    editor = _WordEditor(package, shown)
    places = find_matches(shown.text, edit, name, lambda at: shown.holds_text(at, at + len(edit.old)))
    editor.replace(places, edit.old, with_line_ends(edit.new, "\n"))
    editor.apply(copies)
    return package.save(), line_at(shown.text, places[0]), len(places)


class _WordEditor:
    """Turns changes to the shown text into changes to paragraphs."""

    def __init__(self, package: WordPackage, shown: ShownText) -> None:
        self._package = package
        self._shown = shown
        self._changes: dict[WordParagraph, list[TextChange]] = defaultdict(list)
        self._added: dict[tuple[WordParagraph, bool], str] = defaultdict(str)  # XML after it, or before
        self._removed: set[XmlElement] = set()

    def replace(self, places: Sequence[int], old: str, new: str) -> None:
        """Put `new` for `old` at each place."""
        text = self._shown.text
        if "\n" not in old + new:
            for place in places:
                self._change_line(place, old, new)
            return
        groups: list[list[int]] = []  # of matches that share a line
        for place in places:
            if groups and "\n" not in text[groups[-1][-1] + len(old) : place]:
                groups[-1].append(place)
            else:
                groups.append([place])
        for group in groups:
            start = text.rfind("\n", 0, group[0]) + 1
            end = (text + "\n").index("\n", group[-1] + len(old))
            kept = zip([start, *(at + len(old) for at in group)], [*group, end], strict=True)
            self._change_lines(start, text[start:end], new.join(text[i:j] for i, j in kept))

    def apply(self, copies: dict[WordParagraph, list[WordParagraph]]) -> None:
        """Write the changes into the package, for each paragraph and its copies."""
        splices: dict[str, list[Splice]] = defaultdict(list)
        for paragraph, changes in self._changes.items():
            for each in (paragraph, *copies[paragraph]):
                if paragraph.element in self._removed and self._can_remove(each.element):
                    self._removed.add(each.element)
                    splices[each.part].append(Splice(each.element.start, each.element.end))
                else:
                    self._removed.discard(each.element)
                    splices[each.part] += each.splices(changes)
        for (paragraph, is_after), xml in self._added.items():
            for each in (paragraph, *copies[paragraph]):
                at = each.element.end if is_after else each.element.start
                splices[each.part].append(Splice(at, at, xml.encode()))
        for part, made in splices.items():
            self._package.splice(part, made)

    def _can_remove(self, element: XmlElement) -> bool:
        """Tell whether a paragraph can go. A cell, a note or a header must end with one."""
        if not element.parent or any(it.tag in _KEPT for it in element.walk()):
            return False
        blocks = (it for it in reversed(element.parent.children) if it.tag in ("w:p", "w:tbl"))
        last = next((it for it in blocks if it not in self._removed), None)
        return last is not None and (last.tag == "w:p" or last.start > element.start)

    def _change_lines(self, start: int, old: str, new: str) -> None:
        """Change whole lines. A line that has no counterpart is a paragraph to add or to remove."""
        old_lines = old.split("\n")
        new_lines = [line for line in new.split("\n") if line.strip()]
        starts = list(accumulate((len(line) + 1 for line in old_lines), initial=start))
        filled = [(at, line) for at, line in zip(starts, old_lines, strict=False) if line.strip()]
        if not filled:
            raise self._refusal(
                msg("`old` is only white space"), msg("add a word beside it to `old` and `new`")
            )
        neighbour, is_after = filled[0], False
        for i, j in _pair_lines([line for _, line in filled], new_lines):
            if i is not None:
                neighbour, is_after = filled[i], True
            if i is not None and j is not None:
                self._change_line(*filled[i], self._renumbered(*filled[i], new_lines[j]))
            elif i is not None:
                self._remove_line(*filled[i])
            elif j is not None:
                self._add_line(*neighbour, new_lines[j], is_after=is_after)

    def _renumbered(self, start: int, old: str, new: str) -> str:
        """Give a new line its old number back: Word counts by itself when an item is added or removed."""
        old_mark, new_mark = _line_mark(old), _line_mark(new)
        is_automatic = old_mark and not self._shown.holds_text(start, start + len(old_mark))
        return old_mark + new[len(new_mark) :] if is_automatic and _shape(old) == _shape(new) else new

    def _change_line(self, start: int, old: str, new: str) -> None:
        """Change the words that differ within one line, cell by cell if it is a table's row."""
        old_cells, new_cells = _CELL_BAR.split(old), _CELL_BAR.split(new)
        if len(old_cells) != len(new_cells):
            old_cells, new_cells = [old], [new]
        for before, after in zip(old_cells, new_cells, strict=True):
            for i, j, text in _differences(before, after):
                self._change(start + i, start + j, text)
            start += len(before)

    def _change(self, start: int, end: int, text: str) -> None:
        shown = self._shown
        origins = [origin for origin in shown.origins[start:end] if origin]
        marks = "".join(shown.text[at] for at in range(start, end) if not shown.origins[at])
        if "|" in marks:
            raise self._table_refusal()
        if marks.strip() and not origins:
            raise self._refusal(
                msg(
                    "{marks!r} is a number or a mark that read_file adds, not text", marks=marks.strip()[:80]
                ),
                msg("change only the words"),
            )
        if shown.text.startswith("|", shown.text.rfind("\n", 0, start) + 1):
            text = text.replace("\\|", "|")
        if origins:
            for paragraph, own in groupby(origins, lambda origin: origin.paragraph):
                offsets = [origin.offset for origin in own]
                self._changes[paragraph].append(TextChange(offsets[0], offsets[-1] + 1, text))
                text = ""
        elif text:
            paragraph, offset = self._insertion_point(start, end)
            self._changes[paragraph].append(TextChange(offset, offset, text))

    def _insertion_point(self, start: int, end: int) -> TextOrigin:
        shown = self._shown
        if start and (before := shown.origins[start - 1]):
            return TextOrigin(before.paragraph, before.offset + 1)
        if end < len(shown.text) and (after := shown.origins[end]):
            return after
        if cell := next(filter(None, map(shown.empty_cells.get, range(start, end + 1))), None):
            return TextOrigin(cell, 0)
        raise self._refusal(
            msg(
                "the new text would stand among marks that read_file adds, "
                "such as a number or a link's address"
            ),
            msg("put it next to a word"),
        )

    def _origins(self, start: int, line: str) -> list[TextOrigin]:
        """Return the origins of a line that is to be removed or get a neighbour."""
        origins = [origin for origin in self._shown.origins[start : start + len(line)] if origin]
        if line.startswith("|") and not self._shown.origins[start]:
            raise self._table_refusal()
        if not origins:
            raise self._refusal(
                msg("{line!r} is a line that read_file adds", line=line[:80]), msg("leave it out of the edit")
            )
        return origins

    def _remove_line(self, start: int, line: str) -> None:
        for paragraph, own in groupby(self._origins(start, line), lambda origin: origin.paragraph):
            offsets = [origin.offset for origin in own]
            first, end = offsets[0], offsets[-1] + 1
            if not (paragraph.text[:first] + paragraph.text[end:]).strip():
                self._removed.add(paragraph.element)
            elif paragraph.text.startswith("\n", end):
                end += 1
            elif paragraph.text.endswith("\n", 0, first):
                first -= 1
            self._changes[paragraph].append(TextChange(first, end, ""))

    def _add_line(self, start: int, neighbour: str, line: str, *, is_after: bool) -> None:
        """Add a paragraph beside a line, or a line break if that line is only a part of its paragraph."""
        paragraph, offset = self._origins(start, neighbour)[-1 if is_after else 0]
        if is_after and paragraph.text[offset + 1 :].strip():
            self._changes[paragraph].append(TextChange(offset + 1, offset + 1, f"\n{line}"))
        elif not is_after and paragraph.text[:offset].strip():
            self._changes[paragraph].append(TextChange(offset, offset, f"{line}\n"))
        elif line.startswith("|") and line.endswith("|"):
            raise self._table_refusal()
        else:
            self._added[paragraph, is_after] += self._paragraph_xml(start, line, paragraph)

    def _paragraph_xml(self, near: int, line: str, neighbour: WordParagraph) -> str:
        """Write a paragraph in the format of the nearest of its kind: a heading, an item or plain text."""
        w, shown = neighbour.element.prefix, self._shown
        lines = sorted(re.finditer(r"(?m)^[^|\n].*", shown.text), key=lambda it: abs(it.start() - near))
        for other in (it for it in lines if _shape(it[0]) == _shape(line)):
            origins = [it for it in shown.origins[other.start() : other.end()] if it]
            if origins and origins[0].paragraph.part == neighbour.part:
                model = origins[0].paragraph
                if not shown.origins[other.start()]:
                    line = line[len(_line_mark(line)) :]
                run = max(model.pieces, key=lambda piece: len(piece.text)).parent
                run_format = self._properties(model.part, run and run.find("w:rPr"))
                paragraph_format = self._properties(model.part, model.element.find("w:pPr"))
                return f"<{w}p>{paragraph_format}<{w}r>{run_format}{run_content(line, w)}</{w}r></{w}p>"
        return f"<{w}p><{w}r>{run_content(line, w)}</{w}r></{w}p>"

    def _properties(self, part: str, element: XmlElement | None) -> str:
        """Copy a paragraph's or a run's format, less a section's end and the records of tracked changes."""
        if not element:
            return ""
        own = ("w:sectPr", "w:pPrChange", "w:rPrChange", "w:ins", "w:del", "w:moveFrom", "w:moveTo")
        data, pieces, done = self._package.parts[part], [], element.start
        for left_out in (it for it in element.walk() if it.tag in own):
            if left_out.start >= done:
                pieces.append(data[done : left_out.start])
                done = left_out.end
        return b"".join([*pieces, data[done : element.end]]).decode()

    def _table_refusal(self) -> DeskhandError:
        return self._refusal(
            msg("this would add or remove a table's rows or cells"), msg("change only text in cells")
        )

    def _refusal(self, reason: str, hint: str) -> DeskhandError:
        return DeskhandError(
            Code.UNSUPPORTED,
            msg("{name} was not changed: {reason}", name=self._package.name, reason=reason),
            hint,
        )


def _line_mark(line: str) -> str:
    """Return the heading level and the bullet or number that a line begins with."""
    found = _LINE_MARK.match(line)
    return found[0] if found else ""


def _shape(line: str) -> str:
    """Reduce a line's mark to what others of its kind share, as "2.1 " and "3.4 " do."""
    return re.sub("[*•]", "-", re.sub("[a-z]+", "a", re.sub(r"\d+", "1", _line_mark(line))))


def _differences(old: str, new: str) -> Iterator[tuple[int, int, str]]:
    """Yield each stretch of `old` that differs by whole words, with the text that takes its place."""
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    starts = [0, *accumulate(map(len, before))]
    head = _common_start(before, after)
    tail = _common_start(before[head:][::-1], after[head:][::-1])
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    # As junk, a space joins no two stretches that have nothing else in common.
    for _, i, i_end, j, j_end in SequenceMatcher(str.isspace, before, after).get_opcodes():
        at, stretches = starts[head + i], ["".join(before[i:i_end]), "".join(after[j:j_end])]
        was, now = (re.split("( )", stretch) for stretch in stretches)
        # With as many words as before, each takes the format of the one that it replaces.
        for old_word, new_word in zip(was, now, strict=True) if len(was) == len(now) else [stretches]:
            if old_word != new_word:
                yield at, at + len(old_word), new_word
            at += len(old_word)


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _pair_lines(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int | None, int | None]]:
    """Pair old lines with new ones, in order. A line that is added or removed is paired with None."""
    before, after = [[line[len(_line_mark(line)) :] for line in lines] for lines in (old, new)]
    i = j = 0
    for _, _, i_end, _, j_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        while i < i_end or j < j_end:
            surplus = (i_end - i) - (j_end - j)
            if surplus > 0 and (j == j_end or _likeness(old[i + 1], new[j]) > _likeness(old[i], new[j])):
                yield i, None
                i += 1
            elif surplus < 0 and (i == i_end or _likeness(old[i], new[j + 1]) > _likeness(old[i], new[j])):
                yield None, j
                j += 1
            else:
                yield i, j
                i, j = i + 1, j + 1


def _likeness(old: str, new: str) -> float:
    return SequenceMatcher(None, old.split(), new.split()).quick_ratio() + (_shape(old) == _shape(new))
