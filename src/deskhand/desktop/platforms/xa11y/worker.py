"""Calls xa11y in a child process. It reads a request as a line of JSON, and writes its reply as another.

An xa11y element is a snapshot that cannot be read again, and has no identity on macOS. So a request names one
by its path from the window, and each step of that is looked up afresh.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, ClassVar

import xa11y

from deskhand.desktop.platforms.xa11y import electron, uia, vocabulary
from deskhand.desktop.platforms.xa11y.vocabulary import Path
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError

MAX_ELEMENTS = 20_000

_RESTART_AFTER = 200_000  # xa11y keeps every element that it has given out, so the process is then replaced
_MENU_BAR = "menu_bar"
_PAGE_SECONDS = 4.0  # Electron builds its tree a moment after it is asked to.
_PAGE_DEPTH = 12
# macOS's error for an attribute that an element does not have. xa11y gives the number only in its message.
_NO_SUCH_ATTRIBUTE = "(-25205)"


class WindowTree:
    """Looks up the elements of one window, for one request."""

    seen = 0  # the elements that this process has been given, over all requests
    asked_for_tree: ClassVar[set[int]] = set()  # the programs on macOS that may have been Electron's

    def __init__(self, address: dict[str, Any]) -> None:
        self._address = address
        self._children: dict[Path, dict[str, xa11y.Element]] = {}
        self._count = 0
        self.window = self._window()
        if self.window and "ax_role" in self.window.raw and address["pid"] not in self.asked_for_tree:
            self.asked_for_tree.add(address["pid"])
            if electron.enable_tree(address["pid"]):
                until(partial(_has_page, self.window, _PAGE_DEPTH), _PAGE_SECONDS, _heartbeat)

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
                child for child in (parent.children() if parent else ()) if not vocabulary.is_skipped(child)
            ]
            _heartbeat()
            self._children[path] = _keyed(found)
            self._count += len(found)
            WindowTree.seen += len(found)
            if self._count > MAX_ELEMENTS:
                message = f"the window has over {MAX_ELEMENTS:,} elements"
                raise DeskhandError(Code.LIMIT, message, "show less in it, or use ui_screenshot")
        return self._children[path]

    def toggle_state(self, element: xa11y.Element) -> str | None:
        """Return "on", "off" or "mixed" for a UI Automation element, or None if that cannot be read."""
        box = element.bounds
        return self._toggle_states.get((box.x, box.y, box.width, box.height)) if box else None

    def is_qt(self) -> bool:
        """Tell whether Qt draws this window on Windows."""
        return uia.window_class(int(self._address["id"], 16)).startswith("Qt")

    @cached_property
    def _toggle_states(self) -> dict[tuple[int, int, int, int], str]:
        _heartbeat()
        return uia.toggle_states(int(self._address["id"], 16))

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
        properties = _properties(tree, path, element)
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
    return [
        _properties(tree, path, found) if (found := tree.find(path)) else None for path in map(tuple, paths)
    ]


def act(tree: WindowTree, path: list[str], name: str | None, calls: list[list[Any]]) -> bool:
    """Make the first of these xa11y calls that the element supports, and return whether there was one."""
    element = tree.find(tuple(path))
    if not element or name not in (None, _properties(tree, tuple(path), element)["name"]):
        raise DeskhandError(
            Code.STALE_REF, "it has changed or gone", "take a new ui_snapshot and use its refs"
        )
    for method, *arguments in calls:
        try:
            getattr(element, method)(*arguments)
        except xa11y.ActionNotSupportedError:
            continue
        except xa11y.PlatformError as error:
            if _NO_SUCH_ATTRIBUTE in str(error):
                continue
            raise
        return True
    return False


def _properties(tree: WindowTree, path: Path, element: xa11y.Element) -> dict[str, Any]:
    facts = vocabulary.translate(tree, path, element)
    return vars(facts) | {"states": sorted(facts.states)}


def _has_page(element: xa11y.Element, depth: int) -> bool:
    """Tell whether a web page with content is below an element, in the plain groups that hold one."""
    if element.role == "web_area":
        return bool(element.children())
    children = element.children() if depth and element.role in ("window", "dialog", "group") else []
    return any(_has_page(child, depth - 1) for child in children)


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
