"""KeePassXC (Qt 5): an unlocked, empty database, in which New Entry turns the window into a form."""

import csv
import io
from contextlib import contextmanager

from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, own_home

COLUMNS = ["Title", "Username", "Password", "URL", "Notes"]
ROWS = [
    ["Café Müller", "ann", "pä$$ 1", "https://example.invalid/1", "Crème brûlée"],
    ["Électricité SA", "anna", "pä$$ 2", "https://example.invalid/2", "Since 2024-01-05"],
    ["Acme Ltd", "annabel", "007", "https://example.invalid/3", "February pay"],
    ["Łódź Books", "an", "pä$$ 4", "https://example.invalid/4", "Books, used\nand new"],
    ["Café", "Zoë", "pä$$ 5", "https://example.invalid/5", "Lunch"],
    ["Café", "Zoë", "pä$$ 5", "https://example.invalid/5", "Lunch"],
    ["O'Brien & Sons", "", "pä$$ 7", "https://example.invalid/7", 'The "big" one'],
    ["Acme", "b", "pä$$ 8", "https://example.invalid/8", ""],
    ["北京饭店", "王", "密码 9", "https://example.invalid/9", "饺子"],
    ["Peña Nieto", "ann", "pä$$ 10", "https://example.invalid/10", "Año nuevo"],
]
SETTINGS = """[General]
SingleInstance=false
UpdateCheckMessageShown=true
[GUI]
CheckForUpdates=false
"""


def entries(desktop, database, key):
    """Reads a database's entries as rows of `COLUMNS`, sorted."""
    unlock = ("--no-password", "--key-file", key)
    exported = desktop.run("keepassxc-cli", "export", "--format", "csv", *unlock, database)
    assert exported, f"keepassxc-cli could not read {database}"
    return sorted([entry[column] for column in COLUMNS] for entry in csv.DictReader(io.StringIO(exported)))


@contextmanager
def ready(desktop, folder):
    database, key, settings = folder / "logins.kdbx", folder / "logins.key", folder / "keepassxc.ini"
    settings.write_text(SETTINGS)
    key.write_text("The key of a throw-away database.")
    desktop.run("keepassxc-cli", "db-create", "--set-key-file", key, "--decryption-time", 100, database)
    # With --pw-stdin and no input, the password is empty, so the key file alone unlocks it.
    command = ("keepassxc", "--config", settings, "--keyfile", key, "--pw-stdin", database)
    main = "^logins.kdbx - KeePassXC$"  # while locked, the title says so
    with desktop.program(*command, title=main, env=own_home(folder)) as program:
        activate(desktop, main)
        arguments = {"window": "KeePassXC", "data": TABLE, "before": ["Entries > New Entry"], "submit": "OK"}
        yield Job(program, COLUMNS, ROWS, arguments, lambda: entries(desktop, database, key), sorted(ROWS))
