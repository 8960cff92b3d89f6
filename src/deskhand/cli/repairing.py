"""Offers a flow's repair at the terminal."""

import sys
from pathlib import Path

import click

from deskhand import text
from deskhand.automation.flow.file import parse_flow
from deskhand.automation.flow.locator import repaired_text
from deskhand.cli import output
from deskhand.files.write import write_atomically
from deskhand.gate.gate import Gate
from deskhand.gate.tool import Data


def offer(gate: Gate, path: Path, repair: Data) -> None:
    print(output.printable(f"This would fit the flow to the program:\n{repair['diff']}"), file=sys.stderr)
    if not (sys.stdin.isatty() and sys.stderr.isatty() and click.confirm("Change the file?", err=True)):
        return
    stored = text.read(path.read_bytes(), name=path.name)
    renamed = {(change["window"], change["old"]): change["new"] for change in repair["changes"]}
    mended = repaired_text(parse_flow(stored.text, path.name, gate.find), renamed)
    write_atomically(path, stored.bom + text.encode(mended, stored.encoding))
    print("Changed. The next run uses it.", file=sys.stderr)
