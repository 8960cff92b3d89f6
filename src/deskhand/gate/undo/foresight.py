"""What can be known, before a call runs, about how far undo will cover it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from deskhand.gate.intent import Effect
from deskhand.gate.undo import wording
from deskhand.gate.undo.nodes import is_file, is_sealed, node_at, within
from deskhand.gate.undo.threats import Threats, fits_a_copy
from deskhand.gate.undo.watching import Means, walk
from deskhand.gate.workspace import Workspace

TOO_MANY_FILES = "there are more files than undo can cover, so this could not be undone"

NEVER_COVERED = {
    Effect.DESKTOP: "a desktop action cannot be undone",
    Effect.WEB: "a web request cannot be undone",
}
OUTSIDE_EFFECTS = "undo covers what this does to the workspace's files, and nothing else"

_MAX_LOOKS = 20_000  # warnings are a courtesy, and must not slow a call that nobody is asked about


class Foresight(NamedTuple):
    concerns: tuple[str, ...] = ()  # reasons to ask
    warnings: tuple[str, ...] = ()  # for the person who is asked


def at_risk(threats: Threats, roots: list[str], means: Means, workspace: Workspace) -> Iterator[str]:
    rewritten, removed = [], []
    with suppress(OSError):
        for path in threats.rewritten:
            node = node_at(path) if any(within(path, root) for root in roots) else None
            rewritten += [path] if node and is_file(node) and not fits_a_copy(node) else []
        tops = (top for top in threats.removed | threats.packed if any(within(top, root) for root in roots))
        for path, node in islice((it for top in tops for it in walk(top, means.home, [])), _MAX_LOOKS):
            if is_sealed(node):
                removed += [path] if os.path.isdir(path) and threats.removes(path) else []
            elif not fits_a_copy(node) and (threats.packs(path) or not means.store.can_link(path, roots)):
                removed.append(path)
    if rewritten:
        names = wording.some(rewritten, workspace)
        yield f"too large to copy, so a change in place could not be undone: {names}"
    if removed:
        yield f"undo could not bring back: {wording.some(removed, workspace)}"
