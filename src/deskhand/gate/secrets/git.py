"""Asks git, outside the sandbox, about a repository's secrets."""

import hashlib
import io
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

from deskhand.shell import repositories

MAX_TOTAL_BYTES = 50_000_000  # that one request reads

# This git is not sandboxed, so the repository's config must not get to run a monitor or a fetch.
_OPTIONS = ("-c", "core.fsmonitor=false", "-c", "safe.directory=*", "--literal-pathspecs")
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def ask(git: str, folder: Path, *words: str, request: bytes = b"", timeout: float = 60) -> bytes:
    """Return what git prints, which is nothing if it cannot run. Raises `subprocess.TimeoutExpired`."""
    variables = {name: value for name, value in os.environ.items() if name not in _OF_ANOTHER_REPOSITORY}
    try:
        return subprocess.run(
            [git, *_OPTIONS, *words],
            cwd=folder,
            env=variables | _VARIABLES,
            input=request,
            capture_output=True,
            timeout=timeout,
        ).stdout
    except OSError:
        return b""


def stored_at(file: Path, content: bytes) -> int:
    """Return when, in nanoseconds, the file's repository stored this content as a loose object, or 0."""
    if content and (tree := repositories.enclosing(file.parent)) and (storage := repositories.storage(tree)):
        for algorithm in (hashlib.sha1, hashlib.sha256):
            blob = algorithm(b"blob %d\0%b" % (len(content), content)).hexdigest()
            with suppress(OSError):
                return os.stat(f"{storage}/objects/{blob[:2]}/{blob[2:]}").st_mtime_ns
    return 0


def matches(git: str, tree: Path, texts: Iterable[str]) -> Iterator[tuple[Path, str]]:
    """Yield each tracked file of the work tree that holds one of the texts, with that text."""
    request = "\n".join(texts).encode()
    options = (
        "-I",
        "-z",
        "-o",
        "-F",
        "--no-color",
        "--no-line-number",
        "--no-column",
        "--no-recurse-submodules",
    )
    for line in ask(git, tree, "grep", *options, "-f", "-", request=request).split(b"\n"):
        name, _, text = line.partition(b"\0")
        if text:
            yield tree / os.fsdecode(name), text.decode(errors="replace")


def blobs(git: str, folder: Path, ids: Iterable[str], most_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Yield the id and content of those objects that are files of at most `most_bytes`."""
    if not (request := "".join(f"{name}\n" for name in ids).encode()):
        return
    sizes = re.findall(rb"(\w+) blob (\d+)\n", ask(git, folder, "cat-file", "--batch-check", request=request))
    small = [(name, int(size)) for name, size in sizes if int(size) <= most_bytes]
    totals = accumulate(size for _, size in small)
    request = b"".join(
        it[0] + b"\n" for it, total in zip(small, totals, strict=True) if total <= MAX_TOTAL_BYTES
    )
    reply = io.BytesIO(ask(git, folder, "cat-file", "--batch", request=request) if request else b"")
    for line in reply:
        if header := re.fullmatch(rb"(\w+) blob (\d+)\n", line):
            yield header[1].decode(), reply.read(int(header[2]) + 1)[:-1]
