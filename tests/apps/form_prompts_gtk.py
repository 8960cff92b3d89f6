"""A GTK 3 form in an expander, whose fields have no labels: each shows its name as text, or today's date.

Another form above it has a button of the same name. Save writes the file in the background.
"""

import json
import sys
import threading
import time
from datetime import date
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402

DATE_FORMAT = "%d.%m.%Y"


class PromptEntry(Gtk.Entry):
    def __init__(self, prompt):
        super().__init__(text=prompt, max_length=12)
        self.prompt = prompt
        self.connect("focus-in-event", lambda *_: self.set_text(self.typed))
        self.connect("focus-out-event", lambda *_: self.set_text(self.typed or prompt))

    @property
    def typed(self):
        return "" if self.get_text() == self.prompt else self.get_text()


class Payments(Gtk.Window):
    def __init__(self, out):
        super().__init__(title="Payments")
        self.out, self.rows = Path(out), []
        self.day, self.entries = Gtk.Entry(), [PromptEntry("Payee"), PromptEntry("Notes")]
        self.status = Gtk.Label()
        add_tag, add, save = Gtk.Button(label="Add"), Gtk.Button(label="Add"), Gtk.Button(label="Save")
        add_tag.connect("clicked", lambda _: self.rows.append("a tag"))
        add.connect("clicked", self.add_payment)
        save.connect("clicked", lambda _: threading.Thread(target=self.write).start())
        expander = Gtk.Expander(label="Payment", expanded=True)
        expander.add(Gtk.HBox())
        for widget in (self.day, *self.entries, add):
            expander.get_child().add(widget)
        tags, column = Gtk.HBox(), Gtk.VBox()
        for widget in (Gtk.Label(label="Tag"), Gtk.Entry(), add_tag):
            tags.add(widget)
        for widget in (tags, expander, save, self.status):
            column.add(widget)
        self.add(column)
        self.clear()

    def add_payment(self, _button):
        self.rows.append([self.day.get_text(), *(entry.typed for entry in self.entries)])
        self.status.set_text(f"Payment {len(self.rows)} added")
        self.clear()

    def clear(self):
        self.day.set_text(date.today().strftime(DATE_FORMAT))
        for entry in self.entries:
            entry.set_text(entry.prompt)

    def write(self):
        # As long as it takes to derive a key.
        end = time.monotonic() + 1
        while time.monotonic() < end:
            pass
        self.out.write_text("".join(json.dumps(row) + "\n" for row in self.rows))


Payments(sys.argv[1]).show_all()
Gtk.main()
