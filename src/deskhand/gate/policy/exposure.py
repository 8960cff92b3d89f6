"""Whether a model has read text that an outsider wrote, and which domains the user named."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from deskhand import text
from deskhand.errors import DeskhandError
from deskhand.gate.policy.reasons import Concern, Request
from deskhand.gate.policy.rules import domain_matches
from deskhand.gate.workspace import Workspace
from deskhand.shell.concerns import NETWORK

MAX_POINTED_FILE_BYTES = 5_000_000

_ADDRESS = re.compile(
    r"://(?:[^\s/@]*+@)?(\[[\da-f:]++\]|[\w.-]++)|(?<![\w.@/-])((?:[a-z\d-]++\.)+[a-z\d]++)", re.I
)
_WORD = re.compile(r'"([^"\n]{1,255})"|\'([^\'\n]{1,255})\'|`([^`\n]{1,255})`|([^\s"\'`,;()]+)')
# These end file names far more often than domains: `report.md` names no site.
_FILE_ENDINGS = (".md", ".py", ".sh", ".zip", ".rs", ".pl", ".ps", ".so", ".cc", ".mov", ".tf", ".pm")


class Exposure:
    """Lasts as long as the model's context does: a task, or a whole chat."""

    def __init__(self, workspace: Workspace, may_read: Callable[[Path], bool]) -> None:
        self.read_untrusted = False
        self._has_task = False
        self._named: set[str] = set()
        self._workspace = workspace
        self._may_read = may_read

    def note_task(self, task: str) -> None:
        """Take the domains from the user's words and the files they name, before a model can edit those."""
        self._has_task = True
        for source in (task, *self._pointed_files(task)):
            for in_url, bare in _ADDRESS.findall(source):
                if in_url or not bare.lower().endswith(_FILE_ENDINGS):
                    self._named.add((in_url or bare).lower().removeprefix("www."))

    def concerns(self, request: Request) -> Iterator[Concern]:
        # With no task there is no model of ours: the caller chose the domain.
        if not (self.read_untrusted and self._has_task):
            return
        domain = request.intent.domain
        if domain and not any(domain_matches(named, domain) for named in self._named):
            reason = f"this run has read untrusted text, and you did not name {domain}"
            yield Concern("untrusted", reason, request.base)
        elif NETWORK in request.intent.concerns:
            for subject in request.whole(reading_parts=False):
                yield Concern(
                    "untrusted", "this run has read untrusted text, and could send data anywhere", subject
                )

    def _pointed_files(self, task: str) -> Iterator[str]:
        for word in {"".join(match).rstrip(".:!?") for match in _WORD.findall(task)}:
            with suppress(OSError, ValueError, DeskhandError):
                path = self._workspace.resolve(word)
                if path.is_file() and path.stat().st_size <= MAX_POINTED_FILE_BYTES and self._may_read(path):
                    yield text.decode(path.read_bytes())
