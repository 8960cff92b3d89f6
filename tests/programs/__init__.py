"""Data-entry programs that people use, each made ready for one `fill_form` call.

Each module has a context manager that takes a desktop and a folder, starts the program with fresh settings
and a fresh document, and yields a `Job`. They prepare the program with xdotool, so that a fault in deskhand
cannot spoil the start of a test. `python -m tests.programs NAME` keeps one open, to try things by hand.
"""

from tests.programs import (
    calc,
    contacts,
    eqonomize,
    gnucash,
    grisbi,
    homebank,
    keepassxc,
    passwordsafe,
    phpliteadmin,
    swing,
    web,
)

PROGRAMS = {
    "homebank": homebank.ready,
    "gnucash": gnucash.ready,
    "keepassxc": keepassxc.ready,
    "contacts": contacts.ready,
    "calc": calc.ready,
    "grisbi": grisbi.ready,
    "eqonomize": eqonomize.ready,
    "passwordsafe": passwordsafe.ready,
    "phpliteadmin": phpliteadmin.ready,
    "swing": swing.ready,
    "chromium": web.ready_in_chromium,
    "firefox": web.ready_in_firefox,
}
