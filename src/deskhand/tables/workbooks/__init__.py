"""Reads workbooks of every kind as grids of text. The content decides the format, as names often lie."""

from deskhand.tables.workbooks.formats import every_row, is_workbook, open_sheets

__all__ = ["every_row", "is_workbook", "open_sheets"]
