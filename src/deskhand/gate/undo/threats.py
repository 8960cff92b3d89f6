"""Tells which files a call may destroy, as far as that can be known before it runs."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from deskhand.gate.intent import Access, Intent
from deskhand.gate.undo.nodes import parents
from deskhand.shell import parse

_HARMLESS = {"cd", "chmod", "chown", "mkdir"}
_REMOVERS = {"mv", "rm", "rmdir", "unlink", "del", "erase", "rd", "remove-item"}
_WRITING_FIND = re.compile(r"-(?:exec|ok|fpr|fls).*")
# With one of these, the shell may give a program other names than the command's text shows.
_EXPANSION = re.compile(r"[$`{(\[%!@,=]|\*\*|~[+-]|\s-\w*t|\s--\s|\b(?:cd|find)\b")
# These refuse a file that has a second link.
_LINK_REFUSERS = {"gzip", "gunzip", "pigz", "xz", "unxz", "lzma", "unlzma", "bzip2", "bunzip2"}


@dataclass(frozen=True)
class Threats:
    """A hard link keeps a file that is deleted or replaced. One that is rewritten in place needs a copy."""

    named: frozenset[str] = frozenset()  # files or folders that the call names
    deleted: frozenset[str] = frozenset()
    replaced: frozenset[str] = frozenset()
    deletes_any: bool = False
    rewrites_any: bool = False
    refuses_links: bool = False
    is_literal: bool = False  # it is a command that changes nothing but what it names

    def names(self, path: str) -> bool:
        return _reaches(self.named, path)

    def deletes(self, path: str) -> bool:
        return self.deletes_any or _reaches(self.deleted, path)

    def removes(self, path: str) -> bool:
        return self.deletes(path) or _reaches(self.replaced, path)


ANYTHING = Threats(deletes_any=True, rewrites_any=True)


def of_file_tool(intent: Intent) -> Threats:
    """Return the threats of a built-in file tool, which replaces a file and never writes into one."""
    paths = {access: {str(use.path) for use in intent.uses if use.access == access} for access in Access}
    # A move to another volume is a copy and a deletion.
    targets = set(map(_device, {os.path.dirname(path) for path in paths[Access.CREATE]}))
    leaving = {path for path in paths[Access.MOVE] if targets - {_device(path)}}
    return Threats(deleted=frozenset(paths[Access.DELETE] | leaving), replaced=frozenset(paths[Access.WRITE]))


def of_command(intent: Intent, workspace: Path) -> Threats:
    """Return the threats of a shell command. Any program that is not known here may do anything."""
    if not intent.command:
        return ANYTHING
    folder = next((use.path for use in intent.uses if use.path.is_dir()), workspace)
    parts = [part for part in parse.parts(intent.command) if not part.reads_only]
    named = frozenset(path for part in parts for path in _named(part, folder))
    if not all(_never_rewrites(part, intent.command) for part in parts):
        refuses_links = any(_LINK_REFUSERS.intersection(part.words) for part in parts)
        return Threats(named, deletes_any=True, rewrites_any=True, refuses_links=refuses_links)
    removers = [part for part in parts if part.words[0].lower() not in _HARMLESS]
    deleted = frozenset(path for part in removers for path in _named(part, folder))
    is_literal = not parts or _is_literal(intent.command)
    return Threats(named, deleted, deletes_any=bool(removers) and not is_literal, is_literal=is_literal)


def _is_literal(command: str) -> bool:
    """Tell whether each program gets just the names that the text shows, with no wrapper such as `xargs`."""
    programs = {part.words[0] for part in parse.parts(command) if part.words}
    first_words = {words[0] for piece in re.split(r"[;|\n]|(?<!>)&", command) if (words := piece.split())}
    return first_words <= programs and not _EXPANSION.search(command)


def _never_rewrites(part: parse.Part, command: str) -> bool:
    if part.writes or not part.words:
        return False
    if re.search(rf"PATH=|[/\\]{re.escape(part.words[0])}\b", command):  # it may only have a known name
        return False
    if part.words[0] == "find":
        return not any(map(_WRITING_FIND.fullmatch, part.words))
    return part.words[0].lower() in _HARMLESS | _REMOVERS


def _named(part: parse.Part, folder: Path) -> Iterator[str]:
    for word in part.paths:
        if word and "\0" not in word:
            written = os.path.expanduser(word)
            for match in dict.fromkeys([written, *glob.iglob(written, root_dir=folder)]):
                path = folder / match
                yield os.path.realpath(path)
                if os.path.islink(path):
                    yield os.path.join(os.path.realpath(path.parent), path.name)


def _device(path: str) -> int | None:
    existing = (each for each in (path, *parents(path)) if os.path.lexists(each))
    return next((os.lstat(each).st_dev for each in existing), None)


def _reaches(places: frozenset[str], path: str) -> bool:
    return bool(places) and (path in places or not places.isdisjoint(parents(path)))
