"""The ready entries, set up for tests, and a page on loopback for their browsers."""

import json
import os
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from deskhand.mcp.client.config import entry_for
from fixtures.mcp_peers import CACHE

# No name resolves, so a browser reaches nothing but the test's own page.
OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-gpu",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
FORM = b"""<!doctype html><title>Expenses</title>
<form method="post" enctype="multipart/form-data">
<label>Name <input name="name"></label>
<label>Receipt <input name="receipt" type="file"></label>
<button>Send</button>
</form>"""


def ready(name, *args):
    """The entry that `mcp add` writes, with more arguments, and with time to download its package."""
    entry = entry_for(name, args)
    if not shutil.which(entry["command"]):
        entry["command"] = str(Path(__file__).parents[2] / ".tools/uv/bin" / entry["command"])
    caches = {"npm_config_cache": CACHE / "npm", "UV_CACHE_DIR": CACHE / "uv"}
    env = {name: str(folder) for name, folder in caches.items()} | {"npm_config_update_notifier": "false"}
    return entry | {"env": entry.get("env", {}) | env, "timeout": 240}


def playwright(folder, *flags, browser_flags=()):
    config = folder / "playwright.json"
    config.write_text(json.dumps({"browser": {"launchOptions": {"args": [*OFFLINE, *browser_flags]}}}))
    return ready("playwright", "--isolated", f"--config={config}", *flags)


@contextmanager
def form_site():
    """Gives the form's address, and a list of the bodies that were posted."""
    posted = []

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(FORM)

        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer(b"<h1>Received</h1>")

        def answer(self, page):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}/", posted
        finally:
            site.shutdown()
