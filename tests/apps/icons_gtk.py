"""A row of buttons that have a picture and no name. Each prints its icon's name."""

import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

row = Gtk.Box()
for icon in sys.argv[1:]:
    picture = Gtk.IconTheme.get_default().load_icon(icon, 24, 0)
    button = Gtk.Button(image=Gtk.Image.new_from_pixbuf(picture), can_focus=False)
    button.connect("clicked", lambda _, name=icon: print(name))
    row.add(button)
window = Gtk.Window(title="Icons")
window.add(row)
window.show_all()
Gtk.main()
