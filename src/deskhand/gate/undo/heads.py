"""Notices that git's HEAD has moved. Undo leaves `.git` alone, so it can only say how to move it back."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from deskhand.gate.undo.nodes import parents
from deskhand.shell import dialects

Heads = dict[str, list[str]]  # a repository's folder: its branch ("" if detached) and its commit


def read(workspace: str, repositories: Iterable[str] = ()) -> Heads:
    around = (it for it in (workspace, *parents(workspace)) if os.path.exists(os.path.join(it, ".git")))
    folders = {*repositories, next(around, workspace)}
    return {folder: head for folder in folders if (head := _head(folder))}


def moved(heads: Heads) -> list[str]:
    notes = []
    for folder, (branch, commit) in heads.items():
        if (now := _head(folder)) in (None, [branch, commit]):
            continue
        git = dialects.join(["git", "-C", folder])
        commands = [f"{git} reset {commit[:12]}" if commit else f"{git} update-ref -d HEAD"]
        if now and now[0] != branch:
            switch = (
                f"symbolic-ref HEAD {dialects.join([branch])}"
                if branch
                else f"update-ref --no-deref HEAD {commit}"
            )
            commands.insert(0, f"{git} {switch}")
        notes.append(
            f"git's HEAD has moved, and undo leaves .git alone. To move it back: {' && '.join(commands)}"
        )
    return notes


def _head(folder: str) -> list[str] | None:
    git = Path(folder, ".git")
    with suppress(OSError, ValueError):
        if git.is_file():  # a worktree or a submodule
            git = Path(folder, _text(git).removeprefix("gitdir: "))
        head = _text(git / "HEAD")
        if not head.startswith("ref: "):
            return ["", head] if head.isalnum() else None
        branch = head.removeprefix("ref: ")
        shared = git / _text(git / "commondir")
        commit = _text(shared / branch) or _text(shared / "packed-refs").partition(f" {branch}\n")[0]
        commit = commit.rpartition("\n")[2]
        return [branch, commit if commit.isalnum() else ""]
    return None


def _text(file: Path) -> str:
    if not file.is_file():
        return ""
    text = os.fsdecode(file.read_bytes())
    return text if file.name == "packed-refs" else text.strip()
