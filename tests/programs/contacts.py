"""GNOME Contacts (GTK 4 with libadwaita): an empty address book, kept by evolution-data-server."""

import re
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from tests.desktop.fixtures import eventually
from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, own_home, write_gsettings

COLUMNS = ["Name", "Email", "Phone"]
ROWS = [
    ["Zoë Müller", "zoe@example.invalid", "+33 1 00 00 00 01"],
    ["Éloïse Marchand", "eloise@example.invalid", "+33 1 00 00 00 02"],
    ["Ann Lee", "ann@example.invalid", "007 0003"],
    ["Łukasz Żak", "lukasz@example.invalid", "+48 42 000 00 04"],
    ["Sam Doe", "sam@example.invalid", "(202) 555-0105"],
    ["Sam Doe", "sam@example.invalid", "(202) 555-0105"],
    ['Pat "Big" O\'Brien', "pat@example.invalid", "+353 1 000 0007"],
    ["Ann", "", "+44 20 7946 0008"],
    ["王小明", "wang@example.invalid", "+86 10 0000 0009"],
    ["Iñigo Peña, Jr.", "inigo@example.invalid", ""],
]
SETTINGS = "[org/gnome/Contacts]\ndid-initial-setup=true\n"
# The private bus starts no services on demand. Each of these needs the one before it.
SERVICES = {
    "evolution-source-registry": "org.gnome.evolution.dataserver.Sources",
    "evolution-addressbook-factory": "org.gnome.evolution.dataserver.AddressBook",
}


def contacts(book):
    """Reads an address book's vCards as rows of `COLUMNS`, sorted."""
    with closing(sqlite3.connect(f"{book.as_uri()}?mode=ro", uri=True)) as database:
        cards = [card for (card,) in database.execute("SELECT vcard FROM folder_id")]
    return sorted([_property(card, name) for name in ("FN", "EMAIL", "TEL")] for card in cards)


def _property(card, name):
    """Returns a property's value. Several are joined, so that one too many fails the comparison."""
    unfolded = card.replace("\r\n ", "")
    values = re.findall(rf"^{name}(?:;[^:]*)?:([^\r\n]*)", unfolded, re.M)
    return " | ".join(re.sub(r"\\(.)", r"\1", value) for value in values)


def _bus_names(desktop):
    bus = ("--dest=org.freedesktop.DBus", "/org/freedesktop/DBus")
    return desktop.run("dbus-send", "--print-reply", *bus, "org.freedesktop.DBus.ListNames")


@contextmanager
def ready(desktop, folder):
    env = own_home(folder) | write_gsettings(folder, SETTINGS)
    book = Path(env["XDG_DATA_HOME"], "evolution/addressbook/system/contacts.db")
    with ExitStack() as running:
        for service, name in SERVICES.items():
            keep = ["--keep-running"] if service.endswith("factory") else []
            running.enter_context(desktop.program(f"/usr/libexec/{service}", *keep, env=env))
            eventually(lambda name=name: name in _bus_names(desktop), service)
        program = running.enter_context(desktop.program("gnome-contacts", title="^Contacts$", env=env))
        eventually(book.exists, "the address book")
        activate(desktop, "^Contacts$")
        arguments = {
            "window": "Contacts",
            "data": TABLE,
            "before": ["Create new contact"],
            "submit": "Add",
            "fields": {"Name": "Add name", "Email": "Add email", "Phone": "Add phone number"},
            "foreground": True,
        }
        yield Job(program, COLUMNS, ROWS, arguments, lambda: contacts(book), sorted(ROWS))
