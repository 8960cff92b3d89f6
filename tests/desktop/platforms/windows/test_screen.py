import os
import sys

import pytest
from PIL import Image

from deskhand.desktop.screen import Screen
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.windows_apps import build

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "win32", reason="for Windows")]


@pytest.fixture
def screen():
    screen = Screen()
    yield screen
    screen.close()


def test_places_are_physical_pixels_at_any_scale(start, box):
    (display,) = (each for each in box.invoke("ui_list_displays", {})["displays"] if each["primary"])
    assert display["scale"] == float(os.getenv("TEST_SCALE", display["scale"]))
    shot = start("orders", "ansi32")("screenshot", "button:Save")
    with Image.open(shot["image"]) as image:
        assert image.size == pytest.approx((90 * display["scale"], 28 * display["scale"]), abs=1)


def test_a_window_is_minimized_maximized_and_brought_back(start):
    orders = start("orders", "unicode64")
    normal = orders.window()["bounds"]
    orders("set_window_state", state="minimized", foreground=True)
    assert "minimized" in orders.window()["states"]
    assert orders("set_value", "textbox:Customer", value="Acme")["delivery"] == "verified"
    orders("set_window_state", state="normal", foreground=True)
    orders("set_window_state", state="maximized", foreground=True)
    assert orders.window()["bounds"]["width"] > normal["width"]


def test_the_persons_esc_stops_input_and_our_own_does_not(start, screen):
    import win32api

    orders = start("orders", "unicode64")
    window = next(window for window in screen.windows() if window.title == orders.title)
    with screen.foreground(window) as session:
        session.press("Escape Escape")
        win32api.keybd_event(0x1B, 0, 0)
        win32api.keybd_event(0x1B, 0, 2)
        with fails("INTERRUPTED", "Esc"):
            session.type("never")


def test_moving_the_mouse_stops_input(start, screen):
    import win32api

    orders = start("orders", "unicode64")
    window = next(window for window in screen.windows() if window.title == orders.title)
    with screen.foreground(window) as session:
        session.move(*window.frame.center)
        win32api.SetCursorPos((5, 5))
        with fails("INTERRUPTED", "mouse"):
            session.type("never")


def test_the_wheel_turns_the_way_that_was_asked(start):
    ledger = start("ledger", "ansi32")
    ledger("mouse_click", "cell:INV-1", foreground=True)
    ledger("mouse_wheel", "table", dy=3, foreground=True)
    eventually(lambda: not ledger("find", role="cell", name="INV-0")["matches"])


def test_a_secret_on_the_clipboard_is_not_read(screen):
    screen.clipboard().write("hunter2", secret=True)
    assert screen.clipboard().read()[:2] == (None, True)
    screen.clipboard().write(None)
    assert screen.clipboard().read()[:2] == (None, False)


def test_an_elevated_window_is_explained(box, tmp_path):
    """Real Windows asks for consent here."""
    import win32api
    import win32security
    from win32comext.shell import shell, shellcon

    token = win32security.OpenProcessToken(win32api.GetCurrentProcess(), win32security.TOKEN_QUERY)
    if win32security.GetTokenInformation(token, win32security.TokenElevation):
        pytest.skip("for a Windows session that is not elevated itself")
    program = str(build("orders", "unicode64", tmp_path))
    started = shell.ShellExecuteEx(shellcon.SEE_MASK_NOCLOSEPROCESS, 0, "runas", program, nShow=1)

    def is_listed():
        return any(window["title"] == "Orders" for window in box.invoke("ui_list_windows", {})["windows"])

    try:
        eventually(is_listed)
        for tool, arguments in (
            ("ui_snapshot", {}),
            ("ui_move_window", {"x": 1, "y": 1}),
            ("ui_press", {"keys": "a", "foreground": True}),
        ):
            with fails("UNSUPPORTED", "runs as administrator"):
                box.invoke(tool, {"window": "Orders"} | arguments)
    finally:
        win32api.TerminateProcess(started["hProcess"], 0)
        eventually(lambda: not is_listed())


def test_a_program_is_launched_by_its_path_or_its_registered_name(trusting_box, tmp_path):
    import winreg

    program = str(build("contract", "unicode64", tmp_path))
    key = r"Software\Microsoft\Windows\CurrentVersion\App Paths\deskhand-test.exe"
    winreg.SetValue(winreg.HKEY_CURRENT_USER, key, winreg.REG_SZ, program)
    try:
        for app in (f'"{os.path.normpath(program)}" "Just launched"', 'deskhand-test "Just launched"'):
            (window,) = trusting_box.invoke("ui_launch", {"app": app})["windows"]
            assert window["title"] == "Just launched"
            assert trusting_box.invoke("ui_close_app", {"window": window["id"]})["closed"]
    finally:
        winreg.DeleteKey(winreg.HKEY_CURRENT_USER, key)
