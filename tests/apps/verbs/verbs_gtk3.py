"""Buttons, menus and lists on GTK 3. It prints what its handlers see, a line each."""

import os

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402


def button(label, handler=None, kind=Gtk.Button, **properties):
    made = kind(label=label, **properties)
    made.connect("clicked", handler or (lambda _: print("clicked", label)))
    return made


def item(label, submenu=None, **properties):
    made = Gtk.MenuItem(label=label, submenu=submenu, **properties)
    if not submenu:
        made.connect("activate", lambda _: print("chose", label))
    return made


def holding(container, *children):
    for child in children:
        container.add(child)
        child.show_all()
    return container


def menu(*items):
    return holding(Gtk.Menu(), *items)


def key():
    """A calculator's key: a toggle button that counts as it goes down, and comes up by itself."""

    def count(made):
        if made.get_active():
            print("clicked Seven")
            GLib.timeout_add(100, made.set_active, False)

    return button("Seven", count, Gtk.ToggleButton)


def people():
    """Like many real programs, it opens the selected row and ignores the one that the signal names."""
    store = Gtk.ListStore(str, bool)
    for name in ("Ada", "Bo", "Cy"):
        store.append([name, False])
    view, paid = Gtk.TreeView(model=store), Gtk.CellRendererToggle()
    view.append_column(Gtk.TreeViewColumn("Name", Gtk.CellRendererText(), text=0))
    view.append_column(Gtk.TreeViewColumn("Paid", paid, active=1))
    chosen = view.get_selection()
    chosen.set_mode(Gtk.SelectionMode.MULTIPLE)

    def names():
        return [store[path][0] for path in chosen.get_selected_rows()[1]]

    chosen.connect("changed", lambda _: print("selected", *names()))
    view.connect("row-activated", lambda *_: print("opened", *names()))
    return view


def colours():
    rows = [holding(Gtk.Box(), Gtk.Label(label=name), button(f"Mix {name}")) for name in ("Red", "Green")]
    view = holding(Gtk.ListBox(), *rows)
    view.connect("row-selected", lambda _, row: row and print("selected", ("Red", "Green")[row.get_index()]))
    return view


def tabs():
    book = Gtk.Notebook()
    for title in ("First", "Second"):
        book.append_page(Gtk.Label(label=f"{title} page"), Gtk.Label(label=title))
    book.connect("switch-page", lambda _, page, _number: print("tab", book.get_tab_label_text(page)))
    return book


recent = item("Recent", menu())
recent.connect(
    "activate",
    lambda _: recent.get_submenu().get_children() or holding(recent.get_submenu(), item("notes.txt")),
)
file_menu = menu(item("Save"), item("Export", menu(item("As text"))), item("Locked", sensitive=False), recent)
column = holding(
    Gtk.Box(orientation=Gtk.Orientation.VERTICAL),
    holding(Gtk.MenuBar(), item("File", file_menu)),
    holding(Gtk.Toolbar(), button("Send", kind=Gtk.MenuToolButton, menu=menu(item("Later")))),
    Gtk.MenuButton(label="More", popup=menu(item("About"))),
    Gtk.MenuButton(
        label="Tools",
        popover=holding(Gtk.Popover(), button("Sort", lambda _: print("chose Sort"), Gtk.ModelButton)),
    ),
    button("Plain"),
    key(),
    button("Key", kind=Gtk.ToggleButton),
    button("Urgent", kind=Gtk.CheckButton),
    button("Crash", lambda _: os.abort()),
    button("Quit", Gtk.main_quit),
    people(),
    colours(),
    tabs(),
)
holding(Gtk.Window(title="Verbs gtk3"), column).show()
Gtk.main()
