"""Knows the commands of PowerShell and cmd: their other names, which only read, and which ask."""

import ntpath
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from deskhand.i18n import msg
from deskhand.shell import known_programs
from deskhand.shell.bash_syntax import (
    RUNS_INPUT,
    UNREADABLE,
    CommandPart,
    SimpleCommand,
    UnreadableError,
    Word,
)
from deskhand.shell.windows import cmd, powershell

WindowsDialect = Literal["PowerShell", "cmd"]
BashReader = Callable[[str], list[CommandPart]]  # for the code in `bash -c`

# The first is the name that the rest of deskhand knows it by.
_SAME = (
    "rm remove-item ri del erase rd rmdir",
    "mv move-item mi move rename-item rni ren rename",
    "cp copy-item cpi copy",
    "ls get-childitem gci dir",
    "cat get-content gc type",
    "cd set-location sl chdir push-location pushd",
    "pwd get-location gl",
    "echo write-output write",
    "mkdir md",
    "kill stop-process spps",
    "ps get-process gps",
    "sleep start-sleep",
    "start start-process saps",
    "iex invoke-expression",
    "iwr invoke-webrequest",
    "irm invoke-restmethod",
    "sls select-string",
    "where-object ?",
    "foreach-object foreach %",
    "select-object select",
    "powershell pwsh",
)
_NAMES = {name: names.split()[0] for names in _SAME for name in names.split()}
_READERS = re.compile(
    r"ls|cat|cd|pwd|echo|sleep|ps|sls|findstr|whoami|hostname|ver|write-host|out-(string|null)"
    r"|get-(item|date|filehash|command|member)|(test|resolve|split|join)-path|format-(table|list)"
    r"|(where|select|sort|measure|group)-object|convert(to|from)-(json|csv)"
)
_DANGERS = {
    r"reg|regedit|sc|schtasks|netsh|setx|msiexec|set-executionpolicy|\w+-(service|scheduledtask)": msg(
        "changes the system's set-up"
    ),
    r"(initialize-disk|remove-partition|vssadmin|cipher)": msg("changes disks"),
    r"net1?|\w+-local(user|group\w*)|takeown|icacls": msg("changes accounts or rights"),
    r"(set|new)-alias|sal|nal|doskey|wsl": msg("runs programs that no rule can see"),
}
_NOT_A_FILE = re.compile(r"(?i)nul|\$null")
_EVERYTHING = re.compile(r"(?i)([a-z]:|~)?([\\/]+(windows|users|program files[^\\/]*)?)?([\\/]*\*(\.\*)?)?")
_HOME = re.compile(r"(?i)^\$(home|env:userprofile)(?=[\\/]|$)")
_DEEPEST = 5


def usual_name(program: str) -> str:
    """Return a program's name in lower case, without its ending and with an alias resolved."""
    name = re.sub(r"\.(exe|com|cmd|bat|ps1)$", "", program.lower())
    return _NAMES.get(name, name)


def comparable(text: str, *, wide: bool) -> str:
    """Spell a part's text or a rule's pattern so that every way to write one command is the same."""
    quoted, bare, rest = re.findall(r'(?s)^(?:"([^"]*)"|(\S*))(.*)', text)[0]
    program = quoted or bare
    if wide:
        return usual_name(ntpath.basename(program)) + str(rest).lower()
    return usual_name(program.replace("\\", "/")) + str(rest)


def read(
    source: str, dialect: WindowsDialect, read_bash: BashReader, depth: int = 0
) -> Iterator[CommandPart]:
    """Yield a part for each program that the source would run, also inside another shell."""
    folder = ""  # where `cd` has led
    try:
        if depth > _DEEPEST:
            raise UnreadableError
        for simple in (cmd if dialect == "cmd" else powershell).commands(source):
            yield (part := _part(simple, folder))
            if part.words[:1] == ("cd",) and part.paths:
                folder = part.paths[0]
            if part.words:
                yield from _inside(part.words[0], simple.words[1:], dialect, read_bash, depth + 1)
    except (UnreadableError, RecursionError):
        yield CommandPart(source, tuple(source.split()), (), False, UNREADABLE)


def _part(simple: SimpleCommand, folder: str) -> CommandPart:
    written, *args = [word.text for word in simple.words] or [""]
    program = usual_name(ntpath.basename(written))
    writes = [word for word in simple.writes if not _NOT_A_FILE.fullmatch(word.text)]
    operands = [] if program in ("echo", "write-host") else simple.words[1:]
    paths = tuple(dict.fromkeys(_paths([*operands, *simple.reads, *writes], folder)))
    known = not any(word.computed and word.text != "{…}" for word in simple.words) or program == "echo"
    reads = _READERS.fullmatch(program) or (program == "git" and known_programs.only_reads(program, args))
    is_computed = bool(simple.words) and simple.words[0].computed
    words = (f'"{written}"' if " " in written else written, *args)
    is_literal = not (simple.reads or writes or any(word.computed for word in simple.words))
    return CommandPart(
        text=" ".join(words),
        words=(program, *args) if simple.words else (),
        paths=paths,
        reads_only=bool(reads) and known and not writes and not ntpath.dirname(written),
        danger=msg("the program's name is computed: {written}", written=written[:80])
        if is_computed
        else _danger(program, args),
        writes=tuple(_paths(writes, folder)),
        appends=tuple(_paths(writes, folder)),  # these parsers do not tell > from >>
        written=words,
        extensible=is_literal and " " not in written and known_programs.is_extensible((program, *args)),
        computed=tuple(word.text for word in simple.words if word.computed),
        redirected=bool(writes),
    )


def _paths(words: Sequence[Word], folder: str) -> Iterator[str]:
    for word in words:
        text = _HOME.sub("~", re.sub(r"^-[\w-]+[:=]", "", word.text))
        if (word.computed and re.search(r"[$…`]", text)) or re.match(r"-|/\w(:.*)?$|\w+://", text):
            continue
        for name in dict.fromkeys([text, *text.split(",")]):
            # Not a file at all, or one on another machine, which Windows would log on to just to look.
            if 0 < len(name) < 4096 and not re.search(r'[\0-\x1f<>|"]|^[\\/]{2}|^\w\w+:', name):
                yield name if name.startswith("~") else ntpath.join(folder, name)


def _danger(program: str, args: Sequence[str]) -> str | None:
    for names, reason in _DANGERS.items():
        if re.fullmatch(names, program):
            return msg("{program} {danger}", program=program, danger=reason)
    lowered = [arg.lower() for arg in args]
    if program == "start" and "runas" in lowered:
        return msg("it runs a command as administrator")
    if any(re.match(r"\\\\|(hk(lm|cu)|registry:|function|alias|env):", arg) for arg in lowered):
        return msg("it names another machine, a device, the registry or the shell's own settings")
    if program == "rm":
        if wide := next(
            (arg for arg in args if re.match(r"\w:|[~\\/]", arg) and _EVERYTHING.fullmatch(arg)), ""
        ):
            return msg("it would delete all of {wide}", wide=wide)
        args = [arg.replace("\\", "/") for arg in lowered]
    return known_programs.danger(program, args)


def _inside(
    program: str, args: Sequence[Word], dialect: WindowsDialect, read_bash: BashReader, depth: int
) -> Iterator[CommandPart]:
    """Yield the parts of what a shell or a starter is told to run."""
    texts = [arg.text for arg in args]
    if program in ("start", "call"):
        code = " ".join(
            text for text in texts if not re.fullmatch(r"(?i)-(filep|arg|wait|non)\w*|/\w+", text)
        )
        yield from read(code.replace(",", " "), dialect, read_bash, depth)
        return
    flag = {"cmd": r"/[ckr]", "powershell": r"[-/]c\w*", "bash": "-l?c", "sh": "-l?c"}.get(program)
    if not flag and program != "iex":
        return
    start = next((at + 1 for at, text in enumerate(texts) if flag and re.fullmatch(flag, text, re.I)), 0)
    code, is_file = " ".join(texts[start:]), any(re.fullmatch(r"(?i)-f\w*|.*\.(ps1|sh)", t) for t in texts)
    if not code or code == "-" or any(arg.computed for arg in args) or (flag and not start and not is_file):
        yield CommandPart(" ".join([program, *texts]), (program, *texts), (), False, RUNS_INPUT)
    elif program in ("bash", "sh"):
        yield from read_bash(code) if start else ()
    elif start or not flag:
        yield from read(code, "cmd" if program == "cmd" else "PowerShell", read_bash, depth)
