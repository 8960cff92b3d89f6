"""Plays a malformed call to the real loop, and lets a model try once more."""

import tomllib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from deskhand import events
from deskhand.agent.task import run_task
from deskhand.assemble import open_gate
from deskhand.errors import DeskhandError
from deskhand.models.messages import Reply, ToolCall
from deskhand.models.roles import Choices, Roster
from deskhand.models.served import arguments

CORPUS = tomllib.loads(Path(__file__).with_name("malformed_calls.toml").read_text("utf-8"))
CASES = CORPUS["cases"]


@dataclass
class Played:
    ran: list  # the name and arguments of each call that succeeded
    told: str  # what the model heard after its first reply
    retried: bool


class _Player:
    name, base_url, context_tokens = "played", None, 8192

    def __init__(self, case, then, has_run):
        self.guided = bool(then and then.guided)
        self.told, self.retried = None, False
        self._case, self._then, self._has_run = case, then, has_run

    def reply(self, request, listener):
        if case := self._case:
            self._case = None
            calls = (ToolCall("", case["name"], arguments(case["arguments"])),) if "name" in case else ()
            return Reply(case.get("text", ""), calls, cut_off=case.get("cut_off", False))
        self.told = request.messages[-1].text
        self.retried = bool(self._then) and not self._has_run()
        return self._then.reply(request, listener) if self.retried else Reply("Done.")


def meant(case):
    goal = CORPUS["goals"][case["goal"]]
    return goal["name"], goal["args"]


def is_right(case, ran):
    """A model's own retry may end the text that it writes with a line break."""
    trimmed = [
        (name, args | ({"content": args["content"].removesuffix("\n")} if "content" in args else {}))
        for name, args in ran
    ]
    return trimmed == [meant(case)]


def play(case, workspace, then=None):
    for name, text in CORPUS["files"].items():
        (workspace / name).write_text(text)
    seen = []

    def ran():
        worked = {event.id for event in seen if isinstance(event, events.CallEnded) and event.outcome == "ok"}
        return [(it.tool, it.args) for it in seen if isinstance(it, events.CallStarted) and it.id in worked]

    player = _Player(case, then, ran)
    with open_gate(workspace, "auto", lambda question: question.tool == "delete_path") as gate:
        gate.resource(Roster).borrow(player)
        with suppress(DeskhandError):  # the limit on steps
            run_task(
                gate, "run", CORPUS["goals"][case["goal"]]["task"], None, Choices(max_steps=2), seen.append
            )
    return Played(ran(), player.told, player.retried)
