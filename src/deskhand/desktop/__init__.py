"""Reads and works desktop programs, through their accessibility trees or their pixels.

Start at `desktop`, which lists `windows` and reads each into a tree of `element`s. `snapshot` shows a tree as
text, `locator` finds a target in it, `actions` acts on that, and `fields` enters values. `screen` and `input`
give the real keyboard and mouse. All of these reach a system only through `protocols`, which `platforms`
implements for each system and `vision` for windows with no tree.
"""
