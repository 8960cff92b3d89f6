"""Reads, queries and writes tables as people save them, with every cell as text.

`reader.py` opens any file as a table. `delimited.py`, `workbooks/` and `document_tables.py` give a format's
cells as a grid (`grid.py`). `table.py` finds the table in it, with `header.py` for its top and `body.py` for
its end. `non_records.py` and `totals.py` tell totals and units from records.
"""
