"""Password Safe (wxWidgets): an empty safe, unlocked."""

from contextlib import contextmanager

from tests.programs import psafe3
from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, middle_of, own_home, press

COLUMNS = ["Group", "Title", "Username", "Password", "Confirm", "URL", "Notes"]
ROWS = [
    ["Banks", "Crédit Müller", "zoë", "pa55-été-1", "pa55-été-1", "bank.example", "Opened 2024-01-05"],
    ["Banks", "Acme Ltd", "007", "s3cond pass!", "s3cond pass!", "acme.example/login", "Limit 1234.56"],
    ["Shops", "O'Neil & Co", "pat", 'qu"ote-3X', 'qu"ote-3X', "oneil.example", 'The "big" one'],
    ["Shops", "北京书店", "王小明", "Four-4444", "Four-4444", "books.example", "会员"],
    ["Work", "Żabka", "lukasz", "Five-5555", "Five-5555", "", ""],
    ["Work", "Peña, Inc", "inigo", "Six-66666", "Six-66666", "pena.example", "Año nuevo"],
]
MAIN = "^PasswordSafe - "


def entries(file):
    """Reads a safe's entries as rows of `COLUMNS`, sorted."""
    password = [psafe3.PASSWORD] * 2
    kinds = (psafe3.GROUP, psafe3.TITLE, psafe3.USER, *password, psafe3.URL, psafe3.NOTES)
    return sorted([entry.get(kind, b"").decode() for kind in kinds] for entry in psafe3.entries(file))


@contextmanager
def ready(desktop, folder):
    file = folder / "logins.psafe3"
    psafe3.create(file)
    unlock = "^Safe Combination Entry$"
    with desktop.program("pwsafe", file, title=unlock, env=own_home(folder)) as program:
        middle_of(desktop, program, "push button", "OK")
        activate(desktop, unlock)
        desktop.run("xdotool", "type", psafe3.PHRASE)
        press(desktop, unlock, "Return")
        activate(desktop, MAIN)
        arguments = {
            "window": "PasswordSafe",
            "data": TABLE,
            "before": ["Edit > Add Entry..."],
            "submit": "OK",
        }
        yield Job(program, COLUMNS, ROWS, arguments, lambda: entries(file), sorted(ROWS))
