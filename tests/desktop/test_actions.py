"""Clicks, selections and menus on every toolkit, judged by what the program's own handlers print."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from deskhand.desktop import programs
from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from fixtures.large_programs import CHROMIUM_FLAGS
from fixtures.programs.setup import own_home
from fixtures.programs.web import FIREFOX_PREFERENCES
from tests.desktop.conftest import Ui

APPS = ROOT / "fixtures/apps/verbs"
COMMANDS = {
    "gtk3": [APPS / "verbs_gtk3.py"],
    "gtk4": [APPS / "verbs_gtk4.py"],
    "qt5": [APPS / "verbs_qt.py", 5],
    "qt6": [APPS / "verbs_qt.py", 6],
    "wx": [APPS / "verbs_wx.py"],
    "swing": ["java", APPS / "Verbs.java"],
}
NATIVE = tuple(COMMANDS)
BROWSERS = ("chromium", "firefox")
QUICK = ("gtk3",)


@dataclass
class Page:
    """Stands for the program, with what its page has posted as its output."""

    output: str = ""


@contextmanager
def browser(name, desktop, folder):
    page = Page()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write((APPS / "verbs.html").read_bytes())

        def do_POST(self):
            page.output += self.rfile.read(int(self.headers["Content-Length"])).decode() + "\n"
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    if name == "chromium":
        flags = (*CHROMIUM_FLAGS, *programs.accessibility_flags(Path("chromium")))
        command = ["chromium", *flags, f"--user-data-dir={folder}"]
    else:
        lines = (f'user_pref("{key}", {json.dumps(value)});' for key, value in FIREFOX_PREFERENCES.items())
        (folder / "user.js").write_text("\n".join(lines))
        command = ["firefox-esr", "--no-remote", "--profile", folder]
    env = programs.with_accessibility(own_home(folder))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        with desktop.program(*command, address, title="^Verbs web", env=env):
            yield page
        server.shutdown()


def start(toolkit, desktop):
    env = programs.with_java_wrapper({})
    return desktop.program(*COMMANDS[toolkit], title=f"^Verbs {toolkit}$", env=env)


def ui_of(box, program, toolkit):
    def title():
        windows = box.invoke("ui_list_windows", {})["windows"]
        return next((each["title"] for each in windows if each["title"].startswith("Verbs ")), None)

    ui = Ui(box, program, eventually(title, "its window"), toolkit)
    ui("wait", "button:Plain", timeout_ms=60_000)
    return ui


@pytest.fixture(scope="class")
def app(request, shared_desktop, tmp_path_factory):
    toolkit = request.param
    if toolkit in BROWSERS:
        running = browser(toolkit, shared_desktop, tmp_path_factory.mktemp(toolkit))
    else:
        running = start(toolkit, shared_desktop)
    with running as program:
        yield toolkit, program


@pytest.fixture
def ui(app, desktop, box):
    toolkit, program = app
    return ui_of(box, program, toolkit)


def on(*toolkits, name="app"):
    params = [each if each in QUICK else pytest.param(each, marks=pytest.mark.full) for each in toolkits]
    return pytest.mark.parametrize(name, params, indirect=name == "app", scope="class")


def hears(ui, *lines):
    eventually(lambda: len(ui.heard) >= len(lines), f"{lines}")
    assert ui.heard == list(lines)


def hears_last(ui, line):
    eventually(lambda: ui.heard[-1:] == [line], line, 20)


def is_keyboard_grabbed():
    import xcffib.xproto

    x, at_once = xcffib.connect(), xcffib.xproto.GrabMode.Async
    try:
        return (
            x.core.GrabKeyboard(False, x.get_setup().roots[0].root, 0, at_once, at_once).reply().status != 0
        )
    finally:
        x.disconnect()


def assert_no_menu_is_open(ui):
    def open_items():
        items = ui("find", role="menuitem")["matches"]
        return {item["name"] for item in items} & {"Save", "As text", "About", "Later"}

    eventually(lambda: not open_items(), "the menu to close", 15)
    eventually(lambda: not is_keyboard_grabbed(), "the keyboard to be free")


@on(*NATIVE, *BROWSERS)
class TestEveryToolkit:
    def test_repeated_clicks_all_count(self, ui):
        for name in ("Plain", "Key"):
            ref = ui.ref(f":{name}")
            for _ in range(3):
                ui("click", ref)
        hears(ui, *["clicked Plain"] * 3, *["clicked Key"] * 3)

    def test_a_check_box_runs_its_click_handler(self, ui):
        needs_mouse = ui.toolkit == "gtk4"
        assert ui("check", "checkbox:Urgent", foreground=needs_mouse)["delivery"] == "verified"
        hears(ui, "clicked Urgent")

    def test_a_tab_is_selected(self, ui):
        assert ui("select", "tab:Second")["delivery"] == "verified"
        hears(ui, "tab Second")

    def test_an_item_is_selected_and_stays_so(self, ui):
        role = "cell" if ui.toolkit == "wx" else "option"
        for name in ("Red", "Green", "Green"):
            assert ui("select", f"{role}:{name}")["delivery"] == "verified"
        hears_last(ui, "selected Green")
        assert ui("is", f"{role}:Red", state="selected") == {"result": False}

    def test_a_plain_button_is_not_pressed_to_find_a_menu_or_a_check_mark(self, ui):
        with fails("NOT_FOUND", "not pressed"):
            ui("menu", path="Plain > Anything")
        with fails("UNSUPPORTED"):
            ui("check", "button:Plain")
        assert ui.heard == []


@on(*NATIVE)
class TestNativeToolkits:
    def test_a_double_click_opens_the_row_named(self, ui):
        role = "option" if ui.toolkit == "gtk4" else "cell"
        for name in ("Cy", "Bo", "Bo"):
            assert ui("click", f"{role}:{name}")["delivery"] == "verified"
        hears_last(ui, "selected Bo")
        ui("double_click", f"{role}:Cy", foreground=ui.toolkit not in ("gtk3", "wx"))
        hears_last(ui, "opened Cy")

    def test_a_right_click_selects_the_row_named(self, ui):
        ui("right_click", "option:Ada" if ui.toolkit == "gtk4" else "cell:Ada", foreground=True)
        hears_last(ui, "selected Ada")

    def test_a_menu_item_is_chosen_and_a_wrong_path_leaves_no_menu_open(self, ui, impatient, monkeypatch):
        monkeypatch.setattr("deskhand.desktop.action_context.READ_BACK_SECONDS", 30)
        mouse = {"foreground": ui.toolkit == "gtk4"}
        for path, code in (
            ("File > Burn", "NOT_FOUND"),
            ("File > Export > Burn", "NOT_FOUND"),
            ("File > Save > Twice", "NOT_FOUND"),
            ("File > Locked", "TIMEOUT"),
        ):
            with fails(code):
                ui("menu", path=path, **mouse)
            assert_no_menu_is_open(ui)
        ui("menu", path="File > Export > As text", **mouse)
        hears(ui, "chose As text")
        assert_no_menu_is_open(ui)


@on("gtk3", "qt5", "qt6")
class TestMenusThatFillAsTheyOpen:
    def test_an_item_is_chosen(self, ui):
        ui("menu", path="File > Recent > notes.txt")
        hears(ui, "chose notes.txt")
        assert_no_menu_is_open(ui)

    def test_a_menu_button_gives_its_item(self, ui):
        ui("menu", path="Tools > Sort")
        hears(ui, "chose Sort")

    def test_a_split_button_is_not_pressed_for_its_menu(self, ui):
        with fails("NOT_FOUND"):
            ui("menu", path="Send > Never")
        assert ui.heard == []
        assert_no_menu_is_open(ui)


@on("gtk4", *BROWSERS)
class TestMenuButtons:
    def test_a_wrong_item_leaves_the_menu_closed(self, ui):
        with fails("NOT_FOUND", "About"):
            ui("menu", path="More > Burn")
        assert_no_menu_is_open(ui)
        ui("menu", path="More > About")
        hears(ui, "chose About")
        assert_no_menu_is_open(ui)


@on("gtk3")
class TestGtk3:
    def test_a_key_that_is_a_toggle_button_counts_every_click(self, ui):
        ref = ui.ref("button:Seven")
        for _ in range(4):
            ui("click", ref)
        hears(ui, *["clicked Seven"] * 4)

    def test_checking_a_text_cell_does_not_open_its_row(self, ui):
        with fails("NEEDS_FOREGROUND"):
            ui("check", "cell:Ada")
        assert ui.heard == []


@on("qt5", "qt6")
class TestQt:
    def test_a_split_button_gives_its_item_and_its_own_click(self, ui):
        ui("menu", path="Send > Later")
        ui("click", "button:Send", foreground=True)
        hears(ui, "chose Later", "clicked Send")

    def test_a_tool_bar_toggle_runs_its_action_or_is_refused(self, ui):
        with fails("NEEDS_FOREGROUND"):
            ui("check", "checkbox:Bold")
        ui("check", "checkbox:Bold", foreground=True)
        hears(ui, "chose Bold")


@on("gtk4")
class TestLibadwaita:
    def test_menus_of_split_and_icon_buttons_and_their_submenus(self, ui):
        with fails("NOT_FOUND"):
            ui("menu", path="More > About > Twice")
        for path in ("Send > Later", "Tools > Sort", "More > Share > By mail"):
            ui("menu", path=path)
        hears(ui, "chose Later", "chose Sort", "chose By mail")

    def test_controls_inside_rows(self, ui):
        ui("click", "button:Mix Green")
        ui("check", "checkbox:Lights")
        ui("click", "option:Details", foreground=True)
        hears(ui, "clicked Mix Green", "clicked Lights", "opened Details")


@on("swing")
class TestSwing:
    def test_no_letter_overtakes_its_tab(self, ui):
        ui("focus", "textbox:One", foreground=True)
        ui("type", text="abc\tdef\tghi\tjkl", foreground=True)

        def values():
            return [ui("get", f"textbox:{name}")["value"] for name in ("One", "Two", "Three", "Four")]

        eventually(lambda: len("".join(values())) == len("abcdefghijkl"), "every letter")
        assert values() == ["abc", "def", "ghi", "jkl"]

    def test_a_menu_works_straight_after_a_dialog_has_closed(self, ui):
        ui("click", "button:Ask")
        ui.box.invoke("ui_click", {"target": "button:OK", "window": "Message"})
        ui("menu", path="File > Save")
        hears(ui, "chose Save")


@on("gtk3", "gtk4", "qt6", "wx", "swing", name="toolkit")
class TestEndings:
    def test_a_program_that_dies_of_a_click_is_an_error(self, toolkit, desktop, box):
        with start(toolkit, desktop) as program, fails("FAILED", "during this action") as caught:
            ui_of(box, program, toolkit)("click", "button:Crash")
        assert caught.value.details["exit_status"] == program.process.returncode != 0

    def test_a_program_that_was_asked_to_quit_is_not(self, toolkit, desktop, box):
        with start(toolkit, desktop) as program:
            ui_of(box, program, toolkit)("click", "button:Quit")
            assert program.process.wait(60) == 0


def test_a_crash_is_an_error_even_if_the_parent_collects_the_status_first(desktop, box):
    with start("gtk3", desktop) as program:
        ui = ui_of(box, program, "gtk3")
        threading.Thread(target=program.process.wait, daemon=True).start()
        with fails("FAILED", "during this action"):
            ui("click", "button:Crash")
