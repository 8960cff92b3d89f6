"""Tries one spelling of a value in a field, where another can be tried next."""

from collections.abc import Callable

from deskhand.desktop import text_entry
from deskhand.desktop.acting import Acting
from deskhand.desktop.element import Delivery, Element
from deskhand.desktop.quirks import quirks_of
from deskhand.errors import Code, DeskhandError

LATE_ANSWER_SECONDS = 0.3  # for a program that rewrites a field, or complains, a moment after it is left


def answer_seconds(field: Element) -> float:
    """A toolkit has rewritten a field by the time it is left, but a web page's tree lags behind."""
    return LATE_ANSWER_SECONDS if quirks_of(field.window).web_fields else 0.0


def try_spelling(act: Acting, field: Element, text: str, holds: Callable[[], object]) -> Delivery | None:
    """Set the field and leave it. Returns None, without a long wait, if it does not hold the value then."""
    try:
        if text_entry.try_text(act, field, text) == "uncertain":
            return "uncertain"
    except DeskhandError as error:
        if error.code != Code.NOT_VERIFIED:
            raise
        return None  # the field would not be left with this text
    try:
        holds_it = act.holds(field, holds, answer_seconds(field))
    except DeskhandError as error:
        if error.code != Code.TIMEOUT:
            raise
        return "uncertain"
    # GTK 4 shows that a field is a password's only once there is text in it.
    if field.states & {"gone", "password"}:
        return "unverified"
    return "verified" if holds_it else None
