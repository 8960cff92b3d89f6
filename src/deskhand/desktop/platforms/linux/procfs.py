"""Reads what the backends need to know of a process from /proc."""

from contextlib import suppress
from pathlib import Path


def process_name(pid: int | None) -> str:
    """Return a process's command name, so that a rule can match a program that gives no name itself."""
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip().lower()
    except OSError:
        return ""


def is_busy(pid: int) -> bool:
    """Tell whether any thread of a process is awake. Java's first thread always sleeps, so all are read."""
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with suppress(OSError, IndexError):
            if stat.read_bytes().rpartition(b")")[2].split()[0] != b"S":
                return True
    return False
