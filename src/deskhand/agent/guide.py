"""The instructions, tools and schemas of a small model's next step."""

from deskhand.agent import grounding
from deskhand.agent.history import History
from deskhand.agent.offer import Offer, find_tools
from deskhand.gate.presenting import UNTRUSTED_INSTRUCTION
from deskhand.gate.run import Run
from deskhand.models.messages import Request, ToolResult, UserMessage

_SYSTEM = f"You do the user's task on their computer by calling tools. {UNTRUSTED_INSTRUCTION}"


class Guide:
    def __init__(self, offer: Offer) -> None:
        self._offer = offer
        self._scenes: dict[str, str] = {}

    def frame(self, run: Run, history: History, room: int) -> Request:
        """The request, but for the history."""
        surroundings = grounding.look(run, "\n".join(order.text for order in history.orders))
        # The schemas follow what is there now. The text stays as it was, or the whole prompt is read again.
        scene = self._scenes.setdefault(run.id, run.gate.masker.text(surroundings.describe()))
        offered = self._offer.tools(room, guided=True)
        last = history.messages()[-1]
        allowed = None
        if not isinstance(
            last, ToolResult
        ):  # the first step; later ones may need what the task leaves unsaid
            surroundings = surroundings.as_named()
            if surroundings.named_windows:
                allowed = frozenset(t.name for t in offered if grounding.takes_window(t) or t is find_tools)
        error = last.text if isinstance(last, ToolResult) and last.failed else ""
        tools = tuple(form for tool in offered for form in grounding.grounded(tool, surroundings, error))
        return Request(_SYSTEM, (UserMessage(scene),), tools, allowed=allowed)
