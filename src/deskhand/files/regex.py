"""Compiles regular expressions that cannot hang.

They run on Rust's regex engine, ripgrep's own, which pydantic-core carries. It never backtracks, so a
match costs at most the size of the pattern times the size of the text.
"""

import re
from collections.abc import Callable

from pydantic_core import SchemaError, SchemaValidator, core_schema

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

MAX_PATTERN_SIZE = 5000  # with counted repetitions written out
CHARACTER_CLASS = r"\[[!^]?+\]?+(?>(?:\[:\w+:\]|\\.|[^\]\\])*)\]"

Matcher = Callable[[str | bytes], bool]  # bytes must be UTF-8

_TOKEN = re.compile(rf"\\[pPxub]\{{\w*\}}|\\.|{CHARACTER_CLASS}|\{{[\d,\s]+\}}|.", re.S)


def compile_regex(pattern: str) -> Matcher:
    """Return a test of whether a text holds a match. `^` and `$` match at each line, whatever its end."""
    if len(pattern) > MAX_PATTERN_SIZE or _written_out_size(pattern) > MAX_PATTERN_SIZE:
        raise DeskhandError(
            Code.LIMIT,
            msg(
                "the pattern is over {limit:,} characters with its repetitions written out",
                limit=MAX_PATTERN_SIZE,
            ),
            msg("shorten it, or use * or + for {{n}}"),
        )
    hint = msg("put \\ before ( ) [ ] {{ }} . * + ? to find them as they are; file names go in `glob`")
    if re.search(r"\(\?<?[=!]|\\[1-9]", pattern):
        hint = msg("match the text around it too, or run `grep -P` as a command")
    return build_matcher(
        f"(?mR){pattern}", msg("{pattern!r} is not a valid regular expression", pattern=pattern[:200]), hint
    )


def build_matcher(regex: str, complaint: str = "", hint: str = "") -> Matcher:
    """Hand a regex to the engine as it is. If the engine refuses it, the error starts with `complaint`."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex)).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].rpartition("rror: ")[2]
        raise DeskhandError(
            Code.INVALID_ARGS, msg("{subject}: {detail}", subject=complaint, detail=cause), hint
        ) from None


def _written_out_size(pattern: str) -> int:
    """Count the tokens that the pattern would have if each `{n}` were written out."""
    group_sizes = [0]  # one for each open group
    last_size = 0  # of what a repetition would repeat
    for token in _TOKEN.findall(pattern):
        if token == "(":
            group_sizes.append(0)
            continue
        if token.startswith("{") and (counts := re.findall(r"\d{1,9}", token)):
            group_sizes[-1] -= last_size
            last_size = min(last_size * max(1, *map(int, counts)), MAX_PATTERN_SIZE + 1)
        else:
            last_size = group_sizes.pop() if token == ")" and len(group_sizes) > 1 else 1
        group_sizes[-1] += last_size
    return sum(group_sizes)
