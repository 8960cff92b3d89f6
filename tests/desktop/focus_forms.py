"""Starts, on each toolkit, a form that takes its values only when its fields are left."""

import json

from fixtures.desktop import ROOT
from fixtures.large_programs import CHROMIUM_FLAGS
from fixtures.programs.setup import own_home
from fixtures.programs.swing import JAVA
from fixtures.programs.web import FIREFOX_PREFERENCES

APPS = ROOT / "fixtures/apps"
TITLE = "Leaving"


def leaving_form(desktop, kind, folder, *options):
    env = own_home(folder) | {"ACCESSIBILITY_ENABLED": "1", "GNOME_ACCESSIBILITY": "1"}
    return desktop.program(*_command(kind, folder), *options, title=f"^{TITLE}", env=env)


def _command(kind, folder):
    page = (APPS / "leaving.html").as_uri()
    if kind == "chromium":
        flags = ("--force-renderer-accessibility", "--test-type", f"--user-data-dir={folder / 'profile'}")
        return ("chromium", *CHROMIUM_FLAGS, *flags, page)
    if kind == "firefox":
        lines = [
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in FIREFOX_PREFERENCES.items()
        ]
        (folder / "user.js").write_text("".join(lines))
        return ("firefox-esr", "--no-remote", "--profile", folder, page)
    if kind == "swing":
        return (*JAVA, APPS / "Leaving.java")
    if kind in ("wx", "adw"):
        return (APPS / f"leaving_{kind}.py",)
    return (APPS / f"leaving_{kind[:-1]}.py", kind[-1])
