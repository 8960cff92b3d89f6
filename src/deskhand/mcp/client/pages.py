"""Reads a list that a server sends in pages."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from mcp.shared.exceptions import MCPError

MAX_IDLE_PAGES = 10  # in a row with nothing new: some servers give a fresh cursor for ever

Fetch = Callable[..., Awaitable[Any]]  # one of the SDK's `list_` methods


async def read_pages(
    fetch: Fetch, field: str, key: str, limit: int, cursor: str | None = None
) -> tuple[list[Any], str | None]:
    """Collect each page's `field`, without repeats of a `key`, until there are `limit` entries or more.

    Returns the entries, and the cursor from which to go on if there are more.
    """
    entries: dict[str, Any] = {}
    seen = {cursor}
    idle_pages = 0
    while True:
        page = await fetch(cursor=cursor)
        count = len(entries)
        entries |= {getattr(entry, key): entry for entry in getattr(page, field)}
        idle_pages = 0 if len(entries) > count else idle_pages + 1
        cursor = page.next_cursor
        if not cursor or cursor in seen or idle_pages == MAX_IDLE_PAGES:
            return list(entries.values()), None
        if len(entries) >= limit:
            return list(entries.values()), cursor
        seen.add(cursor)


async def read_optional_pages(
    fetch: Fetch, field: str, key: str, limit: int, cursor: str | None = None
) -> tuple[list[Any], str | None]:
    """Do as `read_pages`, but take a list that the server does not know as empty."""
    try:
        return await read_pages(fetch, field, key, limit, cursor)
    except MCPError as error:
        if error.code != types.METHOD_NOT_FOUND:
            raise
        return [], None
