"""The fields of programs that we did not write go by the labels that those programs show."""

from contextlib import closing

import pytest

from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import FIELDS
from deskhand.desktop.platforms.factory import open_accessibility_backend
from deskhand.desktop.screen import Screen
from deskhand.tools.desktop.targets import open_sight
from fixtures.desktop import eventually
from fixtures.programs import PROGRAMS

pytestmark = [pytest.mark.full, pytest.mark.timeout(400)]

ADDRESS = ["Name", "Address", "Address 2", "Address 3", "Address 4", "Phone", "Fax", "Email"]
# For each program: the call that opens its form, the form's window, and its fields in reading order.
FORMS = {
    "homebank": (
        None,
        "Add transaction",
        ["Date", "Amount", "Account", "Payment", "Info", "Payee", "Category", "Memo", "Tags"],
    ),
    "gnucash": (
        ("ui_menu", {"path": "Business > Customer > New Customer"}),
        "New Customer",
        ["Customer Number", "Company Name", *ADDRESS, "Notes"],
    ),
    "keepassxc": (
        ("ui_menu", {"path": "Entries > New Entry"}),
        "KeePassXC",
        ["Title", "Username", "Password", "URL", "Notes field"],
    ),
    "contacts": (
        ("ui_click", {"target": "button:Create new contact"}),
        "Contacts",
        ["Add name", "Add email", "Label", "Add phone number", "Label"],
    ),
    "calc": (None, "Data Form", ["Customer", "Date", "Amount", "Note"]),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_form_has_its_visible_labels(name, desktop, box, tmp_path):
    opening, title, expected = FORMS[name]
    with (
        PROGRAMS[name](desktop, tmp_path) as job,
        closing(Desktop(open_accessibility_backend(), Screen(), open_sight)) as reader,
    ):
        if opening:
            tool, arguments = opening
            box.invoke(tool, {"window": job.arguments["window"], **arguments})

        def labels():
            window = reader.find_window(title)
            elements = reader.read(window, hidden=True).walk() if window else ()
            fields = [e for e in elements if e.role in FIELDS and not e.inside(*FIELDS)]
            names = [field.name for field in fields if not field.states & {"hidden", "disabled"}]
            return expected[-1] in names and expected[0] in names and names

        assert eventually(labels, "the form") == expected


def test_homebank_lists_an_edited_transaction_as_it_is_now(desktop, box, tmp_path):
    def ui(verb, window, **arguments):
        return box.invoke(f"ui_{verb}", {"window": window, **arguments})

    def memos():
        table = ui("read_table", "Checking - HomeBank")
        return [row[table["columns"].index("Memo")] for row in table["rows"]]

    with PROGRAMS["homebank"](desktop, tmp_path):
        for memo in ("Invoice 007", "Lunch"):
            ui("set_value", "Add transaction", target="textbox:Memo", value=memo)
            ui("click", "Add transaction", target="button:Add")
            eventually(lambda memo=memo: memo in memos(), "the new row")
        ui("click", "Add transaction", target="button:Close")
        ui("double_click", "Checking - HomeBank", target="cell:Invoice 007")
        ui("wait", "Edit transaction")
        ui("set_value", "Edit transaction", target="textbox:Memo", value="Edited")
        ui("click", "Edit transaction", target="button:OK")
        eventually(lambda: not desktop.shows("^Edit transaction$"), "the dialog to close")
        assert sorted(memos()) == ["Edited", "Lunch"]
