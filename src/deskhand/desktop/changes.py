"""What an action changed, so that whoever acted need not look again."""

from typing import NamedTuple

from deskhand.desktop import snapshot
from deskhand.desktop.element import CONTROLS, Element, Window
from deskhand.desktop.selectors import RefsOf
from deskhand.desktop.session import Desktop
from deskhand.desktop.wait import until

_MOST_LINES = 15
_SETTLE_SECONDS = 0.2  # some programs, browsers above all, update their tree a little after they act


class Changes(NamedTuple):
    changed: list[Element]
    added: list[Element]
    removed: list[Element]
    opened: list[Window]
    closed: list[Window]

    def lines(self, refs_of: RefsOf) -> list[str]:
        marked = [("~", e) for e in self.changed] + [("+", e) for e in self.added]
        marked = marked[:_MOST_LINES]
        controls = [element for _, element in marked if element.role in CONTROLS]
        refs = dict(zip(controls, refs_of(controls), strict=True))
        lines = [f"closed {window}" for window in self.closed]
        lines += [f"{mark} {snapshot.describe(element, refs.get(element, ''))}" for mark, element in marked]
        lines += [f"- {element}" for element in self.removed[: max(0, _MOST_LINES - len(lines))]]
        more = len(self.changed) + len(self.added) + len(self.removed) + len(self.closed) - len(lines)
        return [*lines, f"… and {more} more"] if more > 0 else lines


class Watch:
    """Made before an action, from the tree in which its target was found."""

    def __init__(self, desktop: Desktop, before: Element) -> None:
        self._desktop = desktop
        self._window = before.window
        self._root = before
        self._before = _looks(before)
        self._windows = self._app_windows()

    def changes(self, *, expected: bool) -> Changes:
        """With `expected`, a window that has not changed yet is given a moment."""
        found = Changes([], [], [], [], [])

        def probe() -> bool:
            nonlocal found
            found = self._compare()
            return any(found)

        until(probe, _SETTLE_SECONDS if expected else 0)
        return found

    def _app_windows(self) -> list[Window]:
        # A dialog without a tree shows only in the list of all windows.
        return [window for window in self._desktop.windows() if window.pid == self._window.pid]

    def _compare(self) -> Changes:
        still_open = any(other.id == self._window.id for other in self._desktop.app_windows(self._window))
        before = self._before
        after = _looks(self._desktop.read_again(self._root)) if still_open else before
        windows = self._app_windows()
        answering = all(window.responding for window in windows)
        return Changes(
            [new for handle, (new, look) in after.items() if handle in before and before[handle][1] != look],
            [new for handle, (new, _) in after.items() if handle not in before],
            [old for handle, (old, _) in before.items() if handle not in after],
            _besides(windows, self._windows) if answering else [],
            _besides(self._windows, windows) if answering else [],
        )


def _besides(windows: list[Window], others: list[Window]) -> list[Window]:
    return [window for window in windows if not any(window.ids & other.ids for other in others)]


def _looks(root: Element) -> dict[str, tuple[Element, object]]:
    shown = (line.element for line in snapshot.lines(root).all())
    return {
        e.handle: (e, (e.name, e.value, e.states - {"focused", "default"}))
        for e in shown
        if e.showing and e.role != "row"
    }
