"""A web form on loopback, in Chromium and in Firefox. The page loads again after each POST."""

import json
import threading
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from tests.desktop.tree.programs import CHROMIUM_FLAGS
from tests.programs.job import TABLE, Job
from tests.programs.setup import activate, own_home

COLUMNS = ["Name", "Date", "Amount", "Category", "Billable", "Paid by", "Notes"]
ROWS = [
    ["Café Müller", "2024-01-05", "12.5", "Meals", "yes", "Card", "Crème brûlée"],
    ["Électricité SA", "2024-01-13", "1234.56", "Office", "no", "Transfer", "Invoice 007"],
    ["Acme Ltd", "2024-02-01", "2500", "Travel", "yes", "Transfer", "February"],
    ["Łódź Books", "2024-02-29", "0.99", "Office", "no", "Cash", "Books, used\nand new"],
    ["Café", "2024-03-04", "45", "Meals", "yes", "Cash", "Lunch"],
    ["Café", "2024-03-04", "45", "Meals", "yes", "Cash", "Lunch"],
    ["O'Brien & Sons", "2024-04-10", "300.1", "Hôtel", "no", "Card", 'The "big" one'],
    ["Acme", "2024-05-11", "19.99", "Travel", "no", "Card", ""],
    ["北京饭店", "2024-06-12", "7.05", "Hôtel", "yes", "Cash", "饺子"],
    ["Peña Nieto", "2024-12-31", "88.8", "Meals", "no", "Transfer", "Año nuevo"],
]
TITLE = "Expense claims"
PAGE = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{TITLE}</title>
<h1>{TITLE}</h1>
<p role="status">{{status}}</p>
<form method="post" action="/">
<p><label>Name <input name="name" required></label>
<p><label>Date <input name="date" type="date" required></label>
<p><label>Amount <input name="amount" type="number" step="0.01" required></label>
<p><label>Category <select name="category">
  <option></option><option>Travel</option><option>Meals</option><option>Office</option><option>Hôtel</option>
</select></label>
<p><label><input name="billable" type="checkbox" value="yes"> Billable</label>
<fieldset><legend>Paid by</legend>
  <label><input name="paid" type="radio" value="Cash"> Cash</label>
  <label><input name="paid" type="radio" value="Card"> Card</label>
  <label><input name="paid" type="radio" value="Transfer"> Transfer</label>
</fieldset>
<p><label>Notes <textarea name="notes"></textarea></label>
<p><button>Submit claim</button>
</form></html>"""
# The page's fields in the order of `COLUMNS`, each with what it means when the browser leaves it out.
FIELDS = {"name": "", "date": "", "amount": "", "category": "", "billable": "no", "paid": "", "notes": ""}

FIREFOX_PREFERENCES = {
    # No name is looked up, so it reaches nothing but the test's own page.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "app.update.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
    # No first-run pages or notices.
    "browser.aboutwelcome.enabled": False,
    "browser.preonboarding.enabled": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "datareporting.policy.dataSubmissionEnabled": False,
    "termsofuse.bypassNotification": True,
}


def claims(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


@contextmanager
def _server(file):
    """Serves the form, appends each claim to `file`, and yields the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = "Your claim was saved." if self.path == "/?saved" else ""
            page = PAGE.format(status=status).encode()
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            self.wfile.write(page)

        def do_POST(self):
            sent = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            claim = [sent.get(name, [absent])[0].replace("\r\n", "\n") for name, absent in FIELDS.items()]
            with file.open("a") as saved:
                print(json.dumps(claim), file=saved)
            self.send_response(HTTPStatus.SEE_OTHER)
            self.send_header("Location", "/?saved")
            self.end_headers()

        def log_message(self, *_):
            pass

    file.touch()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def chromium(desktop, folder, address, title):
    """Runs Chromium on a page, with a fresh profile."""
    profile = f"--user-data-dir={folder / 'profile'}"
    # --test-type hides the bar that warns of the other flags.
    command = ("chromium", *CHROMIUM_FLAGS, "--force-renderer-accessibility", "--test-type", profile)
    env = own_home(folder) | {"ACCESSIBILITY_ENABLED": "1"}
    return desktop.program(*command, address, title=title, env=env)


def firefox(desktop, folder, address, title):
    """Runs Firefox on a page, with a fresh profile."""
    profile = folder / "profile"
    profile.mkdir()
    lines = [f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_PREFERENCES.items()]
    (profile / "user.js").write_text("".join(lines))
    env = own_home(folder) | {"GNOME_ACCESSIBILITY": "1"}
    return desktop.program("firefox-esr", "--no-remote", "--profile", profile, address, title=title, env=env)


@contextmanager
def _ready(desktop, folder, browser):
    file = folder / "claims.jsonl"
    with _server(file) as address, browser(desktop, folder, address, f"^{TITLE}") as program:
        activate(desktop, f"^{TITLE}")
        arguments = {"window": TITLE, "data": TABLE, "submit": "Submit claim", "foreground": True}
        yield Job(program, COLUMNS, ROWS, arguments, lambda: claims(file), ROWS)


def ready_in_chromium(desktop, folder):
    return _ready(desktop, folder, chromium)


def ready_in_firefox(desktop, folder):
    return _ready(desktop, folder, firefox)
