"""Implements the `deskhand` command. `main.py` is where a command line starts."""
