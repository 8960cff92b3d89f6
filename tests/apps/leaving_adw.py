"""A libadwaita form: an entry row that commits on leaving, a combo row and a long list."""

import json

import gi

gi.require_version("Gtk", "4.0")
gi.require_version("Adw", "1")
from gi.repository import Adw, GLib, Gtk  # noqa: E402

Adw.init()
window = Gtk.Window(title="Leaving", default_width=400, child=(box := Gtk.Box(orientation="vertical")))
box.append(group := Adw.PreferencesGroup())
record = {}

group.add(name := Adw.EntryRow(title="Name"))
name.add_controller(focus := Gtk.EventControllerFocus())
focus.connect("leave", lambda *_: record.update(Name=name.get_text()))

group.add(country := Adw.ComboRow(title="Country", model=Gtk.StringList.new(["China", "France", "Norway"])))
room = Gtk.DropDown.new_from_strings([f"Room {number}" for number in range(230)])
box.append(Gtk.Label(label="Room", mnemonic_widget=room))
box.append(room)

box.append(save := Gtk.Button(label="Save"))
save.connect(
    "clicked",
    lambda _: print(json.dumps(record | {"Country": country.get_selected(), "Room": room.get_selected()})),
)
window.present()
GLib.MainLoop().run()
