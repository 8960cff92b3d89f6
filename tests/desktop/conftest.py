from dataclasses import dataclass

import pytest

from deskhand import Toolbox
from deskhand.desktop import action_context
from fixtures.desktop import ROOT, Program, eventually

CONTROLS = ROOT / "fixtures/apps/controls.py"
FORM = ROOT / "fixtures/apps/form.py"
TOOLKITS = ("gtk3", "gtk4", "qt")


@dataclass
class Ui:
    """Calls the `ui_` tools on one program's window, and hears what that program prints."""

    box: Toolbox
    program: Program
    window: str
    toolkit: str = ""

    def __post_init__(self):
        eventually(lambda: any(w["tree"] and w["title"] == self.window for w in self.windows()), "its tree")
        self._heard_before = len(self.program.output)

    def __call__(self, verb, target=None, **args):
        aim = {"target": target} if target else {}
        if not (target or "").startswith("@"):
            aim["window"] = self.window
        return self.box.invoke(f"ui_{verb}", aim | args)

    def windows(self):
        return self.box.invoke("ui_list_windows", {})["windows"]

    def ref(self, target):
        return self("get", target)["ref"]

    @property
    def heard(self):
        return self.program.output[self._heard_before :].splitlines()


@pytest.fixture(scope="module", params=TOOLKITS)
def controls(request, shared_desktop):
    with shared_desktop.program(CONTROLS, request.param, title=f"Controls {request.param}") as program:
        yield request.param, program


@pytest.fixture
def ui(controls, desktop, box):
    """The window of controls on each toolkit, kept open from test to test."""
    toolkit, program = controls
    return Ui(box, program, f"Controls {toolkit}", toolkit)


@pytest.fixture
def impatient(monkeypatch):
    """For a test of something that never comes, which would wait out the whole time."""
    monkeypatch.setattr(action_context, "READY_SECONDS", 0.1)
    monkeypatch.setattr(action_context, "READ_BACK_SECONDS", 0.1)


def by_default_on(*toolkits, fixture="controls"):
    """For what is mostly written once above the toolkits. The full suite runs it on the others too."""
    params = [each if each in toolkits else pytest.param(each, marks=pytest.mark.full) for each in TOOLKITS]
    return pytest.mark.parametrize(fixture, params, indirect=True)


def only_on(*toolkits):
    return pytest.mark.parametrize("controls", toolkits, indirect=True)
