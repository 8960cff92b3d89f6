"""Writes out a paragraph's runs, with the marks that change what they mean: 10^6, 1/2, ~~3~~ and [x]."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from deskhand.documents.properties import is_on, value_of

# A shape's second copy for old programs, text that a tracked change took away, and reading aids.
UNSEEN = frozenset({"Fallback", "del", "moveFrom", "rt", "pPr", "rPr"})

_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_WINGDINGS = {"FE": "[x]", "FD": "[x]", "78": "[x]", "A8": "[ ]", "6F": "[ ]", "FC": "✓", "FB": "✗"}
# Each kind of formula, with its parts by their tags.
_FORMULAS = {
    "f": ("{}/{}", "num", "den"),
    "sSup": ("{}^{}", "e", "sup"),
    "sSub": ("{}_{}", "e", "sub"),
    "sSubSup": ("{}_{}^{}", "e", "sub", "sup"),
    "rad": ("{}√{}", "deg", "e"),
}
_STRUCK, _RAISED = "struck", "raised"

Lines = Callable[[Element], Iterable[str]]


def text_of(parent: Element, lines_of: Lines) -> str:
    """Return the text in an element. `lines_of` reads the paragraphs of a text box."""
    parts = []
    # Word splits a word into runs at will, so neighbours that look alike are marked as one.
    for look, group in groupby(parent, _look):
        text = ""
        for element in group:
            piece = "".join(_pieces(element, lines_of))
            # Or 4 and a half would read as 41/2.
            is_mixed = element.tag in ("f", "oMath") and text[-1:].isdigit() and piece[:1].isdigit()
            text += f" {piece}" if is_mixed else piece
        if look == _STRUCK and text.strip():
            text = f"~~{text}~~"
        elif look == _RAISED and text.strip():
            text = f"^{_grouped(text.strip())}{text[len(text.rstrip()) :]}"
        parts.append(text)
    return "".join(parts)


def _look(run: Element) -> str:
    if (style := run.find("rPr")) is None:
        return ""
    # Word has an element for each property, and PowerPoint an attribute.
    if is_on(style.find("strike")) or is_on(style.find("dstrike")):
        return _STRUCK
    if style.get("strike", "noStrike") != "noStrike":
        return _STRUCK
    is_raised = style.get("baseline", "0")[:1] in set("123456789")
    return _RAISED if is_raised or value_of(style.find("vertAlign")) == "superscript" else ""


def _pieces(element: Element, lines_of: Lines) -> Iterator[str]:
    if element.tag == "t":
        yield element.text or ""
    elif element.tag in _CHARACTERS:
        yield _CHARACTERS[element.tag]
    elif element.tag == "txbxContent":
        yield "\n".join(["", *lines_of(element), ""])
    elif element.tag == "checkBox":
        checked = element.find("checked")
        yield "[x]" if is_on(element.find("default") if checked is None else checked) else "[ ]"
    elif element.tag == "ddList":
        chosen = int(value_of(element.find("result")) or 0)
        yield from map(value_of, element.findall("listEntry")[chosen : chosen + 1])
    elif element.tag == "sym":
        known = _WINGDINGS if value_of(element, "font") == "Wingdings" else {}
        yield known.get(value_of(element, "char")[-2:].upper(), "[symbol]")
    elif element.tag in _FORMULAS:
        form, *tags = _FORMULAS[element.tag]
        parts = ("".join(text_of(part, lines_of) for part in element.iterfind(tag)) for tag in tags)
        yield form.format(*map(_grouped, parts))
    elif element.tag == "d":
        yield f"({', '.join(text_of(part, lines_of) for part in element.iterfind('e'))})"
    elif element.tag not in UNSEEN:
        yield text_of(element, lines_of)


def _grouped(text: str) -> str:
    return text if len(text) < 2 or text.isalnum() else f"({text})"
