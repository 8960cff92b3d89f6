"""Finds a step's window and its target, by its selector or its fallbacks, and keeps them for the next row."""

import time
from collections.abc import Sequence

from deskhand.automation.dialogs import find_window
from deskhand.automation.driver import Driver
from deskhand.automation.fields import Field, find_fields
from deskhand.automation.flow.repair import INPUTS, find_by_anchors, pictured_area, same_named, selector_of
from deskhand.automation.flow.steps import Anchor, Flow, FlowStep
from deskhand.automation.input_table import name_key
from deskhand.automation.window_cache import WindowCache, message_elements, text_key
from deskhand.desktop import selectors
from deskhand.desktop.action_context import READY_SECONDS
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window
from deskhand.desktop.locator import Refs
from deskhand.desktop.selectors import Selector, matching
from deskhand.desktop.wait import until
from deskhand.gate.run import Call
from deskhand.i18n import msg

GRACE_SECONDS = 1.0  # A window that is still being built gets this long, before a fallback is tried.

_ICON_MARGIN = 4

_CACHEABLE_ROLES = INPUTS | {"button", "group"}  # Rows and menus come and go.


class FlowWindow(WindowCache):
    """Keeps a window between steps, with what each selector matched and whether that still holds."""

    def __init__(self, desktop: Desktop, window: Window) -> None:
        super().__init__(desktop, with_captions=True)
        root = desktop.read(window)
        self.watch(root, find_fields(root))
        self._window_ids = {each.id for each in desktop.app_windows(window)}
        labels = {name_key(each.label) for each in self.fields} - {""}
        self._labels = [
            (e, e.name)
            for e in message_elements(root, set())
            if e.role == "label" and name_key(e.name) in labels
        ]
        self._matches: dict[str, list[tuple[Element, str]]] = {}  # Each with the name that it had.
        self._owners: dict[Element, Field | None] = {}
        self.has_sibling_windows = len(self._window_ids) > 1
        self.is_fresh = True  # Nothing has been done since it was read.

    def invalidate(self) -> None:
        """Note that something has been done, so its matches must be checked before their next use."""
        super().invalidate()
        self.is_fresh = False

    def is_current(self) -> bool:
        """Return whether the window is open, with its fields and labels as they were and no new dialog."""
        if self.is_fresh:
            return True
        observation = self.last_observation()
        is_relabelled = any(
            observation.texts.get(text_key(self.window, label)) != name for label, name in self._labels
        )
        has_dialog = not observation.other_ids <= self._window_ids
        return bool(observation.window) and not (is_relabelled or has_dialog or observation.generation)

    def single_match(self, selector: str) -> Element | None:
        """Return the selector's one match, if it can be trusted to be that still."""
        if (wanted := Selector.parse(selector)).row_parts:
            return None  # Its rows may be out of view.
        if selector not in self._matches:
            found = matching(self.root, *wanted)
            self._matches[selector] = [(each, each.name) for each in found if each.showing]
        if len(self._matches[selector]) != 1:
            return None
        element, name = self._matches[selector][0]
        if self.is_fresh:
            return element
        if element.role not in _CACHEABLE_ROLES or element.inside("table", "tree", "listbox", "list"):
            return None
        if wanted.chain and any(part.nth for part in wanted.chain.parts):
            return None  # Another may have taken its place.
        if not (field := self.field(element)):
            self._desktop.refresh([element])
        parts = field.elements if field else [element]
        return element if element.name == name and all(each.showing for each in parts) else None

    def field(self, element: Element) -> Field | None:
        """Return the field that an element is, or whose radio buttons it holds."""
        if element not in self._owners:
            inside = set(element.walk())
            found = [each for each in self.fields if inside.issuperset(each.elements)]
            is_it = len(found) == 1 and (element.role in INPUTS or found[0].kind == "radio")
            self._owners[element] = found[0] if is_it else None
        return self._owners[element]


class StepLocator:
    """Keeps the windows of one replay, and finds the targets in them."""

    def __init__(self, call: Call, flow: Flow, driver: Driver) -> None:
        self._call = call
        self._flow = flow
        self._driver = driver
        self._cached: dict[str, FlowWindow] = {}
        self.windows: dict[str, Window] = {}  # The last that went by each name.
        self.renamed: dict[tuple[str, str], str] = {}  # By window and selector, as the file has them.

    def window(
        self,
        name: str,
        tool: str,
        seconds: float = READY_SECONDS,
        *,
        fresh: bool = False,
        message_box: bool = False,
    ) -> FlowWindow | None:
        """Return a step's window. Returns None if the tool must see it, ask about it or miss it."""
        cached = self._cached.get(name)
        if fresh or not (cached and cached.is_current()):
            window = until(lambda: self._find_window(name, message_box), seconds, self._call.checkpoint)
            self._cached.pop(name, None)
            if window:
                self.windows[name] = window
            if not (window and window.handle and self._driver.allows(tool, window.app)):
                return None
            cached = FlowWindow(self._driver.desktop, window)
            if self._driver.desktop.why_empty(cached.root):
                return None
            self._cached[name] = cached
            self._driver.caches.add(cached)
        return cached if self._driver.allows(tool, cached.window.app) else None

    def cached_target(
        self, step: FlowStep, window: str, target: str, seconds: float = 0
    ) -> tuple[FlowWindow, Element] | None:
        """Return the target, if it is at hand with no search."""
        cached = self.window(window, step.tool.name, seconds)
        if cached is None or self._was_ambiguous(step):
            return None
        element = cached.single_match(self.renamed.get((step.args["window"], step.args["target"]), target))
        return (cached, element) if element else None

    def locate(
        self, step: FlowStep, window: str, target: str, fallbacks: Sequence[str | Anchor]
    ) -> tuple[FlowWindow, Element] | None:
        """Wait for the target. Returns None if its window is left to the tool."""
        written = (str(step.args["window"]), step.args["target"])

        if located := self.cached_target(step, window, target, READY_SECONDS):
            return located
        cached = self._cached.get(window)
        was_ambiguous = self._was_ambiguous(step)
        begun = time.monotonic()

        def found() -> Element | bool | None:
            nonlocal cached
            if (cached := self.window(window, step.tool.name, 0, fresh=True)) is None:
                return True
            if not was_ambiguous and (element := cached.single_match(target)):
                return element
            whole = self._driver.desktop.read(cached.window, hidden=True)
            matches = matching(whole, *Selector.parse(target))
            if len(matches) == 1 and not was_ambiguous and not matches[0].inside("menuitem", "combobox"):
                self._reveal(matches[0])
                return None
            if not matches and time.monotonic() - begun < GRACE_SECONDS and written not in self.renamed:
                return None
            other = self._fall_back(whole, target, fallbacks, self._flow.windows.get(written[0]))
            if other and not matches and written not in self.renamed and target == written[1]:
                self._note(step, written, other)
            most_allowed = 0 if was_ambiguous else 1
            if not other and sum(each.showing for each in matches) > most_allowed:
                raise selectors.ambiguous(matches, Selector.parse(target), None)
            return other and next((each for each in cached.root.walk() if each.handle == other.handle), None)

        result = until(found, READY_SECONDS, self._call.checkpoint) if cached else None
        if cached is None:
            return None
        if not isinstance(result, Element):
            raise selectors.not_found(cached.root, Selector.parse(target))
        return cached, result

    def name_of(self, element: Element) -> str:
        """Name an element for a tool. A selector reads better in the audit log than a ref."""
        return (
            selector_of(element)
            if len(same_named(element)) == 1
            else Refs(self._call.gate.database).of([element])[0]
        )

    def _was_ambiguous(self, step: FlowStep) -> bool:
        """Return whether the selector had several matches when recorded, so one alone may be wrong."""
        return self._flow.windows.get(step.args["window"], []).count(step.args["target"]) > 1

    def _fall_back(
        self, whole: Element, target: str, fallbacks: Sequence[str | Anchor], recorded: list[str] | None
    ) -> Element | None:
        for selector in (each for each in fallbacks if isinstance(each, str)):
            found = [each for each in matching(whole, *Selector.parse(selector)) if each.showing]
            if len(found) > 1:
                raise selectors.ambiguous(found, Selector.parse(selector), None)
            if found:
                return found[0]
        anchors = [each for each in fallbacks if not isinstance(each, str)]
        element = find_by_anchors(whole, target, anchors, recorded, self._looks_like)
        others = {each.selector for each in self._flow.mentions} - {target}
        return None if element and selector_of(element) in others else element

    def _looks_like(self, element: Element, image: str) -> bool:
        from deskhand.desktop.vision.patches import Patch

        box = self._driver.desktop.screen_boxes([element])[0]
        native = self._driver.desktop.on_screen(element.window)
        area = pictured_area(element, box, native.bounds) if box and native else None
        area = area and area.grown(*[_ICON_MARGIN] * 4).overlap(self._driver.desktop.screen.area())
        return bool(
            area and Patch.parse(image).find(self._driver.desktop.screen.capture(area).convert("RGB"))
        )

    def _reveal(self, element: Element) -> None:
        """Open the tab that it is on, or scroll to it."""
        args = {"window": element.window.id, "foreground": self._driver.foreground}
        tabs = [each for each in element.ancestors() if each.role == "tab" and "selected" not in each.states]
        refs = Refs(self._call.gate.database)
        if tabs:
            self._driver.invoke("ui_select", args | {"target": refs.of(tabs[-1:])[0]})
        elif any(True for _ in self._driver.desktop.backend.scroll_bars(element)):
            self._driver.invoke("ui_scroll_to", args | {"target": refs.of([element])[0]})

    def _note(self, step: FlowStep, written: tuple[str, str], element: Element) -> None:
        self._call.notes.append(
            msg(
                'line {line}: "{old}" is gone; used "{new}"',
                line=step.line,
                old=written[1],
                new=selector_of(element),
            )
        )
        if len(same_named(element)) == 1:
            self.renamed[written] = selector_of(element)

    def _find_window(self, name: str, message_box: bool) -> Window | None:
        found = find_window(self._driver.desktop, name, message_box=message_box)
        return None if found and found.blocker and not message_box else found
