"""Finds the passwords and credentials that pass through a session, and hides them in what is stored.

Unlike a key, a password may be an ordinary word, and a model may have to type it twice. So it is hidden
in the audit log, in errors and in questions, but not in the files and results that the model reads.
"""

import json
import re
import threading
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from deskhand.i18n import Translatable, edited
from deskhand.redaction.keys import MASK, is_secret_variable

SHORTEST_PASSWORD = 3  # a shorter one is hidden only in the call that types it
SHORTEST_IN_A_WORD = 8  # a shorter one is hidden only where it stands alone
_MOST_SEARCHED = 100_000  # characters of an argument; the audit log keeps no more
_FEW = 64  # above this many, a text is searched through an index

_LABEL = re.compile(
    r"pass[ _-]?(?:word|phrase|code|wort)|passwd|(?<![a-z])pwd(?![a-z])|api[ _-]?key|client[ _-]?secret"
    r"|kennwort|wachtwoord|mot de passe|contraseña|senha\b|hasło|пароль|密码|密碼|パスワード|비밀번호",
    re.I,
)
_ABOUT_A_PASSWORD = re.compile(
    r"^has\b|^has_|hint|remind|expir|length|policy|strength|chang|reset|required|date\b"
    r"|[_ ](?:at|age|file|path|env)$",
    re.I,
)
_SECRET_ARGUMENT = re.compile(
    r"(?:authorization|cookie|password|secret|(?<!page[-_])(?<!page)token|api[-_]?key)$", re.I
)
_OTHER_ROLE = r"(?:button|checkbox|combobox|label|link|listbox|radio|slider|spinbutton|tab):"
_NAMING_ARGUMENTS = ("target", "name", "element", "label", "field", "selector")

_SCHEME = r"(?:bearer|basic|token|bot|negotiate|ntlm|api-?key|ssws)[ \t]+"
_QUOTE = r"""\\?["']"""
# A variable, a placeholder or the mask is no credential.
_LITERAL = r"(?!\$[{(a-z_]|[{<`\\]|%[a-z_]{3,}%|%s\b|\[masked-key\])"
_WORD = rf"""{_LITERAL}(?P<value>[^\s"'\\&;|<>]+)"""
_HEADER_VALUE = rf"""(?:{_SCHEME})?+{_LITERAL}(?P<value>[^\s"'\\][^"'\\\r\n]*)"""
_PASSWORD_OF_USER = rf"""[^\s/:"']*:{_LITERAL}(?P<value>[^\s/"']+)"""
_COOKIES = r"""(?P<cookies>[\w.-]+=[^\r\n"'\\]+)"""
_CURL = r"curl\b[^\n|]{0,2000}? "
_HEADER = r"[\w-]{0,30}(?:authorization|api-?key|token|secret|password|-auth)"
_IN_PROSE = r"(?-i:[A-Z]?[a-z]{1,11})\b(?!-)"  # as in "Authorization: Basic training"
# Each has a word that the text must hold, which keeps most texts from being searched at all.
_SHAPES = (
    ("://", rf"://{_PASSWORD_OF_USER}@(?=[\w\[])"),
    ("://", rf"[?&](?:password|passwd|pwd|(?:access_|auth_)?token|api[-_]?key|(?:client_)?secret)={_WORD}"),
    ("authorization", rf"authorization:[ \t]*(?:{_QUOTE})?{_SCHEME}(?!{_IN_PROSE})(?P<value>[\w.~+/=:-]+)"),
    ("authorization", rf"authorization{_QUOTE}\s*[:=]\s*{_QUOTE}{_HEADER_VALUE}"),
    ("authorization", rf"authorization:[^\r\n]{{0,1000}}?[ ,]\w*(?:response|signature)=(?:{_QUOTE})?{_WORD}"),
    ("-h", rf"(?<!\S)(?:-H|--header)[ =]*{_QUOTE}{_HEADER}:[ \t]*+{_HEADER_VALUE}"),
    ("-h", rf"(?<!\S)(?:-H|--header)[ =]*{_HEADER}:{_WORD}"),
    ("cookie", rf"(?:cookie(?:{_QUOTE})?:[ \t]*|--cookie[ =])(?:{_QUOTE})?{_COOKIES}"),
    ("curl", rf"{_CURL}-b ?(?:{_QUOTE})?{_COOKIES}"),
    ("curl", rf"{_CURL}(?:-[a-z]*u ?|--(?:proxy-)?user[ =])(?:{_QUOTE})?{_PASSWORD_OF_USER}"),
    ("--", rf"--[\w-]{{0,30}}(?:password|oauth2-bearer|api-key)[ =](?:{_QUOTE})?(?!-){_WORD}"),
    (
        "mysql",
        rf"(?<![\w-])mysql(?:dump|admin)?(?= -)[^\n|;&]{{0,2000}}? (?-i:-p)(?!\d+:\d)(?:{_QUOTE})?{_WORD}",
    ),
    ("sshpass", rf"sshpass (?-i:-p) ?(?:{_QUOTE})?{_WORD}"),
    ("password=", rf"(?<![\w$])(?-i:[A-Z_]{{0,30}}PASSWORD)=(?:{_QUOTE})?{_WORD}"),
)
_COOKIE = rf"(?i)(?:^|;\s*)(?!(?:path|domain|expires|max-age|samesite)=)[\w.-]+={_LITERAL}([^\s;]+)"
_MAY_RUN = re.compile(r"[\s;&|<>`]|\$\(")


def is_label(name: str) -> bool:
    """Tell whether a field or a column is named as one that holds a password."""
    return len(name) < 100 and bool(_LABEL.search(name)) and not _ABOUT_A_PASSWORD.search(name)


def in_arguments(args: Any, depth: int = 0) -> Iterator[str]:
    """Find the values that a call's arguments themselves show to be passwords or credentials."""
    if isinstance(args, str):
        found = (args[start:end] for start, end in _spans(args[:_MOST_SEARCHED]))
        yield from (each for it in found if _is_distinct(it) for each in (it, unquote(it)))
    elif depth < 100 and isinstance(args, list | tuple):
        for item in args:
            yield from in_arguments(item, depth + 1)
    elif depth < 100 and isinstance(args, dict):
        for name in secret_arguments(args):
            yield from _credentials_in(name, args[name])
        for name, item in args.items():
            if not names_fields(args, name):
                yield from in_arguments(item, depth + 1)


def secret_arguments(args: dict[Any, Any]) -> set[Any]:
    """Give the keys whose values are secret, by their own names or by the field that the call names."""
    secret = {name for name in args if _SECRET_ARGUMENT.search(str(name)) or is_label(str(name))}
    named = [args[key] for key in _NAMING_ARGUMENTS if isinstance(args.get(key), str)]
    named = [name for name in named if not re.match(_OTHER_ROLE, name)]
    if any(is_label(name) or name.lower() in ("authorization", "cookie") for name in named):
        secret |= {"value", "text"}
    if is_secret_variable(str(args.get("name")), str(args.get("value"))):
        secret.add("value")
    return {name for name in secret if args.get(name) and not isinstance(args[name], bool)}


def names_fields(args: dict[Any, Any], name: Any) -> bool:
    """Tell whether an argument maps columns to labels, so that `{"password": "PIN"}` is no secret."""
    return bool(name == "fields" and "submit" in args)


def _credentials_in(name: Any, value: Any) -> Iterator[str]:
    if isinstance(value, str | int):
        yield re.sub(f"(?i)^{_SCHEME}", "", str(value))
        if "cookie" in str(name).lower():
            yield from filter(_is_distinct, re.findall(_COOKIE, str(value)))


def _is_distinct(value: str) -> bool:
    """Tell whether a value can be masked wherever it stands. An ordinary word, such as `password`, cannot."""
    return len(value) >= SHORTEST_IN_A_WORD and not re.fullmatch(r"[A-Za-z][a-z]{0,11}", value)


def _spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each credential in a header, a URL or a command's options."""
    lowered = text.lower()
    for found in (it for word, shape in _SHAPES if word in lowered for it in re.finditer(shape, text, re.I)):
        if found.lastgroup == "value":
            yield found.span("value")
            continue
        start = found.start("cookies")
        yield from ((start + it.start(1), start + it.end(1)) for it in re.finditer(_COOKIE, found["cookies"]))


def hide_credentials(text: str, *, in_a_command: bool = False) -> str:
    """Hide the credentials in headers, URLs and options.

    Someone who is asked about a command must see all that it runs, so `in_a_command` hides no shell syntax.
    """
    if isinstance(text, Translatable):
        return edited(text, lambda plain: hide_credentials(plain, in_a_command=in_a_command))
    pieces, position = [], 0
    for start, end in sorted(_spans(text)):
        if end > position and not (in_a_command and _MAY_RUN.search(text, start, end)):
            pieces += [text[position:start], MASK] if start >= position else []
            position = end
    return "".join([*pieces, text[position:]])


class Passwords:
    """Masks the passwords that one gate has met. They stay in memory, and are never stored."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._known: set[str] = set()
        self._by_start: dict[str, tuple[str, ...]] = {}
        self._lock = threading.Lock()
        self.add(values)

    def add(self, values: Iterable[str]) -> list[str]:
        """Learn passwords, also as a message or a URL would spell them. Returns those that are new."""
        with self._lock:
            new = [
                it for it in dict.fromkeys(values) if it.strip() and it not in self._known and MASK not in it
            ]
            self._known.update(new)
            for spelling in {it for value in new for it in _spellings(value) if len(it) >= SHORTEST_PASSWORD}:
                start = spelling[:SHORTEST_PASSWORD]
                self._by_start[start] = (*self._by_start.get(start, ()), spelling)
        return new

    def within(self, text: str) -> list[str]:
        """List the spellings of known passwords that occur in a text, the longest first."""
        starts: Iterable[str]
        if len(self._by_start) > _FEW:
            starts = {text[at : at + SHORTEST_PASSWORD] for at in range(len(text))}
        else:
            starts = list(self._by_start)
        found = (it for start in starts for it in self._by_start.get(start, ()) if it in text)
        return sorted(found, key=len, reverse=True)

    def text(self, text: str) -> str:
        """Hide the known passwords, and whatever has the shape of a credential."""
        if isinstance(text, Translatable):
            return edited(text, self.text)
        if text in self._known:
            return MASK
        pieces = text.split(MASK)  # a password may be a part of the mask
        for password in self.within(text):
            pattern = re.escape(password)
            if len(password) < SHORTEST_IN_A_WORD:
                pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
            pieces = [each for piece in pieces for each in re.split(pattern, piece)]
        return hide_credentials(MASK.join(pieces))

    def data(self, value: Any, keep: Collection[str] = ()) -> Any:
        """Copy JSON-like data with passwords hidden. With `keep`, those keys and all numbers stay."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {name: item if name in keep else self.data(item, keep) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item, keep) for item in value]
        if isinstance(value, int) and not isinstance(value, bool) and not keep:  # a PIN, given as a number
            return MASK if value > 999 and str(value) in self._known else value
        return value


def _spellings(value: str) -> set[str]:
    escaped = (repr(value), json.dumps(value), json.dumps(value, ensure_ascii=False))
    return {value, value.strip(), quote(value, safe="", errors="replace"), *(it[1:-1] for it in escaped)}
