"""Programs that print the input they get, so that a test checks what arrived and not what was sent."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.desktop.fixtures import eventually

APPS = Path(__file__).parent / "apps"
CJK = "".join(chr(0x4E00 + 37 * number) for number in range(200)) + "😀"
LAYOUT_TRAPS = "aqzwy@/# AQZWY^`~|\\{é€ßñ"
GREEN = (0, 200, 0)


class Probe:
    def __init__(self, program):
        self.program = program
        self._skipped = 0

    def events(self, *kinds):
        lines = self.program.output.split("\n")[self._skipped : -1]
        return [event for event in map(json.loads, lines) if event["event"] in kinds]

    def wait(self, kind, count=1):
        eventually(lambda: len(self.events(kind)) >= count, f"{count} {kind} events")
        return self.events(kind)

    def forget(self):
        self._skipped = self.program.output.count("\n")

    @property
    def text(self):
        return next((event["text"] for event in reversed(self.events("text"))), "")

    @property
    def keys_down(self):
        down = set()
        for event in self.events("key-down", "key-up"):
            (down.add if event["event"] == "key-down" else down.discard)(event["key"].lower())
        return down

    def reads(self, text):
        eventually(lambda: len(self.text) >= len(text), "all the text")
        return self.text == text


@contextmanager
def probe_on(desktop, title="Probe", app="probe", script="probe.py", env=None):
    on_x11 = "DISPLAY" in desktop.env
    with desktop.program(
        APPS / script, title, app, title=f"^{title}$" if on_x11 else None, env=env
    ) as program:
        yield Probe(program)


def deny(home, **subject):
    lines = "".join(f'{name} = "{value}"\n' for name, value in subject.items())
    (home / "policy.toml").write_text(f'[[rule]]\naction = "deny"\n{lines}')
