"""The process that calls xa11y: a line of JSON in, a line out.

An element of xa11y's is a snapshot that cannot be read again, and has no identity on macOS. So a request
names one by its path from the window, and each step of that is looked up afresh.
"""

import json
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import xa11y

from deskhand.desktop.platforms.xa11y import vocabulary
from deskhand.errors import Code, DeskhandError

MOST_ELEMENTS = 20_000

_SPENT_AFTER = 200_000  # xa11y keeps every element that it has given out, so the process is then replaced
_MENU_BAR = "menu_bar"

Path = tuple[str, ...]


class Look:
    """One window at one moment."""

    seen = 0

    def __init__(self, address: dict[str, Any]) -> None:
        self._address = address
        self._children: dict[Path, dict[str, xa11y.Element]] = {}
        self._count = 0
        self.window = self._window()

    def find(self, path: Path) -> xa11y.Element | None:
        if path == (_MENU_BAR,):
            return self.menu_bar()
        return self.children(path[:-1]).get(path[-1]) if path else self.window

    def children(self, path: Path) -> dict[str, xa11y.Element]:
        if path not in self._children:
            parent = self.find(path)
            found = list(filter(vocabulary.is_wanted, parent.children() if parent else ()))
            _step()
            self._children[path] = _keyed(found)
            self._count += len(found)
            Look.seen += len(found)
            if self._count > MOST_ELEMENTS:
                message = f"the window has over {MOST_ELEMENTS:,} elements"
                raise DeskhandError(Code.LIMIT, message, "show less in it, or use ui_screenshot")
        return self._children[path]

    def menu_bar(self) -> xa11y.Element | None:
        """On macOS it is outside the window, and xa11y has only that of the program in front."""
        if sys.platform != "darwin" or not (self.window and self.window.active):
            return None
        bars = (s for s in xa11y.ShellSurface.list() if (s.kind, s.pid) == (_MENU_BAR, self._address["pid"]))
        return next((bar.as_element() for bar in bars), None)

    def facts(self, path: Path, element: xa11y.Element) -> dict[str, Any]:
        return vocabulary.facts(element, in_combo=any(key.startswith("combo_box") for key in path[:-1]))

    def _window(self) -> xa11y.Element | None:
        try:
            program: Any = xa11y.App.by_pid(self._address["pid"], timeout=0)  # its stub mistypes `windows`
            # Qt calls a plain widget's window a group, and a message box an alert.
            others = [child for child in program.children() if child.role in ("group", "alert")]
            windows: list[xa11y.Element] = program.windows() + others
        except xa11y.SelectorNotMatchedError:
            return None
        _step()
        # A sheet is a window on the screen, and a child of its window in the tree.
        return self._the_one(windows) or self._the_one(
            [child for window in windows for child in window.children() if child.role in ("dialog", "window")]
        )

    def _the_one(self, windows: list[xa11y.Element]) -> xa11y.Element | None:
        """Never a guess between two."""
        address = self._address
        placed = [w for w in windows if (b := w.bounds) and [b.x, b.y, b.width, b.height] == address["frame"]]
        titled = [w for w in windows if w.name and w.name == address["title"]]
        same = [w for w in windows if w.stable_id == f"hwnd:{address['id']}"]
        likely = (same, [w for w in placed if w in titled], placed, titled)
        return next((found[0] for found in likely if len(found) == 1), None)


def read(look: Look, path: list[str], hidden: bool) -> dict[str, Any] | None:
    def tree(path: Path, element: xa11y.Element) -> dict[str, Any]:
        facts = look.facts(path, element)
        is_shut = facts["role"] == "menuitem" and not {"selected", "expanded"} & {*facts["states"]}
        below = {} if not hidden and (is_shut or "hidden" in facts["states"]) else look.children(path)
        return facts | {"children": {key: tree((*path, key), child) for key, child in below.items()}}

    if not (element := look.find(tuple(path))):
        return None
    whole = tree(tuple(path), element)
    if not path and (bar := look.menu_bar()):
        whole["children"][_MENU_BAR] = tree((_MENU_BAR,), bar)
    return whole


def refresh(look: Look, paths: list[list[str]]) -> list[dict[str, Any] | None]:
    return [look.facts(path, found) if (found := look.find(path)) else None for path in map(tuple, paths)]


def act(look: Look, path: list[str], name: str | None, ways: list[list[Any]]) -> bool:
    """Takes the first way that the element has: a method of xa11y's, and its arguments."""
    element = look.find(tuple(path))
    if not element or name not in (None, look.facts(tuple(path), element)["name"]):
        raise DeskhandError(
            Code.STALE_REF, "it has changed or gone", "take a new ui_snapshot and use its refs"
        )
    for method, *arguments in ways:
        try:
            getattr(element, method)(*arguments)
        except xa11y.ActionNotSupportedError:
            continue
        return True
    return False


def _keyed(elements: list[xa11y.Element]) -> dict[str, xa11y.Element]:
    counts: Counter[str] = Counter()
    keyed = {}
    for element in elements:
        kind = f"{element.role}:{element.stable_id or ''}"  # a program may give many the same id
        counts[kind] += 1
        keyed[f"{kind}:{counts[kind]}"] = element
    return keyed


def _step() -> None:
    print(flush=True)


def _answer(
    request: Callable[..., object], address: dict[str, Any], arguments: dict[str, Any]
) -> dict[str, Any]:
    try:
        return {"result": request(Look(address), **arguments)}
    except DeskhandError as error:
        return {"error": [error.code, error.message, error.hint]}
    except (xa11y.PermissionDeniedError, xa11y.AccessibilityNotEnabledError) as error:
        return {"error": [Code.UNSUPPORTED, str(error), "deskhand ui permissions says what to grant"]}
    except xa11y.XA11yError as error:
        return {"error": [Code.FAILED, str(error), "look at the window, and try again"]}


def _serve() -> None:
    requests: dict[str, Callable[..., object]] = {"read": read, "refresh": refresh, "act": act}
    _step()
    for line in sys.stdin:
        request, address, arguments = json.loads(line)
        answer = _answer(requests[request], address, arguments)
        print(json.dumps(answer | {"spent": Look.seen > _SPENT_AFTER}), flush=True)


if __name__ == "__main__":
    _serve()
