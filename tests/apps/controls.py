"""A window of awkward controls, on each toolkit. It prints what its handlers see, a line each.

Usage: controls.py gtk3|gtk4|qt
"""

import importlib
import sys

toolkit = sys.argv[1]
importlib.import_module("controls_qt" if toolkit == "qt" else "controls_gtk").run(toolkit)
