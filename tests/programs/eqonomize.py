"""Eqonomize! (Qt): the Expenses tab of a book with two accounts and three categories."""

from contextlib import contextmanager
from xml.etree import ElementTree

from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, click_on, middle_of, own_home

COLUMNS = ["Description", "Cost", "Date", "Category", "From account", "Payee", "Comments"]
ROWS = [
    ["Crème brûlée", "12.50", "2024-01-05", "Food", "Cash", "Café Noël", "Lunch"],
    ["Conference stay", "1234.56", "2024-02-13", "Hôtel", "Checking", "Acme Ltd", "Invoice 007"],
    ['The "big" one', "0.99", "2024-02-29", "Leisure", "Cash", "O'Neil & Co", "Used, worn"],
    ["饺子", "45.00", "2024-03-04", "Food", "Checking", "北京饭店", "晚饭"],
    ["Books", "7.05", "2024-11-10", "Leisure", "Cash", "Żabka", ""],
    ["Año nuevo", "88.80", "2024-12-31", "Hôtel", "Checking", "Peña", "One night"],
]
MAIN = "^book.eqz"
EMPTY_BOOK = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE EqonomizeDoc>
<EqonomizeDoc version="1.5.4" revision="1" lastid="6">
<currency code="USD"/>
<category id="1" name="Food" type="expenses"/>
<category id="2" name="Leisure" type="expenses"/>
<category id="3" name="Hôtel" type="expenses"/>
<category id="4" name="Salary" type="incomes"/>
<account id="5" name="Cash" type="cash" currency="USD" initialbalance="5000"/>
<account id="6" name="Checking" type="current" currency="USD" initialbalance="5000"/>
</EqonomizeDoc>
"""


def expenses(file):
    """Reads a book's expenses as rows of `COLUMNS`, sorted."""
    root = ElementTree.parse(file).getroot()
    names = {each.get("id"): each.get("name") for each in root if each.tag in ("account", "category")}
    return sorted(
        [
            each.get("description", ""),
            f"{float(each.get('cost')):.2f}",
            each.get("date"),
            names[each.get("category")],
            names[each.get("from")],
            each.get("payee", ""),
            each.get("comment", ""),
        ]
        for each in root.iter("transaction")
    )


@contextmanager
def ready(desktop, folder):
    file = folder / "book.eqz"
    file.write_text(EMPTY_BOOK, encoding="utf-8")
    with desktop.program("eqonomize", file, title=MAIN, env=own_home(folder)) as program:
        activate(desktop, MAIN)
        click_on(desktop, program, "page tab", "Expenses")
        middle_of(desktop, program, "label", "Cost:")
        arguments = {"window": "Eqonomize", "data": TABLE, "submit": "Add", "finish": ["File > Save"]}
        yield Job(program, COLUMNS, ROWS, arguments, lambda: expenses(file), sorted(ROWS))
