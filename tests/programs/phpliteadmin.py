"""phpLiteAdmin in Firefox, served on loopback: an empty table's list, to which each insert returns."""

import shutil
import socket
import sqlite3
from contextlib import closing, contextmanager

from tests.desktop.fixtures import eventually
from tests.programs import web
from tests.programs.job import TABLE, Job
from tests.programs.setup import activate

COLUMNS = ["Name", "Date", "Amount", "Notes"]
ROWS = [
    ["Café Müller", "2024-01-05", "12.5", "Crème brûlée"],
    ["Électricité SA", "2024-01-13", "1234.56", "Invoice 007"],
    ["O'Brien & Sons", "2024-02-29", "300.1", 'The "big" one'],
    ["北京饭店", "2024-03-04", "7.05", "饺子"],
    ["Acme", "2024-11-12", "-19.99", ""],
    ["Łódź Books", "2024-12-31", "0.99", "Books, used"],
]
SCHEMA = (
    "CREATE TABLE claims (id INTEGER PRIMARY KEY, Name TEXT NOT NULL, Date DATE, Amount REAL, Notes TEXT)"
)


def claims(file):
    """Reads the table as rows of `COLUMNS`."""
    with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
        rows = database.execute("SELECT Name, Date, Amount, Notes FROM claims ORDER BY id").fetchall()
    return [["" if cell is None else str(cell) for cell in row] for row in rows]


@contextmanager
def ready(desktop, folder):
    site, file = folder / "site", folder / "claims.db"
    site.mkdir()
    with closing(sqlite3.connect(file)) as database:
        database.execute(SCHEMA)
    shutil.copy("/usr/share/phpliteadmin/phpliteadmin.php", site)
    (site / "phpliteadmin.config.php").write_text(
        f"<?php $password = ''; $directory = false; $databases = [['path' => '{file}', 'name' => 'Claims']];"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    php = ("php", "-d", f"session.save_path={folder}", "-d", "display_errors=0", "-S", address)
    page = f"http://{address}/phpliteadmin.php?table=claims&action=row_view"
    with desktop.program(*php, cwd=site) as server:
        eventually(lambda: "started" in server.errors, "the PHP server")
        with web.firefox(desktop, folder, page, "^phpLiteAdmin") as program:
            activate(desktop, "^phpLiteAdmin")
            arguments = {
                "window": "phpLiteAdmin",
                "data": TABLE,
                "before": ["Insert"],  # a link
                "submit": "Insert",  # the button under the form
                "foreground": True,
            }
            yield Job(program, COLUMNS, ROWS, arguments, lambda: claims(file), ROWS)
