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
        kinds = {kind.type: kind for kind in Event.__subclasses__()}
        rows = self._state.query("SELECT event FROM events WHERE run = ? ORDER BY id", (run,))
        stored = (json.loads(row["event"]) for row in rows)
        return [_event(kinds[values["type"]], values) for values in stored if values["type"] in kinds]


def masked(part: Part, masker: Masker) -> Part:
    """With keys blanked. What is opaque is left alone, as a provider checks it byte for byte."""
    values = {f.name: masker.data(getattr(part, f.name)) for f in fields(part) if f.name != "opaque"}
    if isinstance(part, Replied):
        values["calls"] = tuple(masked(call, masker) for call in part.calls)
    return replace(part, **values)


def _event(kind: type[Event], values: dict[str, Any]) -> Event:
    if kind is Replied:
        values["calls"] = tuple(ToolCall(**call) for call in values["calls"])
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})
