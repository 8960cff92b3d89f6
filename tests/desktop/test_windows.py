"""Finding, starting and closing programs, and those that are frozen, guarded or have no tree."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest

from deskhand import Toolbox
from fixtures.desktop import SYSTEM_PYTHON, eventually
from fixtures.errors import fails
from tests.desktop.conftest import CONTROLS, FORM, Ui, only_on
from tests.desktop.platforms.programs import running

on_gtk3 = only_on("gtk3")


@pytest.fixture
def open_form(launch):
    def opened(title, **options):
        return launch(FORM, "gtk3", "--out", os.devnull, "--title", title, title=title, **options)

    return opened


def test_with_no_desktop_the_error_says_so_and_other_tools_work(box):
    with fails("UNSUPPORTED", "no desktop"):
        box.invoke("ui_snapshot", {"window": "Orders"})
    assert box.invoke("ui_status", {})["tree"].startswith("none")
    box.invoke("write_file", {"path": "a.txt", "content": "still works"})
    assert box.invoke("read_file", {"path": "a.txt"})["text"] == "still works"


@on_gtk3
def test_a_window_goes_by_id_title_app_or_part_of_a_title(ui, open_form):
    Ui(ui.box, open_form("Controls gtk3 copy"), "Controls gtk3 copy")
    mine = next(window for window in ui.windows() if window["title"] == ui.window)
    assert (mine["app"], mine["pid"]) == ("controls-gtk3", ui.program.pid)
    for name in (mine["id"], "Controls gtk3", "controls-gtk3"):
        assert '"Add one"' in ui("snapshot", window=name)["text"]
    assert '"Customer"' in ui("snapshot", window="COPY")["text"]
    with fails("AMBIGUOUS_TARGET", mine["id"]):
        ui("snapshot", window="Controls")
    with fails("NOT_FOUND", "ui_list_windows"):
        ui("snapshot", window="Nowhere")
    assert ui.box.invoke("ui_get", {"target": "button:Add one"})["ref"] == ui.ref("button:Add one")
    assert {"controls-gtk3", "form-gtk3"} <= {
        app["name"] for app in ui.box.invoke("ui_list_apps", {})["apps"]
    }


@on_gtk3
def test_a_ref_is_good_in_another_process(ui, cli):
    assert cli("call", "ui_click", {"target": ui.ref("button:Item 1")}).data["delivery"] == "unverified"
    assert ui.heard == ["clicked Item 1"]


@on_gtk3
@pytest.mark.parametrize("ref", ["@", "@nothing", "@é", "@" + "z" * 99])
def test_a_made_up_ref_is_stale(ui, ref):
    with fails("STALE_REF"):
        ui("click", ref)


@on_gtk3
def test_a_skeleton_is_drilled_into_by_root(ui):
    skeleton = ui("snapshot", skeleton=True)["text"]
    assert "Person 1" not in skeleton
    line = next(line for line in skeleton.splitlines() if "inside)" in line)
    part = ui("snapshot", root=line.split()[1])["text"]
    assert "Person 1" in part
    assert "Add one" not in part


@on_gtk3
def test_a_snapshot_keeps_to_its_budget_and_says_what_is_left(ui):
    cut = ui("snapshot", max_chars=300)
    assert len(cut["text"]) <= 300
    assert cut["truncated"]
    assert "more in @" in cut["text"]
    assert 'label "Count' not in ui("snapshot", interactive=True)["text"]


@pytest.mark.parametrize("controls", ["gtk3", pytest.param("gtk4", marks=pytest.mark.full)], indirect=True)
def test_a_section_expands_and_collapses(ui):
    assert ui("expand", "button:Advanced")["delivery"] == "verified"
    ui("click", "button:Reset")
    assert ui.heard == ["clicked Reset"]
    ui("collapse", "button:Advanced")
    ui("wait", "button:Reset", gone=True)


@on_gtk3
def test_wait_returns_when_a_state_comes_and_times_out_when_it_does_not(ui):
    with fails("TIMEOUT", "button:Late"):
        ui("wait", "button:Late", state="enabled", timeout_ms=50)
    ui("click", "button:Enable soon")
    assert "disabled" not in ui("wait", "button:Late", state="enabled")["element"]["states"]
    assert ui("wait", text="AS IS")["element"]["name"] == "Fixed"


@on_gtk3
def test_a_frozen_program_times_out_and_holds_up_no_other(ui, open_form, monkeypatch):
    frozen = Ui(ui.box, open_form("Iceberg"), "Iceberg")
    ref = frozen.ref("button:Save")
    os.kill(frozen.program.pid, signal.SIGSTOP)
    eventually(lambda: any("frozen" in w["states"] and w["title"] == "Iceberg" for w in ui.windows()))

    monkeypatch.setattr("deskhand.desktop.windows.FROZEN_SECONDS", 600)
    waited = []
    waiting = threading.Thread(target=lambda: waited.append(frozen("get", "button:Save")))
    waiting.start()
    ui("click", "button:Item 1")
    assert (ui.heard, waited) == (["clicked Item 1"], [])

    monkeypatch.setattr("deskhand.desktop.windows.FROZEN_SECONDS", 0.1)
    for verb, target in (("snapshot", None), ("click", ref)):
        with fails("TIMEOUT", "does not answer"):
            frozen(verb, target)
    os.kill(frozen.program.pid, signal.SIGCONT)
    waiting.join()
    assert waited[0]["ref"] == ref


@pytest.mark.full
def test_a_click_with_no_answer_is_uncertain_and_sent_once(ui, monkeypatch):
    monkeypatch.setattr("deskhand.desktop.platforms.linux.atspi.application.TIMEOUT_SECONDS", 2)
    assert ui("click", "button:Hang")["delivery"] == "uncertain"
    ui("wait", "button:Hang", timeout_ms=30_000)
    assert ui.heard == ["hanging"]


def test_a_window_with_no_tree_is_listed_and_says_what_to_do(box, desktop, open_form, monkeypatch):
    monkeypatch.setattr("deskhand.desktop.windows.START_UP_SECONDS", 0)
    program = open_form("Bare", env={"NO_AT_BRIDGE": "1"})
    (bare,) = [w for w in box.invoke("ui_list_windows", {})["windows"] if w["title"] == "Bare"]
    assert (bare["tree"], bare["pid"]) == (False, program.pid)
    assert "no accessibility tree" in box.invoke("ui_snapshot", {"window": "Bare"})["text"]
    with fails("NEEDS_FOREGROUND", "by sight"):
        box.invoke("ui_click", {"window": "Bare", "target": "button:Save"})
    assert box.invoke("ui_close_app", {"window": "Bare"}) == {"closed": True}
    assert not desktop.shows("Bare")


def test_a_program_with_no_name_goes_by_its_process(box, desktop):
    source = "from PyQt5.Qt import *; a = QApplication([]); w = QLabel(windowTitle='N'); w.show(); a.exec()"
    with running(box, "N", SYSTEM_PYTHON, "-c", source) as program:
        assert program.window()["app"] == Path(SYSTEM_PYTHON).name


@on_gtk3
def test_a_denied_app_can_be_neither_read_nor_driven(ui, home, workspace):
    ref = ui.ref("button:Add one")
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\napp = "controls-gtk3"\n')
    with Toolbox(workspace) as box:
        for tool, args in [
            ("ui_click", {"target": ref}),
            ("ui_get", {"target": ref}),
            ("ui_snapshot", {"window": ui.window}),
            ("ui_snapshot", {"root": ref}),
            ("ui_wait", {"window": ui.window, "text": "Count"}),
            ("ui_close_app", {"window": ui.window}),
        ]:
            with fails("DENIED"):
                box.invoke(tool, args)
        assert box.invoke("ui_find", {"name": "Add one"})["matches"] == []
        assert ui.window not in json.dumps(box.invoke("ui_list_windows", {}))
        assert box.invoke("ui_permissions", {"app": "controls-gtk3"})["policy"]["ui_click"] == "deny"
    assert ui.heard == []


@on_gtk3
def test_read_only_mode_reads_but_does_not_act(ui, workspace):
    with Toolbox(workspace, mode="read-only") as box:
        ref = box.invoke("ui_get", {"window": ui.window, "target": "button:Add one"})["ref"]
        with fails("DENIED"):
            box.invoke("ui_click", {"target": ref})
    assert ui.heard == []


@on_gtk3
def test_a_secret_is_in_no_result_error_or_record(ui, cli, home):
    typed = cli("ui", "set-value", "textbox:Name", "--window", ui.window, "--stdin", stdin="open sesame")
    refused = cli("ui", "set-value", "textbox:Code", "--window", ui.window, "--stdin", stdin="xyz sesame")
    assert "Name is 'open sesame'" in ui.heard
    assert (typed.data["delivery"], refused.error["code"]) == ("verified", "NOT_VERIFIED")
    assert "sesame" not in typed.stdout + refused.stdout
    assert "xyz" not in refused.stdout
    assert not [path for path in home.rglob("*") if path.is_file() and b"sesame" in path.read_bytes()]


def test_launching_asks_and_passes_on_no_key(desktop, box, trusting_box, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-for-this-test")
    args = {"app": SYSTEM_PYTHON, "args": [str(CONTROLS), "qt"]}
    with fails("DENIED", "launches a program"):
        box.invoke("ui_launch", args)
    launched = trusting_box.invoke("ui_launch", args)
    try:
        (window,) = launched["windows"]
        assert window["tree"]
        assert b"a-key-for-this-test" not in Path(f"/proc/{launched['pid']}/environ").read_bytes()
    finally:
        os.kill(launched["pid"], signal.SIGKILL)
    trusting_box.invoke("ui_wait", {"window": window["id"], "gone": True})


def test_a_launch_that_fails_says_why(desktop, trusting_box):
    with fails("NOT_FOUND", "no-such-program"):
        trusting_box.invoke("ui_launch", {"app": "no-such-program"})
    with fails("FAILED", "status 1") as caught:
        trusting_box.invoke("ui_launch", {"app": f"{SYSTEM_PYTHON} -c 'exit(\"no licence\")'"})
    assert caught.value.details["output"] == "no licence"


def test_typing_into_a_terminal_asks(box, launch):
    launch("xterm", "-T", "Shell", "-e", "cat", title="Shell")
    with fails("DENIED", "terminal"):
        box.invoke("ui_type", {"window": "Shell", "text": "ls\n", "foreground": True})
