"""Helps a small model, which decodes under schemas. Nothing here depends on the language of the task.

`prompt.py` builds each request, from the worked examples in `examples.py` and the rules in `step.py`.
`actions.py` has the fixed set of actions that the model chooses from, and `calls.py` and `statements.py` turn
them into calls of real tools. `scene.py` finds the files, tables and windows that arguments are held to, and
`mentions.py` which of those the task points to. `guard.py` has a change to any other file asked about, and
`record.py` says what really happened.
"""
