"""Computes the formulas that a workbook was saved without values for, as libraries save them."""

from collections.abc import Callable

from deskhand.tables.xlsx_editor.calculation import compute_missing
from deskhand.tables.xlsx_editor.workbook import FormulaError, open_workbook


def calculate(
    data: bytes, name: str, zeros: bool = False
) -> Callable[[str, int, int], float | str | bool | None]:
    """Return a function that gives such a formula's value by its sheet, row and column, which count from 1.

    A date is a number of days, and an error is its text. The value is None if it cannot be computed.
    With `zeros`, each stored 0 is computed again too.
    """
    with open_workbook(data, name) as book:
        values = compute_missing(book, zeros).values

    def value_at(sheet: str, row: int, column: int) -> float | str | bool | None:
        value = values.get((sheet, row, column))
        return value.code if isinstance(value, FormulaError) else value

    return value_at
