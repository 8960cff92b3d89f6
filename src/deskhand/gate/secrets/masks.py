"""Masks, in a command's output, the text of secret files that no stand-in could cover."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from deskhand.gate.call import Call
from deskhand.gate.policy import sensitive
from deskhand.gate.secrets import logins
from deskhand.gate.secrets.history import Histories, History
from deskhand.gate.secrets.index import Found, SecretIndex
from deskhand.masking import MASK
from deskhand.shell import credentials, repositories
from deskhand.shell.sandbox import Confinement, trusted_program

_SHORTEST = 6  # anything shorter turns up in ordinary text
_RANDOM = re.compile(r"(?<![A-Za-z\d+/])(?=[A-Za-z+/]*\d)(?=[\d+/]*[A-Za-z])[A-Za-z\d+][A-Za-z\d+/]{19,}=*")
_PLAIN = re.compile(r"[A-Za-z][a-z_-]{0,14}|\d{1,7}")  # such as the password `postgres`
_ORDINARY_LINE = re.compile(
    r"-----(?:BEGIN|END) .*|\W*|\[.*\]|[\w.\"-]+ ?[=:] ?[\"']?(?:true|false|null|\d{0,5})[\"']?,?", re.I
)


class OutputMask:
    """Masks what one command could read: versions in git, lent logins, and secrets made after its start.

    `asked` are the files that the user has let it show.
    """

    def __init__(
        self,
        call: Call,
        confinement: Confinement,
        folders: list[Path],
        asked: set[Path],
        lent: set[Path],
        command: str,
        cwd: Path,
    ) -> None:
        self._gate = call.gate
        self._confinement = confinement
        self._folders = folders
        self._asked = asked
        self._lent = lent
        self._variables = logins.of_call(call).variables
        self._command = command
        self._cwd = cwd
        # A cover comes off when its file is replaced from outside.
        self._covered = {path: _version(path) for path in confinement.stand_ins}
        self._uses_git = False

    def search_history(self, found: Found) -> set[str]:
        """Before a command that uses git: return the paths, from their repository's top, of what it holds."""
        self._uses_git = True
        return {
            str(path.relative_to(history.top))
            for history in self._histories(found)
            for path in self._versions(history).values()
        }

    def __call__(self, text: str) -> str:
        if len(text) < _SHORTEST:
            return text
        found = self._gate.resource(SecretIndex).look(self._folders, start_watching=False)
        pieces = {*self._of_files(found), *self._of_history(found), *self._of_variables()}
        if not (pieces := {piece for piece in pieces if piece in text}):
            return text
        known = self._command + os.fsdecode(b"\n".join(map(sensitive.start_of, self._asked)))
        for piece in sorted((piece for piece in pieces if piece not in known), key=len, reverse=True):
            text = text.replace(piece, MASK)
        return text

    def _of_files(self, found: Found) -> Iterator[str]:
        storages = filter(None, map(repositories.storage, self._work_trees(found)))
        configs = {storage / "config" for storage in (*storages, *found.bare_repositories)}
        for path in found.suspects | configs:
            is_covered = path in self._covered and self._covered[path] == _version(path)
            is_emptied = not self._confinement.emptied.isdisjoint(path.parents)
            if not (is_covered or is_emptied or self._was_asked(path)) and self._gate.policy.hides(path):
                yield from _of_file(path, sensitive.start_of(path), every_line=True)
        for path in self._lent:
            yield from _of_file(path, sensitive.start_of(path), every_line=False)

    def _of_history(self, found: Found) -> Iterator[str]:
        for history in self._histories(found):
            versions = self._versions(history)
            for blob, content in history.contents(set(versions)).items():
                yield from _of_file(versions[blob], content, every_line=self._uses_git)

    def _of_variables(self) -> Iterator[str]:
        for value in (os.environ.get(name, "") for name in self._variables):
            passwords = credentials.in_urls(value)
            yield from _of_values(passwords or {value})
            yield from (f":{password}@" for password in passwords - _of_values(passwords))

    def _histories(self, found: Found) -> Iterator[History]:
        tops = self._work_trees(found) | found.bare_repositories
        if not self._uses_git:
            tops &= {self._cwd, *self._cwd.parents}
        if tops and (git := trusted_program("git", self._confinement.writable)):
            histories = self._gate.resource(Histories)
            yield from (histories.of(git, top, patient=self._uses_git) for top in tops)

    def _work_trees(self, found: Found) -> set[Path]:
        above = filter(None, map(repositories.enclosing, self._folders))
        return found.repositories | {tree for tree in above if self._confinement.shows(tree / ".git")}

    def _versions(self, history: History) -> dict[str, Path]:
        return {blob: path for blob, path in history.hidden().items() if not self._was_asked(path)}

    def _was_asked(self, path: Path) -> bool:
        in_folder = not self._asked.isdisjoint(path.parents)
        return path in self._asked or (in_folder and not sensitive.is_secret(path))


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        return status.st_ino, status.st_ctime_ns
    return None


def _of_file(path: Path, content: bytes, *, every_line: bool) -> set[str]:
    """Return the pieces of a secret file to mask: its credentials, and with `every_line` the rest too.

    The other lines of a `.env`, such as `NODE_ENV=production`, are found in ordinary files as well.
    """
    values, lines = _pieces(content)
    if sensitive.is_settings(path) or not (every_line and lines):
        return set(values)
    examples = (sensitive.start_of(Path(f"{path}{suffix}")) for suffix in sensitive.EXAMPLE_SUFFIXES)
    public = os.fsdecode(b"\n".join(examples))
    return {piece for piece in values | lines if piece not in public}


def _of_values(values: Iterable[str]) -> set[str]:
    """Return those of the credentials that can be masked wherever they stand, without harm to other text."""
    return {value for value in values if len(value) >= _SHORTEST and not _PLAIN.fullmatch(value)}


@lru_cache(maxsize=4096)
def _pieces(content: bytes) -> tuple[frozenset[str], frozenset[str]]:
    text = content.decode(errors="replace")  # as the output is
    lines = {line.strip() for line in text.splitlines()}
    found = credentials.in_settings(text)
    values = _of_values(found)
    for line in lines:
        # A password that is an ordinary word is masked only together with its name.
        if any(value in line for value in found - values) and credentials.in_settings(line):
            values.add(line)
        if not re.search(r"://|[=:]\s*[\"']?[/~]", line):  # an address or a path has long runs too
            values.update(_RANDOM.findall(line))
    others = (line for line in lines if len(line) >= _SHORTEST and not _ORDINARY_LINE.fullmatch(line))
    return frozenset(values), frozenset(others)
