"""A program with a document: a list of records, a form for the selected or a new one, and File > Save.

Run it with /usr/bin/python3. The document is a JSON list of [name, town, amount].
"""

import argparse
import json
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

COLUMNS = ["Name", "Town", "Amount"]


class Book(Gtk.Window):
    def __init__(self, settings):
        super().__init__()
        self.settings, self.path = settings, Path(settings.document)
        self.store = Gtk.ListStore(str, str, str)
        for record in json.loads(self.path.read_text()):
            self.store.append(record)
        self.view = Gtk.TreeView(model=self.store, height_request=200, can_focus=False)
        self.entries = [Gtk.Entry() for _ in COLUMNS]
        self.status = Gtk.Label()
        self.count, self.current = 0, None
        grid = Gtk.Grid(column_spacing=8)
        for at, (name, entry) in enumerate(zip(COLUMNS, self.entries, strict=True)):
            self.view.append_column(Gtk.TreeViewColumn(name, Gtk.CellRendererText(), text=at))
            grid.attach(Gtk.Label(label=name, mnemonic_widget=entry), 0, at, 1, 1)
            grid.attach(entry, 1, at, 1, 1)
        column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL)
        for part in (self.menu(), self.view, grid, self.button("New", self.new)):
            column.add(part)
        column.add(self.button("Apply", self.apply))
        column.add(self.status)
        self.add(column)
        self.retitle("")
        if settings.browse and len(self.store):
            self.show_record(0)

    def menu(self):
        bar, file, save = Gtk.MenuBar(), Gtk.MenuItem(label="File"), Gtk.MenuItem(label="Save")
        save.connect("activate", lambda _: self.save())
        file.set_submenu(Gtk.Menu())
        file.get_submenu().add(save)
        bar.add(file)
        return bar

    def button(self, label, action):
        made = Gtk.Button(label=label)
        made.connect("clicked", lambda _: action())
        return made

    def retitle(self, mark):
        self.set_title(f"{mark}{self.path.name} - Address book")

    def show_record(self, at):
        self.current = at
        self.view.get_selection().select_path(Gtk.TreePath(at))
        for entry, text in zip(self.entries, self.store[at], strict=True):
            entry.set_text(text)

    def new(self):
        self.current = None
        self.view.get_selection().unselect_all()
        for entry in self.entries:
            entry.set_text("")

    def apply(self):
        record = [entry.get_text() for entry in self.entries]
        if record[0] == self.settings.zero:
            record[2] = "0.00"
        if self.current is not None:
            self.store[self.current] = record
        elif record[0] != self.settings.drop:
            self.store.append(record)
        self.count += 1
        self.status.set_text(f"Stored change {self.count}")
        self.retitle("*")
        if not self.settings.browse:
            self.new()
        elif self.current is None:
            self.show_record(len(self.store) - 1)

    def save(self):
        self.path.write_text(json.dumps([list(record) for record in self.store]))
        self.retitle("")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("document")
parser.add_argument("--browse", action="store_true", help="open on the first record, and stay on a saved one")
parser.add_argument("--drop", help="say that the record with this name is stored, and lose it")
parser.add_argument("--zero", help="store the record with this name without its amount")
GLib.set_prgname("address-book")
Book(parser.parse_args()).show_all()
Gtk.main()
