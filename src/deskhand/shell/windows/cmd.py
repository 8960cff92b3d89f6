"""Finds the commands in a line of cmd's."""

import re
from collections.abc import Iterator

from deskhand.shell.bash_syntax import SimpleCommand, UnreadableError, Word

_TOKEN = re.compile(
    r"""(?P<merge>\d?[<>]&\d)|(?P<write>\d?>>?)|(?P<read><)|(?P<end>[&|()\r\n])
    |(?P<word>(?:"[^"\r\n]*"?|\^.?|[^\s"^&|()<>])+)""",
    re.X,
)
_VARIABLE = re.compile(r"%[^%]+%")
_GLUED_SWITCH = re.compile(r"([a-z]+)(/.*)", re.I)


def commands(source: str) -> Iterator[SimpleCommand]:
    """Yield the commands in the order written. Raises `UnreadableError` after all that it could read."""
    found: dict[str, list[Word]] = {"word": [], "read": [], "write": []}
    into, unreadable = "word", bool(_VARIABLE.search(source))  # a value is put in first, and read as code
    for token in _TOKEN.finditer(f"{source}\n"):
        if token.lastgroup in ("read", "write"):
            into = token.lastgroup
        elif token.lastgroup == "word":
            text = re.sub(r'"([^"]*)"?|\^(.?)', lambda part: part[1] or part[2] or "", token[0])
            texts = [text] if found["word"] or into != "word" else _program(text)
            found[into] += [Word(each, glob=bool(re.search(r"[*?]", each))) for each in texts]
            into = "word"
        elif token.lastgroup == "end" and any(found.values()):
            yield SimpleCommand(tuple(found["word"]), (), tuple(found["read"]), tuple(found["write"]))
            unreadable |= bool(found["word"]) and found["word"][0].text.lower() in ("if", "for")
            found, into = {kind: [] for kind in found}, "word"
    if unreadable:
        raise UnreadableError


def _program(text: str) -> list[str]:
    text = text.lstrip("@,;=")
    glued = _GLUED_SWITCH.fullmatch(text)
    return list(glued.groups()) if glued else list(filter(None, re.split("[,;=]", text, maxsplit=1)))
