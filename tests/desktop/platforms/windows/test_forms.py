import csv
import locale
import shutil
import sys

import pytest

from fixtures.desktop import ROOT, eventually
from fixtures.errors import fails

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "win32", reason="for Windows")]

ORDERS = ROOT / "examples/orders/orders.csv"
HEADER = ["Order no", "Customer", "Product", "Quantity", "Country", "Urgent"]
JOB = {"window": "Orders", "data": "orders.csv", "submit": "Save"}


def write_table(workspace, *rows):
    with (workspace / "orders.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([HEADER, *rows])
    return list(rows)


def test_fifty_rows_go_exactly_into_a_form_that_commits_on_losing_focus(start, cli, workspace):
    shutil.copy(ORDERS, workspace)
    with ORDERS.open(encoding="utf-8-sig", newline="") as table:
        rows = list(csv.reader(table))[1:51]
    orders = start("orders", "unicode64")
    assert cli("call", "fill_form", JOB | {"limit": 50}).data["saved"] == 50
    assert orders.said == rows
    assert orders("read_table", "table")["rows"] == rows
    again = cli("call", "fill_form", JOB | {"limit": 50}).data
    assert (again["saved"], again["skipped"], len(orders.said)) == (0, 50, 50)


def test_an_ansi_form_takes_its_code_page_and_refuses_the_rest(start, box, workspace):
    own = {"cp1252": "Müller & Söhne €", "cp936": "北京星河科技"}.get(locale.getencoding(), "Acme")
    rows = write_table(
        workspace, ["1", own, "Tea", "2", "China", "yes"], ["2", "हिन्दी", "", "", "China", "no"]
    )
    orders = start("orders", "ansi32")
    with fails("NOT_VERIFIED", "Customer"):
        box.invoke("fill_form", JOB)
    assert orders.said == rows[:1]
    assert orders("read_table", "table")["rows"] == rows[:1]


def test_fields_with_painted_labels_have_no_name_and_are_filled_by_their_place(start, box, workspace):
    rows = write_table(workspace, ["1", "Acme", "Tea", "2", "Japan", "yes"])
    orders = start("orders", "ansi32", "painted")
    assert [match["name"] for match in orders("find", role="textbox")["matches"]] == [""] * 4
    with fails("NOT_FOUND", "field #4"):
        box.invoke("fill_form", JOB)
    box.invoke("fill_form", JOB | {"fields": {name: f"field #{n}" for n, name in enumerate(HEADER[:5], 1)}})
    assert orders.said == rows


def test_a_fields_own_limit_holds(start):
    with fails("NOT_VERIFIED", '"1234567890"'):
        start("orders", "ansi32")("set_value", "textbox:Order no", value="123456789012")


def test_a_complaint_on_leaving_a_field_stops_the_row(start, box, workspace):
    write_table(workspace, ["1", "Acme", "Tea", "many", "Japan", "yes"])
    orders = start("orders", "unicode64")
    with fails("FAILED", "Invalid quantity"):
        box.invoke("fill_form", JOB)
    with fails("TIMEOUT", "Error"):
        orders("click", "button:Save")
    assert orders.said == []


def test_actions_leave_the_focus_and_the_pointer_where_they_are(start):
    import win32gui

    orders, ledger = start("orders", "unicode64"), start("ledger", "ansi32")
    ledger("focus_window", foreground=True)
    before = win32gui.GetForegroundWindow(), win32gui.GetCursorPos()
    orders("set_value", "textbox:Customer", value="Acme")
    orders("type", "textbox:Customer", text=" Ltd")
    orders("select", "combobox:Country", value="Japan")
    orders("check", "checkbox:Urgent")
    assert (win32gui.GetForegroundWindow(), win32gui.GetCursorPos()) == before
    orders("click", "button:Save")
    assert eventually(lambda: orders.said) == [["", "Acme Ltd", "", "", "Japan", "yes"]]
