"""Wraps each result and error in the versioned JSON form in which it leaves deskhand."""

import json
from typing import Any

from deskhand.errors import DeskhandError

VERSION = 1


def success(run: str | None, data: Any) -> dict[str, Any]:
    """Return the envelope of a tool's data."""
    return {"version": VERSION, "ok": True, "run": run, "data": data}


def failure(error: DeskhandError) -> dict[str, Any]:
    """Return the envelope of an error."""
    return {"version": VERSION, "ok": False, "run": error.run, "error": error.as_dict()}


def to_json(value: Any) -> str:
    """Return one line of JSON that always encodes as UTF-8. An undecodable file name is escaped."""
    return json.dumps(value, ensure_ascii=False, default=str).encode("utf-8", "backslashreplace").decode()
