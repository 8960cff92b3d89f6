"""Writes XLSX workbooks, and changes them in place.

A library that loads and saves a workbook drops what it does not know, such as charts and controls. So these
modules change the text of single XML parts, and copy every other part as it is. A new workbook is a blank one
with a sheet added.

`package.py` holds the zip file, `workbook.py` its list of sheets, `sheet.py` one sheet's cells and
`styles.py` their formats. `new_sheet.py`, `edit.py` and `append.py` make the changes. `dependencies.py` then
finds the formulas that a change touches, and `calculation.py` has `engine.py` compute them. `changes.py`
compares two workbooks.
"""
