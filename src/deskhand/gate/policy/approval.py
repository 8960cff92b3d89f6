"""Holds the question put to a person, their answer, and the allow rules that a lasting answer stores."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from deskhand.gate.policy.reasons import ApprovalReason, PolicyRequest
from deskhand.gate.policy.rules import EDITS, UNDOABLE, ProgramRule, Rule, spell_path
from deskhand.i18n import msg

MOST_SHOWN = 12  # a question offers no lasting answer that it cannot show whole

# One word more changes what such a command does, so an answer is about the very command that was shown.
_ONLY_AS_WRITTEN = ("danger", "unsandboxed", "irreversible")
_COMMAND_TOOLS = ("execute_command", "start_job", "ui_launch")
_HOW_TO_APPROVE = {
    **dict.fromkeys(("call", "batch", "ui", "flow"), msg("the user can pass --yes")),
    "python": msg("pass approve="),
    "mcp": msg("the user can approve it in a client that has elicitation"),
}
_GROUPS = {EDITS: msg("all file edits"), UNDOABLE: msg("all that can be undone")}
_LIFTS = {
    "mode": "",
    EDITS: msg("to edit files"),
    "outside": msg("outside the workspace"),
    "secret": msg("including secrets"),
    "protected": msg("although that looks like a backup"),
    "deletion": msg("also to delete files that the run did not make and git does not track"),
    "control": msg("although that steers git or deskhand"),
    "danger": msg("although that is dangerous"),
    "network": msg("with the network"),
    "unsandboxed": msg("outside the sandbox"),
    "no-sandbox": msg("where the sandbox is missing or falls short"),
    "untrusted": msg("also after reading untrusted text"),
    "irreversible": msg("also to destroy any file that undo cannot keep"),
}


AnswerKind = Literal["once", "chat", "undoable", "always", "no"]


@dataclass(frozen=True)
class Choice:
    """Holds one answer that a question offers, and the allow rules that it would set."""

    answer: AnswerKind
    rules: tuple[Rule, ...] = ()

    @property
    def allows(self) -> list[str]:
        """Say in plain words what each of the rules allows."""
        return all_in_words(self.rules)

    @property
    def label(self) -> str:
        """Word the choice for a person who has the call before them, so its command is not repeated."""
        several = len({it.command for it in self.rules if not isinstance(it, ProgramRule)}) > 1
        shown = msg("each of these commands") if several else msg("this command")
        phrases = list(dict.fromkeys(in_words(rule, shown) for rule in self.rules))
        # "With the network" says all that the same phrase without it does.
        phrases = [it for it in phrases if not any(other.startswith(f"{it}, ") for other in phrases)]
        phrases = [msg("{allowed},", allowed=it) if ", " in it else it for it in phrases] or [""]
        what = reduce(lambda first, more: msg("{allowed} and {more}", allowed=first, more=more), phrases)
        return {
            "once": msg("Yes, this once"),
            "chat": msg("Allow {what} for this chat", what=what),
            "undoable": msg("Allow all that can be undone, for this chat"),
            "always": msg("Always allow {what} in this workspace", what=what),
            "no": msg('No. You can add what to do instead: "no, use the other folder"'),
        }[self.answer]


@dataclass(frozen=True)
class Question:
    """Holds what an approver is shown before a call runs."""

    tool: str
    args: dict[str, Any]
    reasons: tuple[str, ...]
    preview: str  # the real thing: a diff, the whole command, the files that will go
    standing: tuple[Rule, ...] = ()  # the narrowest rules that would let such a call run unasked
    offers: tuple[Choice, ...] = ()  # the answers that outlast the call
    causes: tuple[str, ...] = ()  # the kinds of its reasons, as a rule's `only` names them

    @property
    def choices(self) -> tuple[Choice, ...]:
        """Return every answer that can be given, in the order to show them."""
        return (Choice("once"), *self.offers, Choice("no"))

    @property
    def allows(self) -> list[str]:
        """Say in plain words what the answers "chat" and "always" allow, or else the `standing` rules."""
        offered = [rule for it in self.offers if it.answer != "undoable" for rule in it.rules]
        return all_in_words(offered or self.standing)


@dataclass(frozen=True)
class Answer:
    """Holds an approver's decision: one of the question's choices."""

    choice: AnswerKind
    reason: str = ""  # goes to the model with a refusal

    @classmethod
    def of(cls, given: object) -> "Answer":
        """Read what an approver returned. Only a clear yes counts as one."""
        return given if isinstance(given, Answer) else cls("once" if given is True else "no")


Approver = Callable[[Question], Answer | bool]


def how_to_approve(entry_point: str) -> str:
    """Say how a call could get its approval, for a way in where nobody could be asked."""
    return _HOW_TO_APPROVE.get(entry_point, msg("the user can approve it at a terminal"))


def narrowest(reasons: list[ApprovalReason], request: PolicyRequest) -> tuple[Rule, ...]:
    """Make the rules that lift these reasons to ask, and as little else as can be said in a line."""
    extensible = {part.text for part in request.parts if part.extensible}
    extensible -= {part.text for part in request.parts if not part.extensible}
    by_first_words = all(
        it.subject.command in extensible and not it.subject.path and it.kind not in _ONLY_AS_WRITTEN
        for it in reasons
    )
    return tuple(dict.fromkeys(_grant(reason, by_first_words) for reason in reasons))


def _grant(reason: ApprovalReason, by_first_words: bool) -> Rule:
    """Make the allow rule that lifts one reason to ask."""
    subject = reason.subject
    # Leave to edit or delete one file is meant for the others too; the rest is tied to its subject.
    path = None if reason.kind in ("mode", "deletion") else subject.path
    command = " ".join(subject.words) if by_first_words else subject.line
    given = {"tool": subject.tool, "command": command, "domain": subject.domain, "app": subject.app}
    values = {name: value.strip() for name, value in given.items() if value is not None}
    if path:
        values["path"] = spell_path(path.as_posix())
    is_folder = path and os.path.isdir(path) and not os.path.islink(path)
    is_whole_folder = is_folder and values.keys() == {"tool", "path"}
    exact = not (by_first_words or is_whole_folder or values.keys() == {"tool"})
    if not exact:
        values = {name: (escape_path if name == "path" else glob.escape)(it) for name, it in values.items()}
    return Rule.model_construct(None, action="allow", only=reason.kind, exact=exact or None, **values)


def escape_path(path: str) -> str:
    """Make the glob that fits this path and no other."""
    return glob.escape(path).replace("{", "[{]")


def can_be_stored(rule: Rule) -> bool:
    """Tell whether a rule would be read back as it is. An empty name or a broken character would not be."""
    try:
        return Rule.parse(str(rule).encode().decode()) == rule
    except ValueError:
        return False


def as_command(rule: Rule, workspace: Path) -> str:
    """Write the `policy allow` command that stores what the answer "always" would."""
    from deskhand.shell import dialects

    values = rule.model_dump(exclude_none=True, exclude={"action", "exact"})
    flags = [f"--{name}={value}" for name, value in values.items()]
    flags += ["--exact"] if rule.exact else []
    return dialects.join(["deskhand", "policy", "allow", *flags, f"--workspace={spell_path(str(workspace))}"])


def all_in_words(rules: Iterable[Rule]) -> list[str]:
    """Word each of the rules, and leave out wordings that repeat."""
    return list(dict.fromkeys(map(in_words, rules)))


def in_words(rule: Rule, shown: str = "") -> str:
    """Say all that an allow rule lets run unasked. `shown` stands for a command that the reader can see."""
    if (
        rule.model_dump(exclude_none=True, exclude={"action", "workspace"}).keys() == {"only"}
        and rule.only in _GROUPS
    ):
        return _GROUPS[rule.only]
    if isinstance(rule, ProgramRule):
        output = rule.path and msg("also with output to {path}", path=rule.path)
        return _with_conditions(msg("`{command}` commands", command=rule.command), output, _lifted(rule))

    def show(pattern: str) -> str:
        return pattern if rule.exact else re.sub(r"\[([*?[{])\]", r"\1", pattern)  # undoes `escape_path`

    tool = show(rule.tool or "")
    if rule.command:
        what = _command_in_words(show(rule.command), shown, exact=bool(rule.exact))
        what = what if tool in ("", "execute_command") else msg("{what} through {tool}", what=what, tool=tool)
    else:
        what = msg("every {tool}", tool=tool) if tool else msg("every tool")
        what = msg("{what} whatever the command", what=what) if tool in _COMMAND_TOOLS else what
    if rule.path:
        path = show(rule.path)
        what = (
            msg("{what} on {path}", what=what, path=path)
            if rule.exact
            else msg("{what} on {path} and everything in it", what=what, path=path)
        )
    if rule.suffix:
        what = msg("{what} on files that end in {suffix}", what=what, suffix=rule.suffix)
    if rule.domain:
        what = (
            msg("{what} to {domain}", what=what, domain=rule.domain)
            if rule.exact
            else msg("{what} to {domain} and its subdomains", what=what, domain=rule.domain)
        )
    if rule.app:
        what = msg("{what} for the program {app}", what=what, app=show(rule.app))
    elif tool.startswith("ui_") and not rule.command:
        what = msg("{what} in any program", what=what)
    return _with_conditions(what, _lifted(rule))


def _with_conditions(what: str, *conditions: str | None) -> str:
    for condition in filter(None, conditions):
        what = msg("{allowed}, {condition}", allowed=what, condition=condition)
    return what


def _command_in_words(command: str, shown: str, *, exact: bool) -> str:
    if shown:
        return (
            msg("exactly this command") if exact else msg("{shown} (also with more arguments)", shown=shown)
        )
    return (
        msg("exactly the command `{command}`", command=command)
        if exact
        else msg("commands that start with `{command}`", command=command)
    )


def _lifted(rule: Rule) -> str:
    """Word the reason to ask that a rule's `only` names."""
    if rule.only is None:
        return msg("for any reason to ask")
    if rule.ask_rule:  # An ask rule beats any allow rule in the file.
        return msg("although {ask_rule} asks (for this chat only)", ask_rule=rule.ask_rule)
    return _LIFTS.get(rule.only, msg("although {only}", only=rule.only))


def excess(rule: Rule) -> str | None:
    """Say what a rule allows by accident, if it has the form in which earlier releases stored too much.

    A stored answer always has both `tool` and `only`, which tells it from most rules written by hand.
    """
    from deskhand.shell import known_programs

    if rule.action != "allow" or not (rule.tool and rule.only) or rule.exact:
        return None
    if rule.tool in _COMMAND_TOOLS and not (rule.command or rule.app):
        return msg("allows every command")
    if rule.command and known_programs.runs_any_code(*rule.command.split()):
        return msg("allows whatever `{command}` is given to run", command=rule.command)
    if rule.domain and re.search(r"[*?]", rule.domain):
        return msg("allows every domain that fits {domain}", domain=rule.domain)
    return None
