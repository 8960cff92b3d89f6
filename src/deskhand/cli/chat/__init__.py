"""Implements the chat that plain `deskhand` opens. It starts in `repl.py`."""
