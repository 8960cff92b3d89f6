"""Enters tables into forms, and records and replays flows.

`row_loop` loops over a table and keeps the `resume_ledger`. For each row, `form` or `flow` chooses the steps,
`driver` takes them, `response` collects what the program then shows, and `save_detector` judges it.
"""
