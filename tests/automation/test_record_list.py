"""Rows are found in a program's list however it spells them, and a changed value is noticed."""

import pytest

from deskhand.automation.input_table import InputTable, TableCell
from deskhand.automation.record_list import RecordList, compare

HEADER = ["Date", "Payee", "Amount", "Country"]
ROWS = [
    ["2024-01-05", "Café Müller", "1234.5", "France"],
    ["2024-01-13", "A very long name indeed", "3", "Germany"],
]
HEADERS = ("Date", "Payee", "Expense", "Country", "Balance")
OLD = ("12/30/23", "Bakery", "-$2.00", "FR", "-$2.00")
FIRST = ("01/05/24", "Müller, Café", "-$1,234.50", "FR", "-$1,236.50")
SECOND = ("01/13/24", "A very long…", "-$3.00", "DE", "-$1,239.50")


def compared(*lines, before=(OLD,), headers=HEADERS, rows=ROWS):
    table = InputTable.of(HEADER, rows, None, None)
    records = {
        row.number: {name: TableCell(text, table.columns[name]) for name, text in row.cells.items()}
        for row in table.rows
    }
    lists = RecordList(headers, list(before)), RecordList(headers, list(lines))
    return compare(*lists, records, HEADER[:3])


def test_reformatted_values_and_a_running_balance_do_no_harm():
    result = compared(SECOND, FIRST, (*OLD[:4], "-$1,239.50"))
    assert (result.found, result.wrong, result.missing, result.replaced) == ({1: FIRST, 2: SECOND}, {}, [], 0)


@pytest.mark.parametrize("date", ["05/01/24", "12/31/26", ""])
def test_another_date_is_noticed(date):
    assert list(compared(OLD, (date, *FIRST[1:]), SECOND).wrong) == [1]


def test_missing_doubled_and_replaced_records_are_counted():
    assert compared(OLD, FIRST).missing == [2]
    assert compared(OLD, FIRST, FIRST, SECOND).wrong == {1: "the program's list shows it 2 times"}
    assert compared(FIRST, SECOND).replaced == 1
    assert compared(OLD, FIRST, before=(OLD, FIRST), rows=ROWS[:1]).missing == [1]


def test_a_line_that_says_rejected_is_no_saved_record():
    assert list(compared(OLD, FIRST, (*SECOND, "Rejected")).wrong) == [2]


def test_a_summary_is_not_taken_for_the_list_of_records():
    rows = [ROWS[0], ["2024-02-02", "Café Müller", "7", "France"]]
    result = compared(("Café Müller", "2"), before=(), headers=("Payee", "Entries"), rows=rows)
    assert (result.missing, result.wrong) == ([], {})
