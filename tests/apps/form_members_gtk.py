"""A GTK 3 form that validates as one types, fills in a field itself, and clears well after it reports."""

import json
import sys

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402


class Members(Gtk.Window):
    def __init__(self, out):
        super().__init__(title="Mitglieder")
        self.out = out
        self.count = 0
        self.town, self.postcode, self.firm = Gtk.Entry(), Gtk.Entry(), Gtk.Entry()
        self.active = Gtk.Switch()
        self.plans = [Gtk.RadioButton(label="Basis")]
        self.plans.append(Gtk.RadioButton(label="Plus", group=self.plans[0]))
        self.remark = Gtk.Label(label="Firma ist ein Pflichtfeld")
        self.bar = Gtk.InfoBar(message_type=Gtk.MessageType.ERROR, no_show_all=True)
        self.bar.get_content_area().add(Gtk.Label(label="Die PLZ ist ungültig", visible=True))
        self.status = Gtk.Statusbar()
        self.button = Gtk.Button(label="_Übernehmen", use_underline=True, sensitive=False)
        self.button.connect("clicked", self.save)
        self.firm.connect("key-release-event", self.validate)
        self.postcode.connect("changed", lambda _: (self.town.set_text("Berlin"), self.bar.hide()))
        lines = [
            [self.bar],
            [Gtk.Label(label="Firma"), self.firm, self.remark],
            [Gtk.Label(label="Ort"), self.town, Gtk.Label(label="PLZ"), self.postcode],
            [Gtk.Label(label="Aktiv"), self.active],
            [Gtk.Label(label="Tarif:"), *self.plans],
            [self.button],
            [self.status],
        ]
        column = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=8)
        for widgets in lines:
            column.add(line := Gtk.Box(spacing=8))
            for widget in widgets:
                line.add(widget)
        self.add(column)

    def validate(self, _entry, _key=None):
        self.button.set_sensitive(bool(self.firm.get_text()))
        self.remark.set_text("" if self.firm.get_text() else "Firma ist ein Pflichtfeld")

    def save(self, _button):
        if not self.postcode.get_text().isdigit():
            self.bar.show()
            return
        texts = [entry.get_text() for entry in (self.firm, self.town, self.postcode)]
        with open(self.out, "a", encoding="utf-8") as file:
            print(json.dumps([*texts, self.active.get_active(), self.plans[1].get_active()]), file=file)
        self.count += 1
        self.status.push(0, f"Nr. {self.count} angelegt")
        GLib.timeout_add(150, self.clear)

    def clear(self):
        for entry in (self.firm, self.postcode, self.town):
            entry.set_text("")
        self.validate(self.firm)


window = Members(sys.argv[1])
window.show_all()
Gtk.main()
