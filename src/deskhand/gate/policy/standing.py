"""The rules that a lasting approval would set, as a person reads them."""

import re
from collections.abc import Iterable

_GRANT = re.compile(r'action = "allow", tool = "([^"]*)"(.*?)(?:, only = "(?:[^"\\]|\\.)*")?')


def in_brief(standing: Iterable[str], most: int | None = None) -> list[str]:
    """Their `only` is left out, which can make one read wider than it is, but never narrower."""
    rules = list(dict.fromkeys(map(_worded, standing)))
    return [*rules[:most], f"{len(rules) - most:,} more"] if most and len(rules) > most else rules


def _worded(rule: str) -> str:
    if not (match := _GRANT.fullmatch(rule)):
        return rule
    return f"{match[1]}{match[2]}" if match[2] else f"every {match[1]}"
