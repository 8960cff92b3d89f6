"""Finds a step's window and its target: by the selector, and failing that down the fallbacks."""

import time
from collections.abc import Callable, Sequence

from deskhand.automation.dialogs import find_window
from deskhand.automation.driver import Driver
from deskhand.automation.flow.file import Flow, Step
from deskhand.automation.flow.flow_window import FlowWindow
from deskhand.automation.flow.landmarks import Landmark, namesakes, pictured_area, recognise, selector_of
from deskhand.desktop import selectors
from deskhand.desktop.acting import READY_SECONDS
from deskhand.desktop.element import Element, Window
from deskhand.desktop.locator import why_empty
from deskhand.desktop.refs import Refs
from deskhand.desktop.selectors import Selector, matching
from deskhand.desktop.session import Desktop
from deskhand.desktop.wait import until
from deskhand.gate.call import Call

GRACE_SECONDS = 1.0  # a window that is still being built gets this long, before a fallback is tried

_ICON_MARGIN = 4


class Locator:
    """Keeps the windows of one replay, and finds the targets in them."""

    def __init__(self, call: Call, flow: Flow, driver: Callable[[], Driver]) -> None:
        self._call = call
        self._flow = flow
        self._driver = driver
        self._cached: dict[str, FlowWindow] = {}
        self.windows: dict[str, Window] = {}  # the last that went by each name
        self.renamed: dict[tuple[str, str], str] = {}  # by window and selector, as the file has them

    @property
    def desktop(self) -> Desktop:
        return self._driver().desktop

    def invalidate(self) -> None:
        """Note that something has been done, so that each window must be observed again."""
        for cached in self._cached.values():
            cached.invalidate()

    def window(
        self,
        name: str,
        tool: str,
        seconds: float = READY_SECONDS,
        *,
        anew: bool = False,
        message_box: bool = False,
    ) -> FlowWindow | None:
        """Give a step's window. Returns None if the tool must see it, ask about it or miss it."""
        cached = self._cached.get(name)
        if anew or not (cached and cached.is_current()):
            window = until(lambda: self._find_window(name, message_box), seconds, self._call.checkpoint)
            self.windows |= {name: window} if window else {}
            if not (window and window.handle and self._driver().allows(tool, window.app)):
                self._cached.pop(name, None)
                return None
            cached = self._cached[name] = FlowWindow(self.desktop, window)
            if why_empty(cached.root):
                del self._cached[name]
                return None
        return cached if self._driver().allows(tool, cached.window.app) else None

    def known(
        self, step: Step, window: str, target: str, seconds: float = 0
    ) -> tuple[FlowWindow, Element] | None:
        """Give the target, if it is at hand with no search."""
        cached = self.window(window, step.tool.name, seconds)
        if cached is None or self._has_twins(step):
            return None
        element = cached.only(self.renamed.get((step.args["window"], step.args["target"]), target))
        return (cached, element) if element else None

    def aim(
        self, step: Step, window: str, target: str, fallbacks: Sequence[str | Landmark]
    ) -> tuple[FlowWindow, Element] | None:
        """Wait for the target. Returns None if its window is left to the tool."""
        written = (str(step.args["window"]), step.args["target"])
        recorded = self._flow.windows.get(written[0])
        if known := self.known(step, window, target, READY_SECONDS):
            return known
        cached, has_twins, begun = self._cached.get(window), self._has_twins(step), time.monotonic()

        def found() -> Element | bool | None:
            nonlocal cached
            if (cached := self.window(window, step.tool.name, 0, anew=True)) is None:
                return True
            if not has_twins and (element := cached.only(target)):
                return element
            whole = self.desktop.read(cached.window, hidden=True)
            matches = matching(whole, *Selector.parse(target))
            if len(matches) == 1 and not has_twins and not matches[0].inside("menuitem", "combobox"):
                self._reveal(matches[0])
                return None
            if not matches and time.monotonic() - begun < GRACE_SECONDS and written not in self.renamed:
                return None
            other = self._fall_back(whole, target, fallbacks, recorded)
            if other and not matches and written not in self.renamed and target == written[1]:
                self._note(step, written, other)
            if not other and len([each for each in matches if each.showing]) > (not has_twins):
                raise selectors.ambiguous(matches, Selector.parse(target), None)
            return other and next((each for each in cached.root.walk() if each.handle == other.handle), None)

        result = until(found, READY_SECONDS, self._call.checkpoint) if cached else None
        if cached is None:
            return None
        if not isinstance(result, Element):
            raise selectors.not_found(cached.root, Selector.parse(target))
        return cached, result

    def name_of(self, element: Element) -> str:
        """Name an element for a tool. A selector reads better in the record than a ref."""
        return (
            selector_of(element)
            if len(namesakes(element)) == 1
            else Refs(self._call.gate.state).of([element])[0]
        )

    def _has_twins(self, step: Step) -> bool:
        """Then even a single match may be the wrong one."""
        return self._flow.windows.get(step.args["window"], []).count(step.args["target"]) > 1

    def _fall_back(
        self, whole: Element, target: str, fallbacks: Sequence[str | Landmark], recorded: list[str] | None
    ) -> Element | None:
        for selector in (each for each in fallbacks if isinstance(each, str)):
            found = [each for each in matching(whole, *Selector.parse(selector)) if each.showing]
            if len(found) > 1:
                raise selectors.ambiguous(found, Selector.parse(selector), None)
            if found:
                return found[0]
        landmarks = [each for each in fallbacks if not isinstance(each, str)]
        element = recognise(whole, target, landmarks, recorded, self._looks_like)
        others = {each.selector for each in self._flow.mentions} - {target}
        return None if element and selector_of(element) in others else element

    def _looks_like(self, element: Element, image: str) -> bool:
        from deskhand.desktop.vision.patches import Patch

        box, native = self.desktop.screen_boxes([element])[0], self.desktop.on_screen(element.window)
        area = pictured_area(element, box, native.bounds) if box and native else None
        area = area and area.grown(*[_ICON_MARGIN] * 4).overlap(self.desktop.screen.area())
        return bool(area and Patch.parse(image).find(self.desktop.screen.capture(area).convert("RGB")))

    def _reveal(self, element: Element) -> None:
        """Open the tab that it is on, or scroll to it."""
        args = {"window": element.window.id, "foreground": self._driver().foreground}
        tabs = [each for each in element.ancestors() if each.role == "tab" and "selected" not in each.states]
        refs = Refs(self._call.gate.state)
        if tabs:
            self._call.invoke("ui_select", args | {"target": refs.of(tabs[-1:])[0]})
        elif any(True for _ in self.desktop.backend.scroll_bars(element)):
            self._call.invoke("ui_scroll_to", args | {"target": refs.of([element])[0]})

    def _note(self, step: Step, written: tuple[str, str], element: Element) -> None:
        self._call.notes.append(f'line {step.line}: "{written[1]}" is gone; used "{selector_of(element)}"')
        if len(namesakes(element)) == 1:
            self.renamed[written] = selector_of(element)

    def _find_window(self, name: str, message_box: bool) -> Window | None:
        found = find_window(self.desktop, name, message_box=message_box)
        return None if found and found.blocker and not message_box else found
