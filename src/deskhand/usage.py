"""Counts each model's calls and tokens."""

from collections.abc import Iterable
from dataclasses import dataclass

from deskhand import events


@dataclass
class Usage:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # of the input


def by_model(happened: Iterable[events.Event]) -> dict[str, Usage]:
    totals: dict[str, Usage] = {}
    for event in happened:
        if isinstance(event, events.Replied | events.Consulted) and event.model:
            total = totals.setdefault(event.model, Usage())
            total.calls += 1
            total.input_tokens += event.input_tokens
            total.output_tokens += event.output_tokens
            total.cached_tokens += event.cached_tokens
    return totals
