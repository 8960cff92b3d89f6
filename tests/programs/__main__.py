"""Keeps one program ready on a private desktop, to try things by hand.

It prints the program's records for each line of input and on SIGUSR1. Ctrl+C or SIGTERM ends it.
"""

import argparse
import json
import os
import shlex
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.desktop.fixtures import private_desktop
from tests.programs import PROGRAMS


def introduce(desktop, job, folder):
    variables = desktop.env | {"DESKHAND_HOME": str(folder / "deskhand")}
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    (folder / "env").write_text(f"export {exports}\ncd {shlex.quote(str(folder / 'workspace'))}\n")
    print(f"# The environment, and the folder with the table:\n. {folder / 'env'}")
    print(f"# The call:\ndeskhand call fill_form {shlex.quote(json.dumps(job.arguments))}")
    print(f"# To see the records, or to end:\nkill -USR1 {os.getpid()}\nkill {os.getpid()}", flush=True)


def report(job):
    records = job.records()
    for record in records:
        print("expected  " if record in job.expected else "UNEXPECTED", record)
    verdict = "RIGHT" if records == job.expected else "NOT RIGHT"
    print(f"{verdict}: {len(records)} records, {len(job.expected)} expected", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.programs", description=__doc__)
    parser.add_argument("name", choices=PROGRAMS)
    name = parser.parse_args().name
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix=f"{name}.", ignore_cleanup_errors=True) as temporary,
        private_desktop() as desktop,
        PROGRAMS[name](desktop, Path(temporary)) as job,
    ):
        folder = Path(temporary)
        (folder / "workspace").mkdir()
        job.write_table(folder / "workspace")
        signal.signal(signal.SIGUSR1, lambda *_: report(job))
        introduce(desktop, job, folder)
        for _line in sys.stdin:
            report(job)
        while True:  # in the background, the input ends at once
            signal.pause()


if __name__ == "__main__":
    main()
