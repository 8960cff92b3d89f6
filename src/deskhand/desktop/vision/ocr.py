"""Reads the controls in a picture: their roles from how they are drawn, and their text by OCR.

The same pixels are read only once, wherever they turn up.
"""

import hashlib
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from deskhand.desktop.geometry import Rect, enclosing
from deskhand.desktop.vision.panels import (
    InkLine,
    Mask,
    Panel,
    Pixels,
    blobs,
    contrast,
    cut,
    find_panels,
    without_dotted_lines,
)
from deskhand.documents.ocr import run_engine
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_TEXTS_REMEMBERED = 5000
_LEAST_SCORE = 0.5

# In memory only: what a screen showed is not for the disk.
_known: OrderedDict[bytes, list["OcrText"]] = OrderedDict()
_lock = threading.Lock()

MOST_LINES = 500
UNREADABLE = "\ufffd"  # so that only a field with nothing in it reads as empty
_INK = 90  # the least contrast of a tick, an arrow or a caret
_BULLETS = re.compile(r"[*•●·★]{3,}")

# Given a field's box, its text if that is known without reading it.
KnownText = Callable[[Rect], str | None]


class OcrText(NamedTuple):
    """Holds a piece of text that OCR has read, and where it is."""

    text: str
    box: Rect


def read_line(pixels: Pixels) -> str:
    """Read a picture of one line. The text is empty if nothing can be read with confidence."""
    return "".join(found.text for found in _read(pixels, search=False))


def read_scattered(pixels: Pixels) -> list[OcrText]:
    """Read the text anywhere in a picture, on any background."""
    return _read(pixels, search=True)


def _read(pixels: Pixels, *, search: bool) -> list[OcrText]:
    key = hashlib.blake2b(f"{search}{pixels.shape}".encode() + pixels.tobytes(), digest_size=16).digest()
    with _lock:
        if key not in _known:
            _known[key] = _recognize(pixels, search=search)
            if len(_known) > _TEXTS_REMEMBERED:
                _known.popitem(last=False)
        _known.move_to_end(key)
        return _known[key]


def _recognize(pixels: Pixels, *, search: bool) -> list[OcrText]:
    result = run_engine(np.ascontiguousarray(pixels[..., ::-1]), "window", find=search)
    texts = getattr(result, "txts", None) or ()
    found = []
    for index, text in enumerate(texts):
        corners = result.boxes[index] if search else np.array([(0, 0), pixels.shape[1::-1]])
        (left, top), (right, bottom) = corners.min(axis=0), corners.max(axis=0)
        if result.scores[index] >= _LEAST_SCORE and text.strip():
            found.append(OcrText(text.strip(), Rect(*map(int, (left, top, right - left, bottom - top)))))
    return found


@dataclass
class DrawnControl:
    """Holds a control or a label that was recognized in a picture."""

    role: str
    box: Rect
    name: str = ""
    value: str | None = None
    states: frozenset[str] = frozenset()


def find_controls(picture: Image, known: KnownText = lambda _box: None) -> list[DrawnControl]:
    """Find the fields, buttons, check boxes and labels in a window's picture."""
    if min(picture.size) < 2:
        return []
    pixels = without_dotted_lines(np.asarray(picture))
    found = find_panels(pixels)
    if (count := sum(len(panel.lines) for panel in found)) > MOST_LINES:
        message = msg(
            "the window shows {count:,} pieces of text, and sight reads {limit} at most",
            count=count,
            limit=MOST_LINES,
        )
        raise DeskhandError(Code.LIMIT, message, msg("make the window smaller"))
    reader = _ControlReader(pixels, found, known)
    if not found:
        return list(reader.scattered(Rect(0, 0, *picture.size)))
    return [control for panel in found if not panel.parent for control in reader.controls(panel)]


class _ControlReader:
    """Tells what control each panel of one picture is, and reads its text."""

    def __init__(self, pixels: Pixels, found: list[Panel], known: KnownText) -> None:
        self._pixels = pixels
        self._known = known
        heights = [
            max(mark.height for mark in line.marks) for p in found for line in p.lines if line.marks[1:]
        ]
        self._text_height = float(np.median(heights)) if heights else 10.0

    def controls(self, panel: Panel) -> Iterator[DrawnControl]:
        """Yield the panel as one control, or else the controls and labels on it."""
        if control := self._as_control(panel):
            yield control
            return
        for line in self._with_indicators(panel):
            yield from self._labelled(panel, line)
        for picture in panel.pictures:
            yield from self.scattered(picture)
        for child in panel.children:
            yield from self.controls(child)

    def scattered(self, area: Rect) -> Iterator[DrawnControl]:
        """Yield a label for each piece of text in an area that has no flat background."""
        for text, box in read_scattered(cut(self._pixels, area)):
            yield DrawnControl("label", box._replace(x=box.x + area.x, y=box.y + area.y), text)

    def _as_control(self, panel: Panel) -> DrawnControl | None:
        if not (panel.parent and panel.is_rectangle) or panel.pictures:
            return None
        box, is_paper = panel.box, _is_paper(panel)
        is_tall = box.height > 3 * self._text_height
        if is_tall and any(self._indicator(panel, e.marks[0], e.marks) for e in panel.lines):
            return None  # a frame around check boxes
        if box.height > 4.5 * self._text_height and is_paper:
            return self._field("textbox", panel, ["multiline"]) if self._has_label(panel) else None
        if box.height > 8 * self._text_height or (len(panel.children) > 1 and not is_paper):
            return None
        relief = self._relief(box)
        if role := self._role_by_arrows(panel):
            return self._field(role, panel, ["editable"] if is_paper else [])
        # A button is sunken while it is pressed.
        may_be_button = relief >= 0 or not (is_paper or self._has_label(panel))
        if may_be_button and self._is_centred(panel) and not (is_paper and self._has_label(panel, ":")):
            is_banner = (
                relief == 0 and box.width > 0.8 * self._pixels.shape[1] and not self._is_outlined(panel)
            )
            name = " ".join(self._text(panel, line.marks) for line in sorted(panel.lines, key=_place))
            return None if is_banner else DrawnControl("button", box, name.strip())
        if is_paper or (relief < 0 and not panel.children and self._has_label(panel)):
            greyed = contrast(panel.colour, panel.parent.colour) < 8 and not is_paper
            return self._field("textbox", panel, ["readonly"] if greyed else [])
        return None

    def _field(self, role: str, panel: Panel, states: list[str]) -> DrawnControl:
        value = self._known(panel.box)
        if value is None:
            parts = [(each, line) for each in (panel, *panel.children) for line in each.lines]
            parts.sort(key=lambda part: _place(part[1]) if "multiline" in states else part[1].box)
            arrows = 0 if role == "textbox" else panel.box.height * 2 // 3
            end = panel.box.x + panel.box.width - arrows
            texts = (self._written(each, line, end) for each, line in parts)
            value = ("\n" if "multiline" in states else " ").join(filter(None, texts))
        if _BULLETS.fullmatch(value):
            return DrawnControl(role, panel.box, states=frozenset({*states, "password"}))
        return DrawnControl(role, panel.box, value=value, states=frozenset(states))

    def _written(self, panel: Panel, line: InkLine, end: int) -> str:
        """Read a line of a field up to `end`, without its caret, which is taller than any letter."""
        tall = min(0.85 * panel.box.height, 1.3 * self._text_height)
        marks = []
        for mark in (mark for mark in line.marks if mark.center[0] < end):
            ink = contrast(cut(self._pixels, mark), panel.colour) > _INK
            caret = ink.all(axis=0) & (mark.height >= tall)
            if 0 < caret.sum() <= mark.height / 5:
                ink[:, caret] = False
                marks += [box._replace(x=box.x + mark.x, y=box.y + mark.y) for box, _ in blobs(ink)]
            else:
                marks.append(mark)
        return (self._text(panel, marks) or UNREADABLE) if marks else ""

    def _with_indicators(self, panel: Panel) -> list[InkLine]:
        """Return a panel's lines, with each check box that stands far from its label joined to it."""
        lines = list(panel.lines)
        for lone in panel.lines:
            if len(lone.marks) == 1 and self._indicator(panel, lone.box, lone.marks):
                reach = lone.box.grown(0, round(2.5 * self._text_height), 0, 0)
                if near := [line for line in lines if line.marks[1:] and line.box.overlap(reach)]:
                    label = min(near, key=lambda line: line.box)
                    lines = [line for line in lines if line not in (lone, label)]
                    lines.append(InkLine(lone.marks + label.marks))
        return lines

    def _labelled(self, panel: Panel, line: InkLine) -> Iterator[DrawnControl]:
        """Yield a line as a label, or as the check boxes and radio buttons in it."""
        runs: list[tuple[DrawnControl | None, list[Rect]]] = [(None, [])]
        for mark in line.marks:
            if control := self._indicator(panel, mark, line.marks):
                runs.append((control, []))
            else:
                runs[-1][1].append(mark)
        for control, marks in runs:
            text = self._text(panel, marks)
            if control and text:
                control.name = text
                yield control
            elif any(character.isalnum() for character in text):
                yield DrawnControl("label", enclosing(marks), text)

    def _indicator(self, panel: Panel, mark: Rect, others: list[Rect]) -> DrawnControl | None:
        size = mark.height
        if abs(mark.width - size) > 2 or not 8 <= size <= 2.5 * self._text_height:
            return None
        pixels = cut(self._pixels, mark)
        drawn = contrast(pixels, panel.colour) > 12
        outline = _filled(drawn)
        symmetry = min((outline == outline[::-1]).mean(), (outline == outline[:, ::-1]).mean())
        # A letter, even O or 口, is of one ink, and hollow, and close to the next one.
        shades = pixels.mean(axis=2) - panel.colour.mean()
        room = mark.grown(size // 2, size // 3, 0, 0)
        stands_alone = not any(other.overlap(room) and other.overlap(mark) != other for other in others)
        is_coloured = np.ptp(np.median(pixels[drawn], axis=0)) > 60 if drawn.any() else False
        is_solid = (
            drawn[outline].mean() > (0.7 if is_coloured else 0.9)
            and symmetry > 0.85
            and outline.mean() > 0.45
        )
        is_frame = size > self._text_height and symmetry > 0.95 and drawn[0].any() and drawn[-1, size // 2]
        is_lit = is_solid and is_coloured and size > 1.2 * self._text_height
        if not (is_lit or min(shades.max(), -shades.min()) > 12 or (stands_alone and (is_solid or is_frame))):
            return None
        middle = pixels[size * 3 // 10 : -(size * 3 // 10), size * 3 // 10 : -(size * 3 // 10)]
        ticked = np.minimum(contrast(middle, panel.colour), contrast(middle, _paper_on(panel))) > _INK
        role = "checkbox" if outline.mean() > 0.9 else "radio"
        return DrawnControl(role, mark, states=frozenset(["checked"] if is_lit or ticked.any() else []))

    def _text(self, panel: Panel, marks: list[Rect]) -> str:
        if not marks:
            return ""
        box = enclosing(marks)
        margin = max(3, box.height // 4, round(self._text_height - box.height))
        alone = np.empty((box.height + 2 * margin, box.width + 2 * margin, 3), np.uint8)
        alone[:] = panel.colour
        alone[margin:-margin, margin:-margin] = cut(self._pixels, box)
        # As dark on white, so that a button under the pointer is mostly the same picture.
        ink = contrast(alone, panel.colour).astype(np.float32)
        grey = (255 - ink * 255 / max(1.0, float(ink.max()))).astype(np.uint8)
        return read_line(np.dstack([grey] * 3))

    def _is_centred(self, panel: Panel) -> bool:
        if not 1 <= len(panel.lines) <= 2 or panel.children:
            return False
        text = enclosing(line.box for line in panel.lines)
        left, right = text.x - panel.box.x, panel.box.x + panel.box.width - text.x - text.width
        return min(left, right) >= 4 and abs(left - right) <= max(4, self._text_height * 0.6)

    def _has_label(self, panel: Panel, ending: str = "") -> bool:
        """Return whether text stands to the panel's left or just above it."""
        assert panel.parent
        box, reach = panel.box, round(2 * self._text_height)
        places = [Rect(0, box.y, box.x, box.height), Rect(box.x - reach, box.y - reach, 2 * reach, reach)]
        near = [line for line in panel.parent.lines if any(map(line.box.overlap, places))]
        texts = (self._text(panel.parent, line.marks).replace("：", ":") for line in near)
        return any(text and text.endswith(ending) for text in texts)

    def _is_outlined(self, panel: Panel) -> bool:
        assert panel.parent
        x, y = panel.box.x - 1, panel.box.center[1]
        lightest = min(panel.colour.mean(), panel.parent.colour.mean()) - 15
        return x >= 0 and bool(self._pixels[y, max(0, x - 1) : x + 1].mean(axis=1).min() < lightest)

    def _relief(self, box: Rect) -> int:
        """Return 1 if the box stands out, -1 if it is sunken, and else 0, from the light on its edges."""
        column = self._pixels[:, box.center[0]].astype(int).sum(axis=1) // 3
        above, below = column[max(0, box.y - 2) : box.y], column[box.y + box.height :][:2]
        difference = above.min() - below.min() if above.size and below.size else 0
        return int(np.sign(difference)) if abs(difference) > 40 else 0

    def _role_by_arrows(self, panel: Panel) -> str | None:
        assert panel.parent
        box = panel.box
        if box.width < 1.5 * box.height:
            return None
        end = cut(self._pixels, Rect(box.x + box.width - box.height, box.y, 2 * box.height, box.height))
        grounds = np.median(end, axis=(0, 1)).astype(np.uint8), panel.parent.colour  # it may be highlighted
        arrows = {_pointing(own) for each in grounds for _, own in blobs(contrast(end, each) > _INK + 30)}
        role = "spinbutton" if "up" in arrows else "combobox"
        return role if "down" in arrows else None


def _pointing(own: Mask) -> str | None:
    height, width = own.shape
    if height < 2 or not 1.4 * height <= width <= 2.5 * height or (own != own[:, ::-1]).mean() > 0.15:
        return None
    spans = _filled(own).sum(axis=1)
    steps = np.diff(spans)
    if min(spans[0], spans[-1]) > width / 3:
        return None
    if (steps <= 0).all():
        return "down"
    return "up" if (steps >= 0).all() else None


def _filled(mask: Mask) -> Mask:
    """Fill each row of a mask from its first pixel to its last."""
    return np.maximum.accumulate(mask, axis=1) & np.maximum.accumulate(mask[:, ::-1], axis=1)[:, ::-1]


def _paper_on(panel: Panel) -> Pixels:
    return np.full(3, 255 if panel.colour.mean() > 128 else 0, np.uint8)


def _is_paper(panel: Panel) -> bool:
    """Return whether a panel has a field's colour: nearly white, or the darker one in a dark theme."""
    assert panel.parent
    around = panel.parent.colour.mean()
    if around < 100 and panel.colour.mean() < around - 5:
        return True
    return bool(np.sort(panel.colour)[1] >= 250 or (panel.colour.max() == 255 and panel.colour.min() > 190))


def _place(line: InkLine) -> tuple[int, int]:
    return line.box.y, line.box.x
