"""Holds the steps that every action shares: wait until it can be taken, send it, and read the result back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from deskhand.desktop import snapshot
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.edit_session import EditSession
from deskhand.desktop.element import Delivery, Element, Window
from deskhand.desktop.geometry import Point
from deskhand.desktop.input import InputSession
from deskhand.desktop.protocols import Action, ActionOutcome, MouseButton
from deskhand.desktop.quirks import element_quirks
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, ToolArgument, suppress_codes
from deskhand.i18n import msg

READY_SECONDS = 5.0
READ_BACK_SECONDS = 2.0
FOREGROUND = ToolArgument("foreground", True)
FOREGROUND_HINT = msg("pass {foreground} to use the real mouse and keyboard", foreground=FOREGROUND)


class ElementActions(Protocol):
    """Takes the steps that differ between an element of a tree and one that is only seen."""

    def ready(self, element: Element) -> None:
        """Wait until the element can be acted on, or raise the reason why it cannot."""

    def click_point(self, element: Element) -> Point:
        """Return the screen point at which a real click reaches the element."""

    def focus(self, element: Element) -> Delivery:
        """Give the element the keyboard focus."""

    def set_value(self, field: Element, text: str, *, leave: bool | None) -> Delivery:
        """Replace what the field holds, and read it back."""

    def set_spelling(self, box: Element, spellings: Sequence[str], holds: Callable[[], bool]) -> Delivery:
        """Enter one of a value's spellings, listed likeliest first. `holds` says whether the box took it."""

    def type(self, field: Element, text: str) -> Delivery:
        """Add text to what the field holds."""

    def choose(self, combo: Element, value: str) -> Delivery:
        """Choose the option of a combo box that has this name."""


@dataclass
class ActionContext(ABC):
    """Holds what an action may use, and gives it the steps to wait, send and verify."""

    desktop: Desktop
    foreground: bool = False  # the real mouse and keyboard may be used
    checkpoint: Callable[[], None] = lambda: None

    @abstractmethod
    def actions_for(self, element: Element) -> ElementActions:
        """Return the actions that suit the way in which the element was found."""

    def editing(self) -> AbstractContextManager[EditSession]:
        """Open an edit session, which keeps a borrowed focus over many edits and then gives it back."""
        return self.desktop.editing.session()

    def wait_for(self, element: Element, test: Callable[[], object], seconds: float | None = None) -> bool:
        """Refresh the element until the test comes true. Returns False if it never does, or is gone."""

        def settled() -> object:
            self.desktop.editing.check()
            self.desktop.refresh([element])
            if "gone" in element.states:
                return not element_quirks(element).vanishes_on_redraw
            return test()

        seconds = READ_BACK_SECONDS if seconds is None else seconds
        return bool(until(settled, seconds, self.checkpoint)) and "gone" not in element.states

    def ready(self, element: Element) -> None:
        """Wait until the element can be acted on. This is the auto-wait before every action."""
        self.actions_for(element).ready(element)

    def read_back(
        self, element: Element, test: Callable[[], object], seconds: float | None = None
    ) -> bool | None:
        """Wait as `wait_for` does, after an action. Returns None if the program does not answer."""
        with suppress_codes(Code.TIMEOUT):
            return self.wait_for(element, test, seconds)
        return None

    def send(
        self,
        element: Element,
        action: Action,
        value: str | float = "",
        otherwise: Callable[[InputSession], None] | None = None,
    ) -> ActionOutcome:
        """Send an action through the element's backend or, if that declines, `otherwise` as real input."""
        self.desktop.editing.refocus = None  # the work has moved on from the field that was left
        outcome = self.desktop.backend_for(element).act(element, action, value)
        if outcome is ActionOutcome.UNAVAILABLE and otherwise:
            why = msg("{element} does not take this through its program's tree", element=element)
            with self.real_input(element.window, why) as session:
                otherwise(session)
            return ActionOutcome.DONE
        return outcome

    def real_input(self, window: Window, why: str) -> AbstractContextManager[InputSession]:
        """Open an input session for a window. `why` is the error's message if real input is not allowed."""
        self.require_foreground(why)
        return self.desktop.real_input(window, self.checkpoint)

    def require_foreground(self, why: str) -> None:
        """Raise NEEDS_FOREGROUND, with this reason, unless real input is allowed."""
        if not self.foreground:
            raise DeskhandError(Code.NEEDS_FOREGROUND, why, FOREGROUND_HINT, arguments=(FOREGROUND,))

    def mouse_click(
        self, session: InputSession, element: Element, button: MouseButton = "left", count: int = 1
    ) -> None:
        """Click the element with the real mouse."""
        session.click(*self.actions_for(element).click_point(element), button=button, count=count)

    def verify(
        self, element: Element, outcome: ActionOutcome, test: Callable[[], object], meant: str
    ) -> Delivery:
        """Read the element back until the test holds, or raise NOT_VERIFIED with what was `meant`."""
        holds = None if outcome is ActionOutcome.SILENT else self.read_back(element, test)
        if holds is None:
            return "uncertain"
        if holds:
            return "verified"
        if "gone" in element.states:
            return "unverified"
        message = msg(
            "it should be {meant}, but reads back as {element}",
            meant=meant,
            element=snapshot.describe(element),
        )
        hint = msg("the program refused it or changed it; look at the window")
        raise DeskhandError(Code.NOT_VERIFIED, message, hint, {"value": element.value})


def unchecked_delivery(outcome: ActionOutcome) -> Delivery:
    """Return the delivery of an action that leaves nothing to read back."""
    return "uncertain" if outcome is ActionOutcome.SILENT else "unverified"


def unsupported(element: Element, what: str, hint: str) -> DeskhandError:
    """Make the error for an action that does not suit this element."""
    return DeskhandError(Code.UNSUPPORTED, msg("{element} {fault}", element=element, fault=what), hint)


def focus_needs_a_click(element: Element) -> DeskhandError:
    """Make the error for an element that could be focused only by a click, which would also press it."""
    return unsupported(
        element, msg("can get the focus only by being clicked"), msg("use ui_click, or press Tab")
    )
