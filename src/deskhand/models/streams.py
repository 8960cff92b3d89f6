"""Reads the JSON objects of a response: server-sent events, lines of JSON, or one document.

The bytes decide the format, because servers and gateways often name the wrong content type. A strict reader
of events would also lose those that have no blank line after them, and an error that is written as bare JSON.
"""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

DONE = "[DONE]"

_FIELD = re.compile(r"(data|error|event|id|retry|): ?")
_KEEP_ALIVE = re.compile(r"|null|ping|pong|keep-?alive|heartbeat", re.I)
_DECODER = json.JSONDecoder(strict=False)


class BrokenStream(Exception):
    """Says that a response held the start of an object, but not the rest."""


def stream_objects(received: Iterable[bytes]) -> Iterator[Any]:
    """Yield each object as soon as it is whole, and `DONE` for that marker.

    An error event comes as `{"error": ...}`. Raise `ValueError` if the response is in none of the formats.
    """
    pending: list[str] = []  # the lines of an object that is not yet whole
    event = ""
    has_events = False
    stray = ""  # text that is no object: a sign of life, or a gateway's last words if no object follows it
    for line in _lines(received):
        field = _FIELD.match(line)
        name = field[1] if field else None
        text = line[field.end() :] if field else line
        has_events = has_events or field is not None
        if name == "event" or not line:
            event = text.strip()
        if name not in (None, "data", "error") or (not pending and _KEEP_ALIVE.fullmatch(text.strip())):
            continue
        if not pending and text.strip() == DONE:
            yield {"error": stray} if stray else DONE
        elif not pending and not text.lstrip().startswith(("{", "[")):
            if not has_events:
                raise ValueError(text[:100])
            if "error" in (name, event):
                yield {"error": text}
            elif not _KEEP_ALIVE.fullmatch(event or "message"):
                stray = text
        else:
            stray = ""
            pending.append(text)
            for found in _take_whole(pending):
                is_wrapped = isinstance(found, dict) and found.get("error")
                yield {"error": found} if "error" in (name, event) and not is_wrapped else found
    if pending:
        pending[:] = ["\n".join(pending)]
        yield from _take_whole(pending)
    if pending:
        raise BrokenStream


def _take_whole(pending: list[str]) -> list[Any]:
    """If the lines are whole objects, remove them and return the objects."""
    last = pending[-1]
    if not last.rstrip().endswith(("}", "]")) or (len(pending) > 1 and last[0].isspace()):
        return []
    text = "\n".join(pending).strip()
    objects = []
    while text:
        try:
            found, end = _DECODER.raw_decode(text)
        except ValueError:
            return []
        objects += found if isinstance(found, list) else [found]  # Gemini puts an error in a list
        text = text[end:].lstrip()
    pending.clear()
    return objects


def _lines(received: Iterable[bytes]) -> Iterator[str]:
    """Yield the lines of a response. Only CR and LF end one: JSON may hold Unicode's other line breaks."""
    rest = bytearray()
    after_cr = False
    for piece in received:
        rest += piece.removeprefix(b"\n") if after_cr else piece
        after_cr = piece.endswith(b"\r")
        if b"\n" in piece or b"\r" in piece:
            *whole, last = re.split(rb"\r\n|\r|\n", rest)
            rest = bytearray(last)
            yield from (line.decode("utf-8-sig", "replace") for line in whole)
    yield rest.decode("utf-8-sig", "replace")
