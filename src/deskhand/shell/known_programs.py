"""Knows particular programs: which only read, which always ask, and which run another command."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from deskhand.i18n import msg
from deskhand.shell.bash_syntax import Word

# Their arguments are text, never files.
PRINTERS = frozenset({"echo", "printf", "true", "false", ":", "sleep", "seq", "tr", "basename", "dirname"})

# No flag or operand makes one of these write or run anything.
_READERS = re.compile(
    r"echo|true|false|:|sleep|seq|tr|basename|dirname|pwd|cd|exit|ls|cat|tac|head|tail|wc|nl|cut|paste|join"
    r"|comm|cmp|diff|[ef]?grep|stat|du|df|readlink|realpath|which|type|whoami|id|groups|uname|nproc|uptime"
    r"|free|rev|fold|fmt|column|expand|od|hexdump|strings|base64|cksum|(md5|sha\d+|b2)sum|jq|expr"
)

# These only read unless an argument matches. A long option may be abbreviated, and short ones bundled.
_READERS_UNLESS = {
    "find": r"-(delete|exec|ok|fprint|fls|files0)",
    "sort": r"-[^-]*[oT]|--(o|co|t|files0)",
    "rg": r"-[^-]*z|--(pre|hostname-bin|search-zip)",
    "tree": r"-[^-]*[oR]",
    "file": r"-[^-]*[Cf]|--(co|files)",
    "date": r"-[^-I]*s|--s|\d",
    "printf": r"-v",
    "test": r"-v|.*[\[`]",
    "command": r"$^",  # as `command -v`; otherwise it is a wrapper
}

_GIT_READS = re.compile(
    r"status|log|diff|show|blame|grep|shortlog|describe|rev-parse|rev-list|ls-files|ls-tree|cat-file|merge-base"
)
_GIT_LISTS = re.compile(
    r"(branch|tag|remote)( (-[arvl]+|--(all|list|remotes|verbose|show-current)))*|(stash|worktree) list"
    r"|config( --(global|local))? (-l|--list|(--get )?\w[\w.-]*\.[\w-]+)"
)
_GIT_WRITING_FLAG = re.compile(r"--(ou|op|ext|textc|filters)|-[^-]*O")
_GIT_CONFIGURES = re.compile(
    r"config(?!.* (--global|--system|--file|-f))|remote (add|remove|rm|rename|set-url|set-branches)"
    r"|submodule (add|init|update.* --init)"
)
_GIT_SETS_A_BRANCH = re.compile(
    r"(push|branch).* (-u|--set-upstream)|branch.* -[mM] |(checkout|switch|branch).* (-t|--track)\b"
    r"|(checkout -[bB]|switch -[cC])(?!.* --no-track) \S+ (origin|upstream)/"
)
_SED_ADDRESS = r"(\d+|\$|/[^/\\]*/)"
_SED_PRINTS = re.compile(rf"(({_SED_ADDRESS}(,{_SED_ADDRESS})?)?([pdq]|s/[^/\\\[]*/[^/\\]*/[gIp]*)(;|$))+")

_DANGERS = {
    r"sudo|sudoedit|su|doas|pkexec|run0|runas|runuser": msg("runs a command as another user"),
    r"dd|shred|wipefs|blkdiscard": msg("can overwrite a disk or a file beyond recovery"),
    r"mkfs(\..*)?|mke2fs|mkswap|mkdosfs|newfs(_.*)?|format(-volume)?|clear-disk": msg("formats a disk"),
    r"[cs]?[fg]disk|parted|diskpart|diskutil|cryptsetup|(lv|vg|pv)remove|u?mount|swapoff": msg(
        "changes disks"
    ),
    r"shutdown|reboot|halt|poweroff|(tel)?init|kexec|(stop|restart)-computer": msg("stops the machine"),
    r"(ch)?passwd|(user|group)(add|del|mod)|visudo": msg("changes accounts"),
    r"insmod|rmmod|modprobe|ip6?tables|nft|ufw|bcdedit|grub-install|crontab": msg(
        "changes the system's set-up"
    ),
}
_INTERPRETERS = re.compile(
    r"(python|pypy|perl|ruby|php|lua|tclsh|guile)[\d.]*w?|py|node(js)?|deno|bun|luajit|r|rscript|julia|osascript"
    r"|(ba|da|z|k|a|fi|t?c)?sh|powershell|pwsh|cmd|source|\.|java|sqlite3|psql|mysql"
)
# Each runs the command that follows it.
_LAUNCHERS = re.compile(
    r"env|xargs|eval|exec|command|nohup|nice|time(out)?|watch|busybox|sudo|doas|su|ssh|start|call|npx|uvx|bunx"
    r"|(uv|poetry|pipenv|pipx|pdm|hatch|conda|docker|podman|flatpak) run|(npm|pnpm|yarn|bundle) (exec|dlx)"
)
# With a further argument these destroy another file, reach another host or run other code.
_TAKE_MORE_TARGETS = re.compile(
    r"rm|rmdir|unlink|mv|cp|ln|tee|truncate|ch(mod|own|grp)|install|find|sed|[gm]?awk|tar|kill|pkill|killall"
    r"|curl|wget|iwr|irm|ssh|scp|sftp|rsync|nc|ncat|socat|export|declare"
)
_POWER_VERBS = {"poweroff", "reboot", "halt", "kexec", "suspend", "hibernate", "rescue", "emergency"}
_EVERYTHING = re.compile(r"(/+|~|/(home|usr|etc|var|boot|bin|lib|root|Users))(/?\*)?")

SHELLS = frozenset({"bash", "sh", "dash", "zsh", "ksh", "ash"})


def only_reads(program: str, args: Sequence[str]) -> bool:
    """Tell whether a program with these arguments is known to write nothing and run nothing else."""
    if program in _READERS_UNLESS:
        return not any(re.match(_READERS_UNLESS[program], arg, re.S) for arg in args)
    operands = [arg for arg in args if arg == "-" or not arg.startswith("-")]
    match program:
        case "git":
            verb, *rest = git_verb(args) or [""]
            known = _GIT_READS.fullmatch(verb) or _GIT_LISTS.fullmatch(" ".join([verb, *rest]))
            return bool(known) and not any(map(_GIT_WRITING_FLAG.match, rest))
        case "sed":
            plain = all(re.fullmatch(r"-[nEr]+", arg) for arg in args if arg not in operands)
            return plain and bool(operands) and bool(_SED_PRINTS.fullmatch(operands[0]))
        case "uniq" | "xxd":  # a second operand is written to
            return len(operands) <= 1 and "--" not in args
    return takes_any_argument(program)


def takes_any_argument(program: str) -> bool:
    """Tell whether a program only reads, whatever its arguments turn out to be."""
    return bool(_READERS.fullmatch(program))


def danger(program: str, args: Sequence[str]) -> str | None:
    """Return why a program with these arguments always asks, or None if it does not."""
    name = plain_name(program)
    for names, reason in _DANGERS.items():
        if re.fullmatch(names, name):
            return msg("{program} {danger}", program=program, danger=reason)
    if name in ("systemctl", "loginctl") and _POWER_VERBS.intersection(args):
        return msg("{program} stops the machine", program=program)
    targets = [posixpath.normpath(arg) for arg in args if not arg.startswith("-")]
    wide = next(filter(_EVERYTHING.fullmatch, targets), "")
    if wide and name in ("rm", "chmod", "chown", "chgrp"):
        return msg("{program} is aimed at all of {wide}", program=program, wide=wide)
    if name == "rm" and any(posixpath.basename(target) == ".git" for target in targets):
        return msg("it deletes a git history")
    return None


def runs_any_code(program: str, *args: str) -> bool:
    """Tell whether these first words leave open what will run, as `python`, `bash -c` and `uv run` do."""
    name = plain_name(program)
    if _INTERPRETERS.fullmatch(name):
        names_a_script = args and not args[0].startswith(("-", "/dev/"))
        return not (names_a_script or (args[:1] == ("-m",) and args[1:]))
    return bool(_LAUNCHERS.fullmatch(" ".join([name, *(arg for arg in args if not arg.startswith("-"))])))


def is_extensible(words: Sequence[str]) -> bool:
    """Tell whether a command is still much the same with more words after it, as `pytest -q` is."""
    if len(words) < 2 or not all(re.fullmatch(r"\S+", word) for word in words):
        return False
    return not (runs_any_code(*words) or _TAKE_MORE_TARGETS.fullmatch(plain_name(words[0])))


def is_interpreter(program: str) -> bool:
    """Tell whether a program runs the script or the code that it is given."""
    return bool(_INTERPRETERS.fullmatch(plain_name(program)))


def plain_name(program: str) -> str:
    """Return a program's name in lower case, without its folder or Windows' suffix."""
    return re.sub(r"\.(exe|com)$", "", posixpath.basename(program).lower())


def file_arguments(program: str, args: Sequence[str]) -> list[str]:
    """Return the arguments, or their ends, that may name files."""
    if program in PRINTERS:
        return []
    operands = [arg for arg in args if not arg.startswith("-")]
    has_script = re.fullmatch(r"[ef]?grep|rg|sed|[gm]?awk|jq", program)
    if has_script and not any(re.match(r"-[^-]*[ef]|--(reg|f|exp)", arg) for arg in args):
        operands = operands[1:]
    attached = [found[1] for arg in args if (found := re.match(r"(?:-*[\w-]+=@?|@|-\w(?=[/~.]))(.+)", arg))]
    return operands + attached


def sets_git_branch(program: str, args: Sequence[str]) -> bool:
    """Tell whether a command is one of git's that write a branch's settings to the repository's config."""
    return program == "git" and bool(_GIT_SETS_A_BRANCH.match(" ".join(git_verb(args))))


def changes_git_config(program: str, args: Sequence[str]) -> bool:
    """Tell whether a command is one of git's that write other settings to the repository's config."""
    return program == "git" and bool(_GIT_CONFIGURES.match(" ".join(git_verb(args))))


def git_verb(args: Sequence[str]) -> list[str]:
    """Return the arguments from the subcommand on, if only harmless options come before it."""
    rest = list(args)
    while rest[:1] in (["--no-pager"], ["-P"], ["-C"]):
        rest = rest[2 if rest[0] == "-C" else 1 :]
    return rest


@dataclass(frozen=True)
class Wrapper:
    """Describes the arguments of a program, such as `env`, that runs the command after them."""

    valued: str = ""  # the options that take a value
    operands: int = 0  # how many come before the command
    inert: bool = False  # without options, it changes nothing of what the command reads or writes


WRAPPERS = {
    "builtin": Wrapper(inert=True),
    "busybox": Wrapper(),
    "chrt": Wrapper(operands=1),
    "command": Wrapper(inert=True),
    "coproc": Wrapper(),
    "doas": Wrapper("-u -C"),
    "env": Wrapper("-u -C -a --unset --chdir --argv0", inert=True),
    "exec": Wrapper("-a"),
    "flock": Wrapper("-w -E --timeout --wait --conflict-exit-code", operands=1),
    "ionice": Wrapper("-c -n --class --classdata"),
    "nice": Wrapper("-n --adjustment", inert=True),
    "nohup": Wrapper(),
    "pkexec": Wrapper("--user"),
    "setsid": Wrapper(),
    "stdbuf": Wrapper("-i -o -e --input --output --error"),
    "strace": Wrapper("-e -o -p -s"),
    "sudo": Wrapper("-u -g -C -D -h -p -R -T -U --user --group --chdir"),
    "taskset": Wrapper(operands=1),
    "time": Wrapper("-f -o --format --output", inert=True),
    "timeout": Wrapper("-k -s --kill-after --signal", operands=1, inert=True),
    "watch": Wrapper("-n --interval"),
    "xargs": Wrapper(
        "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var"
    ),
}


def split_wrapper(wrapper: Wrapper, args: Sequence[Word]) -> tuple[Sequence[Word], Sequence[Word]]:
    """Return a wrapper's own arguments, and the command that it runs."""
    valued = wrapper.valued.split()
    operands = wrapper.operands
    index = 0
    while index < len(args):
        text = args[index].text
        if text.startswith("-"):
            index += _takes_value(text, valued)
        elif operands:
            operands -= 1
        elif not re.match(r"\w+=", text):
            break
        index += 1
    return args[:index], args[index:]


def _takes_value(option: str, valued: list[str]) -> bool:
    if option.startswith("--"):
        return option != "--" and any(name.startswith(option) for name in valued)
    first = next((index for index, letter in enumerate(option) if f"-{letter}" in valued), None)
    return first == len(option) - 1


def inline_script(program: str, args: Sequence[Word]) -> Word | None:
    """Return the shell code that a program is handed as text, if any."""
    texts = [arg.text for arg in args]
    if program in ("eval", "watch"):
        code = (
            split_wrapper(WRAPPERS["watch"], args)[1] if program == "watch" else args[texts[:1] == ["--"] :]
        )
        return Word(" ".join(word.text for word in code), any(word.computed or word.glob for word in code))
    if program == "trap":
        return next((arg for arg in args[:-1] if not arg.text.startswith("-")), None)
    if program == "alias":
        return Word("\n".join(text.partition("=")[2] for text in texts), computed=True)
    if program == "env":
        own = " ".join(word.text for word in split_wrapper(WRAPPERS["env"], args)[0])
        flag = r"(?:^| )(?:-[iv]*S|--s[\w-]*=?)"
        line = " ".join(texts)
        return Word(re.sub(f".*?{flag}", "env ", line, count=1), True) if re.search(flag, own) else None
    if program in SHELLS:
        options, rest = split_shell(args)
        takes_code = any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word.text) for word in options)
        return rest[0] if rest and takes_code else None
    if program in ("su", "runuser", "script") or (program == "flock" and "-c" in texts[:4]):
        return next(
            (code for flag, code in pairwise(args) if re.fullmatch(r"-\w*c|--command", flag.text)), None
        )
    return None


def split_shell(args: Sequence[Word]) -> tuple[Sequence[Word], Sequence[Word]]:
    """Return a shell's options, and its operands."""
    index = 0
    while index < len(args) and args[index].text.startswith(("-", "+")):
        index += 2 if re.fullmatch(r"[-+][a-zA-Z]*[oO]c?|--rcfile|--init-file", args[index].text) else 1
    return args[:index], args[index:]


def find_actions(args: Sequence[Word]) -> Iterator[list[Word]]:
    """Yield the commands in find's -exec and its kin."""
    words = iter(args)
    for word in words:
        if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            action: list[Word] = []
            for each in words:
                if each.text == ";" or (each.text == "+" and action and action[-1].text == "{}"):
                    break
                action.append(Word(each.text, each.computed or "{}" in each.text, each.glob))
            yield action
