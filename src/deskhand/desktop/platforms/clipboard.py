"""Holds what the clipboards of all systems share: limits and errors, and Linux's MIME types."""

import os
import select
import time
from collections.abc import Callable, Collection

from deskhand.desktop.protocols import ClipboardContent
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_BYTES = 8_000_000
SECONDS = 10
TEXT_TYPES = ("text/plain;charset=utf-8", "UTF8_STRING", "text/plain")
PASSWORD_MARK = "x-kde-passwordManagerHint"  # password managers on every desktop offer this type


def by_type(text: bytes, *, secret: bool) -> dict[str, bytes]:
    """Return a text under each type to offer. The password mark keeps a secret out of clipboard histories."""
    return dict.fromkeys(TEXT_TYPES, text) | ({PASSWORD_MARK: b"secret"} if secret else {})


def read_offered(offered: Collection[str], fetch: Callable[[str], bytes]) -> ClipboardContent:
    """Fetch the text among the MIME types on offer, unless it is marked as a password."""
    if PASSWORD_MARK in offered:
        return ClipboardContent(None, concealed=True)
    kind = next((kind for kind in TEXT_TYPES if kind in offered), None)
    return ClipboardContent(fetch(kind).decode(errors="replace") if kind else None)


def check_size(size: int) -> None:
    """Raise LIMIT if a text of this many bytes is too large for the clipboard."""
    if size > MAX_BYTES:
        message = msg("the clipboard's text is over {limit} MB", limit=MAX_BYTES // 1000000)
        raise DeskhandError(Code.LIMIT, message, msg("pass it through a file instead"))


def no_answer() -> DeskhandError:
    """Build the error for a clipboard owner that does not respond."""
    message = msg("the program that holds the clipboard does not answer")
    return DeskhandError(Code.TIMEOUT, message, msg("wait until it is no longer busy, or copy again"))


def drain(pipe: int) -> bytes:
    """Read all that the clipboard's owner sends through a pipe, within the limits of time and size."""
    received = bytearray()
    deadline = time.monotonic() + SECONDS
    while select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (part := os.read(pipe, 1 << 16)):
            return bytes(received)
        received += part
        check_size(len(received))
    raise no_answer()
