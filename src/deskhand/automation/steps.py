"""One thing to press: a button by its name, a menu item by its path, or keys."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from deskhand.desktop.actions import Actions
from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import Element, Window
from deskhand.desktop.selectors import matching, only
from deskhand.desktop.session import Desktop
from deskhand.errors import Code, DeskhandError

_KEYS = re.compile(
    r"((ctrl|control|alt|shift|super|cmd)\+)+\S+|enter|return|escape|tab|f\d\d?", re.IGNORECASE
)


@dataclass(frozen=True)
class Step:
    name: str
    window: Window
    button: Element | None = None


@dataclass(frozen=True)
class Presser:
    desktop: Desktop
    act: Actions
    keys: Callable[[Window, str], object] | None  # None where real input is not allowed
    permit: Callable[[str], None]  # raises if the policy denies the tool that does the same

    def read(self, window: Window, *, hidden: bool = False) -> Element:
        """By sight where there is no tree, and with real input also where the tree tells nothing."""
        if not window.handle:
            self.desktop.sight.require_ocr(window)
            if self.act.foreground:
                self.desktop.sight.uncover(window)
        elif not self.act.foreground:
            return self.desktop.read(window, hidden)
        return self.desktop.look(window, hidden)

    def find(self, name: str, root: Element) -> Step | None:
        label = name.removeprefix("button:")
        buttons = [each for each in matching(root, "button", label) if "hidden" not in each.states]
        if buttons:
            self.permit("ui_click")
            return Step(name, root.window, buttons[0] if len(buttons) == 1 else only(root, f"button:{label}"))
        if ">" in name and any(matching(root, None, name.partition(">")[0].strip())):
            self.permit("ui_menu")
            return Step(name, root.window)
        if not _KEYS.fullmatch(name):
            return None
        if self.keys is None:
            raise DeskhandError(
                Code.NEEDS_FOREGROUND, f"pressing {name} takes real input", "pass foreground=true"
            )
        self.permit("ui_press")
        return Step(name, root.window)

    def press(self, step: Step, *, seen_enabled: bool = False) -> None:
        if step.button:
            if not seen_enabled or self.act.send(step.button, Action.CLICK) is Outcome.UNAVAILABLE:
                self.act.click(step.button)
        elif self.keys and _KEYS.fullmatch(step.name):
            self.keys(step.window, step.name)
        else:
            self.act.menu(step.window, step.name)


def no_such_button(name: str, root: Element) -> DeskhandError:
    names = [each.name for each in matching(root, "button") if each.name and "hidden" not in each.states]
    return DeskhandError(
        Code.NOT_FOUND,
        f'"{root.window.title}" has no button {name!r}. Its buttons: {", ".join(names) or "none"}',
        'name one of them, a menu item as "File > Save", or keys as "ctrl+s"',
        {"buttons": names},
    )
