"""Defines windows and their elements, in the same way for every system."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.i18n import msg

Delivery = Literal["verified", "unverified", "uncertain"]
FoundBy = Literal["tree", "ocr", "vision", "taught"]

FIELDS = frozenset({"textbox", "combobox", "spinbutton", "slider"})
MENU_ITEMS = frozenset({"menuitem", "menuitemcheckbox", "menuitemradio"})
CHECKABLE = frozenset({"checkbox", "radio", "switch", "menuitemcheckbox", "menuitemradio"})
CELLS = frozenset({"cell", "columnheader", "rowheader"})
ITEMS = frozenset({"option", "treeitem", "tab"})
CONTROLS = FIELDS | MENU_ITEMS | CHECKABLE | CELLS | ITEMS | {"button", "link", "terminal"}
COLLECTIONS = frozenset({"table", "listbox", "list", "tree"})

# A message names these roles in the reader's language. A snapshot or a selector always has the English.
ROLE_NAMES = {
    name: name
    for name in (
        msg("window"),
        msg("dialog"),
        msg("alertdialog"),
        msg("button"),
        msg("textbox"),
        msg("combobox"),
        msg("spinbutton"),
        msg("checkbox"),
        msg("radio"),
        msg("menu"),
        msg("menuitem"),
        msg("tab"),
        msg("table"),
        msg("cell"),
        msg("link"),
    )
}

SEEN_HANDLE = "seen "  # starts the handle of each element that OCR has found

NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_DECORATION = re.compile(r"\([_&]\w\)|[_&](?=\w)|\t.*|(?:[:：…\s]|\.\.\.)+$")
_ACCESS_KEY = re.compile(r"(?<=[\u3040-\u9fff\uac00-\ud7af]) ?\([a-z]\)$")  # after kana, hanzi or hangul


@dataclass(frozen=True)
class Window:
    """Describes a window, a dialog or a popup as it was when it was listed."""

    id: str
    title: str
    app: str
    pid: int | None
    role: str = "window"  # or dialog, alertdialog; a popup is a menu or a tooltip
    states: frozenset[str] = frozenset()  # active, modal
    toolkit: str = ""
    handle: Any = None  # the backend's own; None where there is no tree
    native: ScreenWindow | None = None
    responding: bool = True
    blocker: "Window | None" = None  # the modal dialog that kept a person out of it when it was listed
    tree_title: str = ""  # what its program calls it, where the title bar says otherwise

    @property
    def is_popup(self) -> bool:
        """Return whether it is an open menu or a tooltip."""
        return self.role in ("menu", "tooltip")

    @property
    def ids(self) -> set[str]:
        """Return every id that it goes by. While its program starts or ends, it has only the screen's."""
        return {self.id, self.native.id} if self.native else {self.id}

    def __str__(self) -> str:
        return role_and_name(self.role, self.title)


@dataclass(slots=True, eq=False)
class Element:
    """Holds one node of a window's tree: a control, a text or a container."""

    window: Window
    handle: str  # tells it from every other element of its window, in any process
    role: str  # ARIA's, with `label` for plain text
    name: str = ""
    value: str | None = None  # never a password's
    states: frozenset[str] = frozenset()
    parent: "Element | None" = field(default=None, repr=False)
    children: "list[Element]" = field(default_factory=list, repr=False)
    number: float | None = None  # what a spin button or slider holds, however it is written
    box: Rect | None = None  # in its toolkit's units, once located
    labelled: bool = False  # its name is that of another element
    in_order: bool = False  # its children are known to be in reading order
    native: Any = field(default=None, repr=False)  # the backend's own
    found_by: FoundBy = "tree"
    aliases: tuple[str, ...] = ()  # a field's other names, such as the one that it gives screen readers
    # The elements inside a date picker by what they hold: "day", "month", "year", "hour", "minute",
    # "second", and "half" for AM or PM.
    parts: "dict[str, Element]" = field(default_factory=dict, repr=False)
    placeholder: str = ""  # the hint in an empty field; `Desktop.describe` fills it in
    description: str = ""  # usually its tooltip; `Desktop.describe` fills it in

    def walk(self) -> "Iterator[Element]":
        """Yield the element and all below it, in reading order."""
        stack = [self]
        while stack:
            yield (element := stack.pop())
            stack += reversed(element.children)

    def ancestors(self) -> "Iterator[Element]":
        """Yield the elements above it, the nearest first."""
        element = self.parent
        while element:
            yield element
            element = element.parent

    def adopt(self, child: "Element") -> None:
        """Make an element its last child, taking it from its earlier parent."""
        if child.parent:
            child.parent.children.remove(child)
        child.parent = self
        self.children.append(child)

    def take_label(self, text: str) -> None:
        """Name the element for a label, without the label's colon."""
        self.name, self.labelled = text.rstrip(":： "), True

    def inside(self, *roles: str) -> "Element | None":
        """Return the nearest element above it that has one of these roles."""
        return next((above for above in self.ancestors() if above.role in roles), None)

    @property
    def entry(self) -> "Element | None":
        """Return the text box inside it, such as that of a combo box that can be typed into."""
        parts = (part for child in self.children for part in (child, *child.children))
        return next((part for part in parts if part.role == "textbox"), None)

    def text_box(self, *roles: str) -> "Element":
        """Return the text box inside it if it has one of these roles, and otherwise the element itself."""
        entry = self.entry if self.role in roles else None
        return entry or self

    @property
    def root(self) -> "Element":
        """Return the top of its tree, which is usually its window."""
        return [self, *self.ancestors()][-1]

    @property
    def is_bare_place(self) -> bool:
        """Return whether a model or a person pointed it out, so that its text and states are unknown."""
        return self.found_by in ("vision", "taught")

    @property
    def is_seen(self) -> bool:
        """Return whether it was found in the window's pixels, rather than in a tree."""
        return self.found_by != "tree"

    @property
    def has_content(self) -> bool:
        """Return whether there is more below it than nameless containers."""
        parts = (part for child in self.children for part in child.walk())
        return any(part.name or part.role not in ("generic", "group") for part in parts)

    @property
    def showing(self) -> bool:
        """Return whether it is neither hidden nor gone."""
        return "hidden" not in self.states and "gone" not in self.states

    def __str__(self) -> str:
        return role_and_name(self.role, self.name[:80]) if self.name else self.role


def role_and_name(role: str, name: str) -> str:
    """Name a window or an element in a message, as in `button "Save"`."""
    return msg('{role} "{name}"', role=ROLE_NAMES.get(role, role), name=name)


def plain(name: str) -> str:
    """Return a name without its letter case, mnemonic, shortcut, and trailing colon or ellipsis."""
    return " ".join(_DECORATION.sub("", name).split()).casefold()


def without_access_key(name: str) -> str:
    """Return the plain name without the letter that East Asian programs add for Alt, as in 保存(S).

    `plain` keeps that letter, since it can also be what tells 方案(A) from 方案(B).
    """
    return _ACCESS_KEY.sub("", plain(name))
