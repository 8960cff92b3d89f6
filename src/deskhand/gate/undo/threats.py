"""What a call says, before it runs, that it may do to large files."""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from deskhand.files import entries
from deskhand.gate.intent import Access, Effect, Intent
from deskhand.gate.undo.nodes import Node, parents, within
from deskhand.shell import parse

MAX_NAMED_COPY_BYTES = 256_000_000
_MAX_TRACED = 1000  # each `mv` may double the names that a file could have had

_MOVERS = {"mv", "ln", "chmod", "chown", "mkdir", "rmdir", "cd"}
_REMOVERS = {"rm", "unlink"}
# These refuse a file that has a second link, unless they are told to keep it or to force it.
_LINK_REFUSERS = {"gzip", "gunzip", "pigz", "xz", "unxz", "lzma", "unlzma", "bzip2", "bunzip2"}
_LIFTS_REFUSAL = re.compile(r"-\w*[cfklt]\w*|--(?:stdout|force|keep|list|test)")


@dataclass
class Threats:
    rewritten: set[str] = field(default_factory=set)  # files that may be changed in place
    removed: set[str] = field(default_factory=set)  # files or folders that may be deleted or replaced
    packed: set[str] = field(default_factory=set)  # files or folders given to a program that refuses links

    def rewrites(self, path: str) -> bool:
        return path in self.rewritten or self.packs(path)

    def removes(self, path: str) -> bool:
        return _reaches(self.removed, path)

    def packs(self, path: str) -> bool:
        return _reaches(self.packed, path) and not self.removes(path)


def fits_a_copy(node: Node) -> bool:
    return node.size <= MAX_NAMED_COPY_BYTES


def of(intent: Intent, workspace: Path) -> Threats:
    if intent.effect == Effect.WRITE:
        return Threats(
            removed={str(it.path) for it in intent.uses if it.access in (Access.WRITE, Access.DELETE)}
        )
    threats = Threats()
    folder = next((use.path for use in intent.uses if use.path.is_dir()), workspace)
    for part in reversed(parse.parts(intent.command) if intent.command else ()):
        program = part.words[0] if part.words else ""
        if program == "mv" and len(threats.rewritten) < _MAX_TRACED:
            operands = [*_named(part, folder, redirected=False)]
            threats.rewritten.update([*_before_move(threats.rewritten, operands)])
        if program == "cp":
            threats.rewritten.update(_copied_over([*_named(part, folder, redirected=False)]))
        if part.reads_only or program in _MOVERS:
            continue
        if program in _REMOVERS:
            threats.removed.update(_named(part, folder))
        elif _LINK_REFUSERS.intersection(part.words) and not any(map(_LIFTS_REFUSAL.fullmatch, part.words)):
            threats.packed.update(_named(part, folder))
        else:
            threats.rewritten.update(_named(part, folder))
    return threats


def _named(part: parse.Part, folder: Path, *, redirected: bool = True) -> Iterator[str]:
    for word in part.paths:
        if word and "\0" not in word and (redirected or word not in part.writes):
            written = os.path.expanduser(word)
            for match in dict.fromkeys([written, *glob.iglob(written, root_dir=folder)]):
                yield os.path.realpath(folder / match)


def _before_move(later: set[str], operands: list[str]) -> Iterator[str]:
    """Where the files that the rest of a command names are before this `mv`."""
    for source in operands[:-1] if later else ():
        for target in (operands[-1], os.path.join(operands[-1], os.path.basename(source))):
            yield from (source + path[len(target) :] for path in later if within(path, target))


def _copied_over(operands: list[str]) -> Iterator[str]:
    """The files in a folder that `cp` would write into, which keeps no link to their old content."""
    for source in operands[:-1]:
        for target in (operands[-1], os.path.join(operands[-1], os.path.basename(source))):
            if os.path.isfile(target):
                yield target
            for folder, folders, files in entries.walk(source):
                there = target + folder[len(source) :]
                folders[:] = [name for name in folders if os.path.isdir(os.path.join(there, name))]
                yield from filter(os.path.isfile, (os.path.join(there, name) for name in files))


def _reaches(places: set[str], path: str) -> bool:
    return bool(places) and (path in places or not places.isdisjoint(parents(path)))
