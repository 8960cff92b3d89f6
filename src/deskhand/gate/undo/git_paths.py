"""Tells which paths lie in a repository's own folder, and what they are to git."""

import os
import re

_SEPARATOR = re.escape(os.sep)
_VITAL = "HEAD|index|packed-refs|shallow|refs|reftable|objects|logs|modules|worktrees"
_END = f"(?:{_SEPARATOR}|$)"
# A `.git` folder, or a bare repository such as `backup.git` where the rest of the path bears that out.
_GIT_FOLDER = re.compile(rf"{_SEPARATOR}\.git(?={_END})|\.git(?={_SEPARATOR}(?:{_VITAL}){_END})")
# A split index, large files, and a merge or a rebase that is under way, each with its autostash.
_ALSO_VITAL = r"sharedindex\.\w+|lfs|annex|MERGE_HEAD|MERGE_AUTOSTASH|rebase-merge|rebase-apply|sequencer"
_VITAL_PART = re.compile(f"$|{_SEPARATOR}(?:{_VITAL}|{_ALSO_VITAL}){_END}")


def git_folder_of(path: str) -> str | None:
    """Return the `.git` folder or bare repository that a path is or lies in, if any."""
    match = ".git" in path and _GIT_FOLDER.search(path)
    return path[: match.end()] if match else None


def is_vital(path: str, git_folder: str) -> bool:
    """Tell whether commits, branches, stashes or the index depend on this path."""
    return bool(_VITAL_PART.match(path, len(git_folder)))


def is_object(path: str, git_folder: str) -> bool:
    """Tell whether a path belongs to the object database, whose files are named by their content."""
    parts = path[len(git_folder) :].split(os.sep)[1:]
    return "objects" in parts and not {"refs", "logs"} & set(parts[: parts.index("objects")])
