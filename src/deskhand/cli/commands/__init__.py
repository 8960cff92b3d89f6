"""Defines the commands, grouped by topic. `cli/main.py` lists which module holds which.

`deskhand --help` imports all of these modules, so each imports the rest of deskhand inside its functions.
"""
