"""A GTK 3 window with one real button, and one that is only a picture and so is not in its tree."""

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402


def picture_of_a_button():
    hidden = Gtk.OffscreenWindow()
    hidden.add(Gtk.Button(label="Drawn", margin=12))
    hidden.show_all()
    while Gtk.events_pending():
        Gtk.main_iteration()
    picture = hidden.get_pixbuf()
    hidden.destroy()
    return Gtk.Image.new_from_pixbuf(picture)


real, drawn = Gtk.Button(label="Real", margin=12), Gtk.EventBox(child=picture_of_a_button())
real.connect("clicked", lambda _button: print("real"))
drawn.connect("button-press-event", lambda *_: print("drawn"))
row = Gtk.Box()
row.add(real)
row.add(drawn)
Gtk.Window(title="Painted", child=row).show_all()
Gtk.main()
