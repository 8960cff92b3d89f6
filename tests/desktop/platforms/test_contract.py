"""What every backend must do. On Windows and macOS it uses the real desktop, so leave the mouse alone."""

import sys
import uuid

import pytest
from PIL import Image

from deskhand.desktop.platforms.factory import open_screen_backend
from deskhand.desktop.platforms.xa11y.backend import Xa11yBackend
from fixtures.desktop import ROOT, SYSTEM_PYTHON, eventually
from fixtures.errors import fails
from fixtures.windows_apps import build
from tests.desktop.platforms.programs import running

pytestmark = pytest.mark.full

BACKENDS = {"linux": ["atspi", "xa11y"], "win32": ["messages", "uia"], "darwin": ["ax"]}[sys.platform]
TEXT = 'Müller & Söhne "北京" 😀'


@pytest.fixture(params=BACKENDS)
def form(request, box, monkeypatch, tmp_path):
    python = sys.executable
    if sys.platform == "linux":
        request.getfixturevalue("desktop")
        python = SYSTEM_PYTHON
    if request.param == "xa11y":  # the adapter that Windows and macOS use
        monkeypatch.setattr(
            "deskhand.tools.desktop.targets.open_accessibility_backend",
            lambda: Xa11yBackend(open_screen_backend()),
        )
    command = [python, ROOT / "fixtures/apps/contract_qt.py"]
    if request.param == "messages":
        command = [build("contract", "unicode64", tmp_path)]
    title = f"Contract {uuid.uuid4().hex[:6]}"
    with running(box, title, *command, title) as program:
        eventually(lambda: program("find", role="button", name="Save")["matches"], "its tree")
        yield program


def names(form, role, **more):
    return [match["name"] for match in form("find", role=role, **more)["matches"]]


def test_a_window_is_listed_with_its_program(form):
    window = form.window()
    assert window["app"]
    assert window["pid"] > 0
    assert form("snapshot", window=window["id"])["text"].startswith(f'window "{form.title}"')


def test_controls_have_their_roles_and_their_labels_in_reading_order(form):
    assert names(form, "textbox") == ["Name", "Secret", "Notes"]
    assert names(form, "button") == ["Save", "Ask", "Freeze", "Locked"]
    assert names(form, "checkbox") == ["Urgent"]
    assert "disabled" in form("get", "button:Locked")["states"]


def test_what_is_set_reaches_the_program(form):
    assert form("set_value", "textbox:Name", value=TEXT)["delivery"] == "verified"
    assert form("check", "checkbox:Urgent")["delivery"] == "verified"
    assert form("click", "button:Save")["delivery"] == "unverified"
    form.hears("saved", TEXT, "", "yes", "France")


def test_text_keeps_its_lines_and_can_be_cleared(form):
    for text in ("one\ntwo", ""):
        assert form("set_value", "textbox:Notes", value=text)["delivery"] == "verified"
        assert form("get", "textbox:Notes")["value"] == text


def test_a_password_is_never_read_back(form, request):
    if request.node.callspec.params["form"] == "xa11y":  # on Linux it cannot tell Qt's from a plain field
        with fails("NOT_VERIFIED"):
            form("set_value", "textbox:Secret", value="hunter2")
    else:
        assert form("set_value", "textbox:Secret", value="hunter2")["delivery"] == "unverified"
    assert "hunter2" not in form("snapshot", all=True)["text"]
    form("click", "button:Save")
    form.hears("saved", "", "hunter2", "no", "France")


def test_an_option_is_chosen_by_name(form):
    assert form("select", "combobox", value="Sweden", foreground=True)["delivery"] == "verified"
    form("click", "button:Save")
    form.hears("saved", "", "", "no", "Sweden")


def test_a_ref_holds_until_its_window_is_gone(form):
    ref = form("get", "textbox:Name")["ref"]
    form("set_value", ref, value="kept")
    assert form("get", "textbox:Name")["ref"] == ref
    form.end()
    eventually(lambda: not form.window())
    with fails("STALE_REF"):
        form.box.invoke("ui_get", {"target": ref})


def test_a_click_that_opens_a_dialog_returns_and_the_dialog_can_be_answered(form):
    pid = form.window()["pid"]
    form("click", "button:Ask")
    (dialog,) = eventually(
        lambda: [w for w in form.windows() if w["pid"] == pid and w["title"] != form.title]
    )
    assert "Go on?" in form("snapshot", window=dialog["id"])["text"]
    form("click", "button:Yes", window=dialog["id"])
    form.hears("answered", "yes")


def test_a_frozen_program_times_out_and_is_still_listed(form):
    form("click", "button:Freeze")
    form.hears("frozen")
    with fails("TIMEOUT", "does not answer"):
        form("snapshot")
    assert form.window()


def test_real_keys_and_clicks_land_on_their_targets(form):
    with fails("NEEDS_FOREGROUND"):
        form("press", keys="a")
    form("mouse_click", "textbox:Name", foreground=True)
    form("press", keys="a shift+b x BackSpace 1 Left ?", foreground=True)
    form("type", text="é北", foreground=True)
    form("mouse_click", "checkbox:Urgent", foreground=True)
    form("mouse_click", "button:Save", foreground=True)
    form.hears("saved", "aB?é北1", "", "yes", "France")


def test_a_window_moves_resizes_and_closes(form):
    form("move_window", x=200, y=150)
    form("resize_window", width=700, height=600)
    assert form.window()["bounds"] == {"x": 200, "y": 150, "width": 700, "height": 600}
    form("close_app")
    assert form.process.wait(30) == 0


def test_a_screenshot_shows_the_element(form):
    def picture():
        with Image.open(form("screenshot", "textbox:Name")["image"]) as image:
            return image.convert("L").histogram()

    form("focus_window", foreground=True)
    blank = picture()
    form("set_value", "textbox:Name", value="W" * 30)
    eventually(lambda: max(blank) - max(picture()) > 200, "the text to cover some of the background")


def test_the_clipboard_keeps_text(form):
    form.box.invoke("ui_clipboard_set", {"text": TEXT})
    assert form.box.invoke("ui_clipboard_get", {})["text"] == TEXT
    form("mouse_click", "textbox:Name", foreground=True)
    form("press", keys="cmd+v" if sys.platform == "darwin" else "ctrl+v", foreground=True)
    eventually(lambda: form("get", "textbox:Name")["value"] == TEXT, "it to be pasted")
