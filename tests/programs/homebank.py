"""HomeBank (GTK 3): an account's register, with the Add transaction dialog open."""

import shutil
from contextlib import contextmanager
from datetime import date
from xml.etree import ElementTree

from tests.desktop.fixtures import ROOT
from tests.programs.job import TABLE, Job
from tests.programs.setup import click, own_home, press, window

EXAMPLE = ROOT / "examples/homebank"
COLUMNS = ["Type", "Date", "Amount", "Payee", "Category", "Memo"]
ROWS = [
    ["Expense", "2024-01-05", "-12.50", "Café Müller", "Food", "Crème brûlée"],
    ["Expense", "2024-01-13", "-1234.56", "Électricité SA", "Utilities", "Invoice 007"],
    ["Income", "2024-02-01", "2500.00", "Acme Ltd", "Salary", "February pay"],
    ["Expense", "2024-02-29", "-0.99", "Łódź Books", "Leisure", "Book, used"],
    ["Expense", "2024-03-04", "-45.00", "Café", "Food", "Lunch"],
    ["Expense", "2024-03-04", "-45.00", "Café", "Food", "Lunch"],
    ["Expense", "2024-04-10", "-300.10", "O'Brien & Sons", "Rent", 'The "big" one'],
    ["Income", "2024-05-11", "19.99", "Acme", "Salary", ""],
    ["Expense", "2024-06-12", "-7.05", "北京饭店", "Food", "饺子"],
    ["Expense", "2024-12-31", "-88.80", "Peña Nieto", "Leisure", "Año nuevo"],
]
INCOME_FLAG = 2
FIRST_ACCOUNT = (105, 133)  # its place in the main window


def transactions(document):
    """Reads a HomeBank file's transactions as rows of `COLUMNS`, sorted."""
    root = ElementTree.parse(document).getroot()
    payees = {payee.get("key"): payee.get("name") for payee in root.iter("pay")}
    categories = {category.get("key"): category.get("name") for category in root.iter("cat")}
    return sorted(
        [
            "Income" if int(entry.get("flags", 0)) & INCOME_FLAG else "Expense",
            date.fromordinal(int(entry.get("date"))).isoformat(),
            f"{float(entry.get('amount')):.2f}",
            payees.get(entry.get("payee"), ""),
            categories.get(entry.get("category"), ""),
            entry.get("wording", ""),
        ]
        for entry in root.iter("ope")
    )


@contextmanager
def ready(desktop, folder):
    document = shutil.copy(EXAMPLE / "accounts.xhb", folder)
    main = "^accounts.xhb - "
    with desktop.program("homebank", document, title=main, env=own_home(folder)) as program:
        click(desktop, main, *FIRST_ACCOUNT, times=2)
        press(desktop, "^Checking - HomeBank$", "ctrl+n")
        window(desktop, "^Add transaction$")
        arguments = {
            "window": "Add transaction",
            "data": TABLE,
            "submit": "Add",
            "finish": ["Close", "File > Save"],
        }
        yield Job(program, COLUMNS, ROWS, arguments, lambda: transactions(document), sorted(ROWS))
