"""What the recorder writes for programs that people use."""

import gzip
from contextlib import suppress
from fractions import Fraction
from xml.etree import ElementTree

import pytest

from deskhand import DeskhandError
from fixtures.desktop import eventually
from fixtures.errors import fails
from fixtures.programs import calc, contacts, gnucash, homebank, tryton
from tests.automation.person import recording
from tests.automation.recorder.test_recorder import calls

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]


@pytest.mark.parametrize(
    ("program", "window", "opening", "field"),
    [
        (homebank, "Add transaction", [], "spinbutton:Amount"),
        (contacts, "Contacts", ["button:Create new contact"], "textbox:Add name"),
    ],
    ids=["homebank", "contacts"],
)
def test_selecting_all_and_typing_is_one_step(
    box, desktop, person, tmp_path, workspace, program, window, opening, field
):
    with program.ready(desktop, tmp_path):
        for button in opening:
            box.invoke("ui_click", {"window": window, "target": button})
        with recording(workspace, window) as recorder:
            person.clicks(window, field)
            person.presses("ctrl+a")
            person.types("12")
            eventually(lambda: "12" in box.invoke("ui_get", {"window": window, "target": field})["value"])
    assert "Saved" in recorder.said
    assert calls(workspace) == [("ui_set_value", field)]


def test_a_transaction_recorded_in_homebank_replays_a_new_table_exactly(
    cli, desktop, person, tmp_path, workspace
):
    register, dialog = "Checking - HomeBank", "Add transaction"
    with homebank.ready(desktop, tmp_path) as job:
        person.clicks(dialog, "button:Close")
        eventually(lambda: not desktop.shows(dialog))
        with recording(workspace, register):
            person.clicks(register, "button:Add")
            person.clicks(dialog, "radio:Expense")
            for field, text in [("textbox:Date", "03/17/23"), ("spinbutton:Amount", "-8.40")]:
                person.clicks(dialog, field)
                person.presses("ctrl+a")
                person.types(text)
            person.clicks(dialog, "textbox:Payee")
            person.types("Corner Shop")
            person.clicks(dialog, "textbox:Category")
            person.types("Snacks")
            person.clicks(dialog, "textbox:Memo")
            person.types("Tea and cakx\be")
            person.clicks(dialog, "button:Add")
            person.sees(register, "cell:Tea and cake")
            person.clicks(dialog, "button:Close")
            eventually(lambda: not desktop.shows(dialog))
            person.clicks("accounts.xhb", "button:Save")
            eventually(job.records, "HomeBank to save")
        recorded = ["Expense", "2023-03-17", "-8.40", "Corner Shop", "Snacks", "Tea and cake"]
        assert job.records() == [recorded]
        assert {tool for tool, _ in calls(workspace)} == {"ui_click", "ui_check", "ui_set_value"}

        job.write_table(workspace)
        matched = cli("flow", "match", "flow.yaml", "rows.csv", "--yes", "--json").data
        assert list(matched["columns"].values()) == job.columns
        done = cli("flow", "run", "flow.yaml", "--data", "rows.csv", "--json")
        print(done.stdout)
        assert done.data["saved"] == len(job.rows)
        assert job.records() == sorted([recorded, *job.rows])


def test_splits_recorded_in_homebanks_dialog_become_the_lines_of_a_record(
    box, cli, desktop, person, table, tmp_path, workspace
):
    register, dialog, splits = "Checking - HomeBank", "Add transaction", "Transaction splits"

    def saved():
        entries = ElementTree.parse(tmp_path / "accounts.xhb").iter("ope")
        return [
            (it.get("wording"), it.get("smem").split("||"), [*map(float, it.get("samt").split("||"))])
            for it in entries
        ]

    with homebank.ready(desktop, tmp_path):
        person.clicks(dialog, "button:Close")
        eventually(lambda: not desktop.shows(dialog))
        with recording(workspace, register):
            person.clicks(register, "button:Add")
            person.clicks(dialog, "textbox:Memo")
            person.types("Market")
            person.clicks(dialog, "button:Transaction splits")
            for memo, amount in [("Pears", "-3.50"), ("Bread", "-2")]:
                person.clicks(splits, "textbox:Memo")
                person.types(f"{memo}\t{amount}")
                person.clicks(splits, "button:Add")
                person.sees(splits, f"cell:{memo}")
            person.clicks(splits, "button:OK")
            eventually(lambda: not desktop.shows(splits))
            person.clicks(dialog, "button:Add")
            person.sees(register, "cell:Market")
            person.clicks(dialog, "button:Close")
            eventually(lambda: not desktop.shows(dialog))
            person.clicks("accounts.xhb", "button:Save")
            eventually(lambda: "Market" in (tmp_path / "accounts.xhb").read_text(), "HomeBank to save")
        calls(workspace)
        lines = [["Trip", "Train", "-40"], ["Trip", "Café", "-4.20"], ["Trip", "Map", "-7"]]
        table(*lines, ["Gifts", "Book", "-12"], ["", "Card", "-1.5"], columns=["Memo", "Item", "Amount"])
        assert (
            cli("flow", "match", "flow.yaml", "rows.csv", "--column", "memo_2=Item", "--key", "Memo").status
            == 0
        )
        assert box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv"})["saved"] == 2
        assert sorted(saved()) == [
            ("Gifts", ["Book", "Card"], [-12, -1.5]),
            ("Market", ["Pears", "Bread"], [-3.5, -2]),
            ("Trip", ["Train", "Café", "Map"], [-40, -4.2, -7]),
        ]


def test_a_row_typed_into_a_sheet_replays_and_a_completed_word_is_caught(
    box, desktop, person, table, tmp_path, workspace
):
    flow = {"flow": "flow.yaml", "data": "rows.csv", "foreground": True}
    with calc.ready_on_first_record(desktop, tmp_path) as job:
        person.presses("Escape")
        eventually(lambda: not desktop.shows(calc.FORM))
        person.presses("ctrl+Home", "Down", "Down", "Down")
        with recording(workspace, calc.DOCUMENT) as recorder:
            person.types("Tea Room\t2023-12-30\t8.5\tFirst visit\n")
            eventually(lambda: "press enter" in recorder.log.read_text(), "the recorder to catch up")
        assert [step for step in calls(workspace) if step[0] != "ui_type"] == [
            *[("ui_press", "tab")] * 3,
            ("ui_press", "enter"),
        ]
        rows = job.rows[:2]
        table(*rows, columns=job.columns)
        assert box.invoke("run_flow", flow)["saved"] == len(rows)
        box.invoke("ui_menu", {"window": calc.DOCUMENT, "path": "File > Save"})
        expected = [job.columns, *calc.OLD_ROWS, ["Tea Room", "2023-12-30", "8.5", "First visit"], *rows]
        eventually(lambda: len(job.records()) == len(expected), "Calc to save")
        assert job.records() == expected

        table(["Te", "2024-06-01", "1", ""], columns=job.columns)
        with fails("NOT_VERIFIED", "reads 'Tea Room', not 'Te'"):
            box.invoke("run_flow", flow)
        person.presses("ctrl+Home")
        eventually(
            lambda: (
                "focused" in box.invoke("ui_get", {"window": calc.DOCUMENT, "target": "cell:A1"})["states"]
            )
        )
        table(["Nobody", "2024-06-01", "1", ""], columns=job.columns)
        with fails("CONFLICT", "which holds 'Customer'"):
            box.invoke("run_flow", flow)
        table(["=1+1", "2024-06-01", "1", ""], columns=job.columns)
        with fails("INVALID_ARGS", "formula"):
            box.invoke("run_flow", flow)


def test_a_grid_with_no_tree_is_recorded_as_values_between_its_tabs(
    box, desktop, person, table, tmp_path, workspace
):
    def saved():
        content = (tmp_path / "shop.gnucash").read_bytes()
        book = ElementTree.fromstring(content if content.startswith(b"<?xml") else gzip.decompress(content))
        return sorted(
            [
                it.findtext("{*}num"),
                it.findtext("{*}description"),
                max(Fraction(v.text) for v in it.findall(".//{*}split/{*}value")),
            ]
            for it in book.findall(".//{*}transaction")
        )

    window = "shop.gnucash"
    with gnucash.ready(desktop, tmp_path):
        person.clicks(window, "cell:Checking", times=2)
        person.sees(window, "tab:Checking")
        with recording(workspace, window) as recorder:
            person.types("\t12\tTea & Cakx\be\t\t8.50\n")
            eventually(lambda: "press enter" in recorder.log.read_text(), "the recorder to catch up")
        steps = calls(workspace)
        assert [keys for tool, keys in steps if tool == "ui_press"] == ["tab", "tab", "tab tab", "enter"]
        assert "blind" in recorder.said
        table(["007", "Rent", "300.10"], ["8", "Łódź Books", "0.99"], columns=["text", "text 2", "text 3"])
        data = box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv", "foreground": True})
        assert [row["status"] for row in data["rows"]] == ["unverified"] * 2
        box.invoke("ui_menu", {"window": window, "path": "File > Save"})
        assert eventually(saved, "GnuCash to save") == [
            ["007", "Rent", Fraction("300.10")],
            ["12", "Tea & Cake", Fraction("8.50")],
            ["8", "Łódź Books", Fraction("0.99")],
        ]


def test_a_sale_recorded_in_trytons_grid_replays_sales_with_other_numbers_of_lines(
    box, desktop, person, shop, table, tmp_path, workspace
):
    recorded = [
        ["R-1", "Acme Ltd", "2024-02-13", "Gadget", "3", "4.50"],
        ["R-1", "Acme Ltd", "2024-02-13", "Spring", "10", "0.25"],
    ]

    def sees_editor(row, column):
        eventually(
            lambda: f"editor in row {row} under {column}" in recorder.log.read_text(), "the cell's editor"
        )

    def suggestion(text):
        with suppress(DeskhandError):
            menus = [
                each for each in box.invoke("ui_list_surfaces", {})["surfaces"] if each["role"] == "menu"
            ]
            return any(text in box.invoke("ui_snapshot", {"window": each["id"]})["text"] for each in menus)

    with tryton.ready(desktop, tmp_path, shop) as job:
        with recording(workspace, "Tryton") as recorder:
            person.clicks("Tryton", "button:New")
            for field, text in [("Party", "Acme Ltd"), ("Reference", "R-1"), ("Sale Date", "02/13/2024")]:
                person.clicks_at(*person.sees("Tryton", f"textbox:{field}").center)
                person.types(f"{text}\t")
            for number, (*_, product, quantity, price) in enumerate(recorded, 1):
                person.clicks("Tryton", "button:Create a new record")
                for left, reached, text in [
                    ("Type", "Product", product),
                    ("Product", "Quantity", quantity),
                    ("Quantity", "Unit Price", price),
                ]:
                    sees_editor(number, left)
                    person.presses("Tab")
                    sees_editor(number, reached)
                    person.types(text)
                    if reached == "Product":  # which Tryton takes only from its suggestions
                        eventually(lambda: suggestion(text), "the suggestions")  # noqa: B023
                        person.presses("Down", "Return")
            person.clicks("Tryton", "button:Save")
            person.sees("Tryton", "label:Record saved.")
        assert job.records() == recorded
        assert "is missing" not in recorder.said
        assert {tool for tool, _ in calls(workspace)} == {"ui_click", "ui_set_value"}

        rows = [row for row in job.rows if row[0] in ("PO-001", "PO-002", "PO-005")]
        table(*rows, columns=job.columns)
        data = box.invoke("run_flow", {"flow": "flow.yaml", "data": "rows.csv", "key": "Reference"})
        assert data["saved"] == 3
        assert (
            eventually(lambda: job.records()[len(recorded) + len(rows) - 1 :] and job.records())
            == recorded + rows
        )
