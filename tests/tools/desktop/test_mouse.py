import threading
import time
from unittest.mock import Mock

import psutil
import pytest

from deskhand.desktop.geometry import Display, Rect
from deskhand.desktop.input import InputLock
from deskhand.desktop.screen import Screen
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.probes import deny

PAD = {"target": "button:Pad", "window": "Probe", "foreground": True}


def pointer(desktop):
    return tuple(int(part[2:]) for part in desktop.run("xdotool", "getmouselocation").split()[:2])


@pytest.mark.parametrize(
    ("script", "scale"),
    [
        ("probe.py", {}),
        ("probe.py", {"GDK_DPI_SCALE": "1.5"}),
        ("probe.py", {"GDK_SCALE": "2"}),
        pytest.param("probe_gtk4.py", {}, marks=pytest.mark.full),
        ("probe_gtk4.py", {"GDK_SCALE": "2"}),
        pytest.param("probe_qt.py", {}, marks=pytest.mark.full),
        ("probe_qt.py", {"QT_SCALE_FACTOR": "1.5"}),
        pytest.param("probe_qt.py", {"QT_SCALE_FACTOR": "2"}, marks=pytest.mark.full),
    ],
)
def test_a_small_button_far_from_the_origin_is_hit_at_every_scale(box, open_probe, script, scale):
    probe = open_probe(at=(800, 300), script=script, env=scale)
    box.invoke("ui_mouse_click", {"target": "button:Tiny", "window": "Probe", "foreground": True})
    assert probe.wait("clicked")


def test_a_point_on_a_display_to_the_left_keeps_its_sign():
    """X11 has no such points. test_wayland.py clicks one for real."""
    backend = Mock(focus_guard=None)
    backend.displays.return_value = [Display("", Rect(x, 0, 1920, 1080), 1, x == 0) for x in (0, -1920)]
    backend.devices.interruption.return_value = None
    with Screen(lambda: backend).foreground(None) as session:
        session.click(-800, 500)
    backend.devices.move.assert_called_once_with((-800, 500))


@pytest.mark.parametrize("verb", ["hover", "mouse_move", "mouse_click", "mouse_down", "mouse_wheel", "drag"])
def test_without_foreground_the_pointer_stays(desktop, box, verb):
    before = pointer(desktop)
    with fails("NEEDS_FOREGROUND"):
        box.invoke(f"ui_{verb}", {"x": 3, "y": 7})
    assert pointer(desktop) == before


def test_each_gesture_arrives_as_itself(desktop, box, probe):
    moved = box.invoke("ui_hover", PAD)
    assert pointer(desktop) == (moved["x"], moved["y"])
    assert probe.wait("move")
    box.invoke("ui_mouse_click", {"button": "right", "foreground": True})
    assert [event["button"] for event in probe.wait("button-release")] == [3]
    box.invoke("ui_mouse_click", PAD | {"count": 3})
    assert probe.wait("3button-press")
    box.invoke("ui_mouse_wheel", PAD | {"dy": 2, "dx": -1})
    assert [event["way"] for event in probe.wait("wheel", 3)] == ["left", "down", "down"]


def test_no_click_of_a_quick_series_is_lost(box, probe):
    for done in range(1, 13):
        box.invoke("ui_mouse_click", PAD | {"count": 3})
        probe.wait("button-release", 3 * done)


def test_a_slow_check_does_not_part_a_triple_click(box, probe, monkeypatch):
    check = InputLock.check
    monkeypatch.setattr(InputLock, "check", lambda self: time.sleep(0.5) or check(self))
    box.invoke("ui_mouse_click", PAD | {"count": 3})
    probe.wait("button-release", 3)
    assert probe.events("3button-press")


def test_a_click_returns_only_once_a_slow_window_manager_has_passed_it_on(desktop, box, probe):
    box.invoke("ui_hover", PAD)
    ours = f"touch {desktop.env['XDG_RUNTIME_DIR']}/ready"
    (openbox,) = (each for each in psutil.process_iter(["cmdline"]) if ours in (each.info["cmdline"] or ()))
    openbox.suspend()
    (waking := threading.Timer(1.5, openbox.resume)).start()
    try:
        box.invoke("ui_mouse_click", PAD)
        assert probe.events("button-release")
    finally:
        waking.join()


def test_a_button_stays_down_across_calls(box, probe):
    start = box.invoke("ui_mouse_down", PAD)
    box.invoke("ui_mouse_move", {"x": start["x"] + 30, "y": start["y"] - 5, "foreground": True})
    assert not probe.events("button-release")
    assert box.invoke("ui_mouse_up", {})["released"] == ["left"]
    (down,), (up,) = probe.wait("button-press"), probe.wait("button-release")
    assert (up["x"] - down["x"], up["y"] - down["y"]) == (30, -5)


def test_a_held_button_is_released_when_the_person_moves_the_mouse(desktop, box, probe):
    box.invoke("ui_mouse_down", PAD)
    desktop.run("xdotool", "mousemove_relative", 50, 0)
    assert eventually(lambda: probe.events("button-release"), "the release", seconds=20)


def test_a_drag_drops_within_a_window_and_into_another_program(box, probe, open_probe):
    other = open_probe("Other", at=(900, 300), app="other")
    drag = {"target": "button:Parcel", "window": "Probe", "to": "button:Tray", "foreground": True}
    box.invoke("ui_drag", drag)
    assert probe.wait("drop")[0]["text"] == "parcel"
    box.invoke("ui_drag", drag | {"to_window": "Other"})
    assert other.wait("drop")[0]["text"] == "parcel"


def test_a_covered_window_is_raised_before_it_is_clicked(box, probe, open_probe):
    other = open_probe("Other", at=(101, 101), app="other")
    box.invoke("ui_mouse_click", PAD)
    assert probe.wait("button-press")
    assert not other.events("button-press")


def test_a_click_that_would_land_on_another_window_is_refused(box, probe, open_probe):
    other = open_probe("Other", at=(900, 300), app="other")
    with fails("FAILED", 'is on "Other"'):
        box.invoke("ui_mouse_click", {"window": "Probe", "x": 1000, "y": 540, "foreground": True})
    assert not other.events("button-press")


@pytest.mark.parametrize(
    ("place", "saying"),
    [
        ({"x": 5000, "y": 5}, "1920x1080 at (0, 0)"),
        ({"x": -(10**12), "y": 5}, "no display"),
        ({"x": 5}, "x and y"),
        ({"x": 5, "y": 5, "target": "button:Pad"}, "not both"),
        ({"x": 5, "y": 5, "count": 0}, "count"),
    ],
)
def test_a_place_that_makes_no_sense_is_refused(desktop, box, place, saying):
    with fails("INVALID_ARGS", saying):
        box.invoke("ui_mouse_click", place | {"foreground": True})


def test_a_denied_app_is_out_of_reach_by_point_and_by_drop(box, home, probe, open_probe):
    other = open_probe("Other", at=(900, 300), app="other")
    deny(home, app="other")
    with fails("DENIED"):
        box.invoke("ui_mouse_click", {"x": 1000, "y": 540, "foreground": True})
    with fails("DENIED"):
        box.invoke("ui_drag", PAD | {"to_x": 1000, "to_y": 540})
    assert not other.events("button-press")
    assert not probe.events("button-press")


def test_pasting_into_a_terminal_with_the_mouse_needs_a_yes(box, launch):
    launch("xterm", "-T", "Shell", "-geometry", "+0+0", "-e", "cat", title="Shell")
    with fails("DENIED", "terminal"):
        box.invoke("ui_mouse_click", {"x": 50, "y": 80, "button": "middle", "foreground": True})
