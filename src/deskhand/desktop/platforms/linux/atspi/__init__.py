"""Reads the accessibility tree on Linux: AT-SPI over D-Bus.

Start at `backend.py`. `reader.py` builds a tree, `properties.py` fills in its elements and `actions.py` acts
on them. How each toolkit departs from AT-SPI is in `desktop/quirks.py`.
"""
