"""Keeps each run's events in `state.db`."""

import json
import time
from dataclasses import fields, replace
from typing import Any, TypeVar

from deskhand.envelope import to_json
from deskhand.events import Event, Progress, Replied, TextDelta, ToolCall
from deskhand.masking import Masker
from deskhand.state import Schema, State

SCHEMA = Schema(
    "events",
    (
        """
        CREATE TABLE events (
            id INTEGER PRIMARY KEY, run TEXT NOT NULL, at REAL NOT NULL, event TEXT NOT NULL
        );
        CREATE INDEX events_by_run ON events (run, id)
        """,
    ),
)

Part = TypeVar("Part", Event, ToolCall)


class EventLog:
    def __init__(self, state: State) -> None:
        state.require(SCHEMA)
        self._state = state

    def add(self, event: Event) -> None:
        if not isinstance(event, TextDelta | Progress):
            values = (event.run, time.time(), to_json(event.as_dict()))
            self._state.query("INSERT INTO events (run, at, event) VALUES (?, ?, ?)", values)

    def read(self, run: str) -> list[Event]:
        return [event for _, _, event in self.timed(run)]

    def timed(self, run: str, after_id: int = 0) -> list[tuple[int, float, Event]]:
        """Each event with its id and its time."""
        kinds = {kind.type: kind for kind in Event.__subclasses__()}
        rows = self._state.query("SELECT * FROM events WHERE run = ? AND id > ? ORDER BY id", (run, after_id))
        stored = ((row["id"], row["at"], json.loads(row["event"])) for row in rows)
        return [(n, at, _event(kinds[it["type"]], it)) for n, at, it in stored if it["type"] in kinds]


def masked(part: Part, masker: Masker) -> Part:
    """With keys blanked. What is opaque is left alone, as a provider checks it byte for byte."""
    values = {f.name: masker.data(getattr(part, f.name)) for f in fields(part) if f.name != "opaque"}
    if isinstance(part, Replied):
        values["calls"] = tuple(masked(call, masker) for call in part.calls)
    elif isinstance(part, ToolCall):
        values["repairs"] = tuple(values["repairs"])
    return replace(part, **values)


def _event(kind: type[Event], values: dict[str, Any]) -> Event:
    if kind is Replied:
        values["calls"] = tuple(
            ToolCall(**call | {"repairs": tuple(call.get("repairs", ()))}) for call in values["calls"]
        )
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})
