"""A module for each command, named after it, that defines `command`.

`deskhand --help` imports them all, so each imports the rest of deskhand inside its function.
"""
