"""Splits a command line as the policy sees it: into one part for each program that it would run."""

import posixpath
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import dropwhile

from deskhand.i18n import msg
from deskhand.shell import bash_syntax, dialects, environment, known_programs
from deskhand.shell.bash_syntax import RUNS_INPUT, UNREADABLE, CommandPart, SimpleCommand, Subshell, Word
from deskhand.shell.dialects import MAX_COMMAND_BYTES

_DEEPEST = 20
# After `!`, `time` and `coproc` the grammar takes a compound command's reserved words for programs.
_BEFORE_A_COMMAND = re.compile(r"\{[{\s]*|!|if|then|elif|else|while|until|do")
_SYSTEM_FOLDERS = ("", "/bin", "/usr/bin")
# By convention no program reads a lower-case variable, proxies aside.
_INERT_VARIABLE = re.compile(r"LC_\w+|LANG|TZ|NO_COLOR|COLUMNS|[a-z][a-z\d_]*")
_STREAM = re.compile(r"/dev/(null|zero|u?random|std(in|out|err)|fd/\d+)")
_DISK = re.compile(r"/dev/([shv]d[a-z]|xvd|nvme|mmcblk|r?disk|mapper/|md\d|dm-)")
_FORK_BOMB = re.compile(r"(?<![^\s;&|])([\w:.]{1,40})\s*\(\)\s*\{\s*\1\s*\|\s*\1\s*&")


def parts(command: str) -> list[CommandPart]:
    """Return the parts of a command, as this system's shell would read it."""
    return parts_in(command, dialects.current())


@lru_cache(maxsize=32)
def parts_in(command: str, dialect: dialects.Dialect) -> list[CommandPart]:
    """Return the parts of a command in one dialect. Text that cannot be parsed gives a dangerous part."""
    if dialect != "bash" and len(command) <= MAX_COMMAND_BYTES:
        from deskhand.shell.windows.parts import read

        return list(read(command, dialect, lambda code: parts_in(code, "bash")))
    reader = _BashReader()
    try:
        if len(command) > MAX_COMMAND_BYTES:
            raise bash_syntax.UnreadableError
        reader.script(command, plain=True, depth=0)
    except (bash_syntax.UnreadableError, RecursionError):
        reader.parts.append(CommandPart(command, tuple(command.split()), (), False, UNREADABLE))
    if _FORK_BOMB.search(command):
        reader.parts.append(CommandPart("", (), (), False, msg("it starts processes without end")))
    return reader.parts


def comparable(text: str, *, wide: bool) -> str:
    """Spell a part's text or a rule's pattern as the two are matched. A restriction is `wide`."""
    if sys.platform != "win32":
        return text
    from deskhand.shell.windows import parts

    return parts.comparable(text, wide=wide)


def only_reads(command: str) -> bool:
    """Tell whether every program that the command runs is known only to read."""
    return all(part.reads_only for part in parts(command))


def runs_its_input(command: str) -> bool:
    """Tell whether the command starts a shell that runs whatever is sent to it."""
    return any(part.danger == RUNS_INPUT for part in parts(command))


class _BashReader:
    """Collects the parts of a bash script.

    In its methods, `plain` says that nothing around a command changes what it reads or writes.
    """

    def __init__(self) -> None:
        self.parts: list[CommandPart] = []
        self._folders = [""]  # where `cd` has led, for each open subshell

    def script(self, source: str, plain: bool, depth: int) -> None:
        """Add the parts of a piece of bash, which lies `depth` wrappers or shells deep."""
        for item in bash_syntax.commands(source):
            if item is Subshell.ENTER:
                self._folders.append(self._folders[-1])
            elif item is Subshell.LEAVE:
                self._folders.pop()
            else:
                self._simple(item, plain, depth)

    def _simple(self, simple: SimpleCommand, plain: bool, depth: int) -> None:
        start = len(self.parts)
        self._read(simple, plain, depth)
        if any(map(environment.steers_programs, simple.assigned)):
            self.parts[start:] = [_steered(it, simple.assignments) for it in self.parts[start:]]
        elif simple.words and simple.words[0].text.endswith("xargs"):  # it adds words of its own
            self.parts[start:] = [replace(it, extensible=False) for it in self.parts[start:]]

    def _read(self, simple: SimpleCommand, plain: bool, depth: int) -> None:
        if depth > _DEEPEST:
            raise bash_syntax.UnreadableError
        plain = plain and all(map(_INERT_VARIABLE.fullmatch, simple.assigned))
        if not simple.words:
            self._add_redirections(simple, plain)
            return
        first, *args = simple.words
        if _BEFORE_A_COMMAND.fullmatch(first.text):
            command = dropwhile(lambda word: re.match(r"\w+=", word.text), args)
            self._simple(replace(simple, words=tuple(command)), False, depth + 1)
            return
        if first.text in ("case", "function"):
            raise bash_syntax.UnreadableError
        if first.computed or first.glob:
            self._add(simple, False, msg("the program's name is computed: {text}", text=first.text[:80]))
            return
        folder, program = posixpath.split(first.text)
        plain = plain and folder in _SYSTEM_FOLDERS
        code = known_programs.inline_script(program, args)
        if code is None and program in known_programs.SHELLS and _reads_input(args):
            if simple.input is None:
                self._add(simple, False, RUNS_INPUT)
                return
            code = Word(simple.input, computed=True)
        if code is not None:
            self._run_text(simple, program, code, plain, depth)
        elif not self._unwrap(simple, program, plain, depth):
            self._run_program(simple, program, plain, depth)

    def _run_text(self, simple: SimpleCommand, program: str, code: Word, plain: bool, depth: int) -> None:
        options = [word.text for word in simple.words[1:] if word is not code]
        if _stays_a_part(simple, program):
            self._add(simple, False)
        else:
            self._add_redirections(simple, True)
        plain = plain and not code.computed and (program == "eval" or options == ["-c"])
        self._folders.append(self._folders[-1])
        self.script(code.text, plain, depth + 1)
        self._folders.pop(-2 if program == "eval" else -1)

    def _unwrap(self, simple: SimpleCommand, program: str, plain: bool, depth: int) -> bool:
        """Add the command inside a wrapper such as `env`. Returns False if the program wraps none."""
        wrapper = known_programs.WRAPPERS.get(program)
        if wrapper is None:
            return False
        own, inner = known_programs.split_wrapper(wrapper, simple.words[1:])
        if not inner or (program == "command" and any(word.text in ("-v", "-V") for word in own)):
            return False
        if _stays_a_part(simple, program):
            self._add(simple, False)
        if program == "xargs":
            inner = _with_placeholders(own, inner)
        assignments = tuple(word.text for word in own if "=" in word.text)
        assigned = tuple(it.partition("=")[0] for it in assignments)
        plain = (
            plain and wrapper.inert and not any(word.computed or word.text.startswith("-") for word in own)
        )
        wrapped = replace(simple, words=tuple(inner), assigned=assigned, assignments=assignments)
        self._simple(wrapped, plain, depth + 1)
        return True

    def _run_program(self, simple: SimpleCommand, program: str, plain: bool, depth: int) -> None:
        args = simple.words[1:]
        texts = [arg.text for arg in args]
        # A pattern may match a file named like a flag, and a computed word may be any flag or path.
        open_ended = any(arg.glob and not re.match(r"[\w./~]", arg.text) for arg in args)
        if program in ("uniq", "xxd", "test"):
            open_ended = any(arg.glob for arg in args)
        known = not any(arg.computed for arg in args)
        if known_programs.takes_any_argument(program):
            open_ended, known = False, known or program in known_programs.PRINTERS
        operands = [text for text in texts if not re.fullmatch(r"-[LPe-]", text)]
        if program in ("cd", "pushd") and operands in ([], ["-"]):
            simple, operands = replace(simple, reads=(*simple.reads, Word("~"))), ["~"]
        self._add(simple, plain and known and not open_ended and known_programs.only_reads(program, texts))
        if program in ("cd", "pushd") and known:
            self._folders[-1] = self._locate(operands[0])
        if program == "find":
            for action in known_programs.find_actions(args):
                self._simple(SimpleCommand(tuple(action)), False, depth + 1)

    def _add_redirections(self, simple: SimpleCommand, plain: bool) -> None:
        if not plain or simple.reads or simple.writes:
            self._add(replace(simple, words=()), plain)

    def _add(self, simple: SimpleCommand, reads_only: bool, danger: str | None = None) -> None:
        program, *args = [word.text for word in simple.words] or [""]
        program = program if danger else posixpath.basename(program)
        words = (program, *args) if simple.words else ()
        writes = [word for word in simple.writes if not _STREAM.fullmatch(word.text)]
        unknown = {word.text for word in simple.words if word.computed}
        named = [name for name in known_programs.file_arguments(program, args) if _is_path(name, unknown)]
        named += [word.text for word in (*simple.reads, *writes) if not word.computed and _is_path(word.text)]
        # Had a `cd` failed, `..` would lead somewhere else.
        climbs = self._folders[-1] and any(".." in name.split("/") for name in named)
        if disk := next((word.text for word in writes if _DISK.match(word.text)), None):
            danger = msg("it writes to the disk {disk}", disk=disk)
        written = words
        if words and posixpath.dirname(simple.words[0].text) not in _SYSTEM_FOLDERS:
            written = (simple.words[0].text, *args)
        is_fed = simple.piped or simple.reads or simple.input is not None
        reads_unknown = any(word.computed for word in simple.reads)
        is_literal = not any(word.computed or word.glob for word in simple.words)
        self.parts.append(
            CommandPart(
                text=" ".join(words),
                words=words,
                paths=tuple(dict.fromkeys(map(self._locate, named))),
                reads_only=reads_only and not (writes or climbs or reads_unknown),
                danger=danger or known_programs.danger(program, args),
                writes=tuple(self._locate(w.text) for w in writes if not w.computed and _is_path(w.text)),
                appends=tuple(self._locate(word.text) for word in simple.appends),
                written=written,
                extensible=is_literal and not (is_fed or writes) and known_programs.is_extensible(written),
                computed=tuple(word.text for word in simple.words if word.computed or word.glob),
                redirected=bool(writes),
                writes_are_known=all(map(self._is_known_place, writes)),
            )
        )

    def _is_known_place(self, target: Word) -> bool:
        """Tell whether a redirection's target is certain. A `cd` before it may fail, or never run."""
        follows_cd = self._folders[-1] and not target.text.startswith("/")
        return _is_path(target.text) and not (target.computed or target.glob or follows_cd)

    def _locate(self, name: str) -> str:
        return name if name.startswith("~") else posixpath.join(self._folders[-1], name)


def _steered(part: CommandPart, assignments: tuple[str, ...]) -> CommandPart:
    """Mark a part as run after a variable such as PATH, so that no allow for its program alone fits it."""
    return replace(
        part,
        written=(),
        extensible=False,
        assignments=(*assignments, *part.assignments),
        after_assignments=(part.written or part.after_assignments) if assignments else (),
    )


def _stays_a_part(simple: SimpleCommand, program: str) -> bool:
    """Tell whether a wrapper matters in itself: sudo does, and so does a workspace's own `./env`."""
    return (
        bool(known_programs.danger(program, ()))
        or posixpath.dirname(simple.words[0].text) not in _SYSTEM_FOLDERS
    )


def _reads_input(args: Sequence[Word]) -> bool:
    options, operands = known_programs.split_shell(args)
    if any(word.text in ("--version", "--help") for word in options):
        return False
    from_stream = operands and (operands[0].text.startswith("<(") or _STREAM.fullmatch(operands[0].text))
    return not operands or bool(from_stream) or any(re.fullmatch(r"-\w*s\w*", word.text) for word in options)


def _with_placeholders(options: Sequence[Word], command: Sequence[Word]) -> list[Word]:
    """Return the command of xargs, with the words that it fills in marked as computed."""
    found = re.search(r"(?:-I ?|-i|--replace=?)(\S*)", " ".join(word.text for word in options))
    mark = (found[1] or "{}") if found else "\0"
    return [replace(word, computed=word.computed or mark in word.text) for word in command]


def _is_path(name: str, computed: set[str] | None = None) -> bool:
    if not 0 < len(name) < 4096 or re.search(r"\0|^\w+://", name) or _STREAM.fullmatch(name):
        return False
    return not any(word.endswith(name) for word in computed or ())
