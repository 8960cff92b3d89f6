"""The JSON form in which every result leaves deskhand."""

import json
from typing import Any

from deskhand.errors import DeskhandError

VERSION = 1


def success(run: str | None, data: Any) -> dict[str, Any]:
    return {"version": VERSION, "ok": True, "run": run, "data": data}


def failure(error: DeskhandError) -> dict[str, Any]:
    return {"version": VERSION, "ok": False, "run": error.run, "error": error.as_dict()}


def to_json(value: Any) -> str:
    """One line of JSON that always encodes as UTF-8: an undecodable file name comes out escaped."""
    return json.dumps(value, ensure_ascii=False, default=str).encode("utf-8", "backslashreplace").decode()
