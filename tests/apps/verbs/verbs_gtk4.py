"""Buttons, menus and lists on GTK 4 with libadwaita. It prints what its handlers see, a line each."""

import os

import gi

gi.require_version("Gtk", "4.0")
gi.require_version("Adw", "1")
from gi.repository import Adw, Gio, Gtk  # noqa: E402

app = Adw.Application(flags=Gio.ApplicationFlags.NON_UNIQUE)


def button(label, handler=None, kind=Gtk.Button, **properties):
    made = kind(label=label, **properties)
    signal = "toggled" if kind is Gtk.CheckButton else "clicked"
    made.connect(signal, handler or (lambda _: print("clicked", label)))
    return made


def menu(*labels, **submenus):
    model = Gio.Menu()
    for label in labels:
        action = Gio.SimpleAction(name=label.replace(" ", "-"), enabled=label != "Locked")
        action.connect("activate", lambda *_, label=label: print("chose", label))
        app.add_action(action)
        model.append(label, f"app.{action.get_name()}")
    for label, submenu in submenus.items():
        model.append_submenu(label, submenu)
    return model


def settings():
    rows = Gtk.ListBox(selection_mode=Gtk.SelectionMode.NONE)
    controls = {"Lights": Gtk.Switch(), "Urgent": Gtk.CheckButton()}
    for title, control in controls.items():
        control.connect("notify::active", lambda *_, title=title: print("clicked", title))
        rows.append(row := Adw.ActionRow(title=title, activatable_widget=control))
        row.add_suffix(control)
    rows.append(row := Adw.ActionRow(title="Details", activatable=True))
    row.connect("activated", lambda _: print("opened Details"))
    return rows


def colours():
    """Its headers and its hidden row make the tree count otherwise than the list does."""
    rows = Gtk.ListBox()
    rows.set_header_func(lambda row, _before: row.set_header(Gtk.Separator()))
    for name in ("Red", "Grey", "Green"):
        rows.append(row := Adw.ActionRow(title=name, visible=name != "Grey"))
        row.add_suffix(button(f"Mix {name}"))
    rows.connect("row-selected", lambda _, row: row and print("selected", row.get_title()))
    return rows


def people():
    names = Gtk.SingleSelection(model=Gtk.StringList.new(["Ada", "Bo", "Cy"]))
    names.connect("selection-changed", lambda *_: print("selected", names.get_selected_item().get_string()))
    factory = Gtk.SignalListItemFactory()
    factory.connect("bind", lambda _, item: item.set_child(Gtk.Label(label=item.get_item().get_string())))
    view = Gtk.ListView(model=names, factory=factory)
    view.connect("activate", lambda *_: print("opened", names.get_selected_item().get_string()))
    return view


def tabs():
    book = Gtk.Notebook()
    for title in ("First", "Second"):
        book.append_page(Gtk.Label(label=f"{title} page"), Gtk.Label(label=title))
    book.connect("switch-page", lambda _, page, _number: print("tab", book.get_tab_label_text(page)))
    return book


def show(_app):
    app.set_accels_for_action("app.About", ["F1"])
    column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
    for widget in (
        Gtk.PopoverMenuBar(menu_model=menu(File=menu("Save", "Locked", Export=menu("As text")))),
        button("Send", kind=Adw.SplitButton, menu_model=menu("Later")),
        Gtk.MenuButton(label="More", menu_model=menu("About", Share=menu("By mail"))),
        Gtk.MenuButton(icon_name="open-menu-symbolic", tooltip_text="Tools", menu_model=menu("Sort")),
        button("Plain"),
        button("Key", kind=Gtk.ToggleButton),
        button("Crash", lambda _: os.abort()),
        button("Quit", lambda _: app.quit()),
        settings(),
        colours(),
        people(),
        tabs(),
    ):
        column.append(widget)
    Gtk.ApplicationWindow(application=app, title="Verbs gtk4", child=column).present()


app.connect("activate", show)
app.run()
