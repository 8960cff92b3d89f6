"""Describes what a call means to do. Policy, approval and undo see only this."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from deskhand.i18n import msg


class Effect(StrEnum):
    """Names the kind of thing that a call does."""

    READ = "read"  # looks at files, windows or system facts
    WRITE = "write"  # changes the paths that it names, and no others
    COMMAND = "command"  # runs a shell command, which may change any file in the workspace
    EXTERNAL = "external"  # runs someone else's code, which may do the same
    DESKTOP = "desktop"  # acts on a window or uses the clipboard
    WEB = "web"  # sends a request
    OTHER = "other"  # changes something that is not a file, or only calls other tools


class Access(StrEnum):
    """Names what a call does to one path."""

    INSPECT = "inspect"  # names, sizes and times only
    READ = "read"
    CREATE = "create"  # fails if the path exists
    WRITE = "write"  # may replace what is there
    MOVE = "move"  # takes it from here, to a path that the call creates
    DELETE = "delete"

    @property
    def changes(self) -> bool:
        """Tell whether this access alters the file system."""
        return self not in (Access.INSPECT, Access.READ)

    @property
    def follows_link(self) -> bool:
        """Tell whether a link at the end of the path stands for its target, rather than for itself."""
        return self in (Access.INSPECT, Access.READ, Access.WRITE)


@dataclass(frozen=True)
class PathUse:
    """Pairs a path with what the call does to it."""

    path: Path  # absolute, links resolved
    access: Access
    keeps_secret: bool = False  # if it is a secret file, the call neither reveals nor rewrites it


@dataclass(frozen=True)
class NamedReason:
    """A reason to ask that a rule's `only` names by a short word. Other reasons go by their sentence."""

    kind: str
    text: str


NETWORK = NamedReason("network", msg("it uses the network"))
UNSANDBOXED = NamedReason("unsandboxed", msg("it runs outside the sandbox"))
NO_SANDBOX = NamedReason("no-sandbox", msg("there is no sandbox here (see `deskhand doctor`)"))

AskReasons = tuple[str | NamedReason, ...]


@dataclass(frozen=True)
class Intent:
    """States a call's effect, and the paths, command, domain and program that it touches.

    `effect` and `paths` default to what the tool's decorator and signature declare.
    """

    effect: Effect | None = None
    paths: tuple[PathUse, ...] | None = None
    command: str | None = None
    domain: str | None = None
    domain_is_configured: bool = False  # the user named it in `config.toml`, so no page chose it
    app: str | None = None
    ask_reasons: AskReasons = ()  # reasons to ask even in auto mode, such as "it kills a process"
    # Reasons to ask that name their files, such as "film.mkv cannot be kept". No earlier yes covers them.
    losses: tuple[str, ...] = ()
    confined: bool = False  # the command runs in the sandbox, where undo pauses it before each change
    may_only_look: bool = False  # the tool can first try the command where it can change nothing
    appends: bool = False  # it only adds to the files that it writes, so it cannot overwrite a change
    edits: bool = False  # it works on what the files hold now, so it keeps a change that it has not seen
    undoes_client: bool = False  # it takes back what an MCP client did, and touches no git repository
    excerpts: bool = False  # it shows only some lines of the files that it reads
    warnings: tuple[str, ...] = ()  # no reason to ask, but shown if someone is asked
    preview: Callable[[], str] | None = None  # made only if someone is asked

    @property
    def uses(self) -> tuple[PathUse, ...]:
        """Return the paths, or an empty tuple if none are stated."""
        return self.paths or ()

    def real_places(self) -> list[str]:
        """Return where the paths lead at this moment."""
        paths = dict.fromkeys(use.path if use.access.follows_link else use.path.parent for use in self.uses)
        return list(map(os.path.realpath, paths))
