"""A window with one field, which prints its text at each change. Its title is the first argument."""

import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

window = Gtk.Window(title=sys.argv[1])
entry = Gtk.Entry()
entry.connect("changed", lambda _: print(entry.get_text(), flush=True))
window.add(entry)
window.show_all()
Gtk.main()
