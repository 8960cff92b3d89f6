"""Checks that a HomeBank file holds exactly the transactions of a table.

Usage: python check.py transactions.csv accounts.xhb
"""

import csv
import sys
from collections import Counter
from datetime import date
from xml.etree import ElementTree

INCOME_FLAG = 2


def transactions(document):
    """Reads a HomeBank file's transactions as sorted rows: type, date, amount, payee, category, memo."""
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


def table_rows(table):
    with open(table, encoding="utf-8", newline="") as file:
        _header, *rows = csv.reader(file)
    return sorted(rows)


def main(table, document):
    wanted = Counter(map(tuple, table_rows(table)))
    saved = Counter(map(tuple, transactions(document)))
    if saved != wanted:
        for row in (wanted - saved).elements():
            print("Missing:", *row, file=sys.stderr)
        for row in (saved - wanted).elements():
            print("Not in the table:", *row, file=sys.stderr)
        sys.exit(f"FAILED: {document} holds {saved.total()} transactions, which are not those of {table}.")
    print(f"Checked: HomeBank's own file, {document}, holds exactly the {saved.total()} rows of {table}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
