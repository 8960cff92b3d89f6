"""Keeps each run's events in `state.db`, and adds up the tokens that they report."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from deskhand.audit import RunRecord
from deskhand.database import Database, Schema
from deskhand.envelope import to_json
from deskhand.events import (
    CommandOutput,
    Consulted,
    Event,
    Progress,
    ReasoningDelta,
    Replied,
    Resumed,
    Started,
    TextDelta,
    ToolCall,
)
from deskhand.i18n import outline, restore
from deskhand.redaction.keys import Masker
from deskhand.redaction.passwords import Passwords
from deskhand.system.liveness import start_time

SCHEMA = Schema(
    "events",
    (
        """
        CREATE TABLE events (
            id INTEGER PRIMARY KEY, run TEXT NOT NULL, at REAL NOT NULL, event TEXT NOT NULL
        );
        CREATE INDEX events_by_run ON events (run, id)
        """,
        # Version 1 held these fields only inside its sentences.
        """
        UPDATE events SET event = CASE
            WHEN text GLOB 'Your changes in run * were *'
                THEN json_set(event, '$.undone_run', substr(text, 21, instr(text, ' were ') - 21))
            WHEN text GLOB 'Not done yet.*' OR text GLOB 'Go on, or say again*' THEN event
            ELSE json_set(event, '$.bad_reply', json('true')) END
        FROM (SELECT id AS event_id, json_extract(event, '$.text') AS text FROM events)
        WHERE id = event_id AND json_extract(event, '$.type') = 'reminded';
        UPDATE events
        SET event = json_set(event, '$.exit_code', CAST(substr(json_extract(event, '$.text'), 11) AS INTEGER))
        WHERE json_extract(event, '$.tool') = 'execute_command'
            AND json_extract(event, '$.text') GLOB 'exit code *';
        UPDATE events SET event = json_set(
            event, '$.detail', json_extract(event, '$.check') || ': ' || json_extract(event, '$.detail')
        )
        WHERE json_extract(event, '$.type') = 'checked' AND NOT json_extract(event, '$.passed');
        UPDATE events SET event = json_set(event, '$.cut', json('true'))
        WHERE json_extract(event, '$.type') IN ('call_ended', 'job_ended', 'reminded')
            AND instr(json_extract(event, '$.text'), 'read_result(result="')
        """,
    ),
)

# These fields hold deskhand's own words, which must stay readable even if a password is one of them.
_STRUCTURE = {
    *("type", "run", "id", "previous", "undone_run"),
    *("outcome", "model", "model_entry", "planner", "plan", "source", "tool", "kind"),
}

_CLOCK_SLACK_SECONDS = 2  # a process's start time is known only roughly

_Maskable = TypeVar("_Maskable", Event, ToolCall)


class EventLog:
    """Stores events with their passwords hidden, and reads them back by run."""

    def __init__(self, database: Database, passwords: Passwords | None = None) -> None:
        database.require(SCHEMA)
        self._passwords = passwords or Passwords()
        self._database = database

    def add(self, event: Event) -> None:
        """Store an event, unless it is one that only a live view needs."""
        if not isinstance(event, TextDelta | ReasoningDelta | Progress | CommandOutput):
            stored = for_storing(event.as_dict(), self._passwords)
            if messages := outline(stored):
                stored["outline"] = messages
            values = (event.run, time.time(), to_json(stored))
            self._database.query("INSERT INTO events (run, at, event) VALUES (?, ?, ?)", values)

    def read(self, run: str) -> list[Event]:
        """Return a run's events in order."""
        return [event for _, _, event in self.timed(run)]

    def timed(self, run: str, after_id: int = 0) -> list[tuple[int, float, Event]]:
        """Return a run's events, each after its id and its time. Unknown types are left out."""
        kinds = {kind.type: kind for kind in Event.__subclasses__()}
        rows = self._database.query(
            "SELECT * FROM events WHERE run = ? AND id > ? ORDER BY id", (run, after_id)
        )
        stored = ((row["id"], row["at"], json.loads(row["event"])) for row in rows)
        return [(n, at, _from_stored(kinds[it["type"]], it)) for n, at, it in stored if it["type"] in kinds]

    def is_running(self, run: RunRecord) -> bool:
        """Tell whether a run is under way, as opposed to finished or left behind by a process that died."""
        if run.ended is not None or (started := start_time(run.pid)) is None:
            return False
        # After a crash, the id may have gone to another process. That one is younger than all the run did.
        started -= _CLOCK_SLACK_SECONDS
        resumed = (at for _, at, event in self.timed(run.id) if isinstance(event, Started | Resumed))
        return started <= run.started or started <= max(resumed, default=0)


def for_storing(event: dict[str, Any], passwords: Passwords) -> dict[str, Any]:
    """Hide the passwords in an event. A provider's signed reasoning cannot be edited, so it is dropped."""
    hidden = {name: it if name in _STRUCTURE else _hidden(name, it, passwords) for name, it in event.items()}
    if "opaque" in event and to_json(hidden["opaque"]) != to_json(event["opaque"]):
        hidden["opaque"] = {}
    return hidden


def _hidden(name: str, value: Any, passwords: Passwords) -> Any:
    if name == "calls":
        return [call | {"args": passwords.data(call["args"])} for call in value]
    return value if isinstance(value, int) else passwords.data(value)


def masked(part: _Maskable, masker: Masker) -> _Maskable:
    """Return an event or a call with keys masked. `opaque` stays, as a provider checks it byte for byte."""
    values = {f.name: masker.data(getattr(part, f.name)) for f in fields(part) if f.name != "opaque"}
    if isinstance(part, Replied):
        values["calls"] = tuple(masked(call, masker) for call in part.calls)
    elif isinstance(part, ToolCall):
        values["repairs"] = tuple(values["repairs"])
    return replace(part, **values)


def without_keys_in_reasoning(event: Event, masker: Masker) -> Event:
    """Drop a reply's reasoning if it holds a key. Masking it would break its signature."""
    if isinstance(event, Replied) and masker.data(event.opaque) != event.opaque:
        return replace(event, opaque={})
    return event


def _from_stored(kind: type[Event], values: dict[str, Any]) -> Event:
    values = restore(values, values.get("outline"))
    if kind is Replied:
        values["calls"] = tuple(
            ToolCall(**call | {"repairs": tuple(call.get("repairs", ()))}) for call in values["calls"]
        )
    return kind(**{field.name: values[field.name] for field in fields(kind) if field.name in values})


@dataclass
class Usage:
    """Counts one model's calls and tokens."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # of the input


def usage_by_model(events: Iterable[Event]) -> dict[str, Usage]:
    """Add up the calls and tokens of each model that these events name."""
    totals: dict[str, Usage] = {}
    for event in events:
        if isinstance(event, Replied | Consulted) and event.model:
            total = totals.setdefault(event.model, Usage())
            total.calls += 1
            total.input_tokens += event.input_tokens
            total.output_tokens += event.output_tokens
            total.cached_tokens += event.cached_tokens
    return totals
