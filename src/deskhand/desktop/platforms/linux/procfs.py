"""Names a Linux program that gives no name itself, so that a rule can still match it."""

from pathlib import Path


def process_name(pid: int | None) -> str:
    try:
        return Path(f"/proc/{pid}/comm").read_text(errors="replace").strip().lower()
    except OSError:
        return ""
