"""Keeps what each step displaces, and puts it back.

Start at `journal`, which covers a step. It finds the step's changes with `snapshots` or with the `tracker`,
keeps old content in the `store`, and writes the `log`. Above it sit `undo_redo`, `diffs` and `history`.
"""
