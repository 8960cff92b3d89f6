"""Helps a small model, which decodes under schemas. Nothing here depends on the language of the task.

`prompt.py` builds each request. `actions.py` has the fixed set of tools that the model sees, and `scene.py`
the files, tables and windows that their arguments are held to. `mentions.py` finds which of those the task
points to, and `guard.py` has a change to any other file asked about. `record.py` says what really happened.
"""
