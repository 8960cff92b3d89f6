from pathlib import Path

import pytest
from PIL import Image, ImageChops

import deskhand
from deskhand.desktop import screenshots
from fixtures.desktop import eventually, private_desktop
from fixtures.errors import fails
from fixtures.probes import GREEN, deny

PAD = {"target": "button:Pad", "window": "Probe"}


def shoot(box, **args):
    data = box.invoke("ui_screenshot", args)
    return data, Image.open(data["image"]).convert("RGB")


def colours(image):
    return {colour for _, colour in image.getcolors(1 << 24)}


@pytest.fixture
def drawn(box, probe):
    """Waits until the probe has painted itself."""
    eventually(lambda: colours(shoot(box, **PAD)[1]) == {GREEN}, "the pad to be drawn")


def test_the_screen_a_window_and_an_element_agree(box, workspace, drawn):
    (_, screen), (window, picture) = shoot(box), shoot(box, window="Probe")
    pad, _ = shoot(box, **PAD)
    assert screen.size == (1920, 1080)
    assert picture.size == (window["area"]["width"], window["area"]["height"]) == (422, 345)
    x, y = pad["area"]["x"], pad["area"]["y"]
    assert screen.getpixel((x, y)) == GREEN != screen.getpixel((x, y - 1))
    assert picture.getpixel((x - window["area"]["x"], y - window["area"]["y"])) == GREEN
    assert not list(workspace.iterdir())


def test_a_point_of_a_shrunken_picture_maps_back_to_the_screen(box, monkeypatch):
    with private_desktop("3840x2160") as desktop:
        desktop.enter(monkeypatch)
        data, image = shoot(box)
        assert image.size == (1920, 1080)
        box.invoke("ui_mouse_click", {"screenshot": data["id"], "x": 900, "y": 500, "foreground": True})
        assert desktop.run("xdotool", "getmouselocation").startswith("x:1800 y:1000 ")


def test_a_point_of_a_windows_picture_counts_from_its_corner(box, probe):
    data, image = shoot(box, **PAD, max_size=210)
    assert image.width == 210
    box.invoke("ui_mouse_click", {"screenshot": data["id"], "x": 100, "y": 10, "foreground": True})
    (click,) = probe.wait("button-press")
    assert (click["x"], click["y"]) == pytest.approx((200, 20), abs=1)
    with fails("INVALID_ARGS", "outside the screenshot"):
        box.invoke("ui_mouse_click", {"screenshot": data["id"], "x": 300, "y": 10, "foreground": True})
    with fails("NOT_FOUND", "ui_screenshot"):
        box.invoke("ui_mouse_click", {"screenshot": "../state", "x": 1, "y": 1, "foreground": True})


def test_marks_are_drawn_and_their_refs_work(box, probe, drawn):
    data, marked = shoot(box, window="Probe", marks=True)
    assert ImageChops.difference(marked, shoot(box, window="Probe")[1]).getbbox()
    (tiny,) = (mark for mark in data["marks"] if mark["name"] == "Tiny")
    box.invoke("ui_mouse_click", {"target": tiny["ref"], "foreground": True})
    assert probe.wait("clicked")


def test_a_denied_app_is_blacked_out_but_not_what_lies_over_it(box, home, drawn, open_probe):
    open_probe("Other", at=(400, 100), app="other")
    eventually(lambda: shoot(box)[1].getpixel((450, 350)) == GREEN, "the other to be drawn")
    deny(home, app="probe")
    data, image = shoot(box)
    assert colours(image.crop((100, 100, 399, 440))) == {(0, 0, 0)}
    assert image.getpixel((450, 350)) == GREEN
    assert "blacked out" in data["notes"][0]
    with fails("DENIED"):
        shoot(box, window="Probe")


def test_a_covered_window_says_so_and_a_minimized_one_is_refused(box, probe, open_probe):
    open_probe("Other", at=(300, 200), app="other")
    assert "covers" in shoot(box, window="Probe")[0]["notes"][0]
    box.invoke("ui_minimize", {"window": "Probe"})
    with fails("NOT_FOUND", "ui_restore"):
        shoot(box, window="Probe")


@pytest.mark.full
def test_saving_into_the_workspace_is_a_change_that_can_be_undone(desktop, cli, workspace):
    assert cli("call", "ui_screenshot", {"path": "shots/all.png", "max_size": 200}).status == 0
    assert Image.open(workspace / "shots/all.png").size == (200, 113)
    assert cli("call", "ui_screenshot", {"path": "shots/all.png"}).error["code"] == "CONFLICT"
    assert cli("undo").status == 0
    assert not (workspace / "shots/all.png").exists()


def test_read_only_mode_may_look_but_not_save(desktop, workspace):
    with deskhand.Toolbox(workspace, mode="read-only") as box:
        assert shoot(box, max_size=100)[1].width == 100
        with fails("DENIED"):
            shoot(box, path="all.png")


def test_only_the_newest_pictures_are_kept(desktop, box, monkeypatch):
    monkeypatch.setattr(screenshots, "KEPT", 2)
    paths = [Path(shoot(box, max_size=100)[0]["image"]) for _ in range(3)]
    assert [path.exists() for path in paths] == [False, True, True]
