import json
import os
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import closing

import pytest

import deskhand
from deskhand.desktop import input
from deskhand.desktop.platforms.linux.x11 import keyboard_mouse
from deskhand.desktop.screen import Screen
from fixtures.desktop import eventually, private_desktop
from fixtures.errors import fails
from fixtures.probes import CJK, LAYOUT_TRAPS, deny, probe_on


@pytest.fixture
def screen(desktop):
    with closing(Screen()) as screen:
        yield screen


def window(screen, title="Probe"):
    return next(each for each in screen.windows() if each.title == title)


def press(box, keys, tool="ui_press", window="Probe"):
    return box.invoke(tool, {"keys": keys, "window": window, "foreground": True})


def keymap(desktop):
    return desktop.run("xmodmap", "-pke")


def after(calls, happen):
    """A checkpoint at whose nth call something happens."""
    count = iter(range(1, 1_000_000))
    return lambda: next(count) == calls and happen()


@pytest.mark.parametrize(
    "script",
    ["probe.py", *(pytest.param(f"probe_{kit}.py", marks=pytest.mark.full) for kit in ("qt", "gtk4"))],
)
def test_any_text_types_right_under_any_layout(monkeypatch, script):
    with (
        private_desktop("800x600") as desktop,
        probe_on(desktop, script=script) as probe,
        closing(Screen()) as screen,
    ):
        desktop.enter(monkeypatch)
        # The last gives only the synthetic keyboard another layout.
        for count, layout in enumerate(["us", "fr", "de", "ru", "-device 5 fr"], 1):
            desktop.run("setxkbmap", *layout.split())
            with screen.foreground(window(screen)) as session:
                session.type(LAYOUT_TRAPS)
            assert probe.reads(LAYOUT_TRAPS * count), layout


def test_long_chinese_text_survives_a_slow_program_and_changes_nothing_else(monkeypatch):
    with private_desktop("800x600") as desktop, probe_on(desktop) as probe, closing(Screen()) as screen:
        desktop.enter(monkeypatch)
        screen.clipboard().write("kept")
        with screen.foreground(window(screen)) as session:
            session.press("F4")  # from here on it lags
        before = keymap(desktop)
        with screen.foreground(window(screen)) as session:
            session.type(CJK)
        assert probe.reads(CJK)
        assert keymap(desktop) == before != ""
        assert desktop.run("xclip", "-o", "-selection", "clipboard") == "kept"


def test_caps_lock_neither_changes_the_text_nor_is_lost(desktop, screen, probe):
    desktop.run("xdotool", "key", "Caps_Lock")
    try:
        with screen.foreground(window(screen)) as session:
            session.type("aB\tñ\n")
        assert probe.reads("aB\tñ\n")
        assert "Caps Lock:   on" in desktop.run("xset", "q")
    finally:
        desktop.run("xdotool", "key", "Caps_Lock")


def test_text_is_not_typed_while_the_person_holds_ctrl(desktop, screen, probe, monkeypatch):
    monkeypatch.setattr(keyboard_mouse, "_RELEASE_SECONDS", 0)
    desktop.run("xdotool", "keydown", "ctrl")
    try:
        with fails("FAILED", "held down"), screen.foreground(window(screen)) as session:
            session.type("q")
    finally:
        desktop.run("xdotool", "keyup", "ctrl")
    assert "q" not in [event["key"] for event in probe.events("key-down")]


def test_without_foreground_no_key_is_sent_and_the_focus_stays(desktop, box, probe, open_probe):
    open_probe("Other", at=(600, 100))
    for tool in ("ui_press", "ui_key_down"):
        with fails("NEEDS_FOREGROUND", "foreground"):
            box.invoke(tool, {"keys": "a", "window": "Probe"})
    assert desktop.run("xdotool", "getwindowfocus", "getwindowname") == "Other"
    assert not probe.events("key-down")


def test_keys_go_to_the_window_meant_and_not_the_one_in_front(box, probe, open_probe):
    other = open_probe("Other", at=(150, 150), app="other")
    assert press(box, "h i ctrl+a Y")["delivery"] == "unverified"
    assert [event["text"] for event in probe.events("text")] == ["h", "hi", "", "Y"]
    assert not other.events("key-down")


def test_a_modal_dialog_takes_its_windows_keys(desktop, box, probe):
    press(box, "F3")
    eventually(lambda: desktop.shows("Question"), "the dialog")
    press(box, "Escape")
    eventually(lambda: not desktop.shows("Question"), "it to close")


def test_a_bad_key_stops_the_call_before_any_is_sent(box, probe):
    with fails("INVALID_ARGS", "nosuchkey"):
        press(box, "a nosuchkey")
    assert not probe.events("key-down")


def test_typing_stops_when_the_window_loses_the_focus(desktop, screen, probe, open_probe):
    other = open_probe("Other", at=(600, 100))
    steal = after(12, lambda: screen.focus(window(screen, "Other")))
    with fails("FAILED", "lost the focus; 10 of 26"), screen.foreground(window(screen), steal) as session:
        session.type("abcdefghijklmnopqrstuvwxyz")
    assert probe.reads("abcdefghij")
    assert not other.events("key-down")


def test_an_open_menu_gets_its_own_programs_keys_and_no_others(screen, probe, open_probe):
    other = open_probe("Other", at=(600, 100))
    with screen.foreground(window(screen, "Other")) as session:
        session.press("a Menu")
    eventually(lambda: any(each.kind == "popup" for each in screen.windows()), "the menu")
    with screen.foreground(window(screen, "Other")) as session:
        session.press("Down")
    with fails("FAILED"), screen.foreground(window(screen)) as session:
        session.type("b")
    assert (probe.text, other.text) == ("", "a")


@pytest.mark.parametrize(
    ("person", "cause"), [(["key", "Escape"], "Esc"), (["mousemove_relative", 40, 0], "mouse")]
)
def test_the_person_can_halt_typing(desktop, screen, probe, person, cause):
    desktop.run("xdotool", "mousemove", 900, 900)
    halt = after(7, lambda: desktop.run("xdotool", *person))
    with fails("INTERRUPTED", cause) as caught, screen.foreground(window(screen), halt) as session:
        session.type("abcdefghijklmnopqrstuvwxyz")
    assert caught.value.details == {"sent": 5, "total": 26}
    assert probe.reads("abcde")


def test_a_stop_between_two_actions_of_one_job_counts_and_its_own_escape_does_not(desktop, screen, probe):
    with screen.watching():
        with screen.foreground(window(screen)) as session:
            session.press("Escape a")
        screen.check()
        desktop.run("xdotool", "key", "Escape")
        with fails("INTERRUPTED"):
            screen.check()
        with fails("INTERRUPTED"), screen.foreground(window(screen)) as session:
            session.press("b")
    with screen.foreground(window(screen)) as session:
        session.press("c")
    assert probe.reads("ac")


def test_no_modifier_stays_down_after_a_shortcut_even_one_that_failed(screen, probe):
    def fail():
        raise deskhand.DeskhandError("FAILED", "midway")

    with screen.foreground(window(screen)) as session:
        session.press("ctrl+shift+F5")
    with fails("FAILED", "midway"), screen.foreground(window(screen), after(4, fail)) as session:
        session.press("ctrl+shift+F5")
    with screen.foreground(window(screen)) as session:
        session.type("abc")
    assert probe.reads("abc")
    assert [event["key"] for event in probe.events("key-down")].count("Shift_L") == 2
    assert not probe.keys_down


def test_a_held_key_changes_the_next_ones_until_it_is_released(box, probe):
    press(box, "shift", "ui_key_down")
    press(box, "a")
    assert box.invoke("ui_key_up", {"keys": "shift"})["released"] == ["shift"]
    press(box, "a")
    assert probe.reads("Aa")
    assert box.invoke("ui_key_up", {})["released"] == []


def test_a_held_key_is_released_on_close(workspace, probe):
    with deskhand.Toolbox(workspace) as box:
        press(box, "ctrl+shift", "ui_key_down")
        assert probe.keys_down == {"control_l", "shift_l"}
    eventually(lambda: not probe.keys_down, "the release")


def test_the_resident_process_holds_a_key_until_the_shell_that_pressed_it_ends(probe, workspace):
    deskhand_ui = f"{shlex.quote(sys.executable)} -m deskhand ui"
    aim = "--window Probe --foreground"
    script = f"{deskhand_ui} key-down --keys shift {aim}; {deskhand_ui} press --keys a {aim}; read"
    with subprocess.Popen(["bash", "-c", script], cwd=workspace, stdin=subprocess.PIPE):
        assert probe.reads("A")
        assert "shift_l" in probe.keys_down
    eventually(lambda: not probe.keys_down, "the release", seconds=input.HOLD_SECONDS / 2)


def test_a_held_key_is_released_after_the_time_limit(box, probe, monkeypatch):
    monkeypatch.setattr(input, "HOLD_SECONDS", 0.2)
    press(box, "shift", "ui_key_down")
    assert probe.wait("key-up")[0]["key"] == "Shift_L"


def test_a_held_key_is_released_when_its_window_loses_the_focus(box, probe, open_probe, monkeypatch):
    monkeypatch.setattr(input, "HOLD_SECONDS", 1000)
    other = open_probe("Other", at=(600, 100))
    press(box, "shift", "ui_key_down")
    box.invoke("ui_focus_window", {"window": "Other", "foreground": True})
    assert other.wait("key-up")[0]["key"] == "Shift_L"


@pytest.mark.full
def test_keys_and_keymap_are_put_back_when_deskhand_is_killed(desktop, box, workspace, probe):
    press(box, "a")
    before = keymap(desktop)
    batch = [sys.executable, "-m", "deskhand", "batch"]
    with subprocess.Popen(batch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=workspace) as process:
        request = {"tool": "ui_key_down", "args": {"keys": "ctrl+中", "window": "Probe", "foreground": True}}
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        assert json.loads(process.stdout.readline())["ok"]
        assert "control_l" in probe.keys_down
        assert keymap(desktop) != before
        process.kill()
    eventually(lambda: "control_l" not in probe.keys_down, "the release")
    eventually(lambda: keymap(desktop) == before, "the keymap")


def test_a_frozen_program_gets_no_more_than_it_can_read_right(screen, probe, monkeypatch):
    monkeypatch.setattr(keyboard_mouse, "ANSWER_SECONDS", 0.2)
    meant = window(screen)
    os.kill(probe.program.pid, signal.SIGSTOP)
    with screen.foreground(meant) as session:
        session.press("a")
    assert not session.answered
    with fails("TIMEOUT", "stopped reading"), screen.foreground(meant) as session:
        session.type(CJK)


@pytest.mark.full
def test_two_threads_take_turns(screen, probe):
    def type_run(letter):
        with screen.foreground(window(screen)) as session:
            session.type(letter * 100)

    threads = [threading.Thread(target=type_run, args=letter) for letter in "aB"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert probe.text in ("a" * 100 + "B" * 100, "B" * 100 + "a" * 100)


def test_keys_for_a_terminal_need_a_yes(box, trusting_box, launch, tmp_path):
    launch("xterm", "-T", "Shell", "-e", f"head -n 1 > {tmp_path}/line", title="Shell")
    with fails("DENIED", "terminal"):
        press(box, "n o Enter", window="Shell")
    press(trusting_box, "o k Enter", window="Shell")
    assert eventually((tmp_path / "line").read_text, "the line") == "ok\n"


def test_a_denied_app_gets_no_keys_even_when_no_window_is_named(box, home, probe):
    deny(home, app="probe")
    with fails("DENIED"):
        box.invoke("ui_press", {"keys": "a", "foreground": True})
    assert not probe.events("key-down")
