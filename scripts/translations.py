"""Brings the Chinese catalogues in line with the messages that the source marks, and compiles them.

Run it after a change to a message, fill in each empty `msgstr` that it names, and run it again.
"""

import ast
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import polib

from deskhand.bootstrap import built_in_tools
from deskhand.cli import click_language
from deskhand.cli import main as command_line
from deskhand.cli.commands.call import first_sentence
from deskhand.page.messages import sentences_in

SOURCE = Path(__file__).resolve().parents[1] / "src/deskhand"
CATALOGS = SOURCE / "locale/zh/LC_MESSAGES"
HEADER = {"Language": "zh", "MIME-Version": "1.0", "Content-Type": "text/plain; charset=UTF-8"}

_MARKERS = {"msg": 1, "t": 1, "plural": 2}  # how many of the first arguments are messages


def area_of(path: Path) -> str:
    """Name a source file's catalogue: its package, with undo apart from the rest of the gate."""
    folders = path.relative_to(SOURCE).parts[:-1]
    if folders[:2] == ("gate", "undo"):
        return "undo"
    return folders[0] if folders else "core"


def marked_messages() -> dict[str, dict[str, list[str]]]:
    """Return each area's messages, each with the files that hold it."""
    areas: dict[str, dict[str, list[str]]] = defaultdict(dict)
    readers = {".py": _in_python, ".js": sentences_in, ".html": sentences_in}
    for path in sorted((it for it in SOURCE.rglob("*") if it.suffix in readers), key=Path.as_posix):
        for message in dict.fromkeys(readers[path.suffix](path)):
            areas[area_of(path)].setdefault(message, []).append(path.relative_to(SOURCE).as_posix())
    areas["help"] = {message: [] for message in _in_help()}
    return areas


def _in_help() -> Iterator[str]:
    """Yield click's own words, and what `--help` and `deskhand tools` take from commands and tools."""
    yield from click_language.CLICK_WORDS
    yield from click_language.help_texts(command_line.cli)
    yield from (first_sentence(tool.description) for tool in built_in_tools())


def _in_python(path: Path) -> Iterator[str]:
    source = path.read_text("utf-8")
    if "deskhand.i18n" not in source and path.name != "i18n.py":
        return
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        for argument in call.args[: _MARKERS.get(getattr(call.func, "id", ""), 0)]:
            if isinstance(argument, ast.Constant):
                yield argument.value
            elif path.name != "i18n.py":
                raise ValueError(f"{path}:{call.lineno}: a message must be one plain string")


def stored_catalogs() -> dict[str, polib.POFile]:
    """Read each area's catalogue."""
    return {path.stem: polib.pofile(path, encoding="utf-8") for path in sorted(CATALOGS.glob("*.po"))}


def main() -> int:
    """Rewrite the catalogues. A message that has moved to another area keeps its translation."""
    os.environ["DESKHAND_LANGUAGE"] = "en"  # so that the commands come with their English help
    stored, areas = stored_catalogs(), marked_messages()
    known = {entry.msgid: entry.msgstr for catalog in stored.values() for entry in catalog if entry.msgstr}
    CATALOGS.mkdir(parents=True, exist_ok=True)
    for area in stored.keys() - areas.keys():
        for suffix in ("po", "mo"):
            (CATALOGS / f"{area}.{suffix}").unlink(missing_ok=True)
    missing = []
    for area, messages in areas.items():
        own = {entry.msgid: entry.msgstr for entry in stored.get(area, ())}
        catalog = polib.POFile(wrapwidth=0)
        catalog.metadata = HEADER
        for message, files in messages.items():
            translation = own.get(message) or known.get(message, "")
            places = [(file, "") for file in files]  # A line number would change with every edit.
            catalog.append(polib.POEntry(msgid=message, msgstr=translation, occurrences=places))
        catalog.save(CATALOGS / f"{area}.po", newline="\n")
        catalog.save_as_mofile(CATALOGS / f"{area}.mo")
        missing += [f"{area}.po lacks {entry.msgid!r}" for entry in catalog.untranslated_entries()]
    print("\n".join(missing) or "Every message has its translation.")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
