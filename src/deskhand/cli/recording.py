"""The terminal's side of `flow record`."""

import signal
import sys
from contextlib import suppress

from deskhand.automation.recorder.interpreter import RecordedAction, RecordedEdit
from deskhand.automation.recorder.script import RecordedFlow
from deskhand.automation.recorder.session import Recorder
from deskhand.cli import output
from deskhand.errors import Code, DeskhandError
from deskhand.gate.run import Run
from deskhand.tools.desktop.targets import open_desktop

# A suspended recorder would hold the next click for ever, so Ctrl+Z ends it too.
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGTSTP", "SIGBREAK")
_ENDINGS = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]


def record(run: Run, name: str) -> RecordedFlow:
    desktop = run.gate.resource(open_desktop)
    window = desktop.window(name)
    run.invoke("ui_find", {"window": window.id, "role": "window"})  # the policy may guard its app
    recorder = Recorder(desktop, window)
    shown = 0

    def show(actions: list[RecordedAction], *, ended: bool = False) -> None:
        """A field that is still being typed in waits for its turn."""
        nonlocal shown
        settled = len(actions) - (bool(actions) and isinstance(actions[-1], RecordedEdit) and not ended)
        for action in actions[shown:settled]:
            _say(f"  {action}")
        shown = max(shown, settled)

    handlers = [signal.signal(number, lambda *_: recorder.stop()) for number in _ENDINGS]
    try:
        started = f"Recording {window.app}, and no other program. Ctrl+C or the red strip stops it."
        recording = recorder.record(lambda: _say(started), show)
    finally:
        for number, handler in zip(_ENDINGS, handlers, strict=True):
            signal.signal(number, handler)
    show(recording.actions, ended=True)
    script = RecordedFlow(recording)
    if not script.steps:
        raise DeskhandError(Code.NOT_FOUND, f"nothing was done in {window.app}", "no file was written")
    return script


def _say(line: str) -> None:
    with suppress(OSError):  # the recording outlasts its terminal
        print(output.printable(line), file=sys.stderr, flush=True)
