"""Puts into words the events that are neither a reply nor a call, for every view and for reports."""

from dataclasses import dataclass
from typing import Any

from deskhand import events
from deskhand.gate.tool import unwrap_untrusted
from deskhand.i18n import translate

_TODO_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]", "cancelled": "[-]"}


@dataclass(frozen=True)
class EventText:
    """Holds an event as a label and a text."""

    label: str
    text: str = ""
    intervention: bool = False  # a person or deskhand changed the run's course

    def __str__(self) -> str:
        gap = "\n" if "\n" in self.text else " "
        return f"{self.label}:{gap}{self.text}" if self.text else self.label


def describe_event(event: events.Event) -> EventText | None:  # noqa: C901
    """Return an event in words, or None for one that the views show in their own way."""
    match event:
        case events.Resumed():
            return EventText(
                "You corrected it" if event.correction else "You had it go on", event.correction, True
            )
        case events.Attached():
            return EventText("You attached" if event.kind == "file" else "You ran", event.name)
        case events.Rewound():
            return EventText(
                "You took back the rewind" if event.is_redone else "You rewound the chat", "", True
            )
        case events.Asked():
            return EventText("The model asked", event.question)
        case events.Answered():
            return EventText("You answered", f"{event.answer} (asked: {event.question})", True)
        case events.Declined():
            return EventText("You declined the plan", event.reason, True)
        case events.Briefed():
            label = "You approved the plan" if event.source == "approval" else "The brief"
            return EventText(label, plan_in_words(event.brief), event.source == "approval")
        case events.Checked(passed=True):
            return EventText("Check passed", event.check)
        case events.Checked():
            return EventText("Check failed", event.detail, True)
        case events.ChecksRevised() if event.dropped or event.added:
            lines = [f"No longer checked: {it}" for it in event.dropped]
            lines += [f"Now checked: {it}" for it in event.added]
            return EventText("The checks follow your correction", "\n".join(lines), True)
        case events.TodosUpdated():
            lines = [
                f"{_TODO_MARKS[todo['status']]} {' '.join(todo['text'].split())}" for todo in event.todos
            ]
            return EventText("To do", "\n".join(lines) or "nothing")
        case events.HelperStarted():
            return EventText("A helper looks into", event.question)
        case events.HelperEnded(outcome="ok"):
            return EventText("The helper has answered")
        case events.HelperEnded():
            return EventText("The helper failed", unwrap_untrusted(event.text)[0])
        case events.Escalated():
            return EventText(
                f"{event.model} {'planned again' if event.replan else 'took over'}", event.reason, True
            )
        case events.Notice():
            return EventText("Note", event.text)
        case events.Reminded():
            return EventText("The model was told", event.text, True)
        case events.Compacted():
            return EventText(
                "History shortened", f"about {event.tokens_before:,} tokens to {event.tokens_after:,}"
            )
        case events.ItemStarted():
            return EventText(f"Item {event.number} of {event.total}", event.item)
        case events.ItemEnded() if event.outcome != "ok":
            return EventText("Item failed", f"{event.item}: {event.text}")
    return None


def plan_in_words(brief: dict[str, Any]) -> str:
    """Describe the brief that an event carries."""
    from deskhand.agent.plans import Brief

    return Brief.model_validate(brief).describe()


def result_lines(event: events.CallEnded) -> list[str]:
    """Return the lines of a call's result, without the marks that only a model needs."""
    text, _ = unwrap_untrusted(translate(event.text))
    return [line.rstrip() for line in text.rstrip().split("\n")]
