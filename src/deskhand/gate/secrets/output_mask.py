"""Masks, in a command's output, the text of secret files that could be given no stub."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.gate.run import Call
from deskhand.gate.secrets import logins
from deskhand.gate.secrets.history import SecretHistory
from deskhand.gate.secrets.index import IndexMatches
from deskhand.gate.secrets.scanner import SecretScanner
from deskhand.redaction import credentials
from deskhand.redaction.keys import MASK
from deskhand.shell import repositories
from deskhand.shell.confinement import Confinement
from deskhand.shell.environment import trusted_program
from deskhand.shell.repositories import stored_at

_SHORTEST = 6  # anything shorter turns up in ordinary text
_MOST_SEARCHES = 2000  # past this, an index of the output is faster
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
        scanner: SecretScanner,
        confinement: Confinement,
        folders: list[Path],
        asked: set[Path],
        lent: set[Path],
        command: str,
        cwd: Path,
    ) -> None:
        self._policy = call.gate.policy
        self._scanner = scanner
        self._confinement = confinement
        self._folders = folders
        self._asked = asked
        self._lent = lent
        self._variables = logins.of_call(call).variables
        self._command = command
        self._cwd = cwd
        # A stub comes off when its file is replaced from outside.
        self._stubbed = {path: _version(path) for path in confinement.stubs}
        self._uses_git = False
        self._in_history: set[Path] = set()
        self.blobs: set[str] = set()  # the ids of the versions in git that can be given a stub

    def forget_stubs(self) -> None:
        """Note that the sandbox shows no stubs, so that every secret file is masked."""
        self._stubbed = {}

    def search_history(self, found: IndexMatches) -> set[str]:
        """Find the secrets in git's history, and return their paths from their repository's top."""
        self._uses_git = True
        held: set[tuple[Path, Path]] = set()
        for history in self._histories(found):
            versions = self._versions(history)
            held |= {(history.top, path) for path in versions.values()}
            self.blobs |= history.replaceable(versions)
        self._in_history = {path for _, path in held}
        return {str(path.relative_to(top)) for top, path in held}

    def __call__(self, text: str) -> str:
        """Return a command's output with the text of secrets masked."""
        if len(text) < _SHORTEST:
            return text
        found = self._scanner.index.scan(self._folders, start_watching=False)
        shown = _OutputSearch(text)
        pieces = {*self._of_files(found, shown), *self._of_history(found, shown), *self._of_variables()}
        if not (pieces := shown.among(pieces)):
            return text
        known = self._command + os.fsdecode(b"\n".join(map(sensitive.start_of, self._asked)))
        for piece in sorted((piece for piece in pieces if piece not in known), key=len, reverse=True):
            text = text.replace(piece, MASK)
        return text

    def _of_files(self, found: IndexMatches, shown: "_OutputSearch") -> Iterator[str]:
        storages = filter(None, map(repositories.storage, self._work_trees(found)))
        configs = {storage / "config" for storage in (*storages, *found.bare_repositories)}
        for path in found.suspects | configs:
            is_stubbed = self._stubbed.get(path) and self._stubbed[path] == _version(path)
            if is_stubbed and self._uses_git and path not in self._in_history:
                # A file that was added by mistake and taken out again stays behind as an object with no name.
                is_stubbed = not stored_at(path, sensitive.start_of(path))
            if is_stubbed or not self._policy.hides(path) or self._was_asked(path):
                continue
            if self._confinement.emptied.isdisjoint(path.parents):
                values, lines = shown.of_file(path, sensitive.start_of(path))
                yield from values | lines
        for path in self._lent:
            yield from shown.of_file(path, sensitive.start_of(path))[0]

    def _of_history(self, found: IndexMatches, shown: "_OutputSearch") -> Iterator[str]:
        for history in self._histories(found):
            versions = self._versions(history)
            others: set[str] = set()
            if not self._uses_git:
                versions = {
                    blob: it for blob, it in versions.items() if sensitive.SECRET_NAME.fullmatch(it.name)
                }
            for blob, content in history.contents(set(versions)).items():
                values, lines = shown.of_file(versions[blob], content)
                yield from values
                others |= lines - values
            # A line of a `.env` such as `NODE_ENV=production` is found in ordinary files as well.
            if self._uses_git:
                yield from others - history.in_ordinary_files(others)

    def _of_variables(self) -> Iterator[str]:
        for value in (os.environ.get(name, "") for name in self._variables):
            passwords = credentials.in_urls(value)
            yield from _maskable(passwords or {value})
            yield from (f":{password}@" for password in passwords - _maskable(passwords))

    def _histories(self, found: IndexMatches) -> Iterator[SecretHistory]:
        tops = self._work_trees(found) | found.bare_repositories
        if not self._uses_git:
            tops &= {self._cwd, *self._cwd.parents}
        if tops and (git := trusted_program("git", self._confinement.writable)):
            yield from (self._scanner.history(git, top, patient=self._uses_git) for top in tops)

    def _work_trees(self, found: IndexMatches) -> set[Path]:
        above = filter(None, map(repositories.enclosing, self._folders))
        return found.repositories | {tree for tree in above if self._confinement.shows(tree / ".git")}

    def _versions(self, history: SecretHistory) -> dict[str, Path]:
        return {blob: path for blob, path in history.hidden().items() if not self._was_asked(path)}

    def _was_asked(self, path: Path) -> bool:
        in_folder = not self._asked.isdisjoint(path.parents)
        return path in self._asked or (in_folder and not sensitive.is_secret(path))


def mask_for_file(call: Call, path: Path) -> Callable[[str], str]:
    """Return what masks, in the text of an ordinary file, the credentials that its repository has stored.

    A command may have saved git's output, or checked out a secret under another name.
    """
    top = repositories.enclosing(path if os.path.isdir(path) else path.parent)
    # A file that is itself a secret is one that the policy has let this call read.
    if (
        not top
        or sensitive.is_secret(path)
        or not (git := trusted_program("git", [call.workspace.root, top]))
    ):
        return lambda text: text
    history = SecretScanner.of(call.gate).history(git, top, patient=False)
    secrets = {blob for blob, it in history.hidden().items() if sensitive.SECRET_NAME.fullmatch(it.name)}
    values = {value for text in history.contents(secrets).values() for value in _pieces(text)[0]}
    is_public = cache(lambda value: bool(history.in_ordinary_files({value})))

    def mask(text: str) -> str:
        for value in sorted(_OutputSearch(text).among(values), key=len, reverse=True):
            if not is_public(value):
                text = text.replace(value, MASK)
        return text

    return mask


def _version(path: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = path.lstat()
        # A file with a second hard link can be read by that name.
        return (status.st_ino, status.st_ctime_ns) if status.st_nlink == 1 else None
    return None


@dataclass
class _OutputSearch:
    """Finds pieces of secret files in some output."""

    text: str
    searches: int = 0

    def among(self, pieces: Collection[str]) -> set[str]:
        """Return those of the pieces that the output holds."""
        self.searches += len(pieces)
        if self.searches > _MOST_SEARCHES:
            pieces = [piece for piece in pieces if len(piece) < _SHORTEST or piece[-_SHORTEST:] in self._runs]
        return {piece for piece in pieces if piece in self.text}

    def of_file(self, path: Path, content: bytes) -> tuple[set[str], set[str]]:
        """Return the credentials of a file that the output shows, and the other lines that it shows."""
        all_values, all_lines, settings = _pieces(content)
        values = self.among(all_values)
        if sensitive.is_settings(path):
            return values, set()
        # What is cut out of a line, as by `cut -d= -f2`, is taken for the file's only if it stands alone.
        lines = self.among(all_lines) | (settings & self._lines)
        if not (values or lines):
            return values, lines
        examples = (sensitive.start_of(Path(f"{path}{suffix}")) for suffix in sensitive.EXAMPLE_SUFFIXES)
        public = os.fsdecode(b"\n".join(examples))
        return {it for it in values if it not in public}, {it for it in lines if it not in public}

    @cached_property
    def _lines(self) -> set[str]:
        return {line.strip(" \t\r\"',") for line in self.text.split("\n")}

    @cached_property
    def _runs(self) -> set[str]:
        return {self.text[start : start + _SHORTEST] for start in range(len(self.text))}


def _maskable(values: Iterable[str]) -> set[str]:
    """Return those of the credentials that can be masked wherever they stand, without harm to other text."""
    return {value for value in values if len(value) >= _SHORTEST and not _PLAIN.fullmatch(value)}


@lru_cache(maxsize=4096)
def _pieces(content: bytes) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """Return a file's credentials, its lines, and the values of its settings."""
    text = content.decode(errors="replace")  # as the output is
    lines = {line.strip() for line in text.splitlines()} if "\0" not in text else set()
    found = credentials.in_settings(text) if lines else set()
    values = _maskable(found)
    has_plain_ones = len(values) < len(found)
    for line in lines:
        # A password that is an ordinary word is masked only together with its name.
        if has_plain_ones and credentials.in_settings(line) - values:
            values.add(line)
        if not re.search(r"://|[=:]\s*[\"']?[/~]", line):  # an address or a path has long runs too
            values.update(_RANDOM.findall(line))
    others = {line for line in lines if len(line) >= _SHORTEST and not _ORDINARY_LINE.fullmatch(line)}
    settings = (re.split(r"[=:]", line, maxsplit=1)[-1].strip(" \t\"',") for line in others)
    return frozenset(values), frozenset(others), frozenset(_maskable(settings))
