"""Holds AT-SPI's interfaces, methods, roles and states, and maps them to deskhand's names."""

from enum import IntEnum
from functools import lru_cache

from deskhand.desktop.platforms.linux.atspi.dbus import Method, getter
from deskhand.desktop.quirks import AtspiQuirks

ACCESSIBLE = "org.a11y.atspi.Accessible"
ACTION = "org.a11y.atspi.Action"
APPLICATION = "org.a11y.atspi.Application"
COMPONENT = "org.a11y.atspi.Component"
EDITABLE = "org.a11y.atspi.EditableText"
SELECTION = "org.a11y.atspi.Selection"
TABLE = "org.a11y.atspi.Table"
TEXT = "org.a11y.atspi.Text"
VALUE = "org.a11y.atspi.Value"

ROOT = "/org/a11y/atspi/accessible/root"
NULL = "/org/a11y/atspi/null"

ATTRIBUTES = Method(ACCESSIBLE, "GetAttributes")
CHILDREN = Method(ACCESSIBLE, "GetChildren")
DESCRIPTION = getter(ACCESSIBLE, "Description")
FIRST_ACTION = Method(ACTION, "GetName", "i", (0,))
FIRST_CHILD = Method(ACCESSIBLE, "GetChildAtIndex", "i", (0,))
INDEX = Method(ACCESSIBLE, "GetIndexInParent")
NAME = getter(ACCESSIBLE, "Name")
NUMBER = getter(VALUE, "CurrentValue")
RELATIONS = Method(ACCESSIBLE, "GetRelationSet")
ROLE = Method(ACCESSIBLE, "GetRole")
STATE = Method(ACCESSIBLE, "GetState")

EMBEDDED_OBJECT = "\ufffc"  # stands for a child in its parent's text

LABELLED_BY, CONTROLLER_FOR, EMBEDS, POPUP_FOR = 2, 3, 13, 15  # types of relation
_ROLE_NUMBERS = {
    "alert": (2, 101, 102),
    "button": (43, 62, 129),
    "cell": (56,),
    "checkbox": (7,),
    "columnheader": (10, 57),
    "combobox": (11,),
    "dialog": (9, 16, 19, 22),
    "document": (82, 92, 93, 94, 95, 96),
    "form": (87,),
    "group": (28, 39, 99, 110),
    "heading": (83,),
    "img": (26, 27),
    "label": (1, 29, 81, 116),
    "link": (88,),
    "list": (31, 121),
    "listbox": (98,),
    "listitem": (32,),
    "menu": (33, 41),
    "menubar": (34,),
    "menuitem": (35, 59),
    "menuitemcheckbox": (8,),
    "menuitemradio": (45,),
    "meter": (103,),
    "paragraph": (73,),
    "progressbar": (42,),
    "radio": (44,),
    "row": (90,),
    "rowheader": (47, 58),
    "scrollbar": (48,),
    "separator": (50,),
    "slider": (15, 51),
    "spinbutton": (52,),
    "status": (54,),
    "switch": (130,),
    "tab": (37,),
    "table": (55, 66),
    "tablist": (38,),
    "terminal": (60,),
    "textbox": (12, 40, 61, 77, 79),
    "toolbar": (63,),
    "tooltip": (64,),
    "tree": (65,),
    "treeitem": (91,),
}
ROLES = {number: name for name, numbers in _ROLE_NUMBERS.items() for number in numbers}


class AtspiRole(IntEnum):
    """Numbers the roles that need more care than their ARIA name tells."""

    ANIMATION = 3
    DATE_EDITOR = 12
    FILLER = 20
    LABEL = 29
    LAYERED_PANE = 30
    LIST = 31
    MENU = 33
    PANEL = 39
    PASSWORD = 40
    SCROLL_PANE = 49
    TABLE = 55
    CELL = 56
    TOGGLE_BUTTON = 62
    VIEWPORT = 68
    WINDOW = 69
    SECTION = 85
    SPREADSHEET = 92
    WEB_DOCUMENT = 95
    STATIC = 116


class AtspiState:
    """Holds the bits of a state set. They are plain integers, as an enum would be slow for each node."""

    ACTIVE = 1 << 1
    BUSY = 1 << 3
    CHECKED = 1 << 4
    DEFUNCT = 1 << 6
    EDITABLE = 1 << 7
    ENABLED = 1 << 8
    EXPANDABLE = 1 << 9
    EXPANDED = 1 << 10
    FOCUSABLE = 1 << 11
    FOCUSED = 1 << 12
    MODAL = 1 << 16
    MULTI_LINE = 1 << 17
    PRESSED = 1 << 20
    SELECTABLE = 1 << 22
    SELECTED = 1 << 23
    SENSITIVE = 1 << 24
    SHOWING = 1 << 25
    VERTICAL = 1 << 29
    VISIBLE = 1 << 30
    MANAGES_DESCENDANTS = 1 << 31
    INDETERMINATE = 1 << 32
    REQUIRED = 1 << 33
    INVALID = 1 << 36
    DEFAULT = 1 << 39
    CHECKABLE = 1 << 41
    HAS_POPUP = 1 << 42
    READ_ONLY = 1 << 43


_FLAGS = {
    AtspiState.FOCUSED: "focused",
    AtspiState.CHECKED: "checked",
    AtspiState.INDETERMINATE: "mixed",
    AtspiState.SELECTED: "selected",
    AtspiState.EXPANDED: "expanded",
    AtspiState.EDITABLE: "editable",
    AtspiState.REQUIRED: "required",
    AtspiState.INVALID: "invalid",
    AtspiState.MODAL: "modal",
    AtspiState.DEFAULT: "default",
}


def state_bits(reply: list[int] | None) -> int:
    """Join the two words of a GetState reply. An accessible that gave no reply is DEFUNCT."""
    return reply[0] | reply[1] << 32 if reply else AtspiState.DEFUNCT


@lru_cache(maxsize=2048)
def state_names(flags: int, role: str, number: int, quirks: AtspiQuirks) -> frozenset[str]:
    """Translate state bits into deskhand's states, except `hidden`, which depends on other elements."""
    named = {name for flag, name in _FLAGS.items() if flags & flag}
    text = role in ("textbox", "spinbutton")
    is_date = number == AtspiRole.DATE_EDITOR  # only its parts take input
    needs_editable = role == "textbox" and not is_date
    button_is_down = role == "button" and flags & (AtspiState.PRESSED | AtspiState.CHECKED)
    derived = {
        "busy": flags & AtspiState.BUSY and (number == AtspiRole.WEB_DOCUMENT or role != "document"),
        "animated": number == AtspiRole.ANIMATION,
        "gone": flags & AtspiState.DEFUNCT,
        "disabled": not flags & (AtspiState.ENABLED | AtspiState.SENSITIVE),
        "collapsed": flags & AtspiState.EXPANDABLE and not flags & AtspiState.EXPANDED,
        "readonly": text
        and (flags & AtspiState.READ_ONLY or (needs_editable and not flags & AtspiState.EDITABLE)),
        "multiline": text and not is_date and flags & AtspiState.MULTI_LINE,
        "checkable": number == AtspiRole.TOGGLE_BUTTON
        or flags & AtspiState.CHECKABLE
        or role == quirks.unmarked_checkable_role,
        "password": number == AtspiRole.PASSWORD,
        "checked": button_is_down,
        "pressed": button_is_down,
        "selected": quirks.focus_marks_tab and role == "tab" and flags & AtspiState.FOCUSED,
    }
    return frozenset(named | {name for name, holds in derived.items() if holds})
