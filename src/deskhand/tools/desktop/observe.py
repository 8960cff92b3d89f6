"""Defines the tools that read what is in a window, or wait for it."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.desktop import selectors, snapshot
from deskhand.desktop.element import Element, FoundBy, Window
from deskhand.desktop.locator import COVERED, is_ref
from deskhand.desktop.quirks import element_quirks
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.run import Call
from deskhand.gate.tool import tool
from deskhand.i18n import joined, msg
from deskhand.tools.desktop.targets import (
    Target,
    WindowName,
    desktop_of,
    element_of,
    locator_of,
    refs_of,
    searchable,
    target_intent,
    window_intent,
    window_of,
)
from deskhand.tools.desktop.windows import WindowFacts, window_facts, window_line

LONGEST_VALUE = 1_000_000

ElementState = Literal[
    "showing", "visible", "hidden", "enabled", "disabled", "checked", "unchecked", "mixed", "selected",
    "focused", "expanded", "collapsed", "editable", "readonly",
]  # fmt: skip
_OPPOSITES = {"showing": "hidden", "visible": "hidden", "enabled": "disabled", "unchecked": "checked"}


class Snapshot(TypedDict):
    """Holds a window's snapshot."""

    text: str
    truncated: NotRequired[bool]


class ElementFacts(TypedDict):
    """Describes one element."""

    ref: str
    role: str
    name: str
    value: str | None
    states: list[str]
    found_by: FoundBy
    truncated: NotRequired[bool]


class ElementMatches(TypedDict):
    """Lists the elements that were found."""

    matches: list[ElementFacts]
    truncated: NotRequired[bool]


class StateResult(TypedDict):
    """Says whether an element is in a state."""

    result: bool


def is_in(element: Element, state: str) -> bool:
    """Return whether an element is in a state, which may be the opposite of one that elements have."""
    if state == "unchecked" and "checked-unknown" in element.states:
        return False
    return _OPPOSITES[state] not in element.states if state in _OPPOSITES else state in element.states


def element_facts(call: Call, elements: list[Element], longest: int = 1000) -> list[ElementFacts]:
    """Describe elements for a result, with their refs and with long values cut short."""
    found: list[ElementFacts] = []
    for element, ref in zip(elements, refs_of(call).of(elements), strict=True):
        value, states = element.value and element.value[:longest], sorted(element.states)
        found.append(
            {
                "ref": ref,
                "role": element.role,
                "name": element.name,
                "value": value,
                "states": states,
                "found_by": element.found_by,
            }
        )
        if value != element.value:
            found[-1]["truncated"] = True
    return found


def element_line(facts: ElementFacts) -> str:
    """Write an element's facts as one line."""
    value = "" if facts["value"] is None else f" = {snapshot.quoted(facts['value'], LONGEST_VALUE)}"
    states = f" [{', '.join(facts['states'])}]" if facts["states"] else ""
    return f"{facts['role']} {snapshot.quoted(facts['name'])} {facts['ref']}{value}{states}"


def _snapshot_intent(call: Call, window: str | None, root: str | None) -> Intent:
    return target_intent(call, root, window)


@tool(
    effect=Effect.READ, core=True, untrusted=True, intent=_snapshot_intent, render=lambda data: data["text"]
)
def ui_snapshot(
    call: Call,
    window: WindowName | None = None,
    all: Annotated[bool, Field(description="Add what is not showing")] = False,
    skeleton: Annotated[bool, Field(description="Top level only")] = False,
    root: Annotated[str | None, Field(description="Only below this @ref")] = None,
    interactive: Annotated[bool, Field(description="Controls only")] = False,
    ocr: Annotated[bool, Field(description="Read its pixels, not its tree")] = False,
    max_chars: Annotated[int, Field(ge=200)] = 30_000,
) -> Snapshot:
    """Read a window's controls and text, with a @ref for each control. Use it before acting.

    Example: deskhand ui snapshot --window Orders
    """
    desktop, found = desktop_of(call), window_of(call, window, root)
    if root:
        top = element_of(call, root, window, hidden=True)
        top = desktop.read_under(top, hidden=True) if all and found.handle else top
    elif ocr:
        desktop.sight.require_ocr(found)
        top = desktop.sight.read(found)
    else:
        top = desktop.look(found, hidden=all)
    lines = snapshot.lines(top, interactive=interactive)
    text, truncated = snapshot.render(lines, refs_of(call).of, max_chars, skeleton=skeleton)
    if not root and (reason := desktop.why_empty(top)):
        text += f"\n({reason})"
    elif caveat := element_quirks(top).caveat:
        text += f"\n({caveat}; {COVERED})" if desktop.is_covered(top) else f"\n({caveat})"
    if dialog := found.blocker:
        text += f"\n(the modal {dialog}, id {dialog.id}, must be answered first)"
    if truncated:
        call.notes.append(msg("cut to fit: pass a ref as `root`, raise `max_chars`, or use ui_find"))
        return {"text": text, "truncated": True}
    return {"text": text}


def _find_intent(call: Call, window: str | None) -> Intent:
    return window_intent(call, window) if window else Intent()


def _render_matches(data: ElementMatches) -> str:
    return joined("\n", map(element_line, data["matches"])) or msg("nothing matches")


@tool(effect=Effect.READ, untrusted=True, intent=_find_intent, render=_render_matches)
def ui_find(
    call: Call,
    window: WindowName | None = None,
    role: str | None = None,
    name: Annotated[str | None, Field(description="The whole name, or else a part of it")] = None,
    all: Annotated[bool, Field(description="Also what is not showing")] = False,
    limit: Annotated[int, Field(ge=1)] = 200,
) -> ElementMatches:
    """Find elements by role or name. Use it in a window too large to read whole.

    Example: deskhand ui find --window Orders --role button
    """
    role = selectors.known_role(role)
    windows = [window_of(call, window)] if window else searchable(call)
    roots = [desktop_of(call).look(each, hidden=all) for each in windows]
    pool = [e for root in roots for e in selectors.matching(root, role) if all or e.showing]
    if role is None:
        worth_a_line = {line.element for root in roots for line in snapshot.lines(root).all()}
        pool = [element for element in pool if element in worth_a_line]
    if name is not None:
        by_part = [e for e in pool if name and name.casefold() in e.name.casefold()]
        pool = selectors.called(pool, name) or by_part
    if not pool and window and (reason := desktop_of(call).why_empty(roots[0])):
        call.notes.append(reason)
    found: ElementMatches = {"matches": element_facts(call, pool[:limit])}
    if len(pool) > limit:
        call.notes.append(msg("{count} match: raise `limit` to see the rest", count=len(pool)))
        found["truncated"] = True
    return found


@tool(effect=Effect.READ, untrusted=True, intent=target_intent, render=element_line)
def ui_get(call: Call, target: Target, window: WindowName | None = None) -> ElementFacts:
    """Read one element's name, whole value and states.

    Example: deskhand ui get "textbox:Customer" --window Orders
    """
    return element_facts(call, [element_of(call, target, window)], LONGEST_VALUE)[0]


@tool(effect=Effect.READ, intent=target_intent)
def ui_is(
    call: Call, target: Target, state: ElementState = "showing", window: WindowName | None = None
) -> StateResult:
    """Say whether an element is in a state right now. ui_wait waits for one.

    Example: deskhand ui is "checkbox:Urgent" --state checked --window Orders
    """
    if state in ("showing", "visible", "hidden"):
        shows = any(e.showing for e in locator_of(call).matches(window_of(call, window, target), target))
        return {"result": shows != (state == "hidden")}
    return {"result": is_in(element_of(call, target, window), state)}


class Waited(TypedDict):
    """Holds the window and the element that were waited for."""

    window: NotRequired[WindowFacts]
    element: NotRequired[ElementFacts]


def _render_waited(data: Waited) -> str:
    if "window" not in data:
        return msg("it is gone")
    window = window_line(data["window"])
    if "element" in data:
        return msg("found {element} in {window}", element=element_line(data["element"]), window=window)
    return msg("found {window}", window=window)


@tool(effect=Effect.READ, untrusted=True, render=_render_waited)
def ui_wait(
    call: Call,
    target: Target | None = None,
    window: Annotated[str | None, Field(min_length=1, description="Title, app or id")] = None,
    text: Annotated[str | None, Field(min_length=1, description="A part of a name or a value")] = None,
    state: ElementState | None = None,
    gone: Annotated[bool, Field(description="Wait until it is no longer so")] = False,
    timeout_ms: Annotated[int, Field(ge=0, le=3_600_000)] = 10_000,
) -> Waited:
    """Wait until a window, an element, its state or some text is there, or is gone.

    Example: deskhand ui wait --window Orders --text Saved
    """
    if not (target or window or text) or (state and not target):
        message = msg("`state` needs a `target`") if state else msg("there is nothing to wait for")
        raise DeskhandError(Code.INVALID_ARGS, message, msg("pass `window`, `target` or `text`"))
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
            trouble = " (" + error.message + ")"
            return False
        return bool(seen) != gone

    if not until(holds, timeout_ms / 1000, call.checkpoint):
        what = [
            target,
            state and msg("that is {state}", state=state),
            text and (msg('with "{text}"', text=text) if target else msg('text "{text}"', text=text)),
            window and msg('window "{window}"', window=window),
        ]
        wanted = joined(", ", filter(None, what))
        if gone:
            message = msg(
                "after {timeout_ms} ms there is still {wanted}", timeout_ms=timeout_ms, wanted=wanted
            )
        else:
            message = msg("after {timeout_ms} ms there is no {wanted}", timeout_ms=timeout_ms, wanted=wanted)
        raise DeskhandError(Code.TIMEOUT, message + trouble, msg("ui_snapshot shows what is there"))
    if gone:
        return {}
    if isinstance(found := seen[0], Window):
        return {"window": window_facts(found)}
    return {"window": window_facts(found.window), "element": element_facts(call, [found])[0]}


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
        found = [element for window in windows for element in locator_of(call).matches(window, target)]
    else:
        found = [element for window in windows for element in desktop_of(call).look(window).walk()]

    def has_text(element: Element) -> bool:
        parts = element.walk() if target else [element]
        return not text or any(text.casefold() in f"{p.name}\n{p.value or ''}".casefold() for p in parts)

    is_there = selectors.is_in_reach if target and not is_ref(target) else lambda each: each.showing
    return [e for e in found if is_there(e) and has_text(e) and (not state or is_in(e, state))]
