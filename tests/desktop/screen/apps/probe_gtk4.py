"""A GTK 4 window with a field, and a small button far from its origin. Usage: probe_gtk4.py TITLE"""

import json
import sys

import gi

gi.require_version("Gtk", "4.0")
from gi.repository import GLib, Gtk  # noqa: E402

notes = Gtk.Entry()
notes.connect("changed", lambda _: print(json.dumps({"event": "text", "text": notes.get_text()})))
tiny = Gtk.Button(label="Tiny", halign=Gtk.Align.END, valign=Gtk.Align.END, vexpand=True)
tiny.connect("clicked", lambda _: print(json.dumps({"event": "clicked"})))
column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
column.append(notes)
column.append(tiny)
window = Gtk.Window(title=sys.argv[1], default_width=420, default_height=320, child=column)
window.set_titlebar(Gtk.HeaderBar())
window.present()
GLib.MainLoop().run()
