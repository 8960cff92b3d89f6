"""A form's fields, and how a cell's text goes into each kind."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from deskhand.automation.rows import Refused
from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.values import could_be_thousands
from deskhand.errors import Code, DeskhandError

Kind = Literal["text", "number", "check", "choice", "radio"]

_KINDS: dict[str, Kind] = {
    "textbox": "text",
    "spinbutton": "number",
    "slider": "number",
    "checkbox": "check",
    "switch": "check",
    "combobox": "choice",
    "listbox": "choice",
}
_TYPED = ("text", "number")
_NO_FIELDS_INSIDE = ("menu", "menubar", "table", "tree", "button")
_PLAIN = re.compile(r"-?[0-9]{1,12}(\.[0-9]+)?")
_ON = re.compile("1|true|yes|y|on|x|checked|✓|✔|ja|j|wahr|oui|vrai|si|sí|sim|是|真|はい", re.IGNORECASE)
_OFF = re.compile("|0|false|no|n|off|-|unchecked|nein|falsch|non|faux|não|否|假|いいえ", re.IGNORECASE)


def name_key(name: str) -> str:
    """A name with case, spaces, underscores, colons and like decoration aside."""
    return re.sub(r"[\s_:*.&>-]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(eq=False)
class Field:
    label: str
    kind: Kind
    elements: list[Element]  # one, or a group's radio buttons
    default: str = ""  # what it showed when the form was first seen
    tabs: list[Element] = field(default_factory=list)  # that show it, the outermost first
    _options: list[str] = field(default_factory=list)

    @property
    def places(self) -> list[str]:
        """The names of the groups and tabs around it, nearest first."""
        around = [each.name for each in self.elements[0].ancestors() if each.name and each.parent]
        return [name for name in dict.fromkeys(around) if name_key(name) != name_key(self.label)]

    @property
    def value(self) -> str:
        """As last read."""
        if self.kind == "radio":
            return ", ".join(radio.name for radio in self.elements if "checked" in radio.states)
        if self.kind == "check":
            states = self.elements[0].states
            return "mixed" if "mixed" in states else "yes" if "checked" in states else "no"
        return self.elements[0].value or ""

    def has(self, state: str) -> bool:
        return all(state in element.states for element in self.elements)

    def direct(self, cell: str) -> tuple[Element, str | float] | None:
        """What to set it to, if that is plain enough to go in a batch and be checked by `shows`."""
        element = self.elements[0]
        if element.states & {"disabled", "password", "seen"}:
            return None
        if self.kind == "text":
            return element, cell
        is_plain = self.kind == "number" and _PLAIN.fullmatch(cell) and _PLAIN.fullmatch(self.value)
        return (element, float(cell)) if is_plain and not could_be_thousands(cell, self.value) else None

    def shows(self, value: str | float) -> bool:
        if isinstance(value, str):
            return self.value == value
        return bool(_PLAIN.fullmatch(self.value)) and float(self.value) == value == self.elements[0].number

    def put(self, act: Actions, cell: str) -> None:
        """Make it hold the cell. A cell that it cannot hold is `Refused`."""
        try:
            wanted = self._wanted(act, cell)
            # OCR may take what an earlier row left in the field for this row's text.
            is_sure = not (self.has("password") or (self.has("seen") and wanted and self.kind in _TYPED))
            if (wanted == self.value and is_sure) or (self.has("disabled") and not cell):
                return
            if act.foreground:  # real input reaches only what is showing
                for tab in self.tabs:
                    act.select(tab)
            if self._set(act, wanted) != "verified" and not self.has("password"):
                raise DeskhandError(Code.TIMEOUT, "the program did not say whether it took the value")
        except DeskhandError as error:
            rows_fault = error.code in (Code.NOT_VERIFIED, Code.INVALID_ARGS, Code.NOT_FOUND)
            kind = Refused if rows_fault else DeskhandError
            code = Code.NOT_VERIFIED if rows_fault else error.code
            hint = "" if rows_fault else error.hint
            raise kind(code, f"{self.label}: {error.message}", hint, {"field": self.label}) from error

    def _wanted(self, act: Actions, cell: str) -> str:
        if self.kind == "text":
            return cell.replace("\r\n", "\n")
        word = unicodedata.normalize("NFKC", cell).strip()
        if self.kind == "number":
            return word
        if self.kind == "check":
            if not (_ON.fullmatch(word) or _OFF.fullmatch(word)):
                raise DeskhandError(Code.INVALID_ARGS, f"{cell!r} is neither yes nor no")
            return "yes" if _ON.fullmatch(word) else "no"
        return cell if cell == self.value and self.kind == "choice" else self._option(act, cell)

    def _option(self, act: Actions, cell: str) -> str:
        if cell not in self._options:  # they may depend on another field
            radios = [radio.name for radio in self.elements]
            self._options = radios if self.kind == "radio" else act.options(self.elements[0])
        if cell in self._options or (not self._options and cell.strip()):
            return cell
        alike = [option for option in self._options if _option_key(option) == _option_key(cell)]
        if len(alike) == 1:
            return alike[0]
        if not cell.strip():
            return self.default
        raise DeskhandError(Code.NOT_FOUND, f"{cell!r} is not one of: {', '.join(self._options[:30])}")

    def _set(self, act: Actions, wanted: str) -> Delivery:
        element = self.elements[0]
        if self.kind == "check":
            return act.check(element, wanted == "yes")
        if self.kind == "choice":
            return act.select(element, wanted)
        if self.kind != "radio":
            return act.set_value(element, wanted)
        if not wanted:
            raise DeskhandError(Code.INVALID_ARGS, "the cell is empty, and radio buttons cannot be cleared")
        delivery = act.check(next(radio for radio in self.elements if radio.name == wanted))
        act.desktop.refresh(self.elements)
        for other in self.elements:
            if other.role == "checkbox" and other.name != wanted and "checked" in other.states:
                act.check(other, False)
        return delivery


def find_fields(root: Element) -> list[Field]:
    """In reading order."""
    fields: list[Field] = []
    caption = ""  # the last label, which names radio buttons that follow it
    for element in _controls(root):
        if element.role == "label":
            caption = element.name
            continue
        if element.role != "radio":
            fields.append(Field(element.name, _kind(element), [element.entry or element]))
        elif fields and not caption and _same_group(fields[-1], element):
            fields[-1].elements.append(element)
        else:
            fields.append(Field(caption or _group_name(element), "radio", [element]))
        caption = ""
    if root.window.toolkit == "gtk4":
        fields += _radio_lookalikes(root)
    for each in fields:
        each.label = each.label.strip().rstrip(":：").strip()
        if each.kind == "radio":
            each.label = each.label or "/".join(radio.name for radio in each.elements)
        each.default = each.value
        each.tabs = [above for above in each.elements[0].ancestors() if above.role == "tab"][::-1]
    return [each for each in fields if not each.has("readonly")]


def _radio_lookalikes(root: Element) -> Iterator[Field]:
    """GTK 4.8 calls a radio button a check box, so a named run of check boxes is also a choice."""
    for parent in root.walk():
        runs = [list(run) for _, run in groupby(parent.children, lambda child: child.role)]
        for earlier, run in zip([[], *runs], runs, strict=False):
            if run[0].role == "checkbox" and len(run) > 1:
                name = _caption(earlier) if earlier else parent.name or _caption(_elder_siblings(parent))
                yield from [Field(name, "radio", run)] if name else []


def _elder_siblings(element: Element) -> list[Element]:
    return element.parent.children[: element.parent.children.index(element)] if element.parent else []


def _caption(before: list[Element]) -> str:
    return before[-1].name if before and before[-1].role == "label" else ""


def _option_key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _controls(element: Element) -> Iterator[Element]:
    wraps_field = element.role == "label" and any(child.role != "label" for child in element.children)
    if element.role in _KINDS or (element.role in ("radio", "label") and not wraps_field):
        yield element
    elif element.role not in _NO_FIELDS_INSIDE:
        for child in element.children:
            yield from _controls(child)


def _kind(element: Element) -> Kind:
    typed = element.role == "combobox" and (element.entry or "editable" in element.states)
    return "text" if typed else _KINDS[element.role]


def _group(radio: Element) -> Element | None:
    return next((each for each in radio.ancestors() if each.name and each.role.endswith("group")), None)


def _group_name(radio: Element) -> str:
    group = _group(radio)
    return group.name if group else ""


def _same_group(last: Field, radio: Element) -> bool:
    taken = {each.name for each in last.elements}
    return last.kind == "radio" and _group(last.elements[0]) is _group(radio) and radio.name not in taken
