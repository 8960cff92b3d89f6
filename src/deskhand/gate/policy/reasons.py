"""Finds the built-in reasons to ask before a call, among them a possible prompt injection."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from deskhand import text
from deskhand.errors import DeskhandError
from deskhand.files import entries
from deskhand.gate.intent import (
    NETWORK,
    Access,
    Effect,
    Intent,
    NamedReason,
    PathUse,
)
from deskhand.gate.policy import sensitive
from deskhand.gate.policy.rules import EDITS, UNDOABLE, Rule, Subject, domain_matches
from deskhand.gate.workspace import Workspace, is_file_or_folder
from deskhand.home import home as own_home
from deskhand.i18n import msg

if TYPE_CHECKING:
    from deskhand.shell.bash_syntax import CommandPart

_PRINT_FILES = ("cat", "tac", "nl", "head", "tail", "sed", "jq")
_PRINT_MATCHES = ("grep", "egrep", "fgrep", "rg", "sls", "findstr")
_SHELL_TOOLS = ("execute_command", "start_job")


MAX_POINTED_FILE_BYTES = 5_000_000

_ADDRESS = re.compile(
    r"://(?:[^\s/@]*+@)?(\[[\da-f:]++\]|[\w.-]++)|(?<![\w.@/-])((?:[a-z\d-]++\.)+[a-z\d]++)", re.I
)
_MARKED_UNTRUSTED = re.compile(r"<untrusted-data>.*?(?:</untrusted-data>|\Z)", re.S)
_WORD = re.compile(r'"([^"\n]{1,255})"|\'([^\'\n]{1,255})\'|`([^`\n]{1,255})`|([^\s"\'`,;()]+)')
_PLAIN_PATH = re.compile(r"[\w./+@-]+")
# These end file names far more often than domains: `report.md` names no site.
_FILE_ENDINGS = (".md", ".py", ".sh", ".zip", ".rs", ".pl", ".ps", ".so", ".cc", ".mov", ".tf", ".pm")


@dataclass(frozen=True)
class ApprovalReason:
    """Holds one reason why a call needs approval."""

    kind: str  # what a rule's `only` names
    text: str  # as a person reads it
    subject: Subject  # an allow rule must match this to lift it
    groups: tuple[str, ...] = ()  # the wider names by which a rule's `only` can lift it

    def is_lifted_by(self, rule: Rule, root: Path) -> bool:
        """Tell whether an allow rule does away with this reason."""
        # A broad allow rule is not meant for sudo, for leaving the sandbox, or for losing a file for good.
        if self.kind in ("unsandboxed", "irreversible"):
            named = bool(rule.only)
        else:
            named = self.kind != "danger" or bool(rule.command)
        applies = rule.action == "allow" and rule.only in (None, self.kind, *self.groups)
        return named and applies and rule.matches(self.subject, root)


class PolicyRequest:
    """Takes a call apart into the subjects that rules match."""

    def __init__(self, tool: str, intent: Intent, workspace: Workspace) -> None:
        self.intent = intent
        self.workspace = workspace
        self.base = Subject(tool, domain=intent.domain, app=intent.app, line=intent.command)
        self.parts: list[CommandPart] = []
        if intent.command is not None:
            from deskhand.shell.command_parts import parts

            self.parts = parts(intent.command)

    def on(self, path: Path) -> Subject:
        """Return the subject for one path that the call touches."""
        return replace(self.base, path=path)

    def running(self, part: "CommandPart") -> Subject:
        """Return the subject for one program that the command runs."""
        from deskhand.shell.subcommands import name_of

        subject = replace(self.base, command=part.text, words=part.written)
        program = name_of(part) if self.base.tool in _SHELL_TOOLS else ()
        outputs = {path for word in part.writes if not self._is_scratch(path := self._start.locate(word))}
        if not outputs:
            return replace(subject, program=program)
        output = self.workspace.show(min(outputs))
        if len(outputs) > 1 or not _PLAIN_PATH.fullmatch(output) or not self.workspace.holds(min(outputs)):
            return subject
        return replace(subject, program=program, output=output)

    def _is_scratch(self, path: Path) -> bool:
        """Tell whether a command that writes to the path makes a file in the sandbox's own /tmp."""
        is_in_tmp = path.parent == Path("/tmp") and not self.workspace.holds(path)
        return self.intent.confined and is_in_tmp and not os.path.lexists(path)

    @cached_property
    def named_in_command(self) -> list[Subject]:
        """Return a subject for each word of the command that may be a path."""
        return [
            replace(running, path=self._start.locate(word))
            for part, running in zip(self.parts, map(self.running, self.parts), strict=True)
            for word in part.paths
            if "\0" not in word
        ]

    def overwritten_by_command(self) -> dict[Path, Subject]:
        """Return the existing files that the command's text shows it writing to."""
        return {
            path: replace(self.running(part), path=path)
            for part in self.parts
            for word in _written_by(part)
            if os.path.isfile(path := self._start.locate(word))
        }

    def written_by_command(self) -> list[Path]:
        """List the paths, new ones too, that the command's text shows it writing to."""
        return [self._start.locate(word) for part in self.parts for word in _written_by(part)]

    def replaced_by_command(self) -> list[Path]:
        """List the paths whose whole content the command's text shows it replacing."""
        return [
            self._start.locate(word)
            for part in self.parts
            for word in _written_by(part)
            if word not in part.appends and not _keeps_content(part, word)
        ]

    def shown_by_command(self) -> Iterator[tuple[Path, bool]]:
        """Give each file that the command prints, and whether it prints more than the lines that match."""
        for part in self.parts:
            program = part.words[0] if part.words and part.reads_only else ""
            if program in _PRINT_FILES or program in _PRINT_MATCHES:
                yield from ((self._start.locate(word), program in _PRINT_FILES) for word in part.paths)

    @cached_property
    def _start(self) -> Workspace:
        """Return the folder that the command starts in."""
        folders = (use.path for use in self.intent.uses if os.path.isdir(use.path))
        return Workspace(next(folders, self.workspace.root))

    def subjects(self) -> Iterator[Subject]:
        """Yield every subject, down to the files in a folder that is moved or deleted."""
        yield self.base
        yield from map(self.running, self.parts)
        yield from self.named_in_command
        for use in self.intent.uses:
            yield self.on(use.path)
            if use.access in (Access.MOVE, Access.DELETE):
                yield from map(self.on, leaves(use.path))

    def whole(self, *, reading_parts: bool = True) -> list[Subject]:
        """Return the subjects that must all be allowed to lift a reason about the call as a whole."""
        parts = [part for part in self.parts if reading_parts or not part.reads_only] or self.parts
        uses = [use for use in self.intent.uses if use.access.changes] or self.intent.uses
        if parts:
            return list(map(self.running, parts))
        return [self.on(use.path) for use in uses] or [self.base]


def of_strict_modes(request: PolicyRequest, *, reading_is_free: bool) -> Iterator[ApprovalReason]:
    """Yield the reasons to ask about what `auto` runs unasked and the stricter modes do not."""
    for subject in request.named_in_command:
        if subject.path and not request.workspace.holds(subject.path) and is_file_or_folder(subject.path):
            yield ApprovalReason(
                "outside", msg("{path} is outside the workspace", path=subject.path), subject
            )
    only_reads = request.parts and all(part.reads_only for part in request.parts)
    if request.intent.effect == Effect.READ or (reading_is_free and only_reads):
        return
    tool = request.base.tool
    reason = {
        Effect.WRITE: msg("{tool} changes files", tool=tool),
        Effect.COMMAND: msg("{tool} runs a command that may make changes", tool=tool),
        Effect.DESKTOP: msg("{tool} acts on the desktop", tool=tool),
        Effect.WEB: msg("{tool} uses the network", tool=tool),
    }.get(request.intent.effect or Effect.OTHER, msg("{tool} may make changes", tool=tool))
    for subject in request.whole(reading_parts=False):
        yield ApprovalReason("mode", reason, subject)


def of_any_mode(
    request: PolicyRequest, is_secret: Callable[[Path], bool], created: Callable[[Path], bool]
) -> Iterator[ApprovalReason]:
    """Yield the reasons to ask that hold even in `auto`, such as a secret file or a dangerous command."""
    yield from _stated_by_tool(request)
    for part in request.parts:
        if part.danger:
            yield ApprovalReason("danger", part.danger, request.running(part))
    for subject in request.named_in_command:
        if subject.path and os.path.lexists(subject.path) and is_secret(subject.path):
            yield _about_file("secret", subject.path, request, subject)
    overwritten = request.overwritten_by_command()
    for path in sorted(protected(overwritten, request.workspace) if overwritten else ()):
        if not created(path):
            yield _about_file("protected", path, request, overwritten[path])
    for use in request.intent.uses:
        for kind in _of_place(use, request.workspace, is_secret):
            yield _about_file(kind, use.path, request, request.on(use.path))
        if use.access in (Access.WRITE, Access.DELETE) and os.path.lexists(use.path):
            yield from _of_loss(request, use, is_secret, created)


def is_plain_file_change(request: PolicyRequest, home: Path) -> bool:
    """Tell whether a call does no more than change ordinary files in the workspace, or undo such a change.

    The memory in deskhand's home and a client's settings are not ordinary, as undo cannot take back what
    they cause. A file that undo cannot keep comes to light later, as a reason of its own.
    """
    intent, workspace = request.intent, request.workspace
    changed = [use.path for use in intent.uses if use.access.changes]
    if not (changed and (intent.effect == Effect.WRITE or intent.undoes_client)):
        return False
    return all(
        workspace.holds(path)
        and not path.is_relative_to(home)
        and not sensitive.configures_clients(Path(workspace.show(path)))
        for path in changed
    )


def with_groups(found: list[ApprovalReason], request: PolicyRequest, home: Path) -> list[ApprovalReason]:
    """Mark the reasons that leave to edit files, or to do all that can be undone, does away with."""
    groups: dict[str, tuple[str, ...]] = {}
    if found and is_plain_file_change(request, home):
        groups = {"mode": (EDITS, UNDOABLE), "deletion": (UNDOABLE,)}
    elif request.intent.confined and not (request.intent.ask_reasons or _changes_client_settings(request)):
        groups = {"mode": (UNDOABLE,)}
    return [replace(it, groups=groups[it.kind]) if it.kind in groups else it for it in found]


def _changes_client_settings(request: PolicyRequest) -> bool:
    """Tell whether a command's text shows it writing an MCP client's settings, which act before any undo."""
    shown = (Path(request.workspace.show(path)) for path in request.written_by_command())
    return any(map(sensitive.configures_clients, shown))


def _stated_by_tool(request: PolicyRequest) -> Iterator[ApprovalReason]:
    for reason in request.intent.ask_reasons:
        named = reason if isinstance(reason, NamedReason) else NamedReason(reason, reason)
        for subject in request.whole(reading_parts=reason != NETWORK):
            yield ApprovalReason(named.kind, named.text, subject)
    for loss in request.intent.losses:
        for subject in request.whole(reading_parts=False):
            yield ApprovalReason("irreversible", loss, subject)


def protected(paths: Iterable[Path], workspace: Workspace) -> set[Path]:
    """Return those of the files that look kept on purpose, and that git could not bring back."""
    relative = {path: Path(workspace.show(path) if workspace.holds(path) else path.name) for path in paths}
    return sensitive.untracked(path for path, name in relative.items() if sensitive.has_protected_name(name))


def leaves(path: Path) -> list[Path]:
    """Return the files and links at or under a path. A folder that has none stands for itself."""
    if entries.is_link(path) or not os.path.isdir(path):
        return [path]
    return [Path(folder, name) for folder, _, files in entries.walk(path) for name in files] or [path]


def _written_by(part: "CommandPart") -> Iterator[str]:
    """Yield the paths that a program's redirections or arguments show it writing to."""
    yield from part.writes
    program, *args = part.words or ("",)
    targets = {"tee": args, "truncate": args, "cp": args[-1:], "mv": args[-1:]}.get(program, [])
    if program == "sed" and any(re.match(r"-[Ernsuz]*i|--in-place", arg) for arg in args):
        targets = args
    for path in part.paths:
        if f"/{path}".endswith(tuple(f"/{it}" for it in targets)):
            yield path
            if program in ("cp", "mv"):  # into a folder
                yield from (f"{path}/{os.path.basename(source)}" for source in args[:-1])


def _keeps_content(part: "CommandPart", path: str) -> bool:
    """Tell whether a program that writes to the path edits it, adds to it or will not replace it."""
    if path in part.writes:
        return False
    program, *args = part.words
    flag = r"-[a-z]*a|--append" if program == "tee" else r"-[a-zA-Z]*n|--no-clobber"
    return program == "sed" or any(re.match(flag, arg) for arg in args)


def _about_file(kind: str, path: Path, request: PolicyRequest, subject: Subject) -> ApprovalReason:
    """Word a reason to ask that comes of what a file is, or where it lies."""
    if (
        kind == "outside"
        and path.is_relative_to(memory := (own_home() / "memory").resolve())
        and path != memory
    ):
        note = path.relative_to(memory).as_posix()
        reason = msg("{note} is in deskhand's memory, which later tasks in every folder can read", note=note)
        return ApprovalReason(kind, reason, subject)
    name = request.workspace.show(path)
    sentences = {
        "outside": msg("{path} is outside the workspace", path=name),
        "secret": msg("{path} is a secret file", path=name),
        "control": msg("{path} decides what git runs or what deskhand allows", path=name),
        "protected": msg("{path} looks like a backup or an archive", path=name),
        "deletion": msg("{path} was not made by this run, and git does not track it", path=name),
    }
    return ApprovalReason(kind, sentences[kind], subject)


def _of_place(use: PathUse, workspace: Workspace, is_secret: Callable[[Path], bool]) -> Iterator[str]:
    """Yield the kind of each reason to ask that comes of where a path lies."""
    if not workspace.holds(use.path):
        yield "outside"
    if use.access != Access.INSPECT and not use.keeps_secret and is_secret(use.path):
        yield "secret"
    if use.access.changes and sensitive.steers_programs(Path(workspace.show(use.path))):
        yield "control"


def _of_loss(
    request: PolicyRequest, use: PathUse, is_secret: Callable[[Path], bool], created: Callable[[Path], bool]
) -> Iterator[ApprovalReason]:
    """Yield a reason to ask for each valuable file that the call would replace or delete."""
    deleting = use.access == Access.DELETE
    files = leaves(use.path) if deleting else [use.path]
    losses = [("protected", protected(files, request.workspace))]
    if deleting:
        losses += [
            ("secret", set(filter(is_secret, files))),
            ("deletion", sensitive.untracked(files)),
        ]
    for kind, paths in losses:
        for path in sorted(paths):
            if not created(path):
                yield _about_file(kind, path, request, request.on(path))


@dataclass
class Exposure:
    """Guards against prompt injection: after untrusted text, a domain that the user did not name asks.

    It lasts as long as the model's context does: a task, or a whole chat.
    """

    workspace: Workspace
    may_read: Callable[[Path], bool]
    read_untrusted: bool = False
    _has_task: bool = False
    _named: set[str] = field(default_factory=set)  # the domains that the user gave

    def note_task(self, task: str) -> None:
        """Take the domains from the user's words and the files they name, before a model can edit those."""
        self._has_task = True
        # A prompt of another MCP server is a task too, and what it embeds is not the user's words.
        task, marked = _MARKED_UNTRUSTED.subn(" ", task)
        self.read_untrusted |= bool(marked)
        for source in (task, *self._pointed_files(task)):
            for in_url, bare in _ADDRESS.findall(source):
                if in_url or not bare.lower().endswith(_FILE_ENDINGS):
                    self._named.add((in_url or bare).lower().removeprefix("www."))

    def reasons_to_ask(self, request: PolicyRequest) -> Iterator[ApprovalReason]:
        """Yield a reason for a call that could send data where untrusted text told it to."""
        # With no task there is no model of ours: the caller chose the domain.
        if not (self.read_untrusted and self._has_task):
            return
        domain = None if request.intent.domain_is_configured else request.intent.domain
        if domain and not any(domain_matches(named, domain) for named in self._named):
            reason = msg("this run has read untrusted text, and you did not name {domain}", domain=domain)
            yield ApprovalReason("untrusted", reason, request.base)
        elif NETWORK in request.intent.ask_reasons:
            for subject in request.whole(reading_parts=False):
                yield ApprovalReason(
                    "untrusted",
                    msg("this run has read untrusted text, and could send data anywhere"),
                    subject,
                )

    def _pointed_files(self, task: str) -> Iterator[str]:
        for word in {"".join(match).rstrip(".:!?") for match in _WORD.findall(task)}:
            with suppress(OSError, ValueError, DeskhandError):
                path = self.workspace.resolve(word)
                if path.is_file() and path.stat().st_size <= MAX_POINTED_FILE_BYTES and self.may_read(path):
                    yield text.decode(path.read_bytes())
