"""Turns what a model streams into events, so that a key that arrives in pieces is masked as a whole."""

from deskhand import events
from deskhand.models.messages import Listener
from deskhand.redaction.keys import Masker

_Delta = type[events.TextDelta | events.ReasoningDelta]


class DeltaEmitter:
    """Emits one reply's text and reasoning. What may be the start of a key waits for the next piece."""

    def __init__(self, run: str, masker: Masker, emit: events.Emit) -> None:
        self.listener = Listener(
            text=lambda piece: self._add(events.TextDelta, piece),
            reasoning=lambda piece: self._add(events.ReasoningDelta, piece),
            notice=self._notice,
            progress=lambda done, total, message: emit(events.Progress(run, done, total, message)),
        )
        self._run = run
        self._masker = masker
        self._emit = emit
        self._kind: _Delta = events.TextDelta
        self._held = ""

    def flush(self) -> None:
        """Emit what is held back."""
        self._release(len(self._held))

    def _add(self, kind: _Delta, piece: str) -> None:
        if kind is not self._kind:
            self.flush()
            self._kind = kind
        self._held += piece
        self._release(self._masker.start_of_open_key(self._held))

    def _notice(self, text: str) -> None:
        self.flush()
        self._emit(events.Notice(self._run, text))

    def _release(self, end: int) -> None:
        ready, self._held = self._held[:end], self._held[end:]
        if ready:
            self._emit(self._kind(self._run, ready))
