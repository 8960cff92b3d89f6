"""Puts into words the events that are neither a reply nor a call, for every view and for reports."""

from dataclasses import dataclass
from typing import Any

from deskhand import events
from deskhand.gate.tool import unwrap_untrusted
from deskhand.i18n import edited, joined, msg, translate

_TODO_MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]", "cancelled": "[-]"}


@dataclass(frozen=True)
class EventText:
    """Holds an event as a label and a text."""

    label: str
    text: str = ""
    intervention: bool = False  # a person or deskhand changed the run's course

    def __str__(self) -> str:
        if "\n" in self.text:
            return msg("{label}:", label=self.label) + "\n" + self.text
        return msg("{subject}: {detail}", subject=self.label, detail=self.text) if self.text else self.label


def describe_event(event: events.Event) -> EventText | None:  # noqa: C901
    """Return an event in words, or None for one that the views show in their own way."""
    match event:
        case events.Resumed():
            return EventText(
                msg("You corrected it") if event.correction else msg("You had it go on"),
                event.correction,
                True,
            )
        case events.Attached():
            return EventText(msg("You attached") if event.kind == "file" else msg("You ran"), event.name)
        case events.Rewound():
            return EventText(
                msg("You took back the rewind") if event.is_redone else msg("You rewound the chat"), "", True
            )
        case events.Asked():
            return EventText(msg("The model asked"), event.question)
        case events.Answered():
            return EventText(
                msg("You answered"),
                msg("{answer} (asked: {question})", answer=event.answer, question=event.question),
                True,
            )
        case events.Declined():
            return EventText(msg("You declined the plan"), event.reason, True)
        case events.Briefed():
            label = msg("You approved the plan") if event.source == "approval" else msg("The brief")
            return EventText(label, plan_in_words(event.brief), event.source == "approval")
        case events.Checked(passed=True):
            return EventText(msg("Check passed"), event.check)
        case events.Checked():
            return EventText(msg("Check failed"), event.detail, True)
        case events.ChecksRevised() if event.dropped or event.added:
            lines = [msg("No longer checked: {value}", value=it) for it in event.dropped]
            lines += [msg("Now checked: {value}", value=it) for it in event.added]
            return EventText(msg("The checks follow your correction"), joined("\n", lines), True)
        case events.TodosUpdated():
            lines = [
                f"{_TODO_MARKS[todo['status']]} {' '.join(todo['text'].split())}" for todo in event.todos
            ]
            return EventText(msg("To do"), joined("\n", lines) or msg("nothing"))
        case events.HelperStarted():
            return EventText(msg("A helper looks into"), event.question)
        case events.HelperEnded(outcome="ok"):
            return EventText(msg("The helper has answered"))
        case events.HelperEnded():
            return EventText(msg("The helper failed"), unwrap_untrusted(event.text)[0])
        case events.Escalated():
            return EventText(
                msg("{model} planned again", model=event.model)
                if event.replan
                else msg("{model} took over", model=event.model),
                event.reason,
                True,
            )
        case events.Notice():
            return EventText(msg("Note"), event.text)
        case events.Reminded():
            return EventText(msg("The model was told"), event.text, True)
        case events.Compacted():
            return EventText(
                msg("History shortened"),
                msg(
                    "about {tokens_before:,} tokens to {tokens_after:,}",
                    tokens_before=event.tokens_before,
                    tokens_after=event.tokens_after,
                ),
            )
        case events.ItemStarted():
            return EventText(
                msg("Item {number} of {total}", number=event.number, total=event.total), event.item
            )
        case events.ItemEnded() if event.outcome != "ok":
            return EventText(
                msg("Item failed"), msg("{subject}: {detail}", subject=event.item, detail=event.text)
            )
    return None


def plan_in_words(brief: dict[str, Any]) -> str:
    """Describe the brief that an event carries."""
    from deskhand.agent.plans import Brief

    return Brief.model_validate(brief).describe()


def result_lines(event: events.CallEnded) -> list[str]:
    """Return a call's result as lines for a person, without the marks that only a model needs."""
    return _tidy(translate(unwrap_untrusted(event.text)[0])).split("\n")


def result_for_report(event: events.CallEnded) -> str:
    """Return those lines as one text that is yet to be translated, since a report is also JSON."""
    return edited(unwrap_untrusted(event.text)[0], _tidy)


def _tidy(text: str) -> str:
    return joined("\n", (line.rstrip() for line in text.rstrip().split("\n")))
