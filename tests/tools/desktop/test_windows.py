import time

import pytest

import deskhand
from deskhand.bootstrap import built_in_tools
from deskhand.gate.intent import Effect
from fixtures.desktop import eventually, private_desktop
from fixtures.errors import fails
from fixtures.probes import deny, probe_on


def geometry(desktop, title="Probe"):
    lines = desktop.run("xwininfo", "-name", title).split("\n")
    told = dict(map(str.strip, line.split(":", 1)) for line in lines if ":" in line)
    names = ("Absolute upper-left X", "Absolute upper-left Y", "Width", "Height")
    return tuple(int(told[name]) for name in names)


def focused(desktop):
    return desktop.run("xdotool", "getwindowfocus", "getwindowname")


def test_a_window_with_no_tree_is_listed(box, launch):
    xterm = launch("xterm", "-T", "Plain", "-e", "cat", title="Plain")
    listed = {each["title"]: each for each in box.invoke("ui_list_windows", {})["windows"]}
    assert (listed["Plain"]["app"], listed["Plain"]["pid"]) == ("xterm", xterm.pid)


@pytest.mark.parametrize(
    "script",
    ["probe.py", *(pytest.param(f"probe_{kit}.py", marks=pytest.mark.full) for kit in ("qt", "gtk4"))],
)
def test_a_window_moves_and_resizes_without_drifting_or_taking_the_focus(desktop, box, open_probe, script):
    open_probe(script=script)
    open_probe("Other", at=(1200, 100))
    moved = box.invoke("ui_move_window", {"window": "Probe", "x": -50, "y": 200})
    x, y, width, height = geometry(desktop)
    assert (moved["x"], moved["y"], moved["delivery"]) == (-50, 200, "verified")
    assert -50 <= x < -45
    assert 200 <= y < 235
    box.invoke("ui_resize_window", {"window": "Probe", "width": moved["width"] + 100})
    assert geometry(desktop) == (x, y, width + 100, height)
    box.invoke("ui_maximize", {"window": "Probe"})
    box.invoke("ui_restore", {"window": "Probe"})
    eventually(lambda: geometry(desktop) == (x, y, width + 100, height), "its old place", seconds=20)
    assert focused(desktop) == "Other"


@pytest.mark.full
def test_a_size_that_the_program_refuses_is_reported(box, probe):
    with fails("NOT_VERIFIED", "smallest") as caught:
        box.invoke("ui_resize_window", {"window": "Probe", "width": 20, "height": 40})
    assert caught.value.details["width"] > 20


def test_a_window_is_not_moved_out_of_reach(desktop, box, probe):
    before = geometry(desktop)
    with fails("INVALID_ARGS", "no display"):
        box.invoke("ui_move_window", {"window": "Probe", "x": 9000, "y": 0})
    assert geometry(desktop) == before


def test_minimize_maximize_and_restore_leave_the_focus_alone(desktop, box, probe, open_probe):
    open_probe("Other", at=(1200, 100))
    before = geometry(desktop)
    assert box.invoke("ui_maximize", {"window": "Probe"})["state"] == "maximized"
    assert geometry(desktop)[2] == 1920
    assert box.invoke("ui_restore", {"window": "Probe"})["state"] == "normal"
    assert geometry(desktop) == before
    assert box.invoke("ui_minimize", {"window": "Probe"})["state"] == "minimized"
    eventually(lambda: not desktop.shows("^Probe$"), "it to go")
    assert box.invoke("ui_restore", {"window": "Probe"})["y"] == 100
    assert desktop.shows("^Probe$")
    assert focused(desktop) == "Other"


def test_a_window_is_never_reported_in_mid_flight(box, probe):
    for pause in range(0, 160, 20):  # milliseconds, over the whole of openbox's animation
        assert box.invoke("ui_minimize", {"window": "Probe"})["y"] == 100
        time.sleep(pause / 1000)
        assert box.invoke("ui_restore", {"window": "Probe"})["y"] == 100


def test_focusing_needs_foreground_and_brings_back_a_minimized_window(desktop, box, probe, open_probe):
    open_probe("Other", at=(1200, 100))
    box.invoke("ui_minimize", {"window": "Probe"})
    with fails("NEEDS_FOREGROUND"):
        box.invoke("ui_focus_window", {"window": "Probe"})
    assert box.invoke("ui_focus_window", {"window": "Probe", "foreground": True})["focused"]
    assert focused(desktop) == "Probe"


def test_a_denied_apps_window_stays_as_it_is(desktop, box, home, probe):
    deny(home, app="probe")
    with fails("DENIED"):
        box.invoke("ui_minimize", {"window": "Probe"})
    assert desktop.shows("^Probe$")


def test_several_displays_are_listed_with_their_scale_and_can_be_clicked(box, monkeypatch):
    with private_desktop("2400x900") as desktop, probe_on(desktop) as probe:
        desktop.enter(monkeypatch)
        desktop.run("xrandr", "--setmonitor", "left", "800/200x600/150+0+0", "screen")
        desktop.run("xrandr", "--setmonitor", "*right", "1600/400x900/225+800+0", "none")
        desktop.run("xrdb", "-nocpp", stdin="Xft.dpi: 144\n")
        listed = sorted(box.invoke("ui_list_displays", {})["displays"], key=lambda display: display["x"])
        assert listed == [
            {"name": "left", "x": 0, "y": 0, "width": 800, "height": 600, "scale": 1.5, "primary": False},
            {"name": "right", "x": 800, "y": 0, "width": 1600, "height": 900, "scale": 1.5, "primary": True},
        ]
        for count, x in enumerate((20, 1900), 1):
            box.invoke("ui_move_window", {"window": "Probe", "x": x, "y": 50})
            box.invoke("ui_mouse_click", {"target": "button:Tiny", "window": "Probe", "foreground": True})
            probe.wait("clicked", count)
        with fails("INVALID_ARGS", "no display"):
            box.invoke("ui_mouse_move", {"x": 100, "y": 800, "foreground": True})


@pytest.mark.full
def test_a_toolbox_outlives_its_desktop(workspace, monkeypatch):
    with deskhand.Toolbox(workspace) as box:
        with fails("UNSUPPORTED", "DISPLAY"):
            box.invoke("ui_list_displays", {})
        for width in (320, 640):
            with private_desktop(f"{width}x240") as desktop:
                desktop.enter(monkeypatch)
                box.invoke("ui_mouse_move", {"x": 1, "y": 1, "foreground": True})
                assert box.invoke("ui_list_displays", {})["displays"][0]["width"] == width


def test_every_action_says_in_words_what_it_did(box, probe):
    tools = {tool.name: tool for tool in built_in_tools()}
    assert [name for name, tool in tools.items() if tool.effect == Effect.DESKTOP and not tool.render] == []
    moved = box.invoke("ui_move_window", {"window": "Probe", "x": 40, "y": 60})
    assert f"is {moved['width']}x{moved['height']} at (40, 60)" in tools["ui_move_window"].render(moved)
    waited = box.invoke("ui_wait", {"window": "Probe", "target": "button"})
    assert waited["element"]["ref"] in tools["ui_wait"].render(waited)
