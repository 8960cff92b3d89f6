"""Waits for a window, an element, a state or some text."""

from typing import Annotated, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop import selectors
from deskhand.desktop.element import Element, Window
from deskhand.desktop.refs import is_ref
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.gate.call import Call
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import tool
from deskhand.tools.desktop.aiming import Target, desktop_of, refs_of, searchable, targets_of
from deskhand.tools.desktop.listing import WindowFacts, facts
from deskhand.tools.desktop.observe import ElementFacts, State, element_facts, is_in


class Waited(TypedDict):
    window: NotRequired[WindowFacts]
    element: NotRequired[ElementFacts]


@tool(effect=Effect.READ, untrusted=True)
def ui_wait(
    call: Call,
    target: Target | None = None,
    window: Annotated[str | None, Field(min_length=1, description="Title, app or id")] = None,
    text: Annotated[str | None, Field(min_length=1, description="A part of a name or a value")] = None,
    state: State | None = None,
    gone: Annotated[bool, Field(description="Wait until it is no longer so")] = False,
    timeout_ms: Annotated[int, Field(ge=0, le=3_600_000)] = 10_000,
) -> Waited:
    """Wait until a window, an element, its state or some text is there, or is gone.

    Example: deskhand ui wait --window Orders --text Saved
    """
    if not (target or window or text) or (state and not target):
        message = "`state` needs a `target`" if state else "there is nothing to wait for"
        raise DeskhandError(Code.INVALID_ARGS, message, "pass `window`, `target` or `text`")
    if target and is_ref(target):
        window = refs_of(call).identity(target).window
    elif target:
        selectors.Selector.parse(target)
    if state == "hidden":
        state, gone = None, not gone
    permitted: set[str] = set()
    seen: list[Window | Element] = []
    trouble = ""

    def holds() -> bool:
        nonlocal seen, trouble
        try:
            windows = _windows(call, window, permitted)
            seen = list(_elements(call, windows, target, text, state) if target or text else windows)
        except DeskhandError as error:
            if error.code != Code.TIMEOUT:
                raise
            trouble = f" ({error.message})"
            return False
        return bool(seen) != gone

    if not until(holds, timeout_ms / 1000, call.checkpoint):
        what = [
            target,
            state and f"that is {state}",
            text and f'with "{text}"',
            window and f'window "{window}"',
        ]
        message = (
            f"after {timeout_ms} ms there is {'still' if gone else 'no'} {', '.join(filter(None, what))}"
        )
        raise DeskhandError(Code.TIMEOUT, message + trouble, "ui_snapshot shows what is there")
    if gone:
        return {}
    if isinstance(found := seen[0], Window):
        return {"window": facts(found)}
    return {"window": facts(found.window), "element": element_facts(call, [found])[0]}


def _windows(call: Call, name: str | None, permitted: set[str]) -> list[Window]:
    if name is None:
        return searchable(call)
    found = desktop_of(call).find_window(name, patient=False)
    if found and found.app not in permitted:  # the app is known only once its window is there
        call.authorize(Intent(app=found.app))
        permitted.add(found.app)
    return [found] if found else []


def _elements(
    call: Call, windows: list[Window], target: str | None, text: str | None, state: str | None
) -> list[Element]:
    if target:
        found = [element for window in windows for element in targets_of(call).matches(window, target)]
    else:
        found = [element for window in windows for element in desktop_of(call).look(window).walk()]

    def has_text(element: Element) -> bool:
        parts = element.walk() if target else [element]
        return not text or any(text.casefold() in f"{p.name}\n{p.value or ''}".casefold() for p in parts)

    return [e for e in found if e.showing and has_text(e) and (not state or is_in(e, state))]
