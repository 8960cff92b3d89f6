"""Moves the focus into a field and out again, since many programs take a value only on leaving."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext
from deskhand.desktop.element import CONTROLS, Element, Window
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit
from deskhand.desktop.quirks import Choosing, Focusing, quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_MOST_EXITS = 6  # tried before the whole window is made to lose the focus
_MOST_REFUSALS = 2  # an exit may fail by itself, but then the next one works
_MOST_VISITS = 3
_MOST_SECTIONS = 12
_SECTION_SECONDS = 0.2
_PASS_FOREGROUND = msg("pass foreground=true to have them left")
# The focus alone does nothing to these. It would select a radio button, a tab or a row in some toolkits.
_EXIT_ROLES = ("button", "checkbox", "textbox", "spinbutton")
_TAB_STOPS = (*_EXIT_ROLES, "radio", "combobox", "slider")  # which do nothing else with a Tab


def visit(
    context: ActionContext, first: Element, last: Element, change: Callable[[], ActionOutcome]
) -> ActionOutcome:
    """Focus the first field, make the change, and leave the last field, which is often the same one."""
    editing, window = context.desktop.editing, first.window
    for _ in range(_MOST_VISITS):
        has_entered = enter(context, first)
        outcome = change()
        if not has_entered or outcome is not ActionOutcome.DONE:
            return outcome
        leave(context, last)
        editing.check()
        # A window that lost the focus meanwhile did not tell its fields that they were left.
        # If it lost it to a dialog of its own, that is the program's answer, which the caller must read.
        if not editing.was_disturbed(window) or _is_gone_or_blocked(context, window):
            return outcome
        if context.wait_for(last, lambda: "disabled" in last.states, 0):  # for a dialog that is not modal
            return outcome
    message = msg(
        "{window} kept losing the focus, so its program may not have taken the value of {field}",
        window=window,
        field=last,
    )
    raise DeskhandError(Code.FAILED, message, msg("see what takes the focus, then try again"))


def visit_at_once(
    context: ActionContext,
    edits: list[FieldEdit],
    put: Callable[[list[FieldEdit]], None],
    read: Sequence[Element] = (),
) -> bool:
    """Focus, set and leave fields in one batch that `put` sends, where an earlier visit has shown how.

    Returns False if that is not known or did not work, and they are then to be entered by `visit`.
    Otherwise the elements in `read` are up to date.
    """
    desktop, last = context.desktop, edits[-1].element
    editing = desktop.editing
    window = last.window
    quirks = quirks_of(last.window)
    exit_ = editing.learned.exits.get(window.id)
    editing.guard(window)
    editing.refocus = None
    if quirks.focusing is Focusing.REAL_INPUT and not context.foreground:
        editing.note_not_left(_PASS_FOREGROUND)
        put(edits)
        desktop.refresh(read)
        return True
    if quirks.acts_later or not exit_ or not editing.is_held(window) or editing.was_disturbed(window):
        return False
    put([*_with_focus(edits), FieldEdit(exit_, Action.FOCUS)])
    desktop.refresh([exit_, *read])
    editing.check()
    if not has_focus(exit_) or exit_.handle == last.handle or editing.was_disturbed(window):
        return editing.was_disturbed(window) and _is_gone_or_blocked(context, window)
    editing.refocus = partial(_refocus, context, last, exit_)
    return True


def visit_all(context: ActionContext, edits: list[FieldEdit], put: Callable[[list[FieldEdit]], None]) -> None:
    """Focus and set each field in a batch that `put` sends, and leave the last, in the quickest known way."""
    first, last = edits[0].element, edits[-1].element

    def change() -> ActionOutcome:
        takes_focus = has_focus(first) and context.desktop.editing.is_held(first.window)
        put(_with_focus(edits)[1:] if takes_focus else edits)
        return ActionOutcome.DONE

    if not visit_at_once(context, edits, put):
        visit(context, first, last, change)


def _with_focus(edits: list[FieldEdit]) -> list[FieldEdit]:
    """Put the focusing of its field before each step."""
    return [step for edit in edits for step in (FieldEdit(edit.element, Action.FOCUS), edit)]


def focus_if_free(context: ActionContext, field: Element) -> None:
    """Focus a field that is not to be left, unless that would take the keyboard from another window."""
    focusing = quirks_of(field.window).focusing
    if has_focus(field) or focusing not in (Focusing.QUIET, Focusing.BORROWED):
        return
    if focusing is Focusing.QUIET or context.desktop.has_keyboard(field.window):
        context.send(field, Action.FOCUS)


def _is_gone_or_blocked(context: ActionContext, window: Window) -> bool:
    return not any(other.id == window.id and not other.blocker for other in context.desktop.windows())


def enter(context: ActionContext, field: Element) -> bool:
    """Give the field the focus, with real input if that is allowed and needed. Returns whether it has it."""
    editing, focusing = context.desktop.editing, quirks_of(field.window).focusing
    editing.refocus = None
    if _tell(context, field, Action.ENTER) or can_focus(context, field):
        return True
    if focusing is Focusing.UNKNOWN:
        editing.note_not_left()
        return False
    if not (context.foreground and field.showing):
        editing.note_not_left("" if context.foreground else _PASS_FOREGROUND)
        return False
    with context.real_input(
        field.window, msg("{field} takes the focus only from a real click", field=field)
    ) as session:
        take_focus(context, session, field)
    return True


def leave(context: ActionContext, field: Element) -> None:
    """Take the focus from a field that has it. Nothing is pressed, and nothing is typed into the field."""
    editing = context.desktop.editing
    # With `refocus` set, a Tab after its keys has left it already.
    if editing.refocus or _tell(context, field, Action.LEAVE):
        return
    if quirks_of(field.window).focusing is not Focusing.REAL_INPUT:
        has_left = _leave_by_tree(context, field)
    elif has_left := any(_exits(context, field)):
        with context.real_input(
            field.window, msg("{field} can be left only with a real key", field=field)
        ) as session:
            tab_out(context, session, field)
    if not (has_left or editing.blur(field.window, lambda: _has_lost_focus(context, field))):
        editing.note_not_left()


def tab_out(context: ActionContext, session: InputSession, field: Element) -> None:
    """Leave a field with a real key, which cannot overtake the keys before it as the tree could."""
    if not any(_exits(context, field)):
        return
    tab = "ctrl+Tab" if "multiline" in field.states else "Tab"
    session.press(tab)
    if quirks_of(field.window).hides_focus:
        context.desktop.editing.refocus = partial(_tab_back, context, field)
    elif _has_lost_focus(context, field):
        context.desktop.editing.refocus = partial(_refocus, context, field, None)


def can_focus(context: ActionContext, element: Element) -> bool:
    """Give an element the focus with no real input. Returns whether that could be done."""
    return context.desktop.editing.hold(element.window) and _focus_by_tree(context, element)


def _tell(context: ActionContext, field: Element, action: Action) -> bool:
    takes_it = quirks_of(field.window).takes_focus_messages
    return takes_it and context.send(field, action) is not ActionOutcome.UNAVAILABLE


def _exits(context: ActionContext, field: Element) -> Iterator[Element]:
    """Yield the elements that the focus could go to from a field, the safest and nearest first."""
    known = context.desktop.editing.learned.exits.get(field.window.id)
    if known and known.handle != field.handle:
        yield known
    found = [part for role in _EXIT_ROLES for part in _neighbours(field) if part.role == role]
    yield from found[:_MOST_EXITS]


def take_focus(context: ActionContext, session: InputSession, element: Element) -> None:
    """Focus an element before real keys are sent, with a click if need be. Raises if it is not focused."""
    context.desktop.editing.refocus = None
    if context.wait_for(element, lambda: has_focus(element), 0) or _focus_by_tree(context, element):
        return
    context.mouse_click(session, element)
    shows_focus = not quirks_of(element.window).hides_focus
    if shows_focus and not context.wait_for(element, lambda: has_focus(element)):
        raise DeskhandError(
            Code.FAILED,
            msg("{element} did not take the focus", element=element),
            msg("look at what is in its way"),
        )


def has_focus(element: Element) -> bool:
    """Return whether the element, or a part of it, had the focus when it was last refreshed."""
    # An option says that it has the focus for as long as it is the current one.
    parts = (element, element.entry) if element.role == "combobox" else element.walk()
    return any(part and "focused" in part.states for part in parts)


def await_focus(
    context: ActionContext, asked: Element, holder: Element, is_there: Callable[[], bool]
) -> bool:
    """Wait for the focus that was sent to `asked` to show in `holder`, and send it once more halfway.

    A program may place the focus itself when it is next idle, as after a new record, and so undo the first.
    """
    if context.wait_for(holder, is_there, READ_BACK_SECONDS / 2):
        return True
    is_sent = "gone" not in holder.states and context.send(asked, Action.FOCUS) is ActionOutcome.DONE
    return is_sent and context.wait_for(holder, is_there, READ_BACK_SECONDS / 2)


def _focus_by_tree(context: ActionContext, element: Element) -> bool:
    def is_settled() -> bool:
        was_disturbed = context.desktop.editing.was_disturbed(element.window)
        return has_focus(element) or (was_disturbed and _is_gone_or_blocked(context, element.window))

    if context.send(element, Action.FOCUS) is ActionOutcome.DONE:
        return await_focus(context, element, element, is_settled) and has_focus(element)
    takes_sent_keys = quirks_of(element.window).choosing is Choosing.BY_ARROWS
    if not (takes_sent_keys and element.role == "combobox" and context.desktop.editing.guard(element.window)):
        return False
    controls = [part for part in _usable(element.root) if part.role in CONTROLS]
    if element not in controls:
        return False
    place = controls.index(element)
    return (
        context.wait_for(element, lambda: has_focus(element), 0)
        or _tab_along(context, element, controls, controls[:place][::-1], backwards=False)
        or _tab_along(context, element, controls, controls[place + 1 :], backwards=True)
    )


def _tab_along(
    context: ActionContext, combo: Element, controls: list[Element], starts: list[Element], *, backwards: bool
) -> bool:
    """Reach a combo box that the tree cannot focus with Tab, from the nearest control that it can.

    The order of Tab is often not that of reading, so it goes on for as long as Tab only moves the focus.
    """

    def focused() -> Element | None:
        context.desktop.refresh(stops)
        return next((each for each in stops if has_focus(each)), None)

    def has_moved_from(earlier: Element) -> bool:
        return focused() is not earlier

    stops = [each for each in controls if each.role in _TAB_STOPS and "multiline" not in each.states]
    current = next((each for each in starts if each in stops and each.role in _EXIT_ROLES), None)
    if current is None or not _focus_by_tree(context, current):
        return False
    for _ in range(len(stops) + _MOST_SECTIONS):
        if (current := focused()) is None or current is combo:
            break
        context.desktop.editing.send_keys(combo.window, ["tab"], shift=backwards)
        # In a date field, Tab first goes through the day, the month and the year.
        has_sections = current.role == "spinbutton"
        seconds = _SECTION_SECONDS if has_sections else READ_BACK_SECONDS
        if not until(partial(has_moved_from, current), seconds) and not has_sections:
            break
    return has_focus(combo)


def _refocus(context: ActionContext, field: Element, exit_: Element | None) -> None:
    """Return the focus to a field, unless its program has moved it on from where it was put."""
    desktop = context.desktop
    desktop.refresh([exit_ or field])
    if exit_ is None or has_focus(exit_):
        desktop.backend.act(field, Action.FOCUS)
        desktop.backend.act(field, Action.CARET_TO_END)  # the focus has selected all its text


def _tab_back(context: ActionContext, field: Element) -> None:
    if context.desktop.is_active(field.window):
        with context.real_input(
            field.window, msg("{field} takes the focus only from a real key", field=field)
        ) as session:
            session.press("ctrl+shift+Tab")  # with Ctrl, since the next field may take a Tab as text
        context.desktop.backend.act(field, Action.CARET_TO_END)


def _neighbours(field: Element) -> Iterator[Element]:
    """Yield what shows around the field, from its own group outwards, as far as its page or its window."""
    inner = field
    for around in field.ancestors():
        if around.role not in ("combobox", "spinbutton"):  # whose own buttons are part of the field
            yield from (part for child in around.children if child is not inner for part in _usable(child))
        if around.role == "document" and quirks_of(field.window).web_fields:
            return
        inner = around


def _usable(element: Element) -> Iterator[Element]:
    if element.showing and element.role not in ("menubar", "menu", "toolbar", "tree"):
        if "disabled" not in element.states:
            yield element
        for child in element.children if element.role != "combobox" else ():
            yield from _usable(child)


def _leave_by_tree(context: ActionContext, field: Element) -> bool:
    editing, refusals = context.desktop.editing, 0
    seconds = None if quirks_of(field.window).acts_later else 0
    for exit_ in _exits(context, field):
        outcome = context.send(exit_, Action.FOCUS)
        if outcome is ActionOutcome.UNAVAILABLE:
            continue
        if outcome is ActionOutcome.SILENT or _has_lost_focus(context, field, seconds):
            editing.learned.exits[field.window.id] = exit_
            editing.refocus = partial(_refocus, context, field, exit_)
            return True
        editing.learned.exits.pop(field.window.id, None)
        refusals += context.wait_for(exit_, partial(_is_usable, exit_), 0)
        if refusals == _MOST_REFUSALS:
            break
    if refusals:
        message = msg(
            "{field} cannot be left: its program keeps the focus there, as it does for a wrong value",
            field=field,
        )
        raise DeskhandError(Code.NOT_VERIFIED, message, msg("look at the window"), {"value": field.value})
    return False


def is_exit(element: Element) -> bool:
    """Return whether an element can be given the focus with no other effect."""
    in_bar = element.inside("toolbar", "menubar", "combobox", "spinbutton")
    return element.role in _EXIT_ROLES and _is_usable(element) and not in_bar


def _is_usable(element: Element) -> bool:
    return element.showing and "disabled" not in element.states


def _has_lost_focus(context: ActionContext, field: Element, seconds: float | None = None) -> bool:
    return context.wait_for(field, lambda: not has_focus(field), seconds) or "gone" in field.states
