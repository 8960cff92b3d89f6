"""The same tools on real headless compositors."""

import json
import os
import threading
import time
from contextlib import closing, contextmanager

import pytest
from PIL import Image

from deskhand.desktop.platforms.factory import open_screen_backend
from deskhand.desktop.screen import Screen
from fixtures import compositors
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.probes import CJK, GREEN, LAYOUT_TRAPS, deny, probe_on
from tests.tools.desktop.test_notifications import TWO_ACTIONS, choose_reply, listed, notify, serving

pytestmark = [pytest.mark.full, pytest.mark.timeout(300)]

PROBE = {"window": "Probe", "foreground": True}
TINY = PROBE | {"target": "button:Tiny"}


@pytest.fixture
def desktop(request, monkeypatch):
    start, *options = request.param
    with start(*options) as desktop:
        desktop.enter(monkeypatch)
        yield desktop


@pytest.fixture
def probe(desktop, box):
    with probe_on(desktop) as probe:
        eventually(lambda: box.invoke("ui_list_windows", {})["windows"], "the window")
        eventually(lambda: green_points(box), "it to be drawn")
        yield probe


def on(*desktops):
    names = ["-".join([start.__name__, *options]) for start, *options in desktops]
    return pytest.mark.parametrize("desktop", desktops, indirect=True, ids=names)


SWAY, GNOME = (compositors.sway,), (compositors.mutter,)


def green_points(box):
    """A screenshot's id, and the middle of the probe's pad on it."""
    data = box.invoke("ui_screenshot", {"max_size": 700})
    image = Image.open(data["image"]).convert("RGB")
    points = [
        (x, y) for y in range(image.height) for x in range(image.width) if image.getpixel((x, y)) == GREEN
    ]
    if not points:
        return None
    x, y = (sum(values) // len(points) for values in zip(*points, strict=True))
    return {"screenshot": data["id"], "x": x, "y": y, "foreground": True}


@on(SWAY, GNOME, (compositors.mutter, "fr"), (compositors.mutter, "de"))
def test_any_text_types_right_and_the_clipboard_stays(box, probe):
    box.invoke("ui_clipboard_set", {"text": "kept"})
    box.invoke("ui_type", PROBE | {"text": LAYOUT_TRAPS + CJK})
    assert probe.reads(LAYOUT_TRAPS + CJK)
    box.invoke("ui_press", PROBE | {"keys": "Escape ctrl+a ctrl+v"})
    eventually(lambda: probe.text == "kept", "the paste")
    assert not probe.keys_down


@on((compositors.mutter, "gb+ru:2"))
def test_gnome_types_with_two_layouts_that_share_no_letters(box, probe):
    box.invoke("ui_type", PROBE | {"text": "view 12 да"})
    assert probe.reads("view 12 да")


@on((compositors.mutter, "fr"))
def test_gnome_presses_the_keys_that_the_layout_has_and_refuses_others(box, probe):
    box.invoke("ui_press", PROBE | {"keys": "é"})
    assert probe.reads("é")
    with fails("UNSUPPORTED", "ui_type"):
        box.invoke("ui_press", PROBE | {"keys": "中"})


@pytest.mark.parametrize(
    ("desktop", "scale"),
    [(SWAY, 1), *(((compositors.mutter, "us", str(scale)), scale) for scale in (1, 1.5, 2))],
    indirect=["desktop"],
)
def test_the_mouse_goes_where_a_screenshot_shows(box, probe, scale):
    assert box.invoke("ui_list_displays", {})["displays"][0]["scale"] == scale
    point = green_points(box)
    box.invoke("ui_mouse_click", point | {"button": "right"})
    (click,) = probe.wait("button-release")
    width = 1596 if "SWAYSOCK" in os.environ else 420  # of the pad, whose middle was aimed at
    assert (click["button"], click["x"]) == (3, pytest.approx(width / 2, abs=8))
    box.invoke("ui_mouse_wheel", point | {"dx": 1, "dy": -1})
    assert [event["way"] for event in probe.wait("wheel", 2)] == ["right", "up"]


@on(SWAY, GNOME)
def test_the_tree_works_and_a_programs_copy_is_read(box, probe):
    box.invoke("ui_click", {"target": "button:Tiny", "window": "Probe"})
    assert probe.wait("clicked")
    box.invoke("ui_press", PROBE | {"keys": "h i ctrl+a ctrl+c"})
    eventually(lambda: box.invoke("ui_clipboard_get", {})["text"] == "hi", "the copy")
    box.invoke("ui_clipboard_clear", {})
    assert box.invoke("ui_clipboard_get", {})["text"] == ""


@on(SWAY, GNOME)
def test_copied_text_outlives_the_command(desktop, cli):
    assert cli("call", "ui_clipboard_set", {"text": "Zoë 中"}).status == 0
    assert cli("call", "ui_clipboard_get").data["text"] == "Zoë 中"


@on(SWAY)
@pytest.mark.parametrize("corner", [(800, 500), (-1100, 100)])
def test_window_relative_positions_are_corrected_on_every_display(box, probe, corner):
    box.invoke("ui_resize_window", {"window": "Probe", "width": 420, "height": 360})
    box.invoke("ui_move_window", {"window": "Probe", "x": corner[0], "y": corner[1]})
    clicked = box.invoke("ui_mouse_click", TINY)
    assert probe.wait("clicked")
    assert corner[0] + 350 < clicked["x"] < corner[0] + 420
    pad = box.invoke("ui_screenshot", {"window": "Probe", "target": "button:Pad"})
    assert pad["width"] == pad["area"]["width"] * (2 if corner[0] < 0 else 1)
    box.invoke("ui_mouse_click", {"x": corner[0] + 300, "y": pad["area"]["y"] + 30, "foreground": True})
    assert probe.wait("button-press")[0]["x"] == corner[0] + 300 - pad["area"]["x"]


@on(SWAY)
def test_sways_displays_and_window_states(desktop, box, probe):
    displays = box.invoke("ui_list_displays", {})["displays"]
    assert [(each["x"], each["width"], each["scale"]) for each in displays] == [
        (0, 1600, 1),
        (-1200, 1200, 2),
    ]
    for verb, state in [("maximize", "maximized"), ("restore", "normal"), ("minimize", "minimized")]:
        assert box.invoke(f"ui_{verb}", {"window": "Probe"})["state"] == state
    assert box.invoke("ui_focus_window", PROBE)["state"] == "normal"


@on(SWAY)
def test_on_sway_escape_halts_typing_and_the_persons_bindings_come_back(desktop, probe):
    screen, calls = Screen(), iter(range(100))

    def person():
        if next(calls) == 4:
            desktop.run("wtype", "-k", "Escape")

    with fails("INTERRUPTED", "Esc"), screen.foreground(screen.windows()[0], person) as session:
        session.type("abcdefgh")
    assert probe.reads("abc")
    with screen.foreground(screen.windows()[0]) as session:
        session.press("d")
    screen.close()
    assert json.loads(desktop.run("swaymsg", "-t", "get_binding_state"))["name"] == "default"


@pytest.fixture
def persons_devices(desktop, monkeypatch):
    """A second keyboard and mouse."""
    with monkeypatch.context() as patch:
        patch.delenv("SWAYSOCK", raising=False)  # so that they leave the stop key alone
        backend = open_screen_backend()
    with closing(backend):
        backend.devices.begin()
        yield backend.devices


@contextmanager
def moving(devices):
    enough = threading.Event()

    def move():
        while not enough.is_set():
            for x in (700, 710):
                devices.move((x, 500))

    (hand := threading.Thread(target=move)).start()
    try:
        yield
    finally:
        enough.set()
        hand.join()


@on(SWAY, GNOME)
def test_moving_the_mouse_halts_typing(box, probe, persons_devices):
    with moving(persons_devices), fails("INTERRUPTED", "mouse") as caught:
        box.invoke("ui_type", PROBE | {"text": "a" * 5000})
    sent = "a" * caught.value.details.get("sent", 0)
    box.invoke("ui_type", PROBE | {"text": "done"})
    assert probe.reads(f"{sent}done")


@on(SWAY, GNOME)
def test_one_nudge_of_the_mouse_releases_a_held_button(box, probe, persons_devices):
    box.invoke("ui_mouse_down", point := green_points(box))
    probe.wait("button-press")
    time.sleep(2)  # until the nudge cannot be taken for deskhand's own
    assert not probe.events("button-release")
    persons_devices.move((point["x"], point["y"]))
    eventually(lambda: probe.events("button-release"), "the release", seconds=20)


@on(GNOME)
def test_on_gnome_caps_lock_halts_typing_and_is_put_back(box, probe, persons_devices):
    calls = iter(range(10_000))

    def person():
        if next(calls) == 4:
            for down in (True, False):
                persons_devices.key("capslock", down)

    with (
        closing(Screen()) as screen,
        fails("INTERRUPTED", "Caps Lock") as caught,
        screen.foreground(None, person, lambda: True) as session,
    ):
        session.type("1" * 5000)
    for down in (True, False):
        persons_devices.key("a", down)
    assert probe.reads("1" * caught.value.details["sent"] + "a")


@on(SWAY)
def test_mako_lists_those_from_before_the_first_call(desktop, box):
    with serving(desktop, ["mako"]):
        early = notify(desktop, "Early")
        data = box.invoke("ui_list_notifications", {})
        assert [(each["id"], each["title"]) for each in data["notifications"]] == [(early, "Early")]
        assert "notes" not in data
        assert box.invoke("ui_dismiss_all_notifications", {})["dismissed"] == [early]
        assert listed(box) == []


@on(SWAY)
def test_mako_passes_on_any_action(desktop, box, launch):
    with serving(desktop, ["mako"]):
        assert choose_reply(box, launch, TWO_ACTIONS) == "reply\n"


@on(GNOME)
def test_gnome_refuses_what_needs_a_windows_place(box, probe):
    with fails("UNSUPPORTED", "ui_click"):
        box.invoke("ui_mouse_click", TINY)
    with fails("UNSUPPORTED", "ui_click"):
        box.invoke("ui_maximize", {"window": "Probe"})
    with fails("UNSUPPORTED", "whole screen"):
        box.invoke("ui_screenshot", {"window": "Probe"})


@on(GNOME)
def test_on_gnome_keys_go_only_to_the_active_window(desktop, box, probe):
    box.invoke("ui_press", PROBE | {"keys": "a"})
    with probe_on(desktop, "Other", "other") as other:
        other.wait("active")
        with fails("FAILED", "focus"):
            box.invoke("ui_press", PROBE | {"keys": "b"})
        assert (probe.text, other.text) == ("a", "")


@on(GNOME)
def test_on_gnome_a_denied_app_may_be_anywhere(box, home, probe):
    deny(home, app="probe")
    with fails("DENIED"):
        box.invoke("ui_screenshot", {})
    with fails("DENIED"):
        box.invoke("ui_mouse_click", {"x": 1200, "y": 700, "foreground": True})


@on((compositors.weston,))
def test_elsewhere_the_error_says_what_does_work(desktop, box):
    for tool, args in [
        ("mouse_move", {"x": 1, "y": 1, "foreground": True}),
        ("screenshot", {}),
        ("clipboard_get", {}),
    ]:
        with fails("UNSUPPORTED", "ui_snapshot"):
            box.invoke(f"ui_{tool}", args)
    with probe_on(desktop) as probe:
        eventually(lambda: box.invoke("ui_list_windows", {})["windows"], "the window")
        box.invoke("ui_click", {"target": "button:Tiny", "window": "Probe"})
        assert probe.wait("clicked")
