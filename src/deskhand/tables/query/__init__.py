"""Runs one SELECT over tables, on SQLite, with the arithmetic that a spreadsheet's user expects.

`engine.py` takes a query through these steps. `syntax.py` parses just enough of it to see its expressions.
`usage.py` finds what it does with each column. `storage.py` puts those columns into a database in memory, as
numbers, dates or text. `rewrite.py` spells the query for SQLite, with calls of `functions.py` wherever
SQLite's own operators would round, guess or know only ASCII.
"""
