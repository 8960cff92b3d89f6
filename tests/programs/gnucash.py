"""GnuCash (GTK 3): an empty book, in which Business > Customer > New Customer opens a form for each row."""

import gzip
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, own_home, write_gsettings

COLUMNS = ["Customer Number", "Company Name", "Address", "Email", "Notes", "Credit Limit", "Tax Included"]
ROWS = [
    ["C001", "Café Müller", "1 Rue de l’Été", "c1@example.invalid", "Crème brûlée", "12.50", "Yes"],
    ["C002", "Électricité SA", "2 Quai Nord", "c2@example.invalid", "Since 2024-01-05", "1234.56", "No"],
    ["C003", "Acme Ltd", "3 High Street", "c3@example.invalid", "Invoice 007", "2500.00", "Use Global"],
    ["C004", "Łódź Books", "ul. Długa 4", "c4@example.invalid", "Books, used\nand new", "0.99", "Yes"],
    ["C005", "Café", "5 Market Square", "cafe@example.invalid", "Lunch", "45.00", "No"],
    ["C006", "Café", "5 Market Square", "cafe@example.invalid", "Lunch", "45.00", "No"],
    ["C007", "O'Brien & Sons", "7 Dock Road", "c7@example.invalid", 'The "big" one', "300.10", "Yes"],
    ["C008", "Acme", "8 High Street", "", "", "19.99", "Use Global"],
    ["009", "北京饭店", "东长安街 9 号", "c9@example.invalid", "饺子", "7.05", "No"],
    ["C010", "Peña Nieto", "Calle Año 10", "c10@example.invalid", "Año nuevo", "88.80", "Yes"],
]
TAX_INCLUDED = {"YES": "Yes", "NO": "No", "USEGLOBAL": "Use Global"}
SETTINGS = """
[org/gnucash/GnuCash/dialogs/tip-of-the-day]
show-at-startup=false
[org/gnucash/GnuCash/dialogs/new-user]
first-startup=false
[org/gnucash/GnuCash/general]
show-splash-screen=false
"""


def customers(book):
    """Reads a GnuCash XML file's customers as rows of `COLUMNS`, sorted."""
    content = book.read_bytes()
    if not content.startswith(b"<?xml"):
        content = gzip.decompress(content)
    return sorted(
        [
            customer.findtext("{*}id"),
            customer.findtext("{*}name"),
            customer.findtext("{*}addr/{*}addr1", ""),
            customer.findtext("{*}addr/{*}email", ""),
            customer.findtext("{*}notes", ""),
            f"{float(Fraction(customer.findtext('{*}credit'))):.2f}",
            TAX_INCLUDED[customer.findtext("{*}taxincluded")],
        ]
        for customer in ElementTree.fromstring(content).findall(".//{*}GncCustomer")
    )


@contextmanager
def ready(desktop, folder):
    book = folder / "shop.gnucash"
    book.write_bytes(Path(__file__).with_name("empty.gnucash").read_bytes())
    env = own_home(folder) | write_gsettings(folder, SETTINGS)
    main = "^shop.gnucash - Accounts"
    with desktop.program("gnucash", book, title=main, env=env) as program:
        activate(desktop, main)
        arguments = {
            "window": "shop.gnucash",
            "data": TABLE,
            "before": ["Business > Customer > New Customer"],
            "submit": "OK",
            "finish": ["File > Save"],
        }
        yield Job(program, COLUMNS, ROWS, arguments, lambda: customers(book), sorted(ROWS))
