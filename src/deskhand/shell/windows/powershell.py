"""Finds the commands in a piece of PowerShell.

It may find more than PowerShell would run, never less. Where the two could part ways it gives up.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from deskhand.shell.bash_syntax import SimpleCommand, UnreadableError, Word

# PowerShell takes typographic quotes and dashes for plain ones.
_SINGLE, _DOUBLE = "'\u2018-\u201b", '"\u201c-\u201e'
_TOKEN = re.compile(
    rf"""(?P<space>[^\S\r\n]+|`\r\n|`[\r\n])
    |(?P<end>[;\r\n]|&&|\|\|)|(?P<pipe>\|)|(?P<call>&)
    |(?P<merge>[\d*]?>&\d)|(?P<redirect>[\d*]?>>?)
    |(?P<open>[$@]?\(|@?\{{)|(?P<close>[)}}])
    |(?P<here>@[{_SINGLE}{_DOUBLE}])
    |(?P<single>[{_SINGLE}](?>(?:[^{_SINGLE}]|[{_SINGLE}]{{2}})*)[{_SINGLE}])
    |(?P<double>[{_DOUBLE}])
    |(?P<variable>\$\{{[\w:]+\}}|\$(?!\{{)[\w:?$^]*|@\w+)
    |(?P<escaped>`\S)
    |(?P<unreadable>[<`{_SINGLE}]|\$\{{|--%)
    |(?P<plain>[^\W\d]+|.)""",
    re.X | re.S,
)
_IN_STRING = re.compile(
    rf"(?P<escaped>`.)|(?P<open>\$\()|(?P<unreadable>\$\{{(?![\w:]+\}}))|(?P<variable>\$[\w{{])"
    rf"|(?P<doubled>[{_DOUBLE}]{{2}})|(?P<close>[{_DOUBLE}])|(?P<plain>[^`${_DOUBLE}]+|.)",
    re.S,
)
_COMMENT = re.compile(r"#[^\r\n]*|<#.*?#>", re.S)
_HIDES_CODE = re.compile(rf"[^\r\n]*[`{_SINGLE}{_DOUBLE}]")
_DOT_SOURCE = re.compile(rf"\.(?=[\s$({{{_SINGLE}{_DOUBLE}])")
_HERE_STRINGS = [
    re.compile(rf"@[{quote}][ \t]*[\r\n](?:(.*?)[\r\n])??[{quote}]@", re.S) for quote in (_SINGLE, _DOUBLE)
]
_KEYWORDS = re.compile(
    r"if|else(if)?|for(each)?|in|while|do|until|switch|try|catch|finally|trap|return|throw|exit|break|continue"
    r"|param|begin|process|end",
    re.I,
)
_OPERAND = re.compile(
    rf"[$@(\[{{{_SINGLE}{_DOUBLE}].*|[-+!,]*([$\[].*|[\d.]*\d([kmgt]b)?[\d,]*)|-[a-z]+|[-+*/%!,]|\.\.",
    re.I | re.S,
)
_ACTS = re.compile(r"^[-+!,]*\[|\+\+|--")  # a cast may open a file


class PowerShellToken(NamedTuple):
    """Holds a piece of the source. A string is one piece, and so is a bracket with all that is inside it."""

    kind: str  # the name of its group in `_TOKEN`
    start: int
    end: int
    inside: "list[PowerShellToken]"


@dataclass
class _Statement:
    """Holds the statement that is being read."""

    words: list[Word] = field(default_factory=list)  # empty while it is only an expression
    writes: list[Word] = field(default_factory=list)
    piped: bool = False
    called: bool = False  # after & or a dot, whatever comes is the program
    redirected: bool = False


def commands(source: str) -> Iterator[SimpleCommand]:
    """Yield the commands in the order written. Raises `UnreadableError` after all that it could read."""
    found: list[SimpleCommand] = []
    try:
        _PowerShellBlock(source, 0, found).read(until="")
    finally:
        yield from found


def tokens(source: str) -> list[PowerShellToken]:
    """Return the pieces of the source, without spaces and comments. Raises `UnreadableError`."""
    block = _PowerShellBlock(source, 0, [])
    block.read(until="")
    return block.tokens


class _PowerShellBlock:
    """Reads the statements up to one closing bracket."""

    def __init__(self, source: str, at: int, found: list[SimpleCommand], *, is_table: bool = False) -> None:
        self._source, self._at, self._found, self._is_table = source, at, found, is_table
        self._statement = _Statement()
        self._start: int | None = None  # of the word that is being read
        self._pieces: list[str] = []
        self._computed = False
        self.tokens: list[PowerShellToken] = []

    def read(self, until: str) -> int:
        """Read up to the bracket `until`, or to the end if that is empty, and return the position after."""
        try:
            while self._at < len(self._source):
                if self._start is None and self._skips():
                    continue
                token = _TOKEN.match(self._source, self._at)
                assert token
                assert token.lastgroup
                if token.lastgroup == "close" and token[0] == until:
                    return token.end()
                inside = self._take(token.lastgroup, token[0])
                if token.lastgroup != "space":
                    self.tokens.append(PowerShellToken(token.lastgroup, token.start(), self._at, inside))
            if until:
                raise UnreadableError
            return self._at
        finally:
            self._end_statement()

    def _skips(self) -> bool:
        """Pass over a comment or a dot-source, which count only at the start of a word."""
        if skipped := _COMMENT.match(self._source, self._at):
            self._at = skipped.end()
        elif not self._statement.words and (skipped := _DOT_SOURCE.match(self._source, self._at)):
            self._at, self._statement.called = skipped.end(), True
            self.tokens.append(PowerShellToken("call", *skipped.span(), []))
        return bool(skipped)

    def _take(self, kind: str, text: str) -> list[PowerShellToken]:
        """Read on from a token. If it opens a bracket, return the tokens inside that."""
        # Whether a # inside a word starts a comment depends on more than is known here.
        if kind in ("close", "unreadable") or (text == "#" and _HIDES_CODE.match(self._source, self._at)):
            raise UnreadableError
        if kind in ("end", "pipe", "call"):
            self._end_statement()
            self._statement = _Statement(piped=kind == "pipe", called=kind == "call")
        elif kind in ("space", "merge", "redirect"):
            self._end_word()
            self._statement.redirected |= kind == "redirect"
        elif text == "=" and self._assigns():
            self._assignment()
        elif kind == "open":
            return self._bracket(text)
        else:
            self._piece(kind, text)
            return []
        self._at += len(text)
        return []

    def _piece(self, kind: str, text: str) -> None:
        if kind == "here":
            self._here_string()
            return
        self._start = self._at if self._start is None else self._start
        self._at += len(text)
        if kind == "double":
            self._at = self._string(self._source, self._at, quoted=True)
        elif kind == "single":
            self._pieces.append(re.sub(f"([{_SINGLE}])[{_SINGLE}]", r"\1", text[1:-1]))
        else:
            self._pieces.append(text.removeprefix("`"))
            self._computed |= kind != "plain"

    def _string(self, source: str, at: int, *, quoted: bool) -> int:
        while token := _IN_STRING.match(source, at):
            at, kind = token.end(), token.lastgroup
            if kind == "close" and quoted:
                return at
            if kind == "unreadable":
                raise UnreadableError
            if kind == "open":
                at = _PowerShellBlock(source, at, self._found).read(until=")")
                # PowerShell finds the end by counting brackets, quoted or not, and reads what is inside anew.
                inner = source[token.end() : at - 1]
                if not _is_balanced(inner) or re.search(f"[`{_DOUBLE}][{_DOUBLE}]", inner):
                    raise UnreadableError
            self._pieces.append(source[token.start() + (kind in ("escaped", "doubled")) : at])
            self._computed |= kind in ("escaped", "open", "variable")
        if quoted:
            raise UnreadableError
        return at

    def _here_string(self) -> None:
        literal, expanded = (pattern.match(self._source, self._at) for pattern in _HERE_STRINGS)
        if self._start is not None or not (found := literal or expanded):
            raise UnreadableError
        self._start, self._at = self._at, found.end()
        if literal:
            self._pieces.append(found[1] or "")
        else:
            self._string(found[1] or "", 0, quoted=False)

    def _bracket(self, opening: str) -> list[PowerShellToken]:
        written = self._written()
        if opening in ("(", "{") and re.search(r"\.|::", written) and _OPERAND.fullmatch(written):
            method = Word(f"{''.join(self._pieces)}()")  # It may do anything.
            self._found.append(SimpleCommand((method,)))
        elif opening != "$(":
            self._end_word()
        self._start = self._at if self._start is None else self._start
        closing = ")" if opening.endswith("(") else "}"
        inside = _PowerShellBlock(
            self._source, self._at + len(opening), self._found, is_table=opening == "@{"
        )
        self._at = inside.read(until=closing)
        self._pieces.append(f"{opening}…{closing}")
        self._computed = True
        if not self._source.startswith((".", "[", "::"), self._at):
            self._end_word()
        return inside.tokens

    def _assigns(self) -> bool:
        if self._statement.called or self._statement.redirected:
            return False
        if self._is_table:
            return len(self._statement.words) + (self._start is not None) <= 1
        return not self._statement.words and (
            not self._written() or bool(_OPERAND.fullmatch(self._written()))
        )

    def _assignment(self) -> None:
        """Note an assignment. The environment, a function or a file can be its target too."""
        before = re.split(r"[;\r\n({]", self._source[max(0, self._at - 200) : self._at])[-1].strip()
        if not self._is_table and not re.fullmatch(r"\$[a-z_][a-z\d_]*\s*[-+*/]?", before):
            self._found.append(SimpleCommand((Word(f"{before}="),)))
        if self._is_table and self._statement.words:  # its key, or else a command with = in an argument
            self._found.append(SimpleCommand(tuple(self._statement.words)))
        self._start = None
        self._pieces = []
        self._computed = False
        self._statement = _Statement()

    def _written(self) -> str:
        return "" if self._start is None else self._source[self._start : self._at]

    def _end_word(self) -> None:
        if self._start is None:
            return
        statement = self._statement
        written = self._written()
        text = "".join(self._pieces)
        word = Word(text, self._computed, glob=bool(re.search(r"[*?]", text)))
        self._start, self._pieces, self._computed = None, [], False
        if statement.redirected:
            statement.writes.append(word)
            statement.redirected = False
        elif statement.words or statement.called or statement.piped:
            statement.words.append(word)
        elif _OPERAND.fullmatch(written) and not (written[0] == "-" and self._opens_statement(written)):
            if _ACTS.search(written):
                self._found.append(SimpleCommand((Word(text),)))
        elif not _KEYWORDS.fullmatch(written):
            statement.words.append(word)

    def _opens_statement(self, written: str) -> bool:
        """Tell whether a word with a dash comes first, and so may be a program, not an operator."""
        before = self._source[max(0, self._at - len(written) - 200) : self._at - len(written)].rstrip(" \t")
        return (
            written.lower() != "-not" and written[1:].isalpha() and not re.search(r"""[\w)\]'"]$""", before)
        )

    def _end_statement(self) -> None:
        self._end_word()
        statement, self._statement = self._statement, _Statement()
        words = statement.words[1:] if statement.words[:1] == [Word("{…}", True)] else statement.words
        if words or statement.writes:
            self._found.append(SimpleCommand(tuple(words), writes=tuple(statement.writes)))


def _is_balanced(code: str) -> bool:
    depth = 0
    for bracket in re.findall(r"[()]", code):
        if (depth := depth + (1 if bracket == "(" else -1)) < 0:
            return False
    return depth == 0
