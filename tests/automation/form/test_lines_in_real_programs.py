"""Orders and invoices with lines into real programs, judged by their own database or file."""

import json
import re
import subprocess
import sys

import pytest

from fixtures.desktop import eventually, private_desktop
from fixtures.errors import fails
from fixtures.programs import gnucash, tryton

pytestmark = [pytest.mark.full, pytest.mark.timeout(2400)]


def lines_in_form(box):
    """Read Tryton's own count, such as (3/3). Reading the cells would make GTK keep their text."""
    labels = box.invoke("ui_find", {"window": "Administrator", "role": "label"})["matches"]
    counts = [re.fullmatch(r"\(.+/(\d+)\)", label.get("name", "")) for label in labels]
    return next((int(count[1]) for count in counts if count), None)


@pytest.mark.parametrize(("editable", "orders"), [(True, 10), (False, 4)], ids=["in the grid", "in dialogs"])
def test_orders_go_into_tryton_once_and_whole_though_the_job_is_killed_half_way(
    editable, orders, shop, box, workspace, tmp_path, monkeypatch
):
    with private_desktop() as desktop, tryton.ready(desktop, tmp_path, shop, editable=editable) as job:
        desktop.enter(monkeypatch)
        job.write_table(workspace)
        arguments = job.arguments | {"limit": orders, "timeout_ms": 30_000}
        command = [sys.executable, "-m", "deskhand", "call", "fill_form", json.dumps(arguments)]
        monkeypatch.setenv("DESKHAND_RESIDENT", "0")  # so that the process that is killed does the work
        with subprocess.Popen(command, cwd=workspace, stderr=subprocess.PIPE, text=True) as process:
            assert any(line.startswith(f"{orders // 2}/") for line in process.stderr)
            # The next order has more than three lines.
            eventually(lambda: lines_in_form(box) == 0, "the next order", 300)
            eventually(lambda: lines_in_form(box) == 3, "its third line", 300)
            process.kill()
        saved = {row[0] for row in job.records()}
        assert job.records() == [row for row in job.expected if row[0] in saved]
        assert len(saved) == orders // 2

        result = box.invoke("fill_form", arguments)
        assert (result["saved"], result["skipped"]) == (orders // 2, orders // 2)
        assert job.records() == [row for row in job.expected if int(row[0][-3:]) <= orders]


@pytest.mark.parametrize("editable", [True, False], ids=["in the grid", "in dialogs"])
def test_a_name_that_tryton_completes_or_lacks_refuses_its_order(
    editable, shop, box, workspace, tmp_path, monkeypatch
):
    with private_desktop() as desktop, tryton.ready(desktop, tmp_path, shop, editable=editable) as job:
        desktop.enter(monkeypatch)
        job.rows = [
            ["A", "Acme Ltd", "2024-03-01", "Gadget", "1", "2.00"],
            ["A", "Acme Ltd", "2024-03-01", "Gadg", "1", "2.00"],
            ["B", "Café", "2024-03-02", "Gadget", "1", "2.00"],
            ["C", "Acme Ltd", "2024-03-03", "Sprocket", "1", "2.00"],
            ["D", "Łódź Books", "2024-03-04", "Spring", "5", "6.00"],
        ]
        job.write_table(workspace)
        result = box.invoke("fill_form", job.arguments | {"on_error": "skip", "timeout_ms": 30_000})
        assert [row["status"] for row in result["rows"]] == ["refused"] * 3 + ["saved"]
        assert job.records() == job.rows[-1:]


def test_a_filled_lookup_in_tryton_takes_another_record_or_keeps_its_own(
    shop, box, workspace, tmp_path, monkeypatch
):
    def set_value(target, value):
        box.invoke("ui_set_value", {"window": "Administrator", "target": target, "value": value})

    def cell(line, column):
        return f"table:Lines >> row >> nth={line} >> column={column}"

    with private_desktop() as desktop, tryton.ready(desktop, tmp_path, shop) as job:
        desktop.enter(monkeypatch)
        header = ["A", "Acme Ltd", "2024-03-01"]
        job.rows = [[*header, product, "3", "2.00"] for product in ("Gadget", "Spring", "Washer")]
        job.write_table(workspace)
        box.invoke("fill_form", job.arguments | {"timeout_ms": 30_000})

        set_value(cell(1, "Product"), "Widget")
        with fails("NOT_VERIFIED", '"Spring" was chosen again'):
            set_value(cell(2, "Product"), "Gadg")
        set_value(cell(3, "Product"), "Washer")
        with fails("NOT_VERIFIED", "abc"):
            set_value(cell(3, "Quantity"), "abc")
        with fails("NOT_VERIFIED", "Acme Ltd"):  # Tryton would not save the sale without this address.
            set_value("textbox:Invoice Address", "Acme")
        box.invoke("ui_click", {"window": "Administrator", "target": "button:Save"})

        eventually(lambda: job.records() != job.rows, "the sale to be saved")
        # Tryton gives a line the list price whenever its product is chosen.
        lines = [["Widget", "3", "10.00"], ["Spring", "3", "10.00"], ["Washer", "3", "2.00"]]
        assert job.records() == [header + line for line in lines]


def test_gnucashs_invoice_grid_which_has_no_tree_is_refused_untouched(box, workspace, tmp_path, monkeypatch):
    with private_desktop() as desktop, gnucash.ready_on_an_invoice(desktop, tmp_path) as job:
        desktop.enter(monkeypatch)
        job.write_table(workspace)
        with fails("NOT_FOUND", "could not be read back"):
            box.invoke("fill_form", job.arguments)
        box.invoke("ui_menu", {"window": "shop.gnucash", "path": "File > Save"})
        eventually(lambda: desktop.shows("^shop.gnucash - Edit Invoice"), "the book to be saved")
        assert job.records() == []
