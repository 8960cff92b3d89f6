"""Grisbi (GTK 3): an empty bank account, with the transaction form open. Its dates are day first."""

from contextlib import contextmanager
from xml.etree import ElementTree

from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, click_on, middle_of, own_home, press

COLUMNS = ["Date", "Payee", "Debit", "Credit", "Notes"]
ROWS = [
    ["2024-01-05", "Café Noël", "12.50", "", "Crème brûlée"],
    ["2024-02-13", "Acme Ltd", "", "1234.56", "Invoice 007"],
    ["2024-02-29", "O'Neil & Co", "0.99", "", 'The "big" one'],
    ["2024-03-04", "北京饭店", "45.00", "", "饺子"],
    ["2024-11-10", "Żabka", "7.05", "", ""],
    ["2024-12-31", "Peña, Inc.", "", "88.80", "Año nuevo"],
]
MAIN = "Test - Grisbi"
SETTINGS = """[Root]
first-use=false
[Geometry]
main-width=1400
main-height=900
[Panel]
panel-width=250
"""
# The numbers choose the form's fields and the list's columns.
EMPTY_FILE = """<?xml version="1.0"?>
<Grisbi>
<General File_version="1.2.1" Grisbi_version="2.0.5" File_title="Test" Date_format="%d/%m/%Y"
  Decimal_point="." Thousands_separator="empty" Navigation_list_order="0-2-3-4-5-6-7"
  Form_columns_number="4" Form_lines_number="3" Form_columns_width="15-50-15-15-0-0"
  Form_organization="1-6-2-3-0-0-0-7-0-0-0-0-0-10-0-0-0-0-0-0-0-0-0-0"
  Transactions_view="18-1-3-13-5-6-7-0-0-15-0-0-0-0-0-0-0-0-0-0-0-0-0-0-0-0-0-0"
  Transaction_column_width="10-12-30-12-12-12-12" Transaction_column_align="1-1-0-1-2-2-2"/>
<Currency Nb="1" Na="Dollar" Co="$" Ico="USD" Fl="2"/>
<Account Name="Checking" Number="1" Kind="0" Currency="1" Initial_balance="5000.00"
  Lines_per_transaction="1" Column_sort="1" Sorting_kind_column="18-1-3-13-5-6-0"/>
</Grisbi>
"""


def transactions(file):
    """Reads a file's transactions as rows of `COLUMNS`, sorted."""
    root = ElementTree.parse(file).getroot()
    payees = {each.get("Nb"): each.get("Na") for each in root.iter("Party")}
    found = []
    for each in root.iter("Transaction"):
        month, day, year = each.get("Dt").split("/")
        amount = float(each.get("Am"))
        debit, credit = (f"{-amount:.2f}", "") if amount < 0 else ("", f"{amount:.2f}")
        notes = "" if each.get("No") == "(null)" else each.get("No")
        found.append([f"{year}-{month}-{day}", payees.get(each.get("Pa"), ""), debit, credit, notes])
    return sorted(found)


@contextmanager
def ready(desktop, folder):
    file = folder / "accounts.gsb"
    file.write_text(EMPTY_FILE)
    file.chmod(0o600)  # or it warns that others can read it
    env = own_home(folder)
    settings = folder / "home/.config/grisbi/grisbi.conf"
    settings.parent.mkdir()
    settings.write_text(SETTINGS)
    with desktop.program("grisbi", file, title=MAIN, env=env) as program:
        activate(desktop, MAIN)
        click_on(desktop, program, "table cell", "Checking")
        middle_of(desktop, program, "page tab", "Transactions")
        press(desktop, MAIN, "ctrl+t")
        middle_of(desktop, program, "push button", "Validate")
        arguments = {
            "window": "Grisbi",
            "data": TABLE,
            "submit": "Validate",
            "finish": ["File > Save", "Save"],  # it asks before it saves
        }
        yield Job(program, COLUMNS, ROWS, arguments, lambda: transactions(file), sorted(ROWS))
