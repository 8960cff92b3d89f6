import os
import subprocess

import pytest

import deskhand
from deskhand.bootstrap import open_gate
from deskhand.desktop.platforms import clipboard
from deskhand.gate.run import Run
from fixtures.desktop import SYSTEM_PYTHON, eventually
from fixtures.errors import fails
from fixtures.probes import deny

COPY_A_PASSWORD = """
from PyQt5 import QtCore, QtWidgets
app, data = QtWidgets.QApplication([]), QtCore.QMimeData()
data.setText("hunter2")
data.setData("x-kde-passwordManagerHint", b"secret")
app.clipboard().setMimeData(data)
app.exec()
"""


def pasted(desktop, *options):
    return desktop.run("xclip", "-o", "-selection", "clipboard", *options)


def copy(desktop, content, kind="UTF8_STRING"):
    desktop.run("sh", "-c", "xclip -selection clipboard -t stale </dev/null >/dev/null 2>&1")
    eventually(lambda: "stale" in pasted(desktop, "-t", "TARGETS"), "the clipboard to change")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | desktop.env}
    subprocess.run(["xclip", "-selection", "clipboard", "-t", kind], input=content, **quiet)
    eventually(lambda: kind in pasted(desktop, "-t", "TARGETS"), "the clipboard to change")


def test_copied_text_outlives_the_command_and_pastes_into_a_program(desktop, cli, box, probe):
    assert cli("call", "ui_clipboard_set", {"text": "Zoë\n中文 😀"}).data["delivery"] == "verified"
    box.invoke("ui_press", {"keys": "ctrl+v", "window": "Probe", "foreground": True})
    assert probe.reads("Zoë\n中文 😀")
    box.invoke("ui_clipboard_clear", {})
    assert pasted(desktop) == ""
    assert box.invoke("ui_clipboard_get", {})["text"] == ""


@pytest.mark.full
def test_large_text_passes_both_ways(desktop, box):
    text = "".join(f"{number} é\n" for number in range(400_000))
    copy(desktop, text.encode())
    assert box.invoke("ui_clipboard_get", {})["text"] == text
    box.invoke("ui_clipboard_set", {"text": text + "end"})
    assert pasted(desktop) == text + "end"


@pytest.mark.full
def test_text_past_the_limit_is_refused_both_ways(desktop, box):
    copy(desktop, b"a" * (clipboard.MAX_BYTES + 1))
    with fails("LIMIT", "8 MB"):
        box.invoke("ui_clipboard_get", {})
    with fails("LIMIT", "8 MB"):
        box.invoke("ui_clipboard_set", {"text": "é" * (clipboard.MAX_BYTES // 2 + 1)})


def test_a_picture_is_not_read_as_text(desktop, box):
    copy(desktop, b"\x89PNG", "image/png")
    data = box.invoke("ui_clipboard_get", {})
    assert (data["text"], data["notes"]) == ("", ["the clipboard holds no text"])


def test_a_copied_password_is_not_read_out(desktop, box, launch):
    launch(SYSTEM_PYTHON, "-c", COPY_A_PASSWORD)
    eventually(lambda: pasted(desktop) == "hunter2", "the copy")
    with fails("DENIED", "password"):
        box.invoke("ui_clipboard_get", {})


def test_a_secret_can_be_pasted_but_not_read_out(desktop, workspace):
    with open_gate(workspace) as gate, Run(gate, "test") as run:
        run.invoke("ui_clipboard_set", {"text": "hunter2"}, secrets=("text",))
        assert pasted(desktop) == "hunter2"
        with fails("DENIED", "password"):
            run.invoke("ui_clipboard_get", {})


def test_text_copied_in_a_denied_app_is_not_read_out(box, home, probe):
    box.invoke("ui_press", {"keys": "h i ctrl+a ctrl+c", "window": "Probe", "foreground": True})
    assert box.invoke("ui_clipboard_get", {})["text"] == "hi"
    deny(home, app="probe")
    with fails("DENIED"):
        box.invoke("ui_clipboard_get", {})


@pytest.mark.parametrize("mode", ["read-only", "ask"])
@pytest.mark.parametrize(("verb", "args"), [("get", {}), ("set", {"text": "a"}), ("clear", {})])
def test_only_auto_mode_uses_the_clipboard_unasked(workspace, mode, verb, args):
    with deskhand.Toolbox(workspace, mode=mode) as box, fails("DENIED"):
        box.invoke(f"ui_clipboard_{verb}", args)
