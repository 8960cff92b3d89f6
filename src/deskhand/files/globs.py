r"""Matches paths against globs, for searches, ignore files, policy rules and checks.

Every glob is translated to a regex for an engine that never backtracks, so none can hang. There are two
spellings. Searches and ignore files use git's, where `\` escapes and a broken `[` is an error. A *path
glob*, as in a rule or a check, uses `fnmatch`'s, where `\` is an ordinary character and `[*]` is a star.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from deskhand.errors import Code, DeskhandError
from deskhand.files.regex import CHARACTER_CLASS, MAX_PATTERN_SIZE, Matcher, build_matcher
from deskhand.i18n import msg

PathMatcher = Callable[[str], bool]  # takes a path that is written with /

_HINT = msg("use * ? [a-z] {{jpg,png}} and ** as in **/*.{{jpg,png}}")
_TOKEN = re.compile(rf"(?<![^/])\*\*(?:/|$)|\*+|\\.|{CHARACTER_CLASS}|.", re.S)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
_BRACES = {"{": ("(?:", 1), ",": ("|", 0), "}": (")", -1)}  # the regex, and the change in depth
# The engine takes only valid Unicode. Each undecodable byte of a name becomes a private character.
_SURROGATES = {code: code + 0x100000 for code in range(0xD800, 0xE000)}


def compile_glob(glob: str) -> PathMatcher:
    """Return a search's test of a relative path. Case is ignored, and a bare name fits at any depth."""
    if len(glob) > MAX_PATTERN_SIZE:
        raise DeskhandError(
            Code.LIMIT,
            msg("the glob is over {limit:,} characters", limit=MAX_PATTERN_SIZE),
            msg("shorten it"),
        )
    glob = _normalize(glob)
    anchored = glob[1:] if glob.startswith("./") else glob
    matches = build_matcher(
        f"(?i){_translate(anchored, braces=True)}$",
        msg("{glob!r} is not a valid glob", glob=glob[:200]),
        _HINT,
    )
    return lambda path: matches(_normalize(path))


@lru_cache(maxsize=4096)
def compile_path_glob(*globs: str, ignore_case: bool = False, with_contents: bool = False) -> PathMatcher:
    """Return a test of whether a whole path, from its start, fits any of one or more path globs.

    `**` stands for any number of names, or none. With `with_contents`, a folder stands for all that it
    holds. Braces are ordinary characters here: see `expand_braces`. Quote plain text with `glob.escape`.
    """
    regexes = []
    for glob in globs:
        names = [name for name in _normalize(glob).split("/") if name]
        ending = "(?:/|$)" if with_contents or names[-1:] == ["**"] else "$"
        while names[-1:] == ["**"]:
            names.pop()
        respelled = re.sub(r"\[(?!!\])([^]/]+)\]|[\[\\]", _respell, "/".join(names))
        regexes.append(_translate(f"/{respelled}", braces=False) + ending if names else "^")
    flags = "(?i)" if ignore_case else ""
    matches = build_matcher(
        flags + "|".join(regexes), msg("{glob!r} is not a valid glob", glob=globs[0][:200]), _HINT
    )
    return lambda path: matches(_normalize(path).lstrip("/"))


@lru_cache(maxsize=4096)
def expand_braces(glob: str, limit: int = 256) -> tuple[str, ...]:
    """Return the path globs that braces stand for: `*.{pem,key}` gives `*.pem` and `*.key`."""
    expanded: list[str] = []
    waiting = [glob] if glob else []
    while waiting:
        if len(expanded) + len(waiting) > limit:
            raise DeskhandError(
                Code.LIMIT,
                msg(
                    "the braces in the path {glob!r} stand for over {limit} globs",
                    glob=glob[:80],
                    limit=limit,
                ),
                msg("use * or several shorter globs"),
            )
        current = waiting.pop()
        if braces := re.search(r"(?<!\[)\{([^{},]*,[^{}]*)\}", current):
            before, after = current[: braces.start()], current[braces.end() :]
            waiting += [before + choice.strip() + after for choice in braces[1].split(",")]
        else:
            expanded.append(current)
    return tuple(expanded)


def find_paths(folder: Path, glob: str) -> list[Path]:
    """List the files and folders below `folder` that a path glob fits, in order. Braces are expanded.

    A glob that ends in `/` fits only folders. Letter case counts, except on Windows.
    """
    found: set[Path] = set()
    for choice in {glob, *expand_braces(glob, 4096)} - {""}:  # a name may itself hold braces
        paths = [folder]
        for name in Path(choice).parts:
            # Each real folder is entered once, or links that form a loop would multiply the paths.
            by_real_path = {os.path.realpath(path): path for path in sorted(paths, key=os.path.islink)[::-1]}
            paths = [path for parent in by_real_path.values() for path in _find_below(parent, name)]
        found.update(path for path in paths if path.is_dir() or not choice.endswith("/"))
    return sorted(found)


@dataclass(frozen=True)
class IgnoreRules:
    """Holds the lines of one ignore file, read as git reads them."""

    any_rule: Matcher  # most paths fit no rule, which one match can tell
    rules: list[tuple[Matcher, bool]]  # last line first, each with whether it ignores

    @classmethod
    def parse(cls, lines: list[str]) -> "IgnoreRules":
        """Compile the lines, skipping comments and, as git does, any line that is broken."""
        regexes, rules = [], []
        for line in reversed(lines):
            glob = line.rstrip(" ")
            if glob.endswith("\\"):
                glob += " "  # an escaped space is kept
            if not glob or glob.startswith("#"):
                continue
            regex = _translate(glob.removeprefix("!").removesuffix("/"), braces=False)
            regex += "/$" if glob.endswith("/") else "/?$"
            with suppress(DeskhandError):
                rules.append((build_matcher(regex), not glob.startswith("!")))
                regexes.append(regex)
        try:
            return cls(build_matcher("|".join(regexes)), rules)
        except DeskhandError:  # too many to join
            return cls(lambda _: True, rules)

    def ignores(self, path: str) -> bool | None:
        """Return whether a relative path is ignored, or None if no line fits. A folder's ends in `/`."""
        data = path.encode(errors="replace")
        if not self.any_rule(data):
            return None
        return next((ignores for matches, ignores in self.rules if matches(data)), None)


def _find_below(folder: Path, name: str) -> Iterator[Path]:
    """Yield what one name of a path glob fits in a folder. `**` fits the folder and all that it holds."""
    if name == "**":
        for parent, folders, files in os.walk(folder):
            yield from (Path(parent, entry) for entry in ["", *folders, *files])
    elif re.search(r"[*?[]", name):
        matches = compile_path_glob(name, ignore_case=os.name == "nt")
        with suppress(OSError):
            yield from (folder / entry for entry in os.listdir(folder) if matches(entry))
    elif os.path.exists(folder / name):
        yield folder / name


def _normalize(text: str) -> str:
    """Spell a name in one way. A Mac writes ä as an a and an accent."""
    return text if text.isascii() else normalize("NFC", text).translate(_SURROGATES)


def _respell(match: re.Match[str]) -> str:
    """Rewrite a path glob's character class, lone `[` or backslash in git's spelling."""
    if not (members := match[1]):
        return "\\" + match[0]
    ranges = re.findall(r"(.)(?:-(.))?", members.removeprefix("!"), re.S)
    spelled = [f"{re.escape(low)}-{re.escape(high or low)}" for low, high in ranges if low <= (high or low)]
    negation = "!" if members.startswith("!") else ""
    # No class fits a slash, so it keeps the class from being empty. It also keeps a `!` from coming first.
    return f"[{negation}/{''.join(spelled)}]"


def _translate(glob: str, *, braces: bool) -> str:
    """Translate a glob in git's spelling to a regex. The caller says what must follow it, such as `$`."""
    regex = "^" if "/" in glob else "(?:^|/)"
    tokens = _TOKEN.findall(glob.removeprefix("/"))
    depth = 0
    for index, token in enumerate(tokens):
        is_last_name = index == len(tokens) - 1 and glob.endswith(f"/{token}")
        if braces and token in _BRACES and (depth or token == "{"):
            regex += _BRACES[token][0]
            depth += _BRACES[token][1]
        elif token in _WILDCARDS:
            regex += _WILDCARDS[token]
        elif token.startswith("*") and is_last_name:
            regex += "(?s:.+)" if token == "**" else "[^/]+"  # `a/*` does not fit the folder `a/` itself
        elif token.startswith("*"):
            regex += "[^/]*"
        elif token.startswith("[") and len(token) > 1:
            members = "[^" + token[2:] if token[1] == "!" else token
            regex += f"[{members}&&[^/]]"
        else:
            regex += re.escape(token[-1])
    return regex
