"""What can be said, before a call runs, about how far undo will cover it."""

from deskhand.gate.intent import Effect

_WARNINGS: dict[Effect | None, str] = {
    Effect.DESKTOP: "a desktop action cannot be undone",
    Effect.WEB: "a web request cannot be undone",
    Effect.EXTERNAL: "undo covers what this does to the workspace's files, and nothing else",
}


def warnings(effect: Effect | None) -> tuple[str, ...]:
    """Return what to tell a person who is asked about a call with this effect."""
    return (_WARNINGS[effect],) if effect in _WARNINGS else ()
