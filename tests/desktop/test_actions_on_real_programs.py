"""Clicks and menus on programs that people use, judged by what each program shows or saves."""

import shutil

import pytest

from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.programs import calc, homebank
from fixtures.programs.setup import own_home
from tests.desktop.test_actions import is_keyboard_grabbed

pytestmark = pytest.mark.full

RECORDS = "".join(
    f'<ope date="{738890 + day}" amount="-{day}" account="1" wording="{memo}"/>\n'
    for day, memo in enumerate(("Apples", "Bread", "Cheese"), 1)
)


@pytest.fixture
def ui(box):
    def call(verb, window, target=None, **args):
        return box.invoke(f"ui_{verb}", {"window": window} | ({"target": target} if target else {}) | args)

    return call


def test_a_calculator_counts_every_click_on_a_key(ui, launch, tmp_path):
    launch("galculator", title="^galculator$", env=own_home(tmp_path))
    ui("wait", "galculator", "button:7", timeout_ms=60_000)
    for key in "777*66=":
        ui("click", "galculator", f"button:{key}")
    assert ui("get", "galculator", "textbox")["value"] == str(777 * 66)


def test_homebank_opens_the_row_named_and_saves_by_its_menu(ui, box, launch, tmp_path):
    document = shutil.copy(homebank.EXAMPLE / "accounts.xhb", tmp_path / "accounts.xhb")
    document.write_text(document.read_text().replace("</homebank>", f"{RECORDS}</homebank>"))
    launch("homebank", document, title="^accounts.xhb - ", env=own_home(tmp_path))
    main, register, dialog = "accounts.xhb", "Checking - HomeBank", "Edit transaction"
    ui("wait", main, "cell:Checking", timeout_ms=60_000)
    with fails("NOT_FOUND"):
        ui("menu", main, path="Open > Nothing")  # a split button
    assert [each["title"][: len(main)] for each in box.invoke("ui_list_windows", {})["windows"]] == [main]

    ui("double_click", main, "cell:Checking")
    for memo in ("Bread", "Cheese"):  # first with no row selected, then with another one
        ui("wait", register, f"cell:{memo}", timeout_ms=60_000)
        ui("double_click", register, f"cell:{memo}")
        ui("wait", dialog, "textbox:Memo", timeout_ms=60_000)
        ui("set_value", dialog, "textbox:Memo", value=f"More {memo}")
        ui("click", dialog, "button:OK")
    ui("menu", main, path="File > Save")

    def memos():
        return [row[-1] for row in homebank.transactions(document)]

    eventually(lambda: "More Bread" in document.read_text(), "HomeBank to save")
    assert memos() == ["Apples", "More Bread", "More Cheese"]
    ui("menu", main, path="File > Quit")


def test_calc_takes_a_menu_item_straight_after_its_dialog_has_closed(ui, desktop, tmp_path):
    with calc.ready(desktop, tmp_path):
        document = tmp_path / calc.DOCUMENT
        before = document.read_bytes()
        ui("click", "Data Form", "button:Close")
        ui("menu", calc.DOCUMENT, path="File > Save")
        eventually(lambda: document.read_bytes() != before, "Calc to save")
        with fails("NOT_FOUND", "Sort"):
            ui("menu", calc.DOCUMENT, path="Data > Burn")
        eventually(lambda: not is_keyboard_grabbed(), "the keyboard to be free")
