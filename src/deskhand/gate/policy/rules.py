"""Reads, matches and stores the rules of `policy.toml`."""

import json
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from glob import escape
from pathlib import Path
from typing import Annotated, Literal
from unicodedata import normalize

from pydantic import BeforeValidator, StringConstraints, ValidationInfo, field_validator

from deskhand import text
from deskhand.config import Settings
from deskhand.errors import Code, DeskhandError
from deskhand.files.globs import PathMatcher, compile_path_glob, expand_braces
from deskhand.i18n import joined, msg
from deskhand.validation import read_settings

_LABEL = re.compile(r"(?P<name>.*?) \(action = ")  # as `Rule.label` writes it
_ANY_TOP_NAME = re.compile(r"/*(\*\*/+)*\*+(/+\*\*)*/*")  # A glob such as `/*` stands for `/` too.
# The reasons to ask that have a name. Any other goes by its whole sentence.
_REASONS = (
    *("outside", "secret", "protected", "deletion", "control", "danger", "unnamed"),
    *("network", "unsandboxed", "no-sandbox", "untrusted", "irreversible", "mode", "edits"),
)
# Each stands for a group of reasons. Only the first can be stored.
EDITS = "edits"  # what `ask` mode asks about a change to ordinary files in the workspace
UNDOABLE = "undoable"  # that, a deletion there, and what `ask` mode asks about a sandboxed command

Action = Literal["allow", "ask", "deny"]
Pattern = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]


@dataclass(frozen=True)
class Subject:
    """Holds one thing that a call touches. A call with several paths or commands has several."""

    tool: str
    path: Path | None = None
    command: str | None = None
    domain: str | None = None
    app: str | None = None
    words: tuple[str, ...] = ()  # those of `command`, as an allow rule sees them
    line: str | None = None  # the whole command line that `command` is a part of
    program: tuple[str, ...] = ()  # that of `command` with its subcommand, if an answer may cover those
    output: str | None = None  # the file that the program's output goes to, as the workspace shows it


class Rule(Settings):
    """Allows, asks about or denies the subjects that fit all of its patterns."""

    action: Annotated[Action, BeforeValidator(lambda action: str(action).strip().lower())]
    tool: Pattern | None = None
    path: Pattern | None = None
    suffix: Pattern | None = None
    command: Pattern | None = None
    domain: Pattern | None = None
    app: Pattern | None = None
    workspace: Pattern | None = None  # the rule holds only there
    only: Pattern | None = None  # an allow lifts only this one reason to ask
    exact: bool | None = None  # an allow's values are plain text, and each must be the whole value

    @classmethod
    def parse(cls, written: str) -> "Rule":
        """Read a rule back from `str(rule)`."""
        return cls.model_validate(tomllib.loads(f"rule = {{{written}}}")["rule"])

    @field_validator("exact", "only")
    @classmethod
    def _is_an_allow(cls, value: object, given: ValidationInfo) -> object:
        if value and given.data.get("action") != "allow":
            raise ValueError(msg("only an allow rule can have it"))
        return value

    @field_validator("only")
    @classmethod
    def _names_a_reason(cls, only: str | None) -> str | None:
        if only and " " not in only and only not in _REASONS:
            raise ValueError(msg("must be one of {reasons}", reasons=joined(", ", _REASONS)))
        return only

    def matches(self, subject: Subject, root: Path) -> bool:
        """Tell whether a subject fits the rule. Relative paths in the rule start at `root`."""
        if self.exact:
            return self._matches_exactly(subject, root)
        wide = self.action != "allow"  # when in doubt, a restriction applies and a permission does not
        path, command, domain, app = subject.path, subject.command, subject.domain, subject.app
        # What restricts commands also restricts those that run in the background.
        tools = [subject.tool.lower(), *(["execute_command"] if wide and command is not None else [])]
        return bool(
            (not self.tool or any(fnmatchcase(tool, self.tool.lower()) for tool in tools))
            and (not (self.path or self.suffix) or (path and self.path_test(root)(path.as_posix())))
            and (not self.command or (_restricts if wide else _allows)(self.command, subject))
            and (not self.domain or (domain and domain_matches(self.domain, domain)))
            and (not self.app or (app and fnmatchcase(app.lower(), self.app.lower())))
        )

    def _matches_exactly(self, subject: Subject, root: Path) -> bool:
        path = subject.path
        return bool(
            (not self.tool or self.tool == subject.tool)
            and (not self.path or root / os.path.expanduser(self.path) == path)
            and (not self.suffix or (path and path.name.endswith(self.suffix)))
            and (not self.command or self.command == (subject.line or "").strip())
            and (not self.domain or _host(self.domain) == _host(subject.domain or ""))
            and (not self.app or self.app.lower() == (subject.app or "").strip().lower())
        )

    def path_test(self, root: Path) -> PathMatcher:
        """Return a test of whether an absolute path, written with `/`, fits both `path` and `suffix`."""
        matchers = [
            _path_matcher(glob, root, self.action != "allow") for glob in expand_braces(self.path or "")
        ]
        ending = "." + normalize("NFC", self.suffix).lstrip("*.").lower() if self.suffix else ""

        def test(path: str) -> bool:
            if ending and not normalize("NFC", path).lower().endswith(ending):
                return False
            return not matchers or any(matches(path) for matches in matchers)

        return test

    def place(self, root: Path) -> Path | None:
        """Return the existing file or folder that `path` names whole, if it names one."""
        if self.exact or not self.path:
            return None
        base, rest = _split_glob(self.path, root)
        return base if rest in ("", "*", "**", "**/*") and base.exists() else None

    def label(self, name: str) -> str:
        """Return how the audit, and the `only` of an answer to an ask rule, refer to this rule."""
        return f"{name} ({self})"

    @property
    def ask_rule(self) -> str | None:
        """Return the name of the ask rule that this one lifts, if `only` holds such a rule's label."""
        found = _LABEL.match(self.only or "")
        return found["name"] if found else None

    def __str__(self) -> str:
        return ", ".join(self.toml_lines())

    def toml_lines(self) -> list[str]:
        """Return a `name = value` line for each field that is set."""
        fields = self.model_dump(exclude_none=True)
        lines = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in fields.items())
        return [line.replace("\x7f", "\\u007f") for line in lines]  # JSON leaves it bare, and TOML refuses it


class ProgramRule(Rule):
    """Allows, for one chat, the shell commands whose program and subcommand are `command`.

    Unlike a stored rule, it does not match a command that would run other code, or whose output goes to any
    file but `path`.
    """

    def matches(self, subject: Subject, root: Path) -> bool:
        """Tell whether a subject's program and subcommand start with the rule's words."""
        words = tuple((self.command or "").split(" "))
        return subject.program[: len(words)] == words and subject.output in (None, self.path)

    def __str__(self) -> str:
        return f"{self.command} commands{f' > {self.path}' if self.path else ''}, for {self.only}"


class _PolicyFile(Settings):
    """Holds the content of a policy file."""

    version: Literal[1] = 1
    rule: tuple[Rule, ...] = ()


@dataclass
class RuleFile:
    """Gives a file's rules for one workspace, and reads them again whenever the file changes."""

    path: Path
    root: Path
    actions: tuple[Action, ...]  # rules with any other are ignored
    _loaded: tuple[object, dict[str, Rule]] = field(default_factory=lambda: (None, {}))

    def rules(self) -> dict[str, Rule]:
        """Return the rules, each under a label that tells a person where it is."""
        try:
            status = os.stat(self.path)
        except FileNotFoundError:
            return {}
        stamp = (status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
        if stamp != self._loaded[0]:
            numbered = enumerate(read(self.path), 1)
            labelled = {
                rule.label(msg("{name} rule {n}", name=self.path.name, n=n)): rule
                for n, rule in numbered
                if self._holds(rule)
            }
            self._loaded = (stamp, labelled)
        return self._loaded[1]

    def _holds(self, rule: Rule) -> bool:
        here = not rule.workspace or Path(os.path.expanduser(rule.workspace)).resolve() == self.root
        return here and rule.action in self.actions


def read(path: Path) -> tuple[Rule, ...]:
    """Read the rules of a file, for every workspace."""
    return read_settings(path, _PolicyFile).rule


def spell_path(path: str) -> str:
    """Write a path for a rule. Values are stripped, so a name that ends in a space is closed with a `/`."""
    return path if path == path.rstrip() else f"{path}/"


def append(path: Path, rules: Iterable[Rule]) -> None:
    """Add the rules that the file lacks, leaving its comments and order as they are."""
    from deskhand.files.write import write_atomically

    present = read(path)
    content = text.decode(path.read_bytes()).replace("\r\n", "\n") if path.exists() else "version = 1"
    blocks = [
        "\n".join(["[[rule]]", *rule.toml_lines()]) for rule in dict.fromkeys(rules) if rule not in present
    ]
    content = "\n\n".join([content.rstrip(), *blocks]) + "\n"
    try:
        tomllib.loads(content)
        data = content.encode()
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        message = msg("the rule cannot be added to {path}: {error}", path=path, error=error)
        raise DeskhandError(
            Code.INVALID_ARGS, message, msg("write each rule there as a [[rule]] table")
        ) from None
    write_atomically(path.resolve(), data)


def domain_matches(pattern: str, domain: str) -> bool:
    """Tell whether a domain is the pattern's, or a subdomain. A scheme, port or path is ignored."""
    pattern, domain = _host(pattern), _host(domain)
    return fnmatchcase(domain, pattern) or fnmatchcase(domain, f"*.{pattern}")


def _host(address: str) -> str:
    host = address.lower().rpartition("://")[2].partition("/")[0]
    host = host[1:].partition("]")[0] if host.startswith("[") else re.sub(r"^([^:]*):\d+$", r"\1", host)
    labels = host.rstrip(".").split(".")
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode() for label in labels
    )


def _restricts(pattern: str, subject: Subject) -> bool:
    """Match a command loosely: `git push` fits with more words, options before `push` or any git."""
    from deskhand.shell.command_parts import comparable

    if not subject.command:
        return False
    pattern, command = comparable(pattern, wide=True), comparable(subject.command, wide=True)
    forms = [command, " ".join(subject.words), *_without_leading_options(command)]
    return any(fnmatchcase(form, pattern) or fnmatchcase(form, f"{pattern} *") for form in forms)


def _allows(pattern: str, subject: Subject) -> bool:
    """Match a command strictly: `git push` fits whole words at the start, and not `./git push`."""
    from deskhand.shell.command_parts import comparable

    if not (subject.command and subject.words):
        return False
    program, *args = subject.words
    pattern, names = comparable(pattern, wide=False), {program}
    # Where PATH has no program of that name, the bare name can only mean this one.
    name = os.path.basename(program)
    if name != program and sys.platform != "win32" and shutil.which(name) in (None, program):
        names.add(name)
    has_wildcard = "*" in pattern.replace("[*]", "")
    counts = [len(args)] if has_wildcard else range(pattern.count(" ") + 1)
    starts = (comparable(" ".join([name, *args[:count]]), wide=False) for name in names for count in counts)
    return any(
        fnmatchcase(it, pattern) or (has_wildcard and fnmatchcase(it, f"{pattern} *")) for it in starts
    )


def _without_leading_options(command: str) -> Iterator[str]:
    # Whether an option takes the next word as its value cannot be known, so each reading is given.
    program, *words = command.split(" ", 100)
    for index, word in enumerate(words):
        if not word.startswith("-") and not (index and words[index - 1].startswith("-")):
            return
        yield " ".join([program, *words[index + 1 :]])


def _split_glob(pattern: str, root: Path) -> tuple[Path, str]:
    """Return the real folder that a glob starts in, and the rest of the glob."""
    with_tilde = re.sub(r"^(\$HOME|\$\{HOME\}|%USERPROFILE%)(?=[/\\]|$)", "~", pattern)
    parts = Path(os.path.expanduser(with_tilde)).parts
    literal = next((n for n, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
    return Path(os.path.realpath(root.joinpath(*parts[:literal]))), "/".join(parts[literal:])


@lru_cache(maxsize=4096)
def _path_matcher(pattern: str, root: Path, wide: bool) -> PathMatcher:
    """Compile a rule's path, with its braces expanded. A folder stands for all that it holds.

    A bare name matches at any depth: anywhere in a restriction, and in an allow rule only below the
    workspace, and only if it has a wildcard.
    """
    base, rest = _split_glob(pattern, root)
    globs = [f"{escape(base.as_posix())}/{rest}"]
    is_bare = pattern.startswith("**/") or "/" not in pattern.rstrip("/")
    if is_bare and wide:
        globs.append(f"**/{pattern}")
    elif is_bare and rest and root != root.parent:  # Below a root lies everything.
        globs.append(f"{escape(root.as_posix())}/**/{pattern}")
    ignore_case = wide or sys.platform != "linux"
    as_written = compile_path_glob(*globs, ignore_case=ignore_case, with_contents=True)
    fits_top = any(map(_ANY_TOP_NAME.fullmatch, globs))
    if not ignore_case:
        return lambda path: as_written(path) or (fits_top and path == "/")
    folded = compile_path_glob(*map(_fold_turkish_i, globs), ignore_case=True, with_contents=True)

    def matches(path: str) -> bool:
        if path.isascii():
            return folded(path) or (fits_top and path == "/")
        return as_written(path) or folded(_fold_turkish_i(path))

    return matches


def _fold_turkish_i(name: str) -> str:
    """Spell İ and ı as i. Unicode's case folding keeps them apart, yet `SIRLAR` is `sırlar` in capitals."""
    return re.sub("[İı]", "i", normalize("NFC", name))
