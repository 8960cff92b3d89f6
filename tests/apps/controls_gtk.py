"""The GTK 3 and GTK 4 side of controls.py."""

import itertools
import sys
import time

import gi

GTK4 = sys.argv[1] == "gtk4"
gi.require_version("Gtk", "4.0" if GTK4 else "3.0")
from gi.repository import GLib, Gtk  # noqa: E402


def put(parent, *children):
    for child in children:
        if not GTK4:
            parent.add(child)
        elif isinstance(parent, Gtk.Box):
            parent.append(child)
        else:
            parent.set_child(child)
    return parent


def column(*children):
    return put(Gtk.Box(orientation=Gtk.Orientation.VERTICAL), *children)


def row(*children):
    return put(Gtk.Box(spacing=4), *children)


def button(label, handler=None):
    made = Gtk.Button(label=label)
    made.connect("clicked", handler or (lambda _: print("clicked", label)))
    return made


def field(label, **properties):
    entry = Gtk.Entry(**properties)
    entry.connect("changed", lambda _: print(label, "is", ascii(entry.get_text())))
    return row(Gtk.Label(label=f"{label}:"), entry)


def ask(window):
    dialog = Gtk.MessageDialog(transient_for=window, modal=True, text="Are you sure?", title="Question")
    dialog.add_button("Yes", 1)
    dialog.connect("response", lambda *_: (print("answered"), dialog.destroy()))
    dialog.present() if GTK4 else dialog.run()


def people():
    store = Gtk.ListStore(str, str)
    for number in range(1, 1001):
        store.append([f"Person {number}", "Lyon" if number % 2 else "Wien"])
    view = Gtk.TreeView(model=store)
    for index, title in enumerate(("Name", "City")):
        view.append_column(Gtk.TreeViewColumn(title, Gtk.CellRendererText(), text=index))
    view.get_selection().set_mode(Gtk.SelectionMode.MULTIPLE)
    view.get_selection().connect(
        "changed", lambda chosen: print("selected", [store[p][0] for p in chosen.get_selected_rows()[1]])
    )
    view.connect("row-activated", lambda _, path, _column: print("opened", store[path][0]))
    rename = button("Replace first", lambda _: store.set_value(store.get_iter_first(), 0, "Somebody else"))
    return column(put(Gtk.ScrolledWindow(min_content_height=150), view), rename)


def run(toolkit):
    GLib.set_prgname(f"controls-{toolkit}")
    window = Gtk.Window(title=f"Controls {toolkit}")
    count, counter = itertools.count(1), Gtk.Label(label="Count 0")
    late = button("Late")
    guarded = row(late)
    guarded.set_sensitive(False)

    def add_one(_):
        counter.set_text(f"Count {(number := next(count))}")
        print("count", number)

    switch = Gtk.Switch()
    switch.connect("notify::active", lambda *_: print("switch", switch.get_active()))
    scale = Gtk.Scale.new_with_range(Gtk.Orientation.HORIZONTAL, 0, 100, 1)
    scale.set_size_request(150, -1)
    scale.connect("value-changed", lambda _: print("volume", int(scale.get_value())))
    far = column(*(button(f"Item {number}") for number in range(1, 41)))
    put(
        window,
        column(
            row(button("Add one", add_one), counter),
            row(
                button("Ask", lambda _: ask(window)),
                button("Hang", lambda _: (print("hanging"), time.sleep(4))),
            ),
            row(button("Enable soon", lambda _: GLib.timeout_add(700, guarded.set_sensitive, True)), guarded),
            row(button("Start", lambda it: it.set_label("Stop")), button("Vanish", lambda it: it.hide())),
            row(button("Twin", lambda _: print("left twin")), button("Twin", lambda _: print("right twin"))),
            field("Name"),
            field("Code", max_length=3),
            field("Password", visibility=False),
            field("Fixed", editable=False, text="as is"),
            row(Gtk.Label(label="Lights"), switch),
            row(Gtk.Label(label="Volume"), scale),
            put(Gtk.Expander(label="Advanced"), button("Reset")),
            put(Gtk.ScrolledWindow(min_content_height=120), far),
            *(() if GTK4 else (people(),)),
        ),
    )
    loop = GLib.MainLoop()
    window.connect("close-request" if GTK4 else "destroy", lambda _: loop.quit())
    window.present() if GTK4 else window.show_all()
    loop.run()
