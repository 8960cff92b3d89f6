"""Programs that run the command given in their arguments."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from deskhand.shell.syntax import Word

SHELLS = frozenset({"bash", "sh", "dash", "zsh", "ksh", "ash"})


@dataclass(frozen=True)
class Wrapper:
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


def split(wrapper: Wrapper, args: Sequence[Word]) -> tuple[Sequence[Word], Sequence[Word]]:
    """A wrapper's own arguments, and the command that it runs."""
    valued, operands, index = wrapper.valued.split(), wrapper.operands, 0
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


def script(program: str, args: Sequence[Word]) -> Word | None:
    """The shell code that a program is handed as text, if any."""
    texts = [arg.text for arg in args]
    if program in ("eval", "watch"):
        code = split(WRAPPERS["watch"], args)[1] if program == "watch" else args[texts[:1] == ["--"] :]
        return Word(" ".join(word.text for word in code), any(word.computed or word.glob for word in code))
    if program == "trap":
        return next((arg for arg in args[:-1] if not arg.text.startswith("-")), None)
    if program == "alias":
        return Word("\n".join(text.partition("=")[2] for text in texts), computed=True)
    if program == "env":
        own = " ".join(word.text for word in split(WRAPPERS["env"], args)[0])
        flag = r"(?:^| )(?:-[iv]*S|--s[\w-]*=?)"
        return (
            Word(re.sub(f".*?{flag}", "env ", " ".join(texts), count=1), True)
            if re.search(flag, own)
            else None
        )
    if program in SHELLS:
        options, rest = split_shell(args)
        return (
            rest[0]
            if rest and any(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word.text) for word in options)
            else None
        )
    if program in ("su", "runuser", "script") or (program == "flock" and "-c" in texts[:4]):
        flags = [index for index, text in enumerate(texts[:-1]) if re.fullmatch(r"-\w*c|--command", text)]
        return args[flags[0] + 1] if flags else None
    return None


def split_shell(args: Sequence[Word]) -> tuple[Sequence[Word], Sequence[Word]]:
    """A shell's options, and its operands."""
    index = 0
    while index < len(args) and args[index].text.startswith(("-", "+")):
        index += 2 if re.fullmatch(r"[-+][a-zA-Z]*[oO]c?|--rcfile|--init-file", args[index].text) else 1
    return args[:index], args[index:]


def find_actions(args: Sequence[Word]) -> Iterator[list[Word]]:
    """The commands in find's -exec and its kin."""
    words = iter(args)
    for word in words:
        if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
            action: list[Word] = []
            for each in words:
                if each.text == ";" or (each.text == "+" and action and action[-1].text == "{}"):
                    break
                action.append(Word(each.text, each.computed or "{}" in each.text, each.glob))
            yield action
