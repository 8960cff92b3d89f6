"""Takes the values that a step's `keep` names from what the step has read."""

import re

from deskhand.automation.flow import placeholders
from deskhand.automation.input_table import name_key
from deskhand.errors import Code, DeskhandError
from deskhand.gate.tool import Data
from deskhand.i18n import msg

MAX_CHARACTERS = 1_000_000

_TEXT_FIELDS = ("output", "text", "content")


def read_values(pattern: str, result: Data) -> dict[str, str]:
    """Return the values of a pattern's placeholders, by `name_key`. A lone one takes the whole text."""
    text, names = _text_of(result), list(map(name_key, placeholders.names_in(pattern)))
    if len(text) > MAX_CHARACTERS:
        raise DeskhandError(
            Code.LIMIT, msg("it read more than {limit:,} characters to keep", limit=MAX_CHARACTERS)
        )
    literals = placeholders.between(pattern)
    if not "".join(literals).strip():
        return {names[0]: text}
    found = {values for line in text.splitlines() if (values := _match(literals, line))}
    if len(found) == 1:
        return dict(zip(names, found.pop(), strict=True))
    if found:
        message = msg(
            '{count} different lines of what it read fit "{pattern}"', count=len(found), pattern=pattern
        )
        raise DeskhandError(
            Code.AMBIGUOUS_TARGET, message, msg("add words to `keep` that only one of them has")
        )
    message = msg('it read "{text}", which does not fit "{pattern}"', text=text[:200], pattern=pattern)
    raise DeskhandError(
        Code.NOT_FOUND, message, msg("the words around each {{{{ name }}}} in `keep` must be there")
    )


def _match(literals: list[str], line: str) -> tuple[str, ...]:
    """Return the texts that lie between these words in a line. Case and the width of spaces do not count."""
    rest, values = " ".join(line.split()), []
    for at, literal in enumerate(literals):
        words = re.sub(r"\s+", " ", literal)
        found = re.search(re.escape(words) if words or not at else r"\Z", rest, re.IGNORECASE)
        if not found:
            return ()
        values.append(rest[: found.start()].strip())
        rest = rest[found.end() :]
    return tuple(values[1:]) if all(values[1:]) else ()


def _text_of(result: Data) -> str:
    """Return the text that a tool's result stands for."""
    if result.get("truncated") and "rows" not in result:
        raise DeskhandError(
            Code.LIMIT, msg("it read only a part of the text"), msg("have the step read less")
        )
    element = result.get("element", result)
    if "role" in element:
        if element["role"] in ("checkbox", "radio", "switch"):
            return "yes" if "checked" in element["states"] else "no"
        if "password" in element["states"]:
            raise DeskhandError(Code.UNSUPPORTED, msg("a password field is never read out"))
        return str(element["name"] if element["value"] is None else element["value"])
    if isinstance(rows := result.get("rows"), list):
        if len(rows) != 1 or not isinstance(rows[0], list) or len(rows[0]) != 1:
            code = Code.AMBIGUOUS_TARGET if rows else Code.NOT_FOUND
            if len(rows) == 1:
                raise DeskhandError(code, msg("`keep` takes one cell, and it read several columns"))
            raise DeskhandError(code, msg("`keep` takes one cell, and it read {count} rows", count=len(rows)))
        return str(rows[0][0])
    if isinstance(result.get("result"), bool):
        return "yes" if result["result"] else "no"
    for name in (*_TEXT_FIELDS, "result"):
        if isinstance(result.get(name), str):
            return str(result[name]).rstrip("\r\n")
    hint = msg(
        "keep the result of ui_get, ui_wait with a target or a text, read_file, query_table or a command"
    )
    raise DeskhandError(Code.INVALID_ARGS, msg("its result has no text to keep"), hint)
