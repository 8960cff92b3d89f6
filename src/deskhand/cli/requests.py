"""Reads the JSON that `call` and `batch` are given."""

import json
from typing import Any

from deskhand.errors import Code, DeskhandError

MAX_REQUEST_BYTES = 256_000_000


def parse_object(source: str | bytes, example: str) -> dict[str, Any]:
    hint = f"pass one JSON object, such as {example}"
    if len(source) > MAX_REQUEST_BYTES:
        raise DeskhandError(
            Code.LIMIT, f"the request is over {MAX_REQUEST_BYTES:,} bytes", "send it in parts"
        )
    try:
        value = json.loads(source)
    except (ValueError, RecursionError) as error:
        raise DeskhandError(Code.INVALID_ARGS, f"not valid JSON: {error}", hint) from None
    if not isinstance(value, dict):
        raise DeskhandError(Code.INVALID_ARGS, "the JSON is not an object", hint)
    return value
