"""A libadwaita form, whose fields are in the rows of a list box, above GTK 4's three kinds of list."""

import gi

gi.require_version("Gtk", "4.0")
gi.require_version("Adw", "1")
from gi.repository import Adw, GLib, Gtk  # noqa: E402


def action_row(title, field):
    row = Adw.ActionRow(title=title, subtitle="As on the card")
    field.set_valign(Gtk.Align.CENTER)
    row.add_suffix(field)
    return row


def icon_row(tooltip):
    box = Gtk.Box()
    box.append(Gtk.Image(icon_name="mail-unread-symbolic", tooltip_text=tooltip))
    box.append(Gtk.Entry(hexpand=True))
    return box


def label_factory(word):
    factory = Gtk.SignalListItemFactory()
    factory.connect("setup", lambda _, item: item.set_child(Gtk.Label()))
    factory.connect(
        "bind", lambda _, item: item.get_child().set_text(f"{word} {item.get_item().get_string()}")
    )
    return factory


def numbers(count):
    return Gtk.SingleSelection(model=Gtk.StringList.new([str(number + 1) for number in range(count)]))


Adw.init()
form = Gtk.ListBox(selection_mode=Gtk.SelectionMode.NONE)
form.append(Adw.EntryRow(title="Name", text="Ada"))
form.append(Adw.PasswordEntryRow(title="PIN", text="1234"))
form.append(action_row("Age", Gtk.SpinButton.new_with_range(36, 120, 1)))
form.append(action_row("Active", Gtk.Switch()))
form.append(Adw.ComboRow(title="Level", model=Gtk.StringList.new(["Gold", "Silver"])))
form.append(Gtk.Entry(placeholder_text="City"))
form.append(icon_row("Email"))

pages = Gtk.Stack()
pages.add_child(Gtk.Frame(label="Notes", child=Gtk.TextView(height_request=40)))
pages.add_child(Gtk.Entry(placeholder_text="Nickname"))

table = Gtk.ColumnView(model=numbers(30))
for title in ("Member", "Town"):
    table.append_column(Gtk.ColumnViewColumn(title=title, factory=label_factory(title)))
names = Gtk.ListView(model=numbers(1000), factory=label_factory("Member"))
rows = Gtk.ListBox()
for number in range(1, 31):
    rows.append(Adw.ActionRow(title=f"Member {number}", subtitle=f"Town {number}"))

column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=8)
column.append(form)
column.append(pages)
for each in (table, names, rows):
    column.append(Gtk.ScrolledWindow(child=each, height_request=120))
Gtk.Window(title="Members adw", child=column, default_width=500).present()
GLib.MainLoop().run()
