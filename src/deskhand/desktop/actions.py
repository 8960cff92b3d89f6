"""What can be done to an element. Each action waits until it can be taken, and reads its result back."""

from functools import partial

from deskhand.desktop import choices, menus, scrolling, selectors
from deskhand.desktop.acting import unfit, unread
from deskhand.desktop.backend import Action, Outcome
from deskhand.desktop.element import CHECKABLE, ITEMS, Delivery, Element, Window
from deskhand.desktop.field_actions import FieldActions
from deskhand.desktop.screen.backend import Button
from deskhand.desktop.screen.hands import Hands
from deskhand.desktop.sight import working
from deskhand.errors import Code, DeskhandError

_CHOICES = ITEMS | {"radio", "cell", "listitem"}


class Actions(FieldActions):
    def ready(self, element: Element) -> None:
        if element.is_seen:
            working.await_in_view(self, element)
        else:
            super().ready(element)

    def click(self, element: Element, button: Button = "left", count: int = 1) -> Delivery:
        self.ready(element)
        with_mouse = partial(self.point, element=element, button=button, count=count)
        if (button, count) == ("right", 1):
            return unread(self.send(element, Action.CONTEXT_MENU, otherwise=with_mouse))
        if (
            (button, count) == ("left", 2)
            and element.role == "cell"
            and element.window.toolkit in ("gtk3", "win32")
        ):
            return unread(self.send(element, Action.OPEN, otherwise=with_mouse))
        if (button, count) != ("left", 1):
            with self.hands(element.window, "this kind of click needs the real mouse") as hands:
                with_mouse(hands)
            return "unverified"
        # The tree's own action for these is what Enter does, which is more than a click.
        if element.role in ("textbox", "spinbutton"):
            return self.focus(element)
        is_item = element.role in ITEMS or (
            element.role in ("cell", "row") and element.window.toolkit != "chromium"
        )
        if is_item and not element.is_seen:
            return self.select(element)
        was_on = "checked" in element.states
        outcome = self.send(element, Action.CLICK, otherwise=with_mouse)
        if element.role in ("checkbox", "switch", "radio") and element.found_by in ("tree", "ocr"):
            return self._verify_checked(element, outcome, on=not was_on or element.role == "radio")
        return unread(outcome)

    def check(self, element: Element, on: bool | None = True) -> Delivery:
        """None turns it to what it is not."""
        if element.role not in CHECKABLE | {"button", "cell", "menuitem"} or not _may_toggle(element):
            raise unfit(element, "cannot be checked", "use ui_click, or choose a checkbox")
        if element.found_by not in ("tree", "ocr"):
            raise unfit(element, "is only a place, which does not tell if it is checked", "use ui_click")
        self.ready(element)
        is_on = "checked" in element.states
        on = not is_on if on is None else on
        if is_on == on and "mixed" not in element.states:
            return "verified"
        if element.role in ("radio", "menuitemradio") and not on:
            raise unfit(element, "cannot be unchecked", "check another of its group")
        with_mouse = partial(self.point, element=element)
        was_mixed = "mixed" in element.states
        outcome = self.send(element, Action.CLICK, otherwise=with_mouse)
        if was_mixed and self.holds(element, lambda: "mixed" not in element.states):
            return self.check(element, on)
        return self._verify_checked(element, outcome, on=on)

    def expand(self, element: Element, on: bool = True) -> Delivery:
        self.ready(element)
        if not element.states & {"expanded", "collapsed"}:
            raise unfit(element, "does not say that it can be expanded", "use ui_click")
        if ("expanded" in element.states) == on:
            return "verified"

        def with_keys(hands: Hands) -> None:
            self.point(hands, element)
            if element.role in ("cell", "treeitem", "option"):
                hands.press("plus" if on else "minus")

        in_qt_view = element.window.toolkit == "qt" and element.role != "combobox"  # its action only selects
        outcome = self.send(element, Action.OPEN if in_qt_view else Action.DISCLOSE, otherwise=with_keys)
        meant = "expanded" if on else "collapsed"
        return self.verify(element, outcome, lambda: ("expanded" in element.states) == on, meant)

    def select(self, element: Element, value: str | None = None) -> Delivery:
        """The choice named `value` within the element; without one, the element itself."""
        if element.role == "combobox" and value is not None:
            return self.choose(element, value)
        if value is not None and not (element.role in _CHOICES and selectors.called([element], value)):
            parts = self.desktop.read_under(element, hidden=True).walk()
            # GTK 4 calls a radio button a check box.
            among = [part for part in parts if part.role in _CHOICES or part.role == "checkbox"]
            element = choices.one_of(among, value, element)
        if combo := element.inside("combobox"):
            return self.choose(combo, element.name)
        if element.role in ("radio", "checkbox"):
            return self.check(element)
        if element.role == "row" and element.children:
            element = element.children[0]
        if element.role not in _CHOICES:
            raise DeskhandError(
                Code.INVALID_ARGS, f"{element} is not a choice", "pass `value`: the choice's name"
            )
        self.ready(element)
        if "selected" in element.states and element.role == "tab":
            return "verified"
        outcome = self.send(element, Action.SELECT, otherwise=partial(self.point, element=element))
        return self.verify(element, outcome, lambda: "selected" in element.states, "selected")

    def menu(self, window: Window, path: str) -> Delivery:
        return (menus.choose if window.handle else working.menu)(self, window, path)

    def point(self, hands: Hands, element: Element, button: Button = "left", count: int = 1) -> None:
        # These two say that an element is showing when it is scrolled out of view.
        may_be_out_of_view = element.window.toolkit in ("gtk4", "qt") or not element.showing
        if may_be_out_of_view and not (element.is_seen or element.inside("menu", "menubar", "combobox")):
            scrolling.scroll_to(self, element)
        super().point(hands, element, button, count)

    def _verify_checked(self, element: Element, outcome: Outcome, *, on: bool) -> Delivery:
        meant = "checked" if on else "unchecked"
        return self.verify(element, outcome, lambda: ("checked" in element.states) == on, meant)


def _may_toggle(element: Element) -> bool:
    """A plain button must not be pressed just to find out that it does not stay down."""
    return element.role in CHECKABLE or "checkable" in element.states
