import csv
import json
from dataclasses import dataclass

import pytest

from deskhand import Toolbox
from deskhand.desktop import action_context, windows
from fixtures.desktop import ROOT, Program, eventually

FORM = ROOT / "fixtures/apps/form_tk.py"
TITLE = "Tk form"


@dataclass
class Tk:
    """Calls tools on the Tk form, with real input allowed, and hears what the form prints."""

    box: Toolbox
    program: Program

    def __call__(self, verb, target=None, **args):
        aim = {"window": TITLE} | ({"target": target} if target else {})
        if verb not in ("snapshot", "get", "find", "is", "wait", "screenshot", "teach"):
            aim["foreground"] = True
        return self.box.invoke(f"ui_{verb}", aim | args)

    def said(self, kind):
        events = map(json.loads, self.program.output.split("\n")[:-1])
        return [event[kind] for event in events if kind in event]

    def hears(self, kind, count=1):
        eventually(lambda: len(self.said(kind)) >= count, f"{count} of {kind}", 20)
        return self.said(kind)

    def fill(self, path, rows, **args):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        given = {"window": TITLE, "data": str(path), "submit": "Save", "foreground": True}
        return self.box.invoke("fill_form", given | args)


@pytest.fixture
def tk(launch, box, monkeypatch):
    monkeypatch.setattr(windows, "START_UP_SECONDS", 0)  # Tk's tree will never come
    return lambda *options: Tk(box, launch(FORM, *options, title=TITLE))


@pytest.fixture
def impatient(monkeypatch):
    """For a target that OCR will never find."""
    monkeypatch.setattr(action_context, "READY_SECONDS", 0.1)
