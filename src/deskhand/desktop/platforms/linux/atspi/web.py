"""Reads what only web pages have: Firefox's text, date fields, and elements that a script made clickable."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from deskhand.desktop.element import CELLS, Element, Window
from deskhand.desktop.platforms.linux.atspi import constants as atspi
from deskhand.desktop.platforms.linux.atspi.application import Accessible, AtspiApplication, TextRun
from deskhand.desktop.platforms.linux.atspi.constants import EMBEDDED_OBJECT, AtspiRole, AtspiState
from deskhand.desktop.platforms.linux.atspi.dbus import getter

_HOLD_TEXT = CELLS | {
    *("alert", "dialog", "document", "form", "generic", "group"),
    *("label", "listitem", "paragraph", "status", "tooltip"),
}
_MAXIMUM = getter(atspi.VALUE, "MaximumValue")
_PART_BY_MAXIMUM = {31: "day", 12: "month"}
# Names come first, though they are in the browser's language: Firefox tells no maximum, and in Chromium
# the field's own limits can lower it.
_PART_BY_NAME = {
    "day": re.compile(r"day|tag|jour|d[ií]a|giorno|dag|dzie|de[nň]|päiv|nap|gün|zi|ден|日|天|일", re.I),
    "month": re.compile(r"mon|moi|m[eêě]s|maan|mån|mie|kuu|hón|ay|lun|мес|міс|月|월", re.I),
}
_BULLET = re.compile(r"[•◦▪]\s*")


def is_covered(app: AtspiApplication, window: Window) -> bool:
    """Tell whether this is a Firefox window behind others, in which nothing says that it is showing."""
    if not app.quirks.hides_covered_windows:
        return False
    return not any(bits & AtspiState.SHOWING for bits in app.states(app.children(window.handle.path)))


def as_if_uncovered(app: AtspiApplication, paths: list[str], flags: list[int]) -> list[int]:
    """Add SHOWING to the flags of each element that takes up room, which a closed menu does not."""
    boxes = app.query([(path, app.extents) for path in paths])
    has_room = [bool(box) and box[2] >= 0 for box in boxes]
    return [
        bits | AtspiState.SHOWING if bits & AtspiState.VISIBLE and room else bits
        for bits, room in zip(flags, has_room, strict=True)
    ]


def holds_text(app: AtspiApplication, element: Element) -> bool:
    """Tell whether an element may have text of its own between its children, as only Firefox's do."""
    return app.quirks.text_between_children and element.native.in_page and element.role in _HOLD_TEXT


def text_runs(text: str) -> Iterator[tuple[str, TextRun]]:
    """Split text at the characters that stand for children. Yields each part's words and its place."""
    start = 0
    for index, part in enumerate(text.split(EMBEDDED_OBJECT)):
        first = start + len(part) - len(part.lstrip())
        words = "" if _BULLET.fullmatch(part) else part.strip()
        yield words, TextRun(index, first, first + len(words))
        start += len(part) + 1


def insert_text(parent: Element, text: str, child_paths: Sequence[str]) -> None:
    """Give each run of the parent's text a label among its children, as Chromium does by itself."""
    if parent.role == "label" and not child_paths:
        parent.name = text.strip()
        return
    by_path = {child.native.path: child for child in parent.children}
    parent.children = []
    for run, path in zip_longest(text_runs(text), child_paths):
        if run and run[0]:
            words, place = run
            node = Accessible(
                parent.native.path, AtspiRole.STATIC, parent.native.flags, in_page=True, run=place
            )
            label = Element(parent.window, f"{parent.handle}@{place.number}", "label", words, native=node)
            label.states = parent.states & {"hidden"}
            parent.adopt(label)
        if path in by_path:
            parent.children.append(by_path[path])


def update_label(label: Element, text: str | None) -> None:
    """Bring a label up to date from the text that it is a part of."""
    runs = list(text_runs(text or ""))
    if not (place := label.native.run):
        label.name = runs[0][0] if len(runs) == 1 else ""
    elif place.number < len(runs):
        label.name, label.native.run = runs[place.number]
    else:
        label.name = ""


def find_scripted_controls(app: AtspiApplication, elements: Sequence[Element]) -> None:
    """Give a control's role to each <span> or <div> that takes clicks or the focus, so that it gets a ref."""
    leaves = [element for element in elements if element.native.in_page and _is_plain_leaf(app, element)]
    actions = app.query([(leaf.native.path, atspi.FIRST_ACTION) for leaf in leaves])
    handles = []
    for leaf, action in zip(leaves, actions, strict=True):
        words = leaf.name or " ".join(child.name for child in leaf.children if child.name)
        if not words and leaf.native.flags & AtspiState.FOCUSABLE:
            handles.append(leaf)
        elif action == "click":
            leaf.role = "button"
            leaf.name, leaf.labelled = words, True
    found = app.query([(handle.native.path, atspi.ATTRIBUTES) for handle in handles])
    for handle, attributes in zip(handles, found, strict=True):
        # A slider that is made of plain elements tells what it is only by its style's name.
        handle.role = "slider" if "slider" in (attributes or {}).get("class", "").lower() else "button"


def _is_plain_leaf(app: AtspiApplication, element: Element) -> bool:
    if element.role == "label":  # Firefox's <span>
        is_plain = app.quirks.text_between_children and element.native.role == AtspiRole.STATIC
    else:
        is_plain = element.native.role == AtspiRole.SECTION
    if not is_plain or element.native.run or element.inside("button", "link", "textbox", "combobox"):
        return False
    return all(child.role in ("label", "img") and not child.children for child in element.children)


def is_time_field(role: int, flags: int, parent: Element) -> bool:
    """Tell whether this is Firefox's field for a time of day, which it calls a panel that can be edited."""
    is_in_rich_text = parent.native.flags & AtspiState.EDITABLE
    return role == AtspiRole.PANEL and bool(flags & AtspiState.EDITABLE) and not is_in_rich_text


def read_dates(app: AtspiApplication, fields: Sequence[Element]) -> None:
    """Give each date or time field the text that it shows, or no text while all its parts are empty.

    A field whose parts are all known gets it in ISO form, since the order shown is the browser's own.
    """
    for field in (each for each in fields if each.native.role == AtspiRole.DATE_EDITOR):
        # The parts are the day, the month and so on, in the order shown. Firefox's AM or PM is a text box.
        parts = [
            part for part in field.walk() if part.role in ("spinbutton", "textbox") and part is not field
        ]
        if not parts:
            continue
        holder = parts[0].parent or field
        controls = [*parts, *(part for part in field.walk() if part.role == "button")]
        calls = [(part.native.path, m) for part in parts for m in (app.whole_text, atspi.ATTRIBUTES)]
        calls += [(control.native.path, atspi.STATE) for control in controls]
        pattern, *found = app.query([(holder.native.path, app.whole_text), *calls])
        found, flags = found[: -len(controls)], found[-len(controls) :]
        for control, its_flags in zip(controls, flags, strict=True):  # The field has the focus if one has.
            control.states -= {"focused"}
            if atspi.state_bits(its_flags) & AtspiState.FOCUSED:
                control.states |= {"focused"}
        for part, text, attributes in zip(parts, found[::2], found[1::2], strict=True):
            shown = text or (attributes or {}).get("valuetext", "")
            is_filled = any(map(str.isdigit, shown)) or shown.isupper()  # not a hint, such as "mm" or "--"
            part.value = shown if is_filled and shown != "0" else ""  # Chromium's empty part is 0
        separators = (pattern or "").split(EMBEDDED_OBJECT)
        pieces = zip_longest(separators, (part.value or "" for part in parts), fillvalue="")
        text = "".join(separator + value for separator, value in pieces).strip()
        field.parts = field.parts or _named_parts(app, parts, separators)
        if field.parts:
            text = _in_iso_form({name: part.value or "" for name, part in field.parts.items()})
        field.value = text if any(part.value for part in parts) else ""


def _in_iso_form(shown: dict[str, str]) -> str:
    day = f"{shown['year']:0>4}-{shown['month']:0>2}-{shown['day']:0>2}" if "year" in shown else ""
    if not shown.get("hour", "").isdecimal():
        return day
    hour = int(shown["hour"])
    if "half" in shown:
        hour = hour % 12 + (12 if shown["half"] == "PM" else 0)
    others = (f"{shown[name]:0>2}" for name in ("minute", "second") if name in shown)
    return f"{day} {hour:02}:{':'.join(others)}".strip()


def _named_parts(app: AtspiApplication, parts: list[Element], separators: list[str]) -> dict[str, Element]:
    """Tell the parts of a date and a time apart. Returns nothing unless every part is known."""
    # Each separator stands before the part of its own index.
    after_colons = [index for index, mark in enumerate(separators) if mark.strip() == ":"]
    clock = parts[after_colons[0] - 1 : after_colons[-1] + 1] if after_colons else []
    named = dict(zip(("hour", "minute", "second"), clock, strict=False))
    others = [part for part in parts if part not in clock]
    if clock and len(others) in (1, 4):
        named["half"] = others.pop()
    named |= _day_month_and_year(app, others)
    return named if len(named) == len(parts) else {}


def _day_month_and_year(app: AtspiApplication, parts: Sequence[Element]) -> dict[str, Element]:
    """Tell the three parts of a date apart. Returns nothing for a field that has other parts."""
    if len(parts) != 3:
        return {}
    found = app.query([(part.native.path, method) for part in parts for method in (_MAXIMUM, atspi.NAME)])
    named = {}
    for part, maximum, name in zip(parts, found[::2], found[1::2], strict=True):
        by_name = (kind for kind, words in _PART_BY_NAME.items() if words.match(name or ""))
        named[next(by_name, None) or _PART_BY_MAXIMUM.get(maximum, "year")] = part
    return named if len(named) == 3 else {}
