"""Fields are focused, set and left, judged by forms that take a value only when its field is left."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import closing, suppress

import psutil
import pytest

from deskhand import Toolbox
from deskhand.desktop.actions import Actions
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.edit_session import EditSession
from deskhand.desktop.fields.batch import set_values, suits_a_batch
from deskhand.desktop.platforms.factory import open_accessibility_backend
from deskhand.desktop.screen import Screen
from deskhand.tools.desktop.targets import open_sight
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.programs.setup import activate
from tests.desktop.conftest import Ui
from tests.desktop.focus_forms import APPS, TITLE, leaving_form

QUICK = ("gtk3", "qt5")
BROWSERS = ("chromium", "firefox")
BY_TREE = ("gtk3", "qt5", "qt6", "wx", "swing")
ALL = (*BY_TREE, "gtk4", *BROWSERS)
OWN = "The person's own"

HOLD_THE_FOCUS = """
import sys
from deskhand.desktop.actions import Actions
from deskhand.desktop.platforms.factory import open_accessibility_backend
from deskhand.desktop.screen import Screen
from deskhand.desktop.desktop import Desktop

from deskhand.tools.desktop.targets import open_sight
act = Actions(desktop := Desktop(open_accessibility_backend(), Screen(), open_sight))
root = desktop.read(desktop.window(sys.argv[1]))
with act.editing():
    act.set_value(next(part for part in root.walk() if part.role == "textbox"), "Held")
    print("holding", flush=True)
    sys.stdin.read()
"""


def on(*kinds, quick=QUICK):
    params = [kind if kind in quick else pytest.param(kind, marks=pytest.mark.full) for kind in kinds]
    return pytest.mark.parametrize("form", params, indirect=True)


@pytest.fixture(scope="module")
def own_window(shared_desktop):
    """Where the person is working meanwhile. It prints each text that is typed into it."""
    with shared_desktop.program(APPS / "notepad_gtk.py", OWN, title=OWN) as program:
        yield program


@pytest.fixture(scope="module")
def form(request, shared_desktop, tmp_path_factory):
    with leaving_form(shared_desktop, request.param, tmp_path_factory.mktemp("leaving")) as program:
        yield request.param, program


@pytest.fixture
def ui(form, own_window, desktop, box):
    def title():
        told = box.invoke("ui_list_windows", {})["windows"]
        return next((each["title"] for each in told if each["tree"] and TITLE in each["title"]), None)

    ui = Ui(box, form[1], eventually(title), form[0])
    ui("wait", "button:Save", timeout_ms=60_000)
    activate(desktop, OWN)
    return ui


@pytest.fixture
def act(ui):
    with (
        closing(Screen()) as screen,
        closing(Desktop(open_accessibility_backend(), screen, open_sight)) as desktop,
    ):
        yield Actions(desktop)


def field(act, name, window=TITLE):
    root = act.desktop.read(act.desktop.window(window))
    return next(part for part in root.walk() if part.role == "textbox" and part.name == name)


def saved(ui):
    if ui.toolkit in BROWSERS:
        ui("click", "button:Save", foreground=True)
        return json.loads(eventually(lambda: ui("get", "textbox:Saved").get("value")))
    before = len(ui.heard)
    ui("click", "button:Save")
    return json.loads(eventually(lambda: ui.heard[before:])[-1])


def focused(desktop):
    return desktop.run("xdotool", "getwindowfocus", "getwindowname")


def display_of(process):
    with suppress(psutil.Error):
        return process.environ().get("DISPLAY")


def types_at_home(desktop, own_window):
    """Whether a key that is pressed now reaches the person's own window."""
    before = own_window.output
    desktop.run("xdotool", "key", "z")
    return eventually(lambda: own_window.output != before)


@on(*ALL)
def test_the_program_takes_each_value_and_the_person_keeps_their_window(ui, desktop):
    foreground = ui.toolkit in ("gtk4", *BROWSERS)
    for name, value in {"Name": "Zoë 北京", "Amount": "12.5", "Notes": "one\ntwo"}.items():
        done = ui("set_value", f"textbox:{name}", value=value, foreground=foreground)
        assert done["delivery"] == "verified"
        assert focused(desktop) == OWN
        took_the_focus = any("focus was taken" in note and "given back" in note for note in done["notes"])
        assert took_the_focus == (not ui.toolkit.startswith("qt"))
    assert ui.heard == []  # nothing was pressed
    assert saved(ui).items() >= {"Name": "Zoë 北京", "Amount": "12.50", "Notes": "one\ntwo"}.items()


@on("gtk3")
def test_a_slow_program_does_not_take_the_focus_again_after_it_was_given_back(ui, desktop, monkeypatch):
    managers = [each for each in psutil.process_iter(["name"]) if each.info["name"] == "openbox"]
    [manager] = [each for each in managers if display_of(each) == desktop.env["DISPLAY"]]
    program, return_to_field = psutil.Process(ui.program.process.pid), EditSession._return_to_field
    resumes = [threading.Timer(0.1, manager.resume), threading.Timer(0.3, program.resume)]

    def return_slowly(session):
        manager.suspend()  # so that it grants the program's request for the focus, and ours, in one instant
        return_to_field(session)
        program.suspend()
        for resume in resumes:
            resume.start()

    monkeypatch.setattr(EditSession, "_return_to_field", return_slowly)
    ui("set_value", "textbox:Name", value="Slow")
    resumes[-1].join()
    ui("get", "textbox:Name")
    assert focused(desktop) == OWN


@on(*ALL, quick=["qt5"])
def test_a_value_that_is_completed_on_leaving_is_not_verified(ui, impatient):
    with fails("NOT_VERIFIED", '"Widget"'):
        ui("set_value", "textbox:Product", value="Wid", foreground=ui.toolkit in ("gtk4", *BROWSERS))


@on(*BY_TREE, "gtk4")
def test_an_editable_combo_box_gets_its_item_or_else_free_text(ui):
    assert ui("set_value", "combobox:Account", value="Savings")["delivery"] == "verified"
    ui("set_value", "combobox:Account", value="Bank")
    assert saved(ui)["Account"] == 1


@on("gtk3", "gtk4", quick=["gtk3"])
def test_a_batch_takes_free_text_for_a_combo_box_but_leaves_out_its_items(ui, act):
    root = act.desktop.read(act.desktop.window(TITLE))
    entry = next(part.entry for part in root.walk() if part.role == "combobox")
    with act.editing():
        act.set_value(entry, "Savings")
        assert [suits_a_batch(act, entry, text) for text in ("Loan", "Card")] == [True, False]
        set_values(act, [(entry, "Loan")])
    assert ui("get", "combobox:Account")["value"] == "Loan"


@on("qt5", "qt6", "wx", "swing", "chromium", "firefox")
def test_a_plain_combo_box_gets_its_item(ui, desktop):
    for country in ("Norway", "France"):
        ui("select", "combobox:Country", value=country, foreground=ui.toolkit == "firefox")
        assert focused(desktop) == OWN
    assert saved(ui)["Country"] == "France"


@on("qt5", "qt6", quick=[])
def test_a_disabled_item_is_not_passed_off_and_an_open_list_takes_a_choice(ui, impatient):
    ui("select", "combobox:Country", value="France")
    with fails("NOT_VERIFIED", '"France"'):
        ui("select", "combobox:Country", value="Closed")
    ui("click", "combobox:Country")
    ui("select", "combobox:Country", value="China")
    assert saved(ui)["Country"] == "China"


@on("gtk3")
def test_a_field_that_takes_only_keys_is_told_from_one_that_refuses_a_text(ui, impatient):
    with fails("NOT_VERIFIED"):
        ui("set_value", "textbox:Digits", value="abc")
    with fails("NEEDS_FOREGROUND"):
        ui("set_value", "textbox:Keys", value="typed")
    assert ui("set_value", "textbox:Keys", value="typed", foreground=True)["delivery"] == "verified"
    assert saved(ui).items() >= {"Digits": "", "Keys": "typed"}.items()


@on("wx", "qt6", "swing")
def test_digits_go_into_a_mask(ui):
    ui("set_value", "textbox:Phone", value="2025550101", foreground=True)
    assert saved(ui)["Phone"] == "(202) 555-0101"


@on(*BROWSERS)
def test_a_web_page_needs_foreground_even_for_a_password(ui):
    with fails("NEEDS_FOREGROUND"):
        ui("set_value", "textbox:Secret", value="hunter2")
    ui("set_value", "textbox:Secret", value="hunter2", foreground=True)
    ui("click", "button:Save", foreground=True)
    eventually(lambda: '"hunter2"' in (ui("get", "textbox:Saved").get("value") or ""))


@on("gtk4")
def test_fields_that_only_real_input_can_leave_are_reported(ui):
    done = ui("set_value", "textbox:Name", value="Not left")
    assert any("not left" in note and "foreground" in note for note in done["notes"])


@on("gtk3", quick=[])
def test_a_search_box_is_left_only_on_request(ui):
    assert len(ui("set_value", "textbox:Search", value="open")["notes"]) == 1
    ui("set_value", "textbox:Name", value="Not left", leave=False)
    assert not {"open", "Not left"} & set(saved(ui).values())
    ui("set_value", "textbox:Search", value="left", leave=True)
    assert saved(ui)["Search"] == "left"


@on("gtk3", quick=[])
def test_a_popover_stays_open(ui):
    ui("click", "button:Tags")
    ui("set_value", "textbox:Tag", value="urgent")
    assert ui("get", "textbox:Tag")["value"] == "urgent"
    ui("click", "button:Tags")
    ui("wait", "textbox:Tag", gone=True)


@on("swing")
def test_a_field_that_will_not_be_left_has_refused_its_value(ui):
    with fails("NOT_VERIFIED", "cannot be left"):
        ui("set_value", "textbox:Even", value="3")
    assert ui("set_value", "textbox:Even", value="4")["delivery"] == "verified"


@on("adw")
def test_libadwaitas_rows_and_a_long_drop_down_take_real_input(ui):
    ui("set_value", "textbox:Name", value="Ann", foreground=True)
    ui("select", "combobox:Country", value="Norway", foreground=True)
    ui("select", "combobox:Room", value="Room 220", foreground=True)
    assert saved(ui) == {"Name": "Ann", "Country": 2, "Room": 220}


@on("gtk3", quick=[])
def test_without_x11_only_an_active_window_is_left_and_the_rest_is_said(
    ui, act, desktop, workspace, monkeypatch
):
    window = act.desktop.window(TITLE)
    monkeypatch.delenv("DISPLAY")
    arguments = {"window": TITLE, "target": "textbox:Name", "value": "Unseen"}
    with Toolbox(workspace) as box:
        assert "not left" in box.invoke("ui_set_value", arguments)["notes"][-1]
        assert focused(desktop) == OWN
        activate(desktop, TITLE)
        eventually(lambda: act.desktop.is_active(window))
        assert "cannot keep the person's keys out" in box.invoke("ui_set_value", arguments)["notes"][-1]
    assert saved(ui)["Name"] == "Unseen"


@on("gtk3", quick=["gtk3"])
def test_focus_needs_the_foreground_while_the_program_only_believes_that_it_is_active(ui, act, desktop):
    from deskhand.desktop.platforms.linux.x11 import connection, windows  # only Linux can import them

    window = act.desktop.window(TITLE)
    eventually(lambda: focused(desktop) == OWN and not act.desktop.is_active(window))
    # A busy program is in this state until it has read that it lost the focus.
    with closing(connection.XConnection(desktop.env["DISPLAY"])) as x:
        windows.send_focus_event(x, window.native.number, focused=True)
    eventually(lambda: act.desktop.is_active(window))
    with fails("NEEDS_FOREGROUND"):
        ui("focus", "textbox:Name")
    assert focused(desktop) == OWN


@on("gtk3", "qt5", quick=[])
def test_fields_are_left_while_a_screen_lock_has_the_keyboard(ui, desktop):
    from deskhand.desktop.platforms.linux.x11.connection import XConnection  # only Linux can import it

    with closing(XConnection(desktop.env["DISPLAY"])) as lock:
        assert lock.core.GrabKeyboard(False, lock.root, 0, 1, 1).reply().status == 0
        done = ui("set_value", "textbox:Name", value="Locked")
    assert not any("not left" in note for note in done["notes"])
    assert saved(ui)["Name"] == "Locked"


@on("gtk3", "qt5", "gtk4", quick=["gtk3"])
def test_enter_afterwards_reaches_the_field_and_not_a_button(ui):
    ui("set_value", "textbox:Name", value="Ann", foreground=True)
    ui("press", keys="Return", foreground=True)
    assert eventually(lambda: ui.heard) == ['{"entered": "Name"}']


@on(*QUICK)
def test_the_approval_says_whether_the_focus_is_taken(ui, workspace):
    asked = []
    with Toolbox(workspace, mode="ask", approve=lambda question: asked.append(question) or True) as box:
        box.invoke("ui_set_value", {"window": TITLE, "target": "textbox:Name", "value": "Asked"})
    assert ("keyboard focus" in str(asked)) == (ui.toolkit == "gtk3")


@on(*QUICK)
def test_a_batch_leaves_every_field(ui, act):
    amount, name = field(act, "Amount"), field(act, "Name")
    with act.editing():
        for number in (1, 2):  # the second time, it knows how to leave them
            set_values(act, [(amount, str(number)), (name, f"Row {number}")])
            assert saved(ui).items() >= {"Amount": f"{number}.00", "Name": f"Row {number}"}.items()


@on(*QUICK, "swing", "gtk4")
def test_the_persons_keys_stop_the_work_and_never_reach_the_form(ui, act, desktop):
    activate(desktop, TITLE)
    name = field(act, "Name")
    with act.editing():
        act.set_value(name, "Ours")
        desktop.run("xdotool", "type", "x \n")
        with fails("INTERRUPTED"):
            act.set_value(name, "Too late")
    assert ui("get", "textbox:Name")["value"] == "Ours"
    assert ui.heard == []


@on("gtk3")
def test_a_window_that_opens_later_is_guarded_too(ui, act, desktop, own_window):
    with act.editing() as editing:
        act.set_value(field(act, "Name"), "Ours")
        ui("click", "button:Again")
        eventually(lambda: focused(desktop) == "Leaving again")
        desktop.run("xdotool", "type", "x")
        with fails("INTERRUPTED"):
            editing.check()
        eventually(lambda: focused(desktop) == OWN)  # even before the job has ended
    assert field(act, "Name", "Leaving again").value == ""
    assert types_at_home(desktop, own_window)
    act.desktop.screen.close_window(act.desktop.window("Leaving again").native)


@on("qt5")
def test_the_person_can_go_on_typing_where_the_focus_is_not_taken(ui, act, desktop, own_window):
    with act.editing():
        act.set_value(field(act, "Name"), "First")
        assert types_at_home(desktop, own_window)
        act.set_value(field(act, "Name"), "Second")
    assert saved(ui)["Name"] == "Second"


@on("gtk3")
def test_the_persons_keys_are_told_from_our_real_ones(ui, act, desktop):
    act.foreground = True
    keys = field(act, "Keys")
    with act.editing() as editing:
        act.set_value(keys, "Our Keys")
        editing.check()
        with fails("INTERRUPTED"), act.real_input(keys.window, "") as session:
            desktop.run("xdotool", "key", "shift")
            session.type("more")
    assert ui("get", "textbox:Keys")["value"] == "Our Keys"


@on(*QUICK, quick=["qt5"])
def test_a_batch_is_made_again_if_the_focus_was_lost_in_the_middle(ui, act, desktop, monkeypatch):
    put = act.desktop.backend.put

    def put_after_a_click_elsewhere(steps):
        monkeypatch.undo()
        desktop.enter(monkeypatch)
        activate(desktop, TITLE)
        activate(desktop, OWN)
        put(steps)

    monkeypatch.setattr(act.desktop.backend, "put", put_after_a_click_elsewhere)
    set_values(act, [(field(act, "Name"), "Disturbed"), (field(act, "Amount"), "4")])
    assert saved(ui).items() >= {"Name": "Disturbed", "Amount": "4.00"}.items()


@pytest.mark.parametrize("ending", ["SIGKILL", pytest.param("SIGINT", marks=pytest.mark.full)])
@on(*QUICK, quick=["gtk3"])
def test_the_focus_is_put_right_however_deskhand_ends(ui, act, desktop, own_window, ending):
    command = [sys.executable, "-c", HOLD_THE_FOCUS, TITLE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"holding\n"
        holder.send_signal(getattr(signal, ending))
        holder.wait()
    window = act.desktop.window(TITLE)
    eventually(lambda: focused(desktop) == OWN and not act.desktop.is_active(window))
    assert types_at_home(desktop, own_window)


@pytest.mark.full
@pytest.mark.parametrize("kind", ["gtk3", "gtk4", "qt5", "qt6"])
def test_a_form_with_one_field_is_left_too(kind, desktop, own_window, box, tmp_path):
    with leaving_form(desktop, kind, tmp_path, "lone") as program:
        window = eventually(
            lambda: [
                w
                for w in box.invoke("ui_list_windows", {})["windows"]
                if w["pid"] == program.pid and w["tree"]
            ]
        )[0]["id"]
        activate(desktop, OWN)
        arguments = {
            "window": window,
            "target": "textbox:Name",
            "value": "Alone",
            "foreground": kind == "gtk4",
        }
        done = box.invoke("ui_set_value", arguments)
        assert not any("not left" in note for note in done["notes"])
        assert '{"Name": "Alone"}' in program.output
