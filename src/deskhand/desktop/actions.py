"""Acts on elements. Each action waits until it can be taken, and reads its result back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from deskhand.desktop import action_context, menus, scroll, selectors, shortcuts, snapshot
from deskhand.desktop.action_context import (
    ActionContext,
    ElementActions,
    focus_needs_a_click,
    unchecked_delivery,
    unsupported,
)
from deskhand.desktop.edit_session import stays_open
from deskhand.desktop.element import CHECKABLE, COLLECTIONS, ITEMS, Delivery, Element, Window
from deskhand.desktop.fields import choices, focus, formats, grid_cells, sent_keys, text_entry
from deskhand.desktop.fields.focus import has_focus, take_focus
from deskhand.desktop.fields.text_entry import PlannedEdit
from deskhand.desktop.geometry import Point
from deskhand.desktop.input import InputSession
from deskhand.desktop.locator import stale_ref
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit, MouseButton
from deskhand.desktop.quirks import Focusing, element_quirks, quirks_of
from deskhand.desktop.vision.actions import SightActions, choose_menu_item
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_CHOICES = ITEMS | {"radio", "cell", "listitem"}
_SPRING_SECONDS = 0.3  # a toggle button that serves as a key comes up by itself within this time


class Actions(ActionContext):
    """Clicks, checks, selects and fills in elements, whether they are in a tree or only seen."""

    def actions_for(self, element: Element) -> ElementActions:
        """Choose between the tree and sight, for the steps in which they differ."""
        return SightActions(self) if element.is_seen else TreeActions(self)

    def await_clear_way(self, window: Window) -> None:
        """Wait until no modal dialog blocks the window, as the tree would reach the controls behind one."""
        if until(lambda: not self.desktop.blocker(window), action_context.READY_SECONDS, self.checkpoint):
            return
        if dialog := self.desktop.blocker(window):
            message = msg(
                "the modal {dialog} kept {window} blocked, so nothing was done", dialog=dialog, window=window
            )
            raise DeskhandError(Code.TIMEOUT, message, msg("answer it first: its id is {id}", id=dialog.id))

    def click(self, element: Element, button: MouseButton = "left", count: int = 1) -> Delivery:
        """Click an element, through its tree where that does all that the mouse would."""
        if element.role == "row" and element.children and _is_item(element):
            element = element.children[0]
        self.ready(element)
        if (button, count) == ("left", 1):
            return self._click_once(element)

        def with_mouse(session: InputSession) -> None:
            # A context menu is for the selected row, and not every program selects the one clicked on.
            if button == "right" and _is_row(element) and "selected" not in element.states:
                self.send(element, Action.SELECT)
            self.mouse_click(session, element, button, count)

        if (button, count) == ("right", 1):
            return unchecked_delivery(self.send(element, Action.CONTEXT_MENU, otherwise=with_mouse))
        if (button, count) == ("left", 2) and _is_row(element):
            return unchecked_delivery(self.send(element, Action.OPEN, otherwise=with_mouse))
        with self.real_input(element.window, msg("this kind of click needs the real mouse")) as session:
            with_mouse(session)
        return "unverified"

    def push(self, button: Element) -> ActionOutcome:
        """Press a button that was just seen to be enabled, in the quickest way that needs no real input."""
        outcome = sent_keys.press_button(self, button)
        return self.send(button, Action.CLICK) if outcome is ActionOutcome.UNAVAILABLE else outcome

    def check(self, element: Element, on: bool | None = True) -> Delivery:
        """Turn a check box, a switch or a radio button on or off. With None, turn it to what it is not."""
        if element.role not in CHECKABLE | {"button", "cell", "menuitem"} or not _may_toggle(element):
            raise unsupported(element, msg("cannot be checked"), msg("use ui_click, or choose a checkbox"))
        if element.is_bare_place:
            raise unsupported(
                element, msg("is only a place, which does not tell if it is checked"), msg("use ui_click")
            )
        if "checked-unknown" in element.states:
            hint = msg("look with ui_screenshot, and use ui_click")
            raise unsupported(element, msg("does not tell if it is checked"), hint)
        self.ready(element)
        is_on = "checked" in element.states
        on = not is_on if on is None else on
        if is_on == on and "mixed" not in element.states:
            return "verified"
        if element.role in ("radio", "menuitemradio") and not on:
            raise unsupported(element, msg("cannot be unchecked"), msg("check another of its group"))
        was_mixed = "mixed" in element.states
        outcome = self._press(element)
        if was_mixed and self.wait_for(element, lambda: "mixed" not in element.states):
            return self.check(element, on)
        if not was_mixed and "mixed" in element.states:  # a box with three states passes through the third
            outcome = self._press(element)
        return self._verify_checked(element, outcome, on=on)

    def expand(self, element: Element, on: bool = True) -> Delivery:
        """Expand or collapse an element, unless it is so already."""
        self.ready(element)
        if not element.states & {"expanded", "collapsed"}:
            raise unsupported(element, msg("does not say that it can be expanded"), msg("use ui_click"))
        if ("expanded" in element.states) == on:
            return "verified"

        def with_keys(session: InputSession) -> None:
            self.mouse_click(session, element)
            if element.role in ("cell", "treeitem", "option"):
                session.press(shortcuts.current().expand if on else shortcuts.current().collapse)

        outcome = self.send(element, Action.DISCLOSE, otherwise=with_keys)
        meant = "expanded" if on else "collapsed"
        return self.verify(element, outcome, lambda: ("expanded" in element.states) == on, meant)

    def select(self, element: Element, value: str | None = None) -> Delivery:
        """Select the choice named `value` within the element or, without one, the element itself."""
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
                Code.INVALID_ARGS,
                msg("{element} is not a choice", element=element),
                msg("pass `value`: the choice's name"),
            )
        self.ready(element)
        if "selected" in element.states and element.role == "tab":
            return "verified"
        outcome = self.send(element, Action.SELECT, otherwise=partial(self.mouse_click, element=element))
        return self.verify(element, outcome, lambda: "selected" in element.states, "selected")

    def menu(self, window: Window, path: str) -> Delivery:
        """Choose a window's menu item by its path, such as "File > Save As"."""
        self.await_clear_way(window)
        choose = menus.choose if window.handle else choose_menu_item
        return choose(self, window, path)

    def focus(self, element: Element) -> Delivery:
        """Give the element the keyboard focus."""
        self.ready(element)
        return self.actions_for(element).focus(element)

    def set_value(self, element: Element, text: str, *, leave: bool | None = None) -> Delivery:
        """Focus the field, set it, leave it and read it back. `element.value` is then what it shows.

        By default it is left unless that would end an edit that is still wanted, as in a search box.
        """
        if element.role == "combobox" and not element.entry and "editable" not in element.states:
            return self.choose(element, text)
        self.ready(element.text_box("combobox"))
        return self.actions_for(element).set_value(element, text, leave=leave)

    def type(self, element: Element, text: str) -> Delivery:
        """Add text to what a field holds."""
        self.ready(element)
        return self.actions_for(element).type(element, text)

    def choose(self, combo: Element, value: str) -> Delivery:
        """Choose the option of a combo box that has this name."""
        self.ready(combo)
        return self.actions_for(combo).choose(combo, value)

    def options(self, element: Element) -> list[str]:
        """List the names of the options in a combo box or a list."""
        return [option.name for option in choices.options(self, element)]

    def _click_once(self, element: Element) -> Delivery:
        # The tree's own action for these is what Enter does, which is more than a click.
        if element.role in ("textbox", "spinbutton"):
            return self.focus(element)
        if _is_item(element):
            return self._click_item(element)
        is_down = element.role in ("button", "checkbox") and "checked" in element.states
        if is_down and not element_quirks(element).reads_slowly:
            # A key that is still down from its last click would only come up, and the click would be lost.
            self.wait_for(element, lambda: "checked" not in element.states, _SPRING_SECONDS)
        was_on = "checked" in element.states
        outcome = self._press(element)
        if element.role in ("checkbox", "switch", "radio") and not element.is_bare_place:
            return self._verify_checked(element, outcome, on=not was_on or element.role == "radio")
        return unchecked_delivery(outcome)

    def _click_item(self, item: Element) -> Delivery:
        if item.role == "tab" or item.inside("combobox"):
            return self.select(item)
        outcome = ActionOutcome.UNAVAILABLE if self._prefers_mouse(item) else self.send(item, Action.SELECT)
        if outcome is not ActionOutcome.UNAVAILABLE:
            return self.verify(item, outcome, lambda: "selected" in item.states, "selected")
        why = msg("{item} does not take a click through its program's tree", item=item)
        with self.real_input(item.window, why) as session:
            self.mouse_click(session, item)
        # A row that acts as a button is never selected, and its click has counted all the same.
        is_selected = self.wait_for(item, lambda: "selected" in item.states, _SPRING_SECONDS)
        return "verified" if is_selected else "unverified"

    def _press(self, element: Element) -> ActionOutcome:
        with_mouse = partial(self.mouse_click, element=element)
        if self._press_with_space(element):
            return ActionOutcome.DONE
        if not self._prefers_mouse(element):
            return self.send(element, Action.CLICK, otherwise=with_mouse)
        with self.real_input(
            element.window, msg("{element} needs the real mouse", element=element)
        ) as session:
            with_mouse(session)
        return ActionOutcome.DONE

    def _press_with_space(self, element: Element) -> bool:
        """Give a check box a whole click without real input, where its window takes keys as messages."""
        quirks, window = quirks_of(element.window), element.window
        if element.role not in quirks.partly_clicked & CHECKABLE or not element.showing:
            return False
        with self.editing() as editing:
            if not focus.can_focus(self, element):
                return False
            was = _check_state(element)
            if not editing.send_keys(window, [" "]):
                return False
            self.wait_for(element, lambda: _check_state(element) != was or (element.role == "radio" and was))
            if element.role == "checkbox":  # one that is bound to a model is stored only when it is left
                focus.leave(self, element)
        return True

    def _prefers_mouse(self, element: Element) -> bool:
        """Return whether the real mouse is allowed, and does more than the tree would."""
        is_partial = element.role in quirks_of(element.window).partly_clicked
        return is_partial and self.foreground and element.showing and self.desktop.screen.lists_windows()

    def _verify_checked(self, element: Element, outcome: ActionOutcome, *, on: bool) -> Delivery:
        meant = "checked" if on else "unchecked"
        return self.verify(element, outcome, lambda: ("checked" in element.states) == on, meant)


@dataclass
class TreeActions:
    """Implements `ElementActions` for the elements of an accessibility tree."""

    context: ActionContext

    def ready(self, element: Element) -> None:
        """Wait until the element is enabled."""
        seconds = action_context.READY_SECONDS
        if self.context.wait_for(element, lambda: "disabled" not in element.states, seconds):
            return
        if "gone" in element.states:
            raise stale_ref(msg("{element} is gone", element=element))
        message = msg(
            "{element} stayed disabled for {seconds:g} s, so nothing was done",
            element=element,
            seconds=seconds,
        )
        raise DeskhandError(Code.TIMEOUT, message, msg("do first what enables it"), {"disabled": True})

    def click_point(self, element: Element) -> Point:
        """Scroll the element into view, and return the middle of the part that shows."""
        desktop = self.context.desktop
        if element.inside("menu", "menubar", "combobox"):
            return desktop.screen_box(element).center
        if quirks_of(element.window).shows_out_of_view or not element.showing:
            scroll.scroll_to(self.context, element)
        box = desktop.screen_box(element)
        if view := element.inside(*COLLECTIONS):
            # The middle of a wide cell may lie beyond the edge of its table, over something else.
            (edges,) = desktop.screen_boxes([view])
            box = box.overlap(edges or box) or box
        return box.center

    def focus(self, element: Element) -> Delivery:
        """Focus the element through the tree if its window is active, and otherwise with real input."""
        context, element = self.context, element.text_box("combobox")
        if context.desktop.has_keyboard(element.window):
            is_focused = "focused" in element.states
            outcome = ActionOutcome.DONE if is_focused else context.send(element, Action.FOCUS)
            if outcome is not ActionOutcome.UNAVAILABLE:
                return context.verify(element, outcome, lambda: has_focus(element), "focused")
        why = msg(
            "{element} can get the focus only by taking it from where it is, or by a real click",
            element=element,
        )
        with context.real_input(element.window, why) as session:
            needs_a_click = quirks_of(element.window).focusing is Focusing.REAL_INPUT
            if needs_a_click and element.role not in ("textbox", "spinbutton"):
                raise focus_needs_a_click(element)
            take_focus(context, session, element)
        return "verified" if context.wait_for(element, lambda: has_focus(element), 0.2) else "unverified"

    def set_value(self, field: Element, text: str, *, leave: bool | None) -> Delivery:
        """Choose the option that has this text if there is one, or else enter it as the field spells it."""
        context, box = self.context, field.text_box("combobox")
        if field.role == "cell" and field.value is None:  # only a spreadsheet's cells have a value
            return grid_cells.set_cell(context, field, text)
        leave = not stays_open(field) if leave is None else leave
        combo, delivery = box.inside("combobox"), None
        with context.editing():
            if combo and combo.entry is box:
                delivery = choices.choose_by_text(context, combo, text, leave=leave)
            delivery = delivery or formats.set_value(context, box, text, leave=leave)
        field.value = box.value
        return text_entry.check_password(context, box, text, delivery)

    def set_spelling(self, box: Element, spellings: Sequence[str], holds: Callable[[], bool]) -> Delivery:
        """Try each spelling briefly. If the box takes none, enter the likeliest with the full read-back."""
        likeliest, *others = spellings
        if others and (delivery := text_entry.try_spellings(self.context, box, spellings, holds)):
            return delivery
        text_entry.check_fit(box, likeliest)
        edit = PlannedEdit(FieldEdit(box, Action.SET_TEXT, likeliest), holds, snapshot.quoted(likeliest))
        return text_entry.apply_edit(self.context, box, likeliest, edit, leave=True)

    def type(self, field: Element, text: str) -> Delivery:
        """Insert text at the caret, in place of the selection."""
        box = field.text_box("combobox")
        delivery = text_entry.insert_text(self.context, box, text)
        if "\t" in text or "\n" in text:  # these may have left the field, or submitted and cleared it
            return delivery
        return text_entry.check_password(self.context, box, text, delivery)

    def choose(self, combo: Element, value: str) -> Delivery:
        """Choose an option in the way that the combo box's toolkit takes."""
        with self.context.editing():
            return choices.choose(self.context, combo, value)


def _check_state(element: Element) -> frozenset[str]:
    return element.states & {"checked", "mixed"}


def _is_item(element: Element) -> bool:
    """Return whether a click selects the element. A web page's cells take clicks as any element does."""
    in_view = element.role in ("cell", "row") and not quirks_of(element.window).web_fields
    return (element.role in ITEMS or in_view) and not element_quirks(element).is_flat


def _is_row(element: Element) -> bool:
    return _is_item(element) and element.role != "tab"


def _may_toggle(element: Element) -> bool:
    """Return whether the element can stay checked. A plain button must not be pressed to find out."""
    if element.role == "button" and quirks_of(element.window).hides_toggles:
        return "checked" in element.states
    return element.role in CHECKABLE or "checkable" in element.states
