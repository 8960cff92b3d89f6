"""A real form in GTK 3, GTK 4 or Qt, with the habits of many programs as options.

Run it with /usr/bin/python3. Each saved row is a line of JSON in --out. form_gtk and form_qt draw it.
"""

import argparse
import json
import os

# name: (label, kind, choices, tab page)
FIELDS = {
    "customer": ("Customer", "text", (), "Main"),
    "product": ("Product name", "text", (), "Main"),
    "quantity": ("Quantity", "spin", (), "Main"),
    "price": ("Unit price", "decimal", (), "Main"),
    "urgent": ("Urgent", "check", (), "Main"),
    "shipping": ("Shipping", "radio", ("Standard", "Express", "Pickup"), "Main"),
    "country": ("Country", "combo", ("", "China", "France", "Germany", "Österreich"), "Main"),
    "city": ("City", "editable combo", ("Lyon", "Wien"), "Main"),
    "pin": ("PIN", "password", (), "Main"),
    "reference": ("Reference", "text", (), "Details"),
    "notes": ("Notes", "lines", (), "Details"),
}
BLANK = {"spin": 0, "decimal": 0.0, "check": False, "radio": "Standard"}


def options():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("toolkit", choices=["gtk3", "gtk4", "qt"])
    add("--out", required=True)
    add("--title", default="Entry form")
    add("--fields", default="customer,product,quantity,urgent,shipping,country,reference,notes")
    add("--labels", default="linked", choices=["linked", "beside", "above"], help="only linked ones are tied")
    add("--rename", action="append", default=[], metavar="FIELD=LABEL")
    add("--evidence", default="clear,count", help="any of clear, count, saved, busy, list, title, dialog")
    add("--delay", type=int, default=0, help="milliseconds between Save and reading the fields")
    add("--server", type=int, help="clear at once, and answer after this many milliseconds")
    add("--refuse", help="refuse a row with a value that starts with this text")
    add("--refusal", default="dialog", choices=["dialog", "plain", "status", "vague", "silent", "late"])
    add("--says", metavar="WORDS", help="the status after a save, with {} for the first field")
    add("--objects", metavar="WORDS", help="the status after a refusal, in place of --refusal")
    add("--forgets", action="store_true", help="clear the form after a refusal too")
    add("--stays", action="store_true", help="no New button, and each save replaces the one before")
    add("--new", action="store_true", help="the fields are disabled until New is pressed")
    add("--reopen", choices=["itself", "new"], help="Save closes the form; what opens the next")
    add("--confirm", action="store_true", help="ask 'Save this record?' first")
    add("--clock", action="store_true", help="show a label that changes by itself")
    add("--mute", help="save a row that holds this text, but show nothing")
    add("--crash", help="save a row that holds this text, then exit")
    return parser.parse_args()


class Form:
    """The behaviour. `ui` has the widgets."""

    def __init__(self, settings, toolkit):
        self.settings = settings
        self.evidence = settings.evidence.split(",")
        self.fields = {name: FIELDS[name] for name in settings.fields.split(",")}
        for name, _, label in (pair.partition("=") for pair in settings.rename):
            self.fields[name] = (label, *self.fields[name][1:])
        self.count = self.ticks = 0
        self.late = ""  # a refusal that is held back until New is pressed
        self.ui = toolkit(self)

    def start(self):
        if self.settings.reopen == "new":
            self.ui.open_launcher(f"{self.settings.title} list")
        else:
            self.open()
        if self.settings.clock:
            self.tick()

    def open(self):
        self.ui.open_form()
        self.clear()
        self.ui.enable(not self.settings.new)

    def tick(self):
        self.ticks += 1
        self.ui.set_clock(f"Session time {self.ticks // 600}:{self.ticks % 600 / 10:04.1f}")
        self.ui.later(100, self.tick)

    def new(self):
        self.clear()
        self.ui.enable(True)
        if self.late:
            self.ui.dialog("error", "Error", self.late, None)

    def clear(self):
        for name, (_, kind, _, _) in self.fields.items():
            self.ui.setters[name](BLANK.get(kind, ""))

    def save(self):
        if self.settings.confirm:
            self.ui.dialog("question", "Confirm", "Save this record?", self.begin)
        else:
            self.begin()

    def begin(self):
        if "busy" in self.evidence:
            self.ui.set_status("Saving…")
        if self.settings.server:
            row = self.row()
            self.clear()
            self.ui.later(self.settings.server, lambda: self.store(row))
        elif self.settings.delay:
            self.ui.later(self.settings.delay, self.store)
        else:
            self.store()

    def row(self):
        return {name: self.ui.getters[name]() for name in self.fields}

    def store(self, row=None):
        row = row or self.row()
        refuse = self.settings.refuse
        if refused := [value for value in row.values() if refuse and str(value).startswith(refuse)]:
            self.refuse(refused[0])
            return
        with open(self.settings.out, "w" if self.settings.stays else "a", encoding="utf-8") as file:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
        self.count += 1
        if self.settings.crash in row.values():
            os._exit(1)
        if self.settings.mute in row.values():
            return
        if "dialog" in self.evidence:
            self.ui.dialog("info", "Saved", "The record was saved.", lambda: self.show_saved(row))
        else:
            self.show_saved(row)

    def refuse(self, value):
        if self.settings.forgets:
            self.clear()
        if self.settings.objects:
            self.ui.set_status(self.settings.objects.format(value))
        elif self.settings.refusal == "dialog":
            self.ui.dialog("error", "Error", f"{value} is not a known customer.", None)
        elif self.settings.refusal == "plain":
            self.ui.dialog("plain", self.settings.title, f"{value} is over the credit limit.", None)
        elif self.settings.refusal == "late":
            self.count += 1
            self.show_saved({})
            self.late = f"{value} was rejected by the server."
        elif self.settings.refusal == "status":
            self.ui.set_status(f"Invalid customer: {value}")
        elif self.settings.refusal == "vague":
            self.ui.set_status("The server rejected the record")

    def show_saved(self, row):
        if "clear" in self.evidence:
            self.clear()
        if "count" in self.evidence:
            self.ui.set_status(f"Saved record {self.count}")
        if "saved" in self.evidence:
            self.ui.set_status("Saved")
        if self.settings.says:
            self.ui.set_status(self.settings.says.format(*row.values()))
        if "list" in self.evidence:
            self.ui.add_to_list(str(next(iter(row.values()))))
        if "title" in self.evidence:
            self.ui.set_title(f"{self.settings.title} ({self.count})")
        if self.settings.new:
            self.ui.enable(False)
        if self.settings.reopen:
            self.ui.close_form()
        if self.settings.reopen == "itself":
            self.ui.later(50, self.open)


def main():
    settings = options()
    if settings.toolkit == "qt":
        from form_qt import Widgets
    else:
        import gi

        gi.require_version("Gtk", settings.toolkit[-1] + ".0")
        from form_gtk import Widgets
    form = Form(settings, Widgets)
    form.start()
    form.ui.run()


if __name__ == "__main__":
    main()
