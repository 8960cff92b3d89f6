"""Keeps what each step displaces, and puts it back. `journal` records a step; `reverting` undoes it."""
