"""Stand-ins for xa11y's elements, filled in as its source does on Windows and on macOS, version 0.15.4.

They show that deskhand agrees with that source. They cannot show what a real program reports.
"""

from dataclasses import dataclass, field
from itertools import count
from types import SimpleNamespace

import xa11y

_places = count()


@dataclass(eq=False)
class StandIn:
    """Has the attributes of `xa11y.Element`, and notes the actions that reach it in `done`."""

    role: str
    raw: dict
    name: str | None = None
    value: str | None = None
    actions: list = field(default_factory=list)
    below: list = field(default_factory=list)
    checked: str | None = None
    expanded: bool | None = None
    selected: bool = False
    editable: bool = False
    enabled: bool = True
    visible: bool = True
    focused: bool = False
    active: bool = False
    numeric_value: float | None = None
    min_value: float | None = None
    max_value: float | None = None
    stable_id: str | None = None
    on_press: object = None
    done: list = field(default_factory=list)

    def __post_init__(self):
        self.bounds = SimpleNamespace(x=0, y=30 * next(_places), width=100, height=20)

    def children(self):
        return self.below

    def press(self):
        self._do("press")
        if self.on_press:
            self.on_press()

    def toggle(self):
        self._do("toggle")

    def select(self):
        # ax.rs sets AXSelected. Its `action_error` takes only an unknown action for unsupported.
        if "ax_role" in self.raw and "AXSelected" not in self.raw:
            raise xa11y.PlatformError("Platform error (-25205): Set AXSelected=true failed")
        self.done.append("select")
        self.selected = True

    def expand(self):
        self._do("expand")

    def focus(self):
        self.focused = True

    def set_value(self, text):
        if "ax_role" not in self.raw:
            self._do("set_value")
        is_rich_edit = self.raw.get("class_name") == "RichEditD2DPT"
        self.value = (text.replace("\n", "\r") if is_rich_edit else text) or None

    def _do(self, action):
        if action not in self.actions:
            raise xa11y.ActionNotSupportedError(action)
        self.done.append(action)


# xa11y-windows/src/uia.rs: `map_uia_control_type`, and `map_uia_role` for a cell.
_CONTROL_TYPES = {
    "Button": (50000, "button"),
    "ComboBox": (50003, "combo_box"),
    "Edit": (50004, "text_field"),
    "ListItem": (50007, "list_item"),
    "List": (50008, "list"),
    "MenuItem": (50011, "menu_item"),
    "Text": (50020, "static_text"),
    "Cell": (50025, "table_cell"),
    "DataGrid": (50028, "table"),
    "DataItem": (50029, "table_row"),
    "Document": (50030, "web_area"),
    "Window": (50032, "window"),
    "Header": (50034, "group"),
    "HeaderItem": (50035, "table_cell"),
}
# `get_actions`
_PATTERNS = {
    "Invoke": ["press"],
    "Toggle": ["press", "toggle"],
    "ExpandCollapse": ["expand", "collapse"],
    "Value": ["set_value"],
    "SelectionItem": ["press", "select"],
}


def uia(control_type, name="", *below, value="", patterns="", class_name="", **more):
    """An element as `build_snapshot_data`, `get_value` and `parse_states` in uia.rs make it.

    Empty text becomes None. Only a check box or a radio button has `checked`, and only an Edit is editable.
    """
    number, role = _CONTROL_TYPES[control_type]
    raw = {"control_type_id": number} | ({"class_name": class_name} if class_name else {})
    actions = [action for pattern in patterns.split() for action in _PATTERNS[pattern]]
    editable = role == "text_field"
    return StandIn(role, raw, name or None, value or None, actions, list(below), editable=editable, **more)


# xa11y-macos/src/ax.rs: `map_ax_role`, which looks at the subrole first.
_AX_ROLES = {
    "AXSwitch": "switch",
    "AXTabButton": "tab",
    "AXOutlineRow": "tree_item",
    "AXOutline": "list",
    "AXWindow": "window",
    "AXSheet": "dialog",
    "AXGroup": "group",
    "AXWebArea": "web_area",
    "AXButton": "button",
    "AXDisclosureTriangle": "tree_item",
    "AXScrollBar": "scroll_bar",
    "AXTextField": "text_field",
    "AXStaticText": "static_text",
    "AXTabGroup": "tab_group",
    "AXComboBox": "combo_box",
    "AXPopUpButton": "combo_box",
    "AXMenu": "menu",
    "AXMenuItem": "menu_item",
    "AXTable": "table",
    "AXRow": "table_row",
    "AXCell": "table_cell",
}


def ax(roles, title=None, *below, value=None, attributes=None, **more):
    """An element as `build_snapshot_data` in ax.rs makes it. `roles` is its role, and then any subrole.

    A number becomes text, and only a check box or a radio button has `checked`. An empty title is a name.
    """
    raw = dict(zip(("ax_role", "ax_subrole"), roles.split(), strict=False)) | (attributes or {})
    role = _AX_ROLES.get(raw.get("ax_subrole")) or _AX_ROLES[raw["ax_role"]]
    text = None if value is None else str(value)
    name = title if title is not None else text if role == "static_text" else raw.get("AXDescription")
    actions = ["press"] * (role in ("button", "switch", "tab", "menu_item", "tree_item"))
    return StandIn(role, raw, name, text, actions, list(below), editable=role == "text_field", **more)
