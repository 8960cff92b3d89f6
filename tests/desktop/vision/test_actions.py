"""The ordinary verbs and selectors, on a program that has no tree."""

import re

import pytest

from deskhand.desktop.screen import Screen
from deskhand.desktop.vision import actions, backend
from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails
from tests.desktop.vision.conftest import FORM, TITLE

EVERY_KIND = "customer,urgent,shipping,country,count,pin,notes"
full = pytest.mark.full


def test_a_snapshot_has_refs_and_says_that_it_was_seen(tk):
    ui = tk("--fields", "customer,urgent,country")
    lines = ui("snapshot")["text"].splitlines()
    assert [re.sub(r" @\w+", " @", line) for line in lines[:-1]] == [
        'window "Tk form"',
        '  textbox "Customer" @ [seen]',
        '  checkbox "Urgent" @ [seen]',
        '  combobox "Country" @ [seen]',
        '  button "Save" @ [seen]',
        '  button "Clear" @ [seen]',
    ]
    assert "seen by OCR" in lines[-1]

    with fails("NEEDS_FOREGROUND"):
        ui("click", "button:Save", foreground=False)
    field, save = (re.search(r"@\w+", lines[n])[0] for n in (1, 4))
    done = ui("set_value", field, value="O0 Il1|  é 北京")
    assert (done["delivery"], done["found_by"]) == ("verified", "ocr")
    assert ui("get", field)["value"] == "O0 Il1|  é 北京"
    ui("click", save)
    ui("wait", text="Saved record 1")
    assert [row["customer"] for row in ui.said("saved")] == ["O0 Il1|  é 北京"]


@pytest.mark.parametrize(
    "looks",
    [
        "",
        pytest.param("--scale 2", marks=full),
        pytest.param("--theme clam --scale 1.5", marks=full),
        pytest.param("--theme default --above", marks=full),
    ],
)
def test_every_kind_of_field_is_set(tk, looks):
    ui = tk("--fields", EVERY_KIND, *looks.split())
    ui("set_value", "textbox:Customer", value="to be replaced")
    for verb, target, args in [
        ("set_value", "textbox:Customer", {"value": "Acme"}),
        ("type", "textbox:Customer", {"text": " Ltd"}),
        ("check", "checkbox:Urgent", {}),
        ("select", "radio:Pickup", {}),
        ("select", "combobox:Country", {"value": "Peru"}),
        ("set_value", "spinbutton:Boxes", {"value": "12"}),
        ("set_value", "textbox:Notes", {"value": "one\ntwo"}),
    ]:
        assert ui(verb, target, **args)["delivery"] == "verified", target
    assert ui("set_value", "textbox:PIN", value="4711")["delivery"] == "unverified"
    assert "4711" not in ui("snapshot")["text"]
    ui("click", "button:Save")
    values = ["Acme Ltd", "yes", "Pickup", "Peru", "12", "4711", "one\ntwo"]
    assert ui.hears("saved") == [dict(zip(EVERY_KIND.split(","), values, strict=True))]


def test_chinese_labels_are_selectors(tk):
    ui = tk("--chinese", "--fields", "customer,country,reference")
    ui("set_value", "textbox:客户", value="北京公司")
    ui("set_value", "textbox:国家编号", value="86")
    ui("click", "button:保存")
    assert ui.hears("saved") == [{"customer": "北京公司", "country": "", "reference": "86"}]


def test_what_is_in_doubt_is_refused(tk, impatient, monkeypatch):
    ui = tk("--fields", "customer,code,locked", "--twins")
    with fails("AMBIGUOUS_TARGET"):
        ui("click", "button:Remove")
    with fails("NOT_FOUND"):
        ui("click", "button:Sav")
    with fails("NOT_VERIFIED", '"1234"'):
        ui("set_value", "textbox:Code", value="123456")
    with fails("INVALID_ARGS"):
        ui("set_value", "textbox:Customer", value="a\tb")
    ui("set_value", "textbox:Customer", value="Acme")
    with monkeypatch.context() as patch, fails("FAILED", "nothing was typed"):
        patch.setattr(actions, "READ_BACK_SECONDS", 0.3)
        ui("set_value", "textbox:Account", value="would land in Customer")

    ui("click", ui("find", name="Remove")["matches"][1]["ref"])
    ui("click", "button:Save")
    assert ui.hears("saved") == [{"customer": "Acme", "code": "1234", "locked": ""}]
    assert ui.said("removed") == [1]


def test_a_menu_is_gone_through_and_a_dialog_is_read(tk):
    ui = tk("--menu", "--dialog")
    ui("menu", path="File > Export")
    assert ui.hears("chose") == ["Export"]
    with fails("NOT_FOUND", "Print"):
        ui("menu", path="File > Print")
    ui("click", "button:Save")
    ui("wait", window="Done", text="The record was saved.")
    ui("click", "button:OK", window="Done")
    ui("wait", text="Saved record 1")


def test_a_window_on_top_is_neither_read_nor_clicked(tk, launch, box):
    ui = tk("--fields", "customer")
    other = launch(FORM, "--title", "Other", "--fields", "pin,code,notes", title="Other")
    for title in (TITLE, "Other"):
        box.invoke("ui_move_window", {"window": title, "x": 100, "y": 100})
    text = ui("snapshot")["text"]
    assert "PIN" not in text
    assert "out of view" in text
    ui("click", "button:Save")
    assert ui.hears("saved") == [{"customer": ""}]
    assert not other.output


def test_without_a_selection_to_read_a_field_is_checked_by_eye(tk, monkeypatch):
    monkeypatch.setattr(Screen, "selection", lambda _self: None)  # as on every system but X11
    ui = tk("--fields", "customer,code")
    assert ui("set_value", "textbox:Customer", value="Acme Ltd 42")["delivery"] == "verified"
    with fails("NOT_VERIFIED"):
        ui("set_value", "textbox:Code", value="234567")


def test_without_the_extra_each_error_says_how_to_get_it(tk, monkeypatch, workspace):
    monkeypatch.setattr("deskhand.documents.ocr.find_spec", lambda _name: None)
    monkeypatch.setattr(backend, "has_ocr", backend.has_ocr.__wrapped__)
    ui = tk()
    assert "`ocr` extra" in ui("snapshot")["text"]
    for attempt in (
        lambda: ui("click", "button:Save"),
        lambda: ui("menu", path="File > Open"),
        lambda: ui.fill(workspace / "rows.csv", [["customer"], ["Acme"]]),
    ):
        with fails("UNSUPPORTED") as raised:
            attempt()
        assert "`ocr` extra" in raised.value.hint


def test_text_that_a_tree_lacks_is_found_in_the_pixels(launch, box, impatient):
    program = launch(ROOT / "fixtures/apps/painted_gtk.py", title="Painted")
    aim = {"window": "Painted", "foreground": True}
    eventually(lambda: box.invoke("ui_is", {"window": "Painted", "target": "button:Real"})["result"])
    assert box.invoke("ui_click", aim | {"target": "button:Real"})["found_by"] == "tree"
    assert "Drawn" not in box.invoke("ui_snapshot", {"window": "Painted"})["text"]
    assert 'button "Drawn"' in box.invoke("ui_snapshot", {"window": "Painted", "ocr": True})["text"]
    with fails("NOT_FOUND"):
        box.invoke("ui_click", {"window": "Painted", "target": "button:Drawn"})
    assert box.invoke("ui_click", aim | {"target": "button:Drawn"})["found_by"] == "ocr"
    eventually(lambda: program.output.split() == ["real", "drawn"])
