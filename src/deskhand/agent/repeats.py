"""Keeps a model that has lost its place, after a stop, from making a change for the second time."""

import json
from typing import Any

from deskhand import events
from deskhand.errors import Code
from deskhand.gate.intent import Effect
from deskhand.gate.run import Run

_ALREADY = (
    "CONFLICT: this very call was made before the run stopped, and worked, so it was not made again. "
    "Go on with what is left. If you do mean to do it twice, call it once more."
)


class Repeats:
    def __init__(self, run: Run, happened: list[events.Event]) -> None:
        self._run = run
        self._done: set[str] = set()
        own = [event for event in happened if event.run == run.id]
        calls = {event.id: event for event in own if isinstance(event, events.CallStarted)}
        effects = {call.step: call.effect for call in run.gate.record.calls(run.id) if call.parent is None}
        for ended in (event for event in own if isinstance(event, events.CallEnded)):
            if ended.outcome == "ok" and ended.step and self._changed(ended.step, effects.get(ended.step)):
                self._done.add(_key(calls[ended.id].tool, calls[ended.id].args))

    def refusal(self, call: events.ToolCall) -> list[events.Event]:
        """The events that stand in for the call, if it is one of those; each is refused only once."""
        if (key := _key(call.name, call.args)) not in self._done:
            return []
        self._done.remove(key)
        return [
            events.CallStarted(self._run.id, call.id, call.name, call.args),
            events.CallEnded(self._run.id, call.id, call.name, Code.CONFLICT, _ALREADY),
        ]

    def _changed(self, step: int, effect: str | None) -> bool:
        logged = self._run.gate.journal.log.of_run(self._run.id, step)
        if logged or effect == Effect.COMMAND:
            return bool(logged) and not any(it.undone for it in logged)
        return effect not in (Effect.READ, Effect.WEB)


def _key(tool: str, args: Any) -> str:
    return json.dumps([tool, args], sort_keys=True)
