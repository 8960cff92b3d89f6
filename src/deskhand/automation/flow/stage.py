"""Finds a step's window and its target: by the selector, and failing that down the fallbacks."""

import time
from collections.abc import Callable, Sequence
from functools import cache

from deskhand.automation.flow.file import Flow, Step
from deskhand.automation.flow.landmarks import Landmark, namesakes, pictured_area, recognise, selector_of
from deskhand.automation.flow.scene import Scene
from deskhand.desktop import selectors
from deskhand.desktop.acting import READY_SECONDS
from deskhand.desktop.element import Element, Window
from deskhand.desktop.refs import Refs
from deskhand.desktop.screen.terminals import is_terminal
from deskhand.desktop.selectors import Selector, matching
from deskhand.desktop.session import Desktop
from deskhand.desktop.targets import why_empty
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent

GRACE_SECONDS = 1.0  # a window that is still being built gets this long, before a fallback is tried

_ICON_MARGIN = 4


class Stage:
    def __init__(self, call: Call, flow: Flow, desktop: Callable[[], Desktop], foreground: bool) -> None:
        self._call = call
        self._flow = flow
        self._desktop = desktop
        self._foreground = foreground
        self._scenes: dict[str, Scene] = {}
        self.windows: dict[str, Window] = {}  # the last that went by each name
        self._allows = cache(self._is_allowed)
        self.renamed: dict[tuple[str, str], str] = {}  # by window and selector, as the file has them

    @property
    def desktop(self) -> Desktop:
        return self._desktop()

    def stir(self) -> None:
        for scene in self._scenes.values():
            scene.stir()

    def scene(
        self,
        name: str,
        tool: str,
        seconds: float = READY_SECONDS,
        *,
        anew: bool = False,
        blocked: bool = False,
    ) -> Scene | None:
        """None where it is left to the tool: to see it, ask about it, or say that it is not there."""
        scene = self._scenes.get(name)
        if anew or not (scene and scene.stands()):
            window = until(lambda: self._window(name, blocked), seconds, self._call.checkpoint)
            self.windows |= {name: window} if window else {}
            if not (window and window.handle and self._allows(tool, window.app)):
                self._scenes.pop(name, None)
                return None
            scene = self._scenes[name] = Scene(self.desktop, window)
            if why_empty(scene.root):
                del self._scenes[name]
                return None
        return scene if self._allows(tool, scene.window.app) else None

    def known(self, step: Step, window: str, target: str, seconds: float = 0) -> tuple[Scene, Element] | None:
        """The target, if it is at hand with no search."""
        scene = self.scene(window, step.tool.name, seconds)
        if scene is None or self._has_twins(step):
            return None
        element = scene.only(self.renamed.get((step.args["window"], step.args["target"]), target))
        return (scene, element) if element else None

    def aim(
        self, step: Step, window: str, target: str, fallbacks: Sequence[str | Landmark]
    ) -> tuple[Scene, Element] | None:
        """Waits for the target. None if there is no scene."""
        written = (str(step.args["window"]), step.args["target"])
        recorded = self._flow.windows.get(written[0])
        if known := self.known(step, window, target, READY_SECONDS):
            return known
        scene, has_twins, begun = self._scenes.get(window), self._has_twins(step), time.monotonic()

        def found() -> Element | bool | None:
            nonlocal scene
            if (scene := self.scene(window, step.tool.name, 0, anew=True)) is None:
                return True
            if not has_twins and (element := scene.only(target)):
                return element
            whole = self.desktop.read(scene.window, hidden=True)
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
            return other and next((each for each in scene.root.walk() if each.handle == other.handle), None)

        result = until(found, READY_SECONDS, self._call.checkpoint) if scene else None
        if scene is None:
            return None
        if not isinstance(result, Element):
            raise selectors.not_found(scene.root, Selector.parse(target))
        return scene, result

    def name_of(self, element: Element) -> str:
        """What to pass to a tool. A selector reads better in the record than a ref."""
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
        from deskhand.desktop.sight.patches import Patch

        box, native = self.desktop.screen_boxes([element])[0], self.desktop.on_screen(element.window)
        area = pictured_area(element, box, native.bounds) if box and native else None
        area = area and area.grown(*[_ICON_MARGIN] * 4).overlap(self.desktop.screen.area())
        return bool(area and Patch.parse(image).find(self.desktop.screen.capture(area).convert("RGB")))

    def _reveal(self, element: Element) -> None:
        """Open the tab that it is on, or scroll to it."""
        args = {"window": element.window.id, "foreground": self._foreground}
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

    def _window(self, name: str, blocked: bool) -> Window | None:
        """A message box often has the title of the window that it blocks."""
        try:
            found = self.desktop.find_window(name)
        except DeskhandError as error:
            ids = {match.get("id") for match in error.details.get("matches", ())}
            tied = [each for each in self.desktop.windows() if each.id in ids] if ids else []
            usable = [each for each in tied if bool(each.blocker) == blocked]
            if error.code != Code.AMBIGUOUS_TARGET or len({each.pid for each in tied}) > 1:
                raise
            return usable[0] if len(usable) == 1 else None
        return None if found and found.blocker and not blocked else found

    def _is_allowed(self, tool: str, app: str) -> bool:
        gate = self._call.gate
        action = gate.policy.decide(tool, Intent(effect=Effect.DESKTOP, app=app), gate.mode).action
        return not is_terminal(app) and (action == "allow" or (action == "ask" and self._call.approved))
