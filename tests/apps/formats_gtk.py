"""Text boxes that check dates and amounts in their own ways when they are left. Save prints their text.

With an argument, the boxes named Late answer that many milliseconds after they are left.
"""

import json
import re
import sys
from datetime import date, datetime

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import GLib, Gtk  # noqa: E402

window = Gtk.Window(title="Formats")
grid = Gtk.Grid()
window.add(grid)
entries = {}


def add(name, text="", on_leave=None):
    entry = entries[name] = Gtk.Entry(text=text)
    grid.attach(Gtk.Label(label=name, mnemonic_widget=entry), 0, len(entries), 1, 1)
    grid.attach(entry, 1, len(entries), 1, 1)
    if on_leave:
        entry.connect("notify::is-focus", lambda *_: entry.is_focus() or on_leave(entry))


def parsed(entry, pattern):
    try:
        return datetime.strptime(entry.get_text(), pattern).date()
    except ValueError:
        return None


def falls_back(pattern, default, only_in_year=None):
    def on_leave(entry):
        day = parsed(entry, pattern)
        entry.set_text((day if day and only_in_year in (None, day.year) else default).strftime(pattern))

    return on_leave


def tidies(pattern):
    """Rewrites a date that it can read, and leaves the rest standing."""
    return lambda entry: (day := parsed(entry, pattern)) and entry.set_text(day.strftime(pattern))


def complains(pattern, buttons, schedule=GLib.idle_add):
    def show():
        dialog = Gtk.MessageDialog(transient_for=window, modal=True, buttons=buttons, text="That is no date.")
        dialog.connect("response", lambda *_: dialog.destroy())
        dialog.show()

    return lambda entry: entry.get_text() and not parsed(entry, pattern) and schedule(show)


def later(action):
    GLib.timeout_add(int(sys.argv[1]), action)


def german_amount(entry):
    digits = entry.get_text().replace(".", "").replace(",", ".")
    number = float(digits) if re.fullmatch(r"-?\d+(\.\d+)?", digits) else 0
    entry.set_text(f"{number:,.2f}".translate(str.maketrans(",.", ".,")))


def whole_number(entry):
    """Rounds what it can read, and leaves the rest standing."""
    if re.fullmatch(r"\d+\.\d+", entry.get_text()):
        entry.set_text(str(round(float(entry.get_text()))))


march = date(2021, 3, 3)
add("Note")
add("Old note", "03/04/2021")
add("Filled", "31.12.2021")
add("Today", date.today().strftime("%m/%d/%Y"))
add("Year first", "21/03/03", falls_back("%y/%m/%d", march))
add("This year", "03/03/2021", falls_back("%m/%d/%Y", march, only_in_year=2021))
add("Strict", "", complains("%m/%d/%Y", Gtk.ButtonsType.OK))
add("Refused", "25/01/2021", complains("%m/%d/%Y", Gtk.ButtonsType.OK))
add("Tidy", "03/03/2021", tidies("%m/%d/%Y"))
add("Tidy and empty", "", tidies("%d.%m.%Y"))
add("Asking", "03/03/2021", complains("%m/%d/%Y", Gtk.ButtonsType.YES_NO))
add("Amount", "", german_amount)
add("Total", "0,00")
add("Count", "", whole_number)
add("Watched")
add("Copy")
if sys.argv[1:]:
    add("Late and empty", "", complains("%m/%d/%Y", Gtk.ButtonsType.OK, later))
    add("Late and filled", "03/03/2021", complains("%m/%d/%Y", Gtk.ButtonsType.OK, later))
    add("Late fallback", "03/03/2021", lambda entry: later(lambda: falls_back("%m/%d/%Y", march)(entry)))
entries["Watched"].connect("key-release-event", lambda entry, _: entries["Copy"].set_text(entry.get_text()))

save = Gtk.Button(label="Save")
save.connect("clicked", lambda _: print(json.dumps({name: e.get_text() for name, e in entries.items()})))
grid.attach(save, 1, len(entries) + 1, 1, 1)
window.show_all()
Gtk.main()
