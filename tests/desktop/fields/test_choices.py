"""Combo boxes, radio buttons, spin buttons, tabs and menus, judged by the record that the form saves."""

import json

import pytest

from fixtures.desktop import eventually
from fixtures.errors import fails
from tests.desktop.conftest import FORM, TOOLKITS, Ui, by_default_on

FIELDS = "quantity,price,urgent,shipping,country,city,notes"


@pytest.fixture(scope="module", params=TOOLKITS)
def form(request, shared_desktop, tmp_path_factory):
    saved = tmp_path_factory.mktemp("form") / "saved.jsonl"
    options = ("--out", saved, "--title", "Choices", "--labels", "beside", "--fields", FIELDS)
    with shared_desktop.program(FORM, request.param, *options, title="Choices") as program:
        yield request.param, program, saved


@pytest.fixture
def ui(form, desktop, box):
    return Ui(box, form[1], "Choices", form[0])


@pytest.fixture
def save(ui, form):
    def saved():
        ui("click", "button:Save")
        return json.loads(form[2].read_text(encoding="utf-8").splitlines()[-1])

    return saved


def test_the_program_gets_each_choice(ui, save):
    ui("set_value", "spinbutton:Quantity", value="007")
    ui("set_value", "spinbutton:Unit price", value="1,50")
    ui("set_value", "combobox:City", value="Oslo")
    ui("check", "checkbox:Urgent", foreground=True)
    ui("select", "group:Shipping", value="express", foreground=True)
    ui("select", "combobox:Country", value="Österreich", foreground=True)
    assert ui("get", "combobox:Country")["value"] == "Österreich"
    ui("select", "tablist", value="Details")
    assert ui("is", "combobox:Country") == {"result": False}
    ui("set_value", "textbox:Notes", value="one\ntwo")
    ui("click", "tab:Main")
    assert save() == {
        "quantity": 7,
        "price": 1.5,
        "urgent": True,
        "shipping": "Express",
        "country": "Österreich",
        "city": "Oslo",
        "notes": "one\ntwo",
    }


@by_default_on("gtk3", fixture="form")
def test_a_combo_box_takes_the_focus_and_then_text(ui, save):
    ui("clear", "combobox:City")
    ui("focus", "combobox:City", foreground=True)
    ui("type", text="Graz", foreground=True)
    assert save()["city"] == "Graz"


def test_only_a_choice_that_takes_real_input_asks_for_foreground(ui, save):
    if ui.toolkit != "gtk4":
        assert ui("select", "combobox:Country", value="France")["delivery"] == "verified"
    else:
        with fails("NEEDS_FOREGROUND"):
            ui("select", "combobox:Country", value="France")
    assert save()["country"] == ("" if ui.toolkit == "gtk4" else "France")


@by_default_on("gtk3", fixture="form")
def test_an_unknown_option_lists_the_real_ones(ui):
    with fails("NOT_FOUND", '"China", "France"'):
        ui("select", "combobox:Country", value="Atlantis", foreground=True)


def test_a_number_that_is_out_of_range_or_unclear_is_not_passed_off(ui, impatient):
    with fails("NOT_VERIFIED"):
        ui("set_value", "spinbutton:Quantity", value="5000")
    with fails("NOT_VERIFIED"):
        ui("set_value", "spinbutton:Quantity", value="1.5")
    with fails("INVALID_ARGS", "takes a number"):
        ui("set_value", "spinbutton:Unit price", value="1,200")


@pytest.mark.parametrize("form", ["gtk3", "qt"], indirect=True)
def test_a_menu_item_is_chosen_by_its_path(ui, form):
    ui("set_value", "spinbutton:Quantity", value="321")
    with fails("NOT_FOUND", "Store record"):
        ui("menu", path="File > Burn")
    ui("menu", path="_File > store record…")
    eventually(lambda: form[2].exists() and "321" in form[2].read_text(encoding="utf-8"))


@pytest.mark.parametrize("form", ["gtk3", "qt"], indirect=True)
def test_an_open_menu_shows_its_items(ui, form):
    ui("set_value", "spinbutton:Quantity", value="432")
    assert ui("is", "menuitem:Store record") == {"result": False}
    ui("click", "menuitem:File")
    ui("click", "menuitem:Store record")
    eventually(lambda: form[2].exists() and "432" in form[2].read_text(encoding="utf-8"))
    ui("wait", "menuitem:Store record", gone=True)
