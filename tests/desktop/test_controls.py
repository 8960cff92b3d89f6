"""Each toolkit's real controls, judged by what the program's own handlers print."""

import json

import pytest

from fixtures.desktop import eventually
from fixtures.errors import fails
from tests.desktop.conftest import FORM, by_default_on


def test_a_snapshot_gives_refs_and_names_fields_for_their_labels(ui):
    lines = [line.strip() for line in ui("snapshot")["text"].splitlines()]
    assert lines[0].startswith(f'window "{ui.window}"')
    assert f'button "Ask" {ui.ref("button:Ask")}' in lines
    assert f'textbox "Fixed" {ui.ref("textbox:Fixed")} = "as is" [readonly]' in lines
    assert not any(line.startswith('label "Fixed') for line in lines)


def test_find_goes_in_reading_order(ui):
    names = [match["name"] for match in ui("find", role="textbox")["matches"]]
    assert names == ["Name", "Code", "Password", "Fixed"]


@pytest.mark.parametrize("clicks", [3, pytest.param(20, marks=pytest.mark.full)])
def test_every_one_of_rapid_clicks_counts(ui, clicks):
    ref = ui.ref("button:Add one")
    results = [ui("click", ref) for _ in range(clicks)]
    assert len(ui.heard) == clicks
    assert results[-1]["delivery"] == "unverified"
    assert results[-1]["changes"] == [f'~ label "{ui.heard[-1].capitalize()}"']


def test_text_reaches_the_program_exactly(ui):
    done = ui("set_value", "textbox:name:", value="Zoë 北京 😀")
    assert done["delivery"] == "verified"
    assert "unconfirmed" in done["notes"][0]
    assert ui("type", "textbox:Name", text="é😀!")["delivery"] == "verified"
    assert ui.heard[-1] == f"Name is {'Zoë 北京 😀é😀!'!a}"
    ui("clear", "textbox:Name")
    assert ui.heard[-1] == "Name is ''"


@by_default_on("gtk3")
def test_a_value_that_the_field_cuts_short_is_not_verified(ui, impatient):
    with fails("NOT_VERIFIED", '"ABC"'):
        ui("set_value", "textbox:Code", value="ABCDEF")


@by_default_on("gtk3")
def test_what_cannot_be_done_is_refused_before_anything_happens(ui):
    with fails("UNSUPPORTED", "read-only"):
        ui("set_value", "textbox:Fixed", value="other")
    with fails("UNSUPPORTED", "takes no text"):
        ui("set_value", "button:Add one", value="other")
    with fails("UNSUPPORTED", "cannot be checked"):
        ui("check", "textbox:Name")
    with fails("INVALID_ARGS", "NUL"):
        ui("set_value", "textbox:Name", value="a\0b")
    with fails("INVALID_ARGS", "takes a number"):
        ui("set_value", "slider:Volume", value="loud")
    with fails("NEEDS_FOREGROUND"):
        ui("triple_click", "textbox:Name")
    assert ui.heard == []


def test_a_password_is_never_read_out(ui):
    done = ui("set_value", "textbox:Password", value="hunter2")
    assert ui.heard[-1] == "Password is 'hunter2'"
    assert done["delivery"] == "unverified"
    assert "password" in ui("get", "textbox:Password")["states"]
    seen = [done, ui("get", "textbox:Password"), ui("snapshot"), ui("find", role="textbox")]
    assert "hunter2" not in json.dumps(seen)
    with fails("TIMEOUT", "there is no text "):
        ui("wait", text="hunter2", timeout_ms=0)


def test_checking_twice_turns_a_switch_on_once(ui):
    assert [ui("check", ":Lights")["delivery"] for _ in range(2)] == ["verified"] * 2
    assert ui("is", ":Lights", state="checked") == {"result": True}
    ui("toggle", ":Lights")
    ui("uncheck", ":Lights")
    assert ui.heard == ["switch True", "switch False"]


def test_a_slider_takes_a_number(ui):
    ui("set_value", "slider:Volume", value="40")
    assert ui.heard == ["volume 40"]


@by_default_on("gtk3")
def test_actions_move_neither_pointer_nor_focus(ui, desktop, launch):
    launch(FORM, "gtk3", "--out", "/dev/null", "--title", "Other", title="Other")

    def where():
        return desktop.run("xdotool", "getmouselocation", "getactivewindow", "getwindowname")

    before = eventually(lambda: where().endswith("Other") and where())
    ui("set_value", "textbox:Name", value="quiet")
    ui("click", "button:Add one")
    with fails("NEEDS_FOREGROUND"):
        ui("focus", "textbox:Name")
    assert where() == before


def test_a_click_waits_until_its_button_is_enabled(ui, impatient, monkeypatch):
    with fails("TIMEOUT", "disabled"):
        ui("click", "button:Late")
    monkeypatch.setattr("deskhand.desktop.action_context.READY_SECONDS", 30)
    ui("click", "button:Enable soon")
    ui("click", "button:Late")
    assert ui.heard == ["clicked Late"]


def test_a_click_that_opens_a_modal_dialog_returns_and_reports_it(ui, impatient):
    (dialog,) = ui("click", "button:Ask")["opened"]
    assert "Are you sure?" in dialog["text"]
    ui("wait", window="Question")
    surfaces = ui.box.invoke("ui_list_surfaces", {})["surfaces"]
    assert [surface["title"] for surface in surfaces] == ["Question"]
    with fails("TIMEOUT", "modal"):
        ui("click", "button:Add one")
    ui("click", "button:Yes", window=dialog["id"])
    ui("wait", window="Question", gone=True)
    assert eventually(lambda: ui.heard) == ["answered"]


@by_default_on("gtk3")
def test_two_matches_are_listed_and_neither_is_clicked(ui):
    with fails("AMBIGUOUS_TARGET") as caught:
        ui("click", "button:Twin")
    ui("click", caught.value.details["matches"][1]["ref"])
    assert ui.heard == ["right twin"]


@by_default_on("gtk3")
def test_a_ref_goes_stale_when_its_element_is_renamed_or_gone(ui):
    for name in ("Start", "Vanish"):
        ref = ui.ref(f"button:{name}")
        ui("click", ref)
        with fails("STALE_REF", name):
            ui("click", ref)


@by_default_on("gtk3")
def test_a_wrong_name_gets_the_nearest(ui):
    with fails("NOT_FOUND", "button:Add one"):
        ui("get", "button:Add")


@by_default_on("gtk3", "qt")
def test_scrolling_reaches_the_end_and_says_so(ui):
    assert ui("scroll_to", "button:Item 38")["delivery"] == "verified"
    ui("click", "button:Item 38")
    assert ui.heard == ["clicked Item 38"]
    ui("scroll", "button:Item 38", pages=1000)
    assert "no further" in ui("scroll", "button:Item 40")["notes"][0]
    assert "notes" not in ui("scroll", "button:Item 40", direction="up", pages=1000)


@by_default_on("gtk3")
def test_a_real_click_lands_on_an_element_that_was_out_of_view(ui):
    ui("scroll_to", "button:Item 1")
    target = ui("find", role="button", name="Item 30", all=True)["matches"][0]["ref"]
    ui("triple_click", target, foreground=True)
    assert set(eventually(lambda: ui.heard)) == {"clicked Item 30"}
