"""Works seen elements with real input. Their program says nothing, so each step is checked on the screen."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from deskhand.desktop import menus, selectors, shortcuts, snapshot
from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext, focus_needs_a_click, unsupported
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Delivery, Element, Window
from deskhand.desktop.fields import choices, text_entry
from deskhand.desktop.geometry import Point
from deskhand.desktop.input import InputSession
from deskhand.desktop.locator import stale_ref
from deskhand.desktop.protocols import ActionOutcome
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.desktop.vision.backend import SightBackend

_LOOKALIKES = str.maketrans("OoIl|", "00111")

_END, _SELECT_ALL = shortcuts.current().end_of_text, shortcuts.current().select_all_in_any_toolkit
_MOST_NOTCHES = 100
_TRIES = 3
_SCROLL_SECONDS = 1.0
_CARET_SECONDS = 0.05


def looks_like(seen: str | None, text: str) -> bool:
    """Return whether two texts are the same, but for blanks and the characters that OCR confuses."""
    one, other = ("".join(each.split()).translate(_LOOKALIKES) for each in (seen or "", text))
    return one == other


def sight_of(desktop: Desktop) -> "SightBackend":
    """Return a desktop's sight with all that this package knows of it, such as its pictures."""
    return cast("SightBackend", desktop.sight)


def _real_input(context: ActionContext, window: Window) -> AbstractContextManager[InputSession]:
    return context.real_input(window, takes_real_input(window))


def takes_real_input(window: Window) -> str:
    """Return the reason why working this window needs foreground."""
    return msg("here {window} can be worked only by sight, which takes real input", window=window)


@dataclass
class SightActions:
    """Implements `ElementActions` for elements that were found in a window's pixels."""

    context: ActionContext

    def ready(self, element: Element) -> None:
        """Wait until the element is in view, and bring its window to the front if it is not."""
        self.context.require_foreground(takes_real_input(element.window))
        if self.context.wait_for(element, lambda: True, 0):
            return
        self.context.desktop.sight.uncover(element.window)
        if not self.context.wait_for(element, lambda: True):
            raise stale_ref(msg("{element} is no longer to be seen", element=element))

    def click_point(self, element: Element) -> Point:
        """Return the middle of the element, which is in view since it is seen."""
        return self.context.desktop.screen_box(element).center

    def focus(self, field: Element) -> Delivery:
        """Click into a field, and put the caret at its end."""
        if field.role not in ("textbox", "spinbutton") and "editable" not in field.states:
            raise focus_needs_a_click(field)
        with _real_input(self.context, field.window) as session:
            _enter(self.context, session, field)
            session.press(_END)
        return "verified"

    def set_value(self, field: Element, text: str, *, leave: bool | None = None) -> Delivery:
        """Type over a field's text, and read it back from the selection or by OCR. The field is not left."""
        text_entry.check_fit(field, text)
        text = text_entry.typable(field, text)
        with _real_input(self.context, field.window) as session:
            paper = _enter(self.context, session, field)
            # A busy program may look up a character that the layout lacks after its key has got another.
            for _ in range(1 if text.isascii() else _TRIES):
                session.press(f"{_SELECT_ALL} BackSpace")
                session.type(text)
                held = _held_text(self.context, session, field, paper) if text else None
                if held in (None, text):
                    break
        if held is None:
            return _verify_by_ocr(self.context, field, text)
        if held == text:
            field.value = held
            return "verified"
        if len(held) == len(text) and set(held) in [{mask} for mask in "*•●"]:
            self.context.desktop.refresh([field])
            field.states |= {"password"}
            return "unverified"
        message = msg(
            "it should be {text}, but {field} reads back as {held}",
            text=snapshot.quoted(text),
            field=field,
            held=snapshot.quoted(held),
        )
        hint = msg("the program refused it or changed it; look at the window")
        raise DeskhandError(Code.NOT_VERIFIED, message, hint, {"value": held})

    def set_spelling(self, box: Element, spellings: Sequence[str], holds: Callable[[], bool]) -> Delivery:
        """Type the likeliest spelling. OCR is too slow and too inexact to try the others."""
        return self.set_value(box, spellings[0])

    def type(self, field: Element, text: str) -> Delivery:
        """Type at the end of a field, since the click that gives it the focus moves the caret."""
        text_entry.check_fit(field, text)
        with _real_input(self.context, field.window) as session:
            paper = _enter(self.context, session, field)
            session.press(_END)
            session.type(text)
            # After a tab or a line break, further keys might reach another field.
            held = _held_text(self.context, session, field, paper) if text and text.isprintable() else None
        return "verified" if held and held.endswith(text) else "unverified"

    def choose(self, combo: Element, value: str) -> Delivery:
        """Open a combo box with a click, and click the option in its list."""
        with _real_input(self.context, combo.window) as session:
            name = _pick(self.context, session, combo, [value])
        return self.context.verify(
            combo, ActionOutcome.DONE, lambda: looks_like(combo.value, name), snapshot.quoted(name)
        )


def choose_menu_item(context: ActionContext, window: Window, path: str) -> Delivery:
    """Click through a menu path in a window that has no tree."""
    title, *rest = (name.strip() for name in path.split(">"))
    with _real_input(context, window) as session:
        context.desktop.sight.uncover(window)
        root = context.desktop.sight.read(window)
        context.desktop.sight.require_ocr(window)
        top = [e for e in root.children if e.box and e.box.y < 2 * e.box.height]
        _pick(context, session, choices.one_of(top, title, root), rest)
    return "unverified"


def choose_in_open_menu(context: ActionContext, opener: Element, menu: Window, name: str) -> None:
    """Choose an item of an open menu that has no tree. If that fails, the menu is closed."""
    try:
        why = msg("the menu of {opener} is not in its program's tree", opener=opener)
        with context.real_input(opener.window, why) as session:
            context.mouse_click(session, _find_in_list(context, session, menu, name, opener))
    except DeskhandError as error:
        if error.code != Code.INTERRUPTED:
            menus.close(context, opener)
        raise


def _enter(context: ActionContext, session: InputSession, field: Element) -> Any:
    """Click into a field, and wait for a caret or a selection, so that keys cannot reach another field.

    Returns the colour of the field's paper.
    """
    sight = sight_of(context.desktop)
    session.move(*context.desktop.screen_box(field).center)
    before = sight.patch_of(field)
    paper = before.colours[0]
    context.mouse_click(session, field)

    def responds() -> bool:
        now = sight.patch_of(field)
        has_blinked = now.image != before.image and now.is_but_for_caret(before)
        return has_blinked or now.is_a_caret or now.is_highlighted(paper) != before.is_highlighted(paper)

    if not until(responds, _CARET_SECONDS, context.checkpoint):
        session.press(_END if before.is_highlighted(paper) else _SELECT_ALL)  # harmless wherever it goes
        if not until(responds, READ_BACK_SECONDS, context.checkpoint):
            message = msg("{field} showed no caret when it was clicked, so nothing was typed", field=field)
            raise DeskhandError(Code.FAILED, message, msg("it may be disabled; look with ui_screenshot"))
    sight.remember(field, None)
    colours = sight.patch_of(field).colours  # some fields change colour with the focus
    return paper if paper in colours else colours[0]


def _held_text(context: ActionContext, session: InputSession, field: Element, paper: Any) -> str | None:
    """Read a field's exact text, where selected text is on offer to other programs, as on X11."""
    sight = sight_of(context.desktop)
    if (selection := context.desktop.screen.selection()) is None:
        return None

    def selected() -> str | None:
        if not sight.patch_of(field).is_highlighted(paper):  # then a selection would be another field's
            return None
        offered = selection.read()
        return offered.text if offered.pid == field.window.pid else None

    selection.write(None)
    session.press(_SELECT_ALL)
    held = until(selected, READ_BACK_SECONDS, context.checkpoint)
    session.press(_END)
    selection.write(None)
    if held and until(lambda: not sight.patch_of(field).is_highlighted(paper), READ_BACK_SECONDS):
        sight.remember(field, (sight.patch_of(field), held))
    return held


def _verify_by_ocr(context: ActionContext, field: Element, text: str) -> Delivery:
    if field.found_by != "ocr":
        return "unverified"

    def is_hidden() -> bool:
        """Return whether the text is behind dots, or has its start scrolled out of the field."""
        shown = "".join((field.value or "").split())[1:]
        tail = "".join(text.split())[-len(shown) :]
        return bool(text) and ("password" in field.states or (len(shown) > 3 and looks_like(shown, tail)))

    def shows_it() -> bool:
        return "password" not in field.states and looks_like(field.value, text)

    context.verify(field, ActionOutcome.DONE, lambda: shows_it() or is_hidden(), snapshot.quoted(text))
    return "verified" if field.showing and shows_it() else "unverified"


def _pick(context: ActionContext, session: InputSession, opener: Element, names: list[str]) -> str:
    """Click the opener, then each name in the list that has just opened. Returns the last as it was read."""
    item = opener
    try:
        for name in names:
            item = _find_in_list(context, session, _open(context, session, item), name, opener)
    except DeskhandError as error:
        if error.code != Code.INTERRUPTED:
            for _ in _popups(context, opener.window):
                session.press("Escape")
        raise
    context.mouse_click(session, item)
    return item.name


def _popups(context: ActionContext, window: Window) -> list[Window]:
    return [each for each in context.desktop.surfaces() if each.is_popup and each.pid == window.pid]


def _open(context: ActionContext, session: InputSession, item: Element) -> Window:
    earlier = {popup.id for popup in _popups(context, item.window)}
    context.mouse_click(session, item)
    new = until(lambda: [p for p in _popups(context, item.window) if p.id not in earlier], READ_BACK_SECONDS)
    if not new:
        raise unsupported(item, msg("opened no list that can be seen"), msg("look with ui_screenshot"))
    return new[0]


def _find_in_list(
    context: ActionContext, session: InputSession, popup: Window, name: str, opener: Element
) -> Element:
    """Find an item in an open list, by scrolling to the top and then down until it shows."""
    shown: dict[str, Element] = {}
    passed: dict[str, Element] = {}

    def has_moved() -> bool:
        nonlocal shown
        before, shown = shown, {item.name: item for item in context.desktop.sight.read(popup).children}
        return list(shown) != list(before)

    until(has_moved, READ_BACK_SECONDS, context.checkpoint)
    for notches in (-_MOST_NOTCHES, *[1] * _MOST_NOTCHES):
        passed |= shown
        if not shown or selectors.called(shown.values(), name):
            return choices.one_of(context.desktop.sight.read(popup).children, name, opener)
        session.move(*context.desktop.screen_box(next(iter(shown.values()))).center)
        session.wheel(0, notches)
        if not until(has_moved, _SCROLL_SECONDS, context.checkpoint) and notches > 0:
            break
    return choices.one_of(list(passed.values()), name, opener)
