"""Finds the hidden files that a command names by something other than their own path."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.gate.policy.decisions import Policy
from deskhand.gate.secrets import terraform
from deskhand.gate.workspace import Workspace
from deskhand.shell import repositories
from deskhand.shell.parse import parts

_VERSION = re.compile(r"(?::[0-3]|[\w@][^\s:=]*|):([^/:\0][^:\0]{0,1000})")


def named_by(policy: Policy, command: str, cwd: Path) -> set[Path]:
    """Return the versions in git, links, and secrets of a worktree or of Terraform that a command names."""
    start = Workspace(cwd)
    words = (word for part in parts(command) for word in part.paths)
    links = (
        start.locate(word, follow_link=False)
        for word in words
        if sensitive.SECRET_NAME.fullmatch(os.path.basename(word))
    )
    return {
        *filter(sensitive.is_secret_link, links),
        *_named_versions(policy, command, cwd),
        *_in_removed_worktrees(policy, command, start),
        *filter(sensitive.is_secret, terraform.files_of(command, cwd)),
    }


def _in_removed_worktrees(policy: Policy, command: str, start: Workspace) -> Iterator[Path]:
    """Give the secrets that `git worktree remove` would delete. At a stand-in it would stop half way."""
    for part in parts(command):
        if part.words[:3] == ("git", "worktree", "remove"):
            is_suspect = policy.sieve()
            for tree in (it for it in map(start.locate, part.paths) if os.path.isfile(it / ".git")):
                for folder, folders, names in os.walk(tree):
                    folders[:] = set(folders) - {"node_modules", "site-packages"}
                    files = (os.path.join(folder, name) for name in names)
                    yield from filter(policy.hides, map(Path, filter(is_suspect, files)))


def _named_versions(policy: Policy, command: str, cwd: Path) -> set[Path]:
    """Return the hidden files that a command names in git's way, as in `git show HEAD~2:.env`."""
    named = set()
    for part in (part for part in parts(command) if part.words[:1] == ("git",)):
        words = part.words
        option = [words[index + 1] for index, word in enumerate(words[:-1]) if word == "-C"][:1]
        for word in words:
            if not (found := _VERSION.fullmatch(word)):
                continue
            # The parser has put the folder that `cd` led to in front of the word.
            entered = next((path.removesuffix(word) for path in part.paths if path.endswith(word)), "")
            start = Path(os.path.realpath(cwd.joinpath(entered, *option)))
            top = start if found[1].startswith(("./", "../")) else repositories.enclosing(start)
            if top and policy.hides(path := Path(os.path.normpath(top / found[1]))):
                named.add(path)
    return named
