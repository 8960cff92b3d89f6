"""Regular expressions and globs that cannot hang.

They run on Rust's regex engine, ripgrep's own, which pydantic-core carries. It never backtracks, so a
match costs at most the size of the pattern times the size of the text.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from unicodedata import normalize

from pydantic_core import SchemaError, SchemaValidator, core_schema

from deskhand.errors import Code, DeskhandError

MAX_PATTERN_SIZE = 5000  # with counted repetitions written out

Matcher = Callable[[str | bytes], bool]  # bytes must be UTF-8

_CLASS = r"\[[!^]?+\]?+(?>(?:\[:\w+:\]|\\.|[^\]\\])*)\]"
_REGEX_PART = re.compile(rf"\\[pPxub]\{{\w*\}}|\\.|{_CLASS}|\{{[\d,\s]+\}}|.", re.S)
_GLOB_PART = re.compile(rf"(?<![^/])\*\*(?:/|$)|\*+|\\.|{_CLASS}|.", re.S)


def compile_regex(pattern: str) -> Matcher:
    """Whether a text holds a match. `^` and `$` match at each line, whatever its line end."""
    if _written_out_size(pattern) > MAX_PATTERN_SIZE:
        message = f"the pattern is over {MAX_PATTERN_SIZE:,} characters with its repetitions written out"
        raise DeskhandError(Code.LIMIT, message, "shorten it, or use * or + for {n}")
    hint = r"put \ before ( ) [ ] { } . * + ? to find them as they are; file names go in `glob`"
    if re.search(r"\(\?<?[=!]|\\[1-9]", pattern):
        hint = "match the text around it too, or run `grep -P` as a command"
    return _compile(f"(?mR){pattern}", f"{pattern[:200]!r} is not a valid regular expression", hint)


def compile_glob(glob: str) -> Callable[[str], bool]:
    """Whether a relative path fits, letter case aside. A glob with no `/` fits a name at any depth."""
    if len(glob) > MAX_PATTERN_SIZE:
        raise DeskhandError(Code.LIMIT, f"the glob is over {MAX_PATTERN_SIZE:,} characters", "shorten it")
    hint = "use * ? [a-z] {jpg,png} and ** as in **/*.{jpg,png}"
    glob = normalize("NFC", glob)  # names from a Mac spell ä as a and an accent
    regex = f"(?i){_translate(glob[1:] if glob.startswith('./') else glob, braces=True)}"
    matches = _compile(regex, f"{glob[:200]!r} is not a valid glob", hint)
    return lambda path: matches(normalize("NFC", path).encode(errors="replace"))


@dataclass(frozen=True)
class IgnoreRules:
    """The lines of one ignore file, read as git reads them."""

    any_rule: Matcher  # most paths fit no rule, which one match can tell
    rules: list[tuple[Matcher, bool]]  # last line first, each with whether it ignores

    @classmethod
    def parse(cls, lines: list[str]) -> "IgnoreRules":
        regexes, rules = [], []
        for line in reversed(lines):
            glob = line.rstrip(" ") + (" " if line.rstrip(" ").endswith("\\") else "")
            if not glob or glob.startswith("#"):
                continue
            regex = _translate(glob.removeprefix("!").removesuffix("/"), braces=False).removesuffix("$")
            regex += "/$" if glob.endswith("/") else "/?$"
            try:
                rules.append((_compile(regex), not glob.startswith("!")))
            except DeskhandError:
                continue  # git skips a broken line too
            regexes.append(regex)
        try:
            return cls(_compile("|".join(regexes)), rules)
        except DeskhandError:  # too many to join
            return cls(lambda _: True, rules)

    def ignores(self, path: str) -> bool | None:
        """The verdict on a relative path, a folder's with `/` at its end; None if no line fits."""
        data = path.encode(errors="replace")
        if not self.any_rule(data):
            return None
        return next((ignores for matches, ignores in self.rules if matches(data)), None)


def _compile(regex: str, complaint: str = "", hint: str = "") -> Matcher:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex)).isinstance_python
    except SchemaError as error:
        cause = str(error).splitlines()[-1].rpartition("rror: ")[2]
        raise DeskhandError(Code.INVALID_ARGS, f"{complaint}: {cause}", hint) from None


def _translate(glob: str, *, braces: bool) -> str:
    meanings = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
    parts = ["^" if "/" in glob else "(?:^|/)"]
    found = _GLOB_PART.findall(glob.removeprefix("/"))
    depth = 0
    for number, part in enumerate(found, 1):
        if braces and (part == "{" or (depth and part in ",}")):
            depth += {"{": 1, "}": -1}.get(part, 0)
            parts.append({"{": "(?:", ",": "|", "}": ")"}[part])
        elif part in meanings:
            parts.append(meanings[part])
        elif part.startswith("*"):
            below = part == "**" and number == len(found) and "/**" in glob[-3:]
            parts.append("(?s:.+)" if below else "[^/]+" if found[number - 2 :] == ["/", part] else "[^/]*")
        elif part.startswith("[") and len(part) > 1:
            parts.append(f"[{'[^' + part[2:] if part[1] == '!' else part}&&[^/]]")
        else:
            parts.append(re.escape(part[-1]))
    return "".join(parts) + "$"


def _written_out_size(pattern: str) -> int:
    sizes, last = [0], 0  # of each open group, and of what a repetition would repeat
    for part in _REGEX_PART.findall(pattern) if len(pattern) <= MAX_PATTERN_SIZE else ():
        if part == "(":
            sizes.append(0)
            continue
        if part.startswith("{") and (counts := re.findall(r"\d{1,9}", part)):
            sizes[-1] -= last
            last = min(last * max(1, *map(int, counts)), MAX_PATTERN_SIZE + 1)
        else:
            last = sizes.pop() if part == ")" and len(sizes) > 1 else 1
        sizes[-1] += last
    return max(len(pattern), sum(sizes))
