"""A GTK form that takes each value only when its field is left. Save prints the record as JSON.

Usage: leaving_gtk.py 3|4 [lone]. With `lone`, the window holds one field, which prints when it is left.
"""

import json
import sys

import gi

GTK4 = sys.argv[1] == "4"
gi.require_version("Gtk", "4.0" if GTK4 else "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

record = {}


def say(**facts):
    print(json.dumps(facts), flush=True)


def on_leave(widget, handler):
    if GTK4:
        controller = Gtk.EventControllerFocus()
        controller.connect("leave", lambda *_: handler())
        widget.add_controller(controller)
    else:
        widget.connect("focus-out-event", lambda *_: handler() and False)


def add(box, widget):
    (box.append if GTK4 else box.add)(widget)
    return widget


def labelled(box, name, widget):
    row = add(box, Gtk.Box(spacing=8))
    add(row, Gtk.Label(label=name, mnemonic_widget=widget))
    return add(row, widget)


def entry(box, name, tidy=lambda text: text):
    field = labelled(box, name, Gtk.Entry())

    def commit():
        record[name] = tidy(field.get_text())
        if record[name] != field.get_text():
            field.set_text(record[name])

    on_leave(field, commit)
    field.connect("activate", lambda _: say(entered=name))
    return field


def filter_text(field, allows):
    def check(editable, text, *_):
        if not allows(text):
            editable.stop_emission_by_name("insert-text")

    (field.get_delegate() if GTK4 else field).connect("insert-text", check)


def ask_in_a_new_window(parent):
    window = Gtk.Window(title="Leaving again", transient_for=parent)
    entry(content(window), "Name")
    show(window)


def add_popover(box):
    popover = Gtk.Popover()
    popover.add(inside := Gtk.Box())
    entry(inside, "Tag")
    inside.show_all()
    add(box, Gtk.MenuButton(label="Tags", popover=popover))


def fill(window, box):
    entry(box, "Name")
    entry(box, "Amount", lambda text: text and f"{float(text):.2f}")
    entry(box, "Product", lambda text: "Widget" if text and "Widget".startswith(text) else text)
    filter_text(entry(box, "Digits"), str.isdigit)
    entry(box, "Search")
    notes = labelled(box, "Notes", Gtk.TextView(width_request=200, height_request=40))
    on_leave(notes, lambda: record.update(Notes=notes.get_buffer().props.text))
    account = labelled(box, "Account", Gtk.ComboBoxText.new_with_entry())
    for name in ("Cash", "Bank", "Card"):
        account.append_text(name)
    account.set_active(0)
    if not GTK4:
        filter_text(entry(box, "Keys"), lambda _: Gtk.get_current_event())
        add_popover(box)
    add(box, Gtk.Button(label="Save")).connect(
        "clicked", lambda _: say(**record, Account=account.get_active())
    )
    add(box, Gtk.Button(label="Again")).connect("clicked", lambda _: ask_in_a_new_window(window))


def content(window):
    box = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=4)
    (window.set_child if GTK4 else window.add)(box)
    return box


def show(window):
    (window.present if GTK4 else window.show_all)()


def main():
    window = Gtk.Window(title="Leaving")
    box = content(window)
    if "lone" in sys.argv:
        field = labelled(box, "Name", Gtk.Entry())
        on_leave(field, lambda: say(Name=field.get_text()))
    else:
        fill(window, box)
    show(window)
    GLib.MainLoop().run()


main()
