"""A main window that is blocked by a modal dialog: a form, or with the argument `message`, a message."""

import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

main = Gtk.Window(title="2024.book - Library")
main.add(Gtk.Button(label="Lend"))
main.show_all()

dialog = Gtk.Dialog(title="New loan", transient_for=main, modal=True)
dialog.add_button("OK", Gtk.ResponseType.OK)
dialog.get_content_area().add(Gtk.Label(label="Lent.") if "message" in sys.argv else Gtk.Entry())
dialog.show_all()
Gtk.main()
