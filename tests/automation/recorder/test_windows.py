"""Recording on Windows, through low-level hooks. On Linux the last test runs the first under Wine."""

import csv
import re
import sys

import pytest
import yaml

from fixtures.desktop import eventually
from tests.automation.person import recording
from tests.desktop.platforms.windows.conftest import start as start
from tests.test_under_wine import programs as programs
from tests.test_under_wine import wine as wine

pytestmark = pytest.mark.full


@pytest.mark.skipif(sys.platform != "win32", reason="for Windows")
@pytest.mark.parametrize("labels", ["linked", "painted"])
def test_an_old_form_is_recorded_and_replays_new_rows_after_a_restart(start, box, workspace, labels):
    import win32api

    orders = start("orders", "unicode64", labels)

    def clicks_at(x, y):
        """Not by deskhand, which would take a move that the hook delays for a person's."""
        win32api.SetCursorPos((x, y))
        for event in (0x2, 0x4):
            win32api.mouse_event(event, 0, 0)

    def does(verb, target=None, **args):
        """A hook holds input only briefly, so on a busy machine this person waits for the recorder."""
        if verb == "mouse_click":
            area = orders("screenshot", target)["area"]
            clicks_at(area["x"] + area["width"] // 2, area["y"] + area["height"] // 2)
        else:
            orders(verb, foreground=True, **args)
        looks = recorder.log.read_text().count("saw ")
        eventually(lambda: recorder.log.read_text().count("saw ") > looks + 2, "the recorder")

    with recording(workspace, "Orders") as recorder:
        does("mouse_click", orders("find", role="textbox")["matches"][0]["ref"])
        for text in ("A-1", "Acme Ltd", "Tea", "2"):
            does("type", text=text)
            does("press", keys="Tab")
        does("press", keys="Down Down Down")
        does("mouse_click", "checkbox:Urgent")
        does("mouse_click", "button:Save")
        clicks_at(win32api.GetSystemMetrics(0) // 2, 10)
        assert recorder.wait(60) == 0
    assert orders.said == [["A-1", "Acme Ltd", "Tea", "2", "France", "yes"]]
    flow = yaml.safe_load((workspace / "flow.yaml").read_text())
    assert list(flow["defaults"].values()) == orders.said[0]
    assert ("order_no" in flow["defaults"]) == (labels == "linked")
    assert flow["steps"][-1]["ui_click"] == {"window": "Orders", "target": "button:Save"}

    orders.end()
    eventually(lambda: not orders.window())
    orders = start("orders", "unicode64", labels)
    rows = [["007", "北京星河", "Lamp", "3", "China", "no"], ["8", "Müller", "Oil", "1", "Japan", "yes"]]
    with (workspace / "rows.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([list(flow["defaults"]), *rows])
    box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv"})
    assert orders.said == rows


@pytest.mark.skipif(sys.platform != "linux", reason="Wine is for Linux")
@pytest.mark.timeout(3600)  # the first run installs Wine
@pytest.mark.parametrize("labels", ["linked", "painted"])
def test_under_wine(wine, labels):
    """Each in a Windows of its own: in a shared one, the second case's window is black in every capture."""
    options = ("-q", "--tb=short", "-p", "no:cacheprovider", "-k", f"{labels} and not under_wine")
    output = wine("-m", "pytest", "tests/automation/recorder/test_windows.py", *options)
    assert re.search(r"^\d+ passed", output, re.MULTILINE), output
