"""HomeBank (GTK 3): an account's register, with the Add transaction dialog open."""

import shutil
from contextlib import contextmanager

from examples.homebank.check import transactions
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
FIRST_ACCOUNT = (105, 133)  # its place in the main window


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
