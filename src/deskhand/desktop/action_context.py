"""The steps that every action shares: wait until it can be taken, send it, and read the result back."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from deskhand.desktop import snapshot
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.edit_session import EditSession
from deskhand.desktop.element import Delivery, Element, Window
from deskhand.desktop.input import InputSession
from deskhand.desktop.locator import stale_ref
from deskhand.desktop.protocols import Action, ActionOutcome, MouseButton
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError

READY_SECONDS = 5.0
READ_BACK_SECONDS = 2.0


class ActionContext:
    def __init__(
        self, desktop: Desktop, foreground: bool = False, checkpoint: Callable[[], None] = lambda: None
    ) -> None:
        self.desktop = desktop
        self.foreground = foreground
        self.checkpoint = checkpoint

    def editing(self) -> AbstractContextManager[EditSession]:
        """Keeps a borrowed focus over many edits, and gives it back at the outermost exit."""
        return self.desktop.editing.session()

    def wait_for(self, element: Element, test: Callable[[], object], seconds: float | None = None) -> bool:
        """Whether the test comes true of the element, which is kept up to date meanwhile."""

        def settled() -> object:
            self.desktop.editing.check()
            self.desktop.refresh([element])
            # What is only seen may be missing for a moment, while it is drawn anew.
            return not element.is_seen if "gone" in element.states else test()

        seconds = READ_BACK_SECONDS if seconds is None else seconds
        return bool(until(settled, seconds, self.checkpoint)) and "gone" not in element.states

    def ready(self, element: Element) -> None:
        if self.wait_for(element, lambda: "disabled" not in element.states, READY_SECONDS):
            return
        if "gone" in element.states:
            raise stale_ref(f"{element} is gone")
        message = f"{element} stayed disabled for {READY_SECONDS:g} s, so nothing was done"
        raise DeskhandError(Code.TIMEOUT, message, "do first what enables it", {"disabled": True})

    def send(
        self,
        element: Element,
        action: Action,
        value: str | float = "",
        otherwise: Callable[[InputSession], None] | None = None,
    ) -> ActionOutcome:
        """Through the tree if that can be done, and `otherwise` with real input."""
        self.desktop.editing.refocus = None  # the work has moved on from the field that was left
        outcome = (
            ActionOutcome.UNAVAILABLE if element.is_seen else self.desktop.backend.act(element, action, value)
        )
        if outcome is ActionOutcome.UNAVAILABLE and otherwise:
            with self.real_input(
                element.window, f"{element} does not take this through its program's tree"
            ) as session:
                otherwise(session)
            return ActionOutcome.DONE
        return outcome

    def real_input(self, window: Window, why: str) -> AbstractContextManager[InputSession]:
        self.require_foreground(why)
        return self.desktop.real_input(window, self.checkpoint)

    def require_foreground(self, why: str) -> None:
        if not self.foreground:
            hint = "pass foreground=true to use the real mouse and keyboard"
            raise DeskhandError(Code.NEEDS_FOREGROUND, why, hint)

    def mouse_click(
        self, session: InputSession, element: Element, button: MouseButton = "left", count: int = 1
    ) -> None:
        session.click(*self.desktop.screen_box(element).center, button=button, count=count)

    def verify(
        self, element: Element, outcome: ActionOutcome, test: Callable[[], object], meant: str
    ) -> Delivery:
        if outcome is ActionOutcome.SILENT:
            return "uncertain"
        try:
            if self.wait_for(element, test):
                return "verified"
        except DeskhandError as error:
            if error.code != Code.TIMEOUT:
                raise
            return "uncertain"
        if "gone" in element.states:
            return "unverified"
        message = f"it should be {meant}, but reads back as {snapshot.describe(element)}"
        hint = "the program refused it or changed it; look at the window"
        raise DeskhandError(Code.NOT_VERIFIED, message, hint, {"value": element.value})


def unchecked_delivery(outcome: ActionOutcome) -> Delivery:
    """The delivery of an action that leaves nothing to read back."""
    return "uncertain" if outcome is ActionOutcome.SILENT else "unverified"


def unsupported(element: Element, what: str, hint: str) -> DeskhandError:
    return DeskhandError(Code.UNSUPPORTED, f"{element} {what}", hint)
