"""Calls xa11y in a child process. It reads a request as a line of JSON, and writes its reply as another.

An xa11y element is a snapshot that cannot be read again, and has no identity on macOS. So a request names one
by its path from the window, and each step of that is looked up afresh.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import xa11y

from deskhand.errors import Code, DeskhandError

MAX_ELEMENTS = 20_000

_SAME = (
    *("window", "dialog", "alert", "button", "menu", "tab", "table", "toolbar", "slider", "link"),
    *("group", "heading", "separator", "switch", "tooltip", "status"),
)
_ROLES = {
    **{role: role for role in _SAME},
    **{role: role.replace("_", "") for role in ("check_box", "combo_box", "menu_item", "menu_bar")},
    **{role: role.replace("_", "") for role in ("scroll_bar", "progress_bar", "tree_item", "spin_button")},
    "radio_button": "radio",
    "text_field": "textbox",
    "text_area": "textbox",
    "static_text": "label",
    "list": "listbox",
    "list_item": "option",
    "tab_group": "tablist",
    "table_row": "row",
    "table_cell": "cell",
    "image": "img",
    "web_area": "document",
}
# What xa11y merges, by the system's own name for it.
_FINER_ROLES: dict[object, str] = {
    50023: "tree",
    50035: "columnheader",
    "AXOutline": "tree",
    "AXSortButton": "columnheader",
}
_SKIPPED = {50037, "AXColumn"}  # a title bar, and a column, which repeats its table's cells
_PASSWORDS = ("PasswordBox", "AXSecureTextField", "password text")
_NATIVE_NAME_KEYS = ("control_type_id", "class_name", "ax_role", "ax_subrole", "atspi_role")

_RESTART_AFTER = 200_000  # xa11y keeps every element that it has given out, so the process is then replaced
_MENU_BAR = "menu_bar"

Path = tuple[str, ...]


class WindowTree:
    """Looks up the elements of one window, for one request."""

    seen = 0  # the elements that this process has been given, over all requests

    def __init__(self, address: dict[str, Any]) -> None:
        self._address = address
        self._children: dict[Path, dict[str, xa11y.Element]] = {}
        self._count = 0
        self.window = self._window()

    def find(self, path: Path) -> xa11y.Element | None:
        """Return the element at a path, or None if it has gone."""
        if path == (_MENU_BAR,):
            return self.menu_bar()
        return self.children(path[:-1]).get(path[-1]) if path else self.window

    def children(self, path: Path) -> dict[str, xa11y.Element]:
        """Return the children of the element at a path, by their keys."""
        if path not in self._children:
            parent = self.find(path)
            found = [
                child
                for child in (parent.children() if parent else ())
                if not _native_names(child) & _SKIPPED
            ]
            _heartbeat()
            self._children[path] = _keyed(found)
            self._count += len(found)
            WindowTree.seen += len(found)
            if self._count > MAX_ELEMENTS:
                message = f"the window has over {MAX_ELEMENTS:,} elements"
                raise DeskhandError(Code.LIMIT, message, "show less in it, or use ui_screenshot")
        return self._children[path]

    def menu_bar(self) -> xa11y.Element | None:
        """Return macOS's menu bar, which is outside the window.

        xa11y has only that of the program in front.
        """
        if sys.platform != "darwin" or not (self.window and self.window.active):
            return None
        bars = (s for s in xa11y.ShellSurface.list() if (s.kind, s.pid) == (_MENU_BAR, self._address["pid"]))
        return next((bar.as_element() for bar in bars), None)

    def _window(self) -> xa11y.Element | None:
        try:
            program: Any = xa11y.App.by_pid(self._address["pid"], timeout=0)  # its stub mistypes `windows`
            # Qt calls a plain widget's window a group, and a message box an alert.
            others = [child for child in program.children() if child.role in ("group", "alert")]
            windows: list[xa11y.Element] = program.windows() + others
        except xa11y.SelectorNotMatchedError:
            return None
        _heartbeat()
        # A sheet is a window on the screen, and a child of its window in the tree.
        return self._match(windows) or self._match(
            [child for window in windows for child in window.children() if child.role in ("dialog", "window")]
        )

    def _match(self, windows: list[xa11y.Element]) -> xa11y.Element | None:
        """Return the one window that fits the address, and never a guess between two."""
        address = self._address
        placed = [w for w in windows if (b := w.bounds) and [b.x, b.y, b.width, b.height] == address["frame"]]
        titled = [w for w in windows if w.name and w.name == address["title"]]
        same = [w for w in windows if w.stable_id == f"hwnd:{address['id']}"]
        likely = (same, [w for w in placed if w in titled], placed, titled)
        return next((found[0] for found in likely if len(found) == 1), None)


def read(tree: WindowTree, path: list[str], hidden: bool) -> dict[str, Any] | None:
    """Return the properties of the element at a path, with those of its descendants."""

    def subtree(path: Path, element: xa11y.Element) -> dict[str, Any]:
        properties = _properties(path, element)
        is_shut = properties["role"] == "menuitem" and not {"selected", "expanded"} & {*properties["states"]}
        below = {} if not hidden and (is_shut or "hidden" in properties["states"]) else tree.children(path)
        return properties | {"children": {key: subtree((*path, key), child) for key, child in below.items()}}

    if not (element := tree.find(tuple(path))):
        return None
    whole = subtree(tuple(path), element)
    if not path and (bar := tree.menu_bar()):
        whole["children"][_MENU_BAR] = subtree((_MENU_BAR,), bar)
    return whole


def refresh(tree: WindowTree, paths: list[list[str]]) -> list[dict[str, Any] | None]:
    """Return the properties of the element at each path, or None for one that has gone."""
    return [_properties(path, found) if (found := tree.find(path)) else None for path in map(tuple, paths)]


def act(tree: WindowTree, path: list[str], name: str | None, calls: list[list[Any]]) -> bool:
    """Make the first of these xa11y calls that the element supports, and return whether there was one."""
    element = tree.find(tuple(path))
    if not element or name not in (None, _properties(tuple(path), element)["name"]):
        raise DeskhandError(
            Code.STALE_REF, "it has changed or gone", "take a new ui_snapshot and use its refs"
        )
    for method, *arguments in calls:
        try:
            getattr(element, method)(*arguments)
        except xa11y.ActionNotSupportedError:
            continue
        return True
    return False


def _properties(path: Path, element: xa11y.Element) -> dict[str, Any]:
    """Translate an element's role, name, value and states into deskhand's terms."""
    own, box = _native_names(element), element.bounds
    role = next(
        (_FINER_ROLES[name] for name in own if name in _FINER_ROLES), _ROLES.get(element.role, "generic")
    )
    if role == "menuitem" and any(key.startswith("combo_box") for key in path[:-1]):
        role = "option"
    elif role == "group" and not element.name:
        role = "generic"
    is_password = not own.isdisjoint(_PASSWORDS)
    holding = {
        "focused": element.focused,
        "checked": element.checked == "on",
        "mixed": element.checked == "mixed",
        "selected": element.selected,
        "expanded": element.expanded is True,
        "collapsed": element.expanded is False,
        "disabled": not element.enabled,
        "editable": element.editable or "AXComboBox" in own,
        "readonly": role == "textbox" and not element.editable,
        "multiline": element.role == "text_area",
        "password": is_password,
        "hidden": not (element.visible and box),  # macOS calls the items of a closed menu visible.
        "vertical": role == "scrollbar" and bool(box and box.height > box.width),
    }
    # UI Automation gives no value for an empty field.
    value = element.value or ("" if role in ("textbox", "combobox") else None)
    if "combo box" in own:  # Over AT-SPI its name is its text.
        value = value or element.name
    return {
        "role": role,
        "name": element.name or (value if role == "label" else "") or "",
        "value": None if is_password or role == "label" else value,
        "states": [state for state, holds in holding.items() if holds],
        "range": [element.numeric_value, element.min_value, element.max_value],
        "box": box and [box.x, box.y, box.width, box.height],
    }


def _native_names(element: xa11y.Element) -> set[object]:
    raw = element.raw
    return {raw[key] for key in _NATIVE_NAME_KEYS if key in raw}


def _keyed(elements: list[xa11y.Element]) -> dict[str, xa11y.Element]:
    counts: Counter[str] = Counter()
    keyed = {}
    for element in elements:
        kind = f"{element.role}:{element.stable_id or ''}"  # a program may give many the same id
        counts[kind] += 1
        keyed[f"{kind}:{counts[kind]}"] = element
    return keyed


def _heartbeat() -> None:
    """Write an empty line, which tells the parent process that the request is making progress."""
    print(flush=True)


def _answer(
    request: Callable[..., object], address: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, Any]:
    try:
        return {"result": request(WindowTree(address), **arguments)}
    except DeskhandError as error:
        return {"error": [error.code, error.message, error.hint]}
    except (xa11y.PermissionDeniedError, xa11y.AccessibilityNotEnabledError) as error:
        return {"error": [Code.UNSUPPORTED, str(error), "deskhand ui permissions says what to grant"]}
    except xa11y.XA11yError as error:
        return {"error": [Code.FAILED, str(error), "look at the window, and try again"]}


def _serve() -> None:
    requests: dict[str, Callable[..., object]] = {"read": read, "refresh": refresh, "act": act}
    _heartbeat()
    for line in sys.stdin:
        request, address, arguments = json.loads(line)
        answer = _answer(requests[request], address, arguments)
        print(json.dumps(answer | {"spent": WindowTree.seen > _RESTART_AFTER}), flush=True)


if __name__ == "__main__":
    _serve()
