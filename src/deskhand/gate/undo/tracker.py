"""Follows a sandboxed command from call to call: what was at each path before, and what it left there.

The command is paused before each change, so only the files that it touches are kept. Linux only.
"""

import errno
import fcntl
import os
import signal
import stat
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from deskhand.gate.undo.changes import (
    Change,
    FileInfo,
    Observer,
    OpenedFolders,
    describe,
    differs,
    is_file,
    is_folder,
)
from deskhand.gate.undo.store import StagingArea, Store
from deskhand.gate.undo.tracker_consent import Consent, GitHistoryGuard
from deskhand.gate.undo.tracker_originals import TRACKER_LOG_VERSION, KeptOriginals, TrackerLog
from deskhand.home import LOCATION_PREFIX
from deskhand.shell.syscalls import RENAME_EXCHANGE, RENAME_NOREPLACE, FileCall, Operation

# mypy: disable-error-code="attr-defined"
# Only Linux loads this module, but the code for every system names its types.

_SETTLED_AT_ONCE = 20  # then the listener looks for calls again


class ChangeTracker:
    """Handles a command's paused calls, and is the change detector of its step.

    A path is *active* from a call that names it until that call is over and nobody has the file open for
    writing. Then it is *settled*: what is there is the command's work, and any later change is not.
    """

    def __init__(self, store: Store, name: str, roots: list[str], home: str, consent: Consent) -> None:
        self.consent = consent
        self.lock = threading.RLock()
        self.own: set[str] = set()  # the identities of files that a job made, and that are logged already
        self.has_deleted = False
        self.moved_out: dict[str, str] = {}  # by covered path, where the command meant to move it
        self._may_have_closed_folders = False
        self._name = name
        self._home = home
        self._roots: tuple[str, ...] = ()
        self.add_roots(roots)
        self._log = TrackerLog(store.folder / name)
        self._originals = KeptOriginals(store, StagingArea(store, name, roots), self._log, consent.may_lose)
        self._before: dict[str, FileInfo | None] = {}
        self._git_guard = GitHistoryGuard(consent, lambda: self._before)
        self._settled: dict[str, FileInfo | None] = {}
        self._active: dict[str, None] = {}  # an ordered set
        self._still_open: dict[str, FileInfo] = {}  # the active files that were open, as last seen
        self._to_check: list[str] = []  # taken from the end, where the user's own files are put
        self._settled_names: dict[int, list[str]] = {}  # by inode, for files with several hard links
        self._hard_links: dict[tuple[int, int], list[str]] | None = None

    def add_roots(self, folders: Collection[str]) -> None:
        """Track changes in these folders too."""
        self._roots += tuple(os.path.join(folder, "") for folder in folders)

    def resume(self) -> None:
        """Read back the tracker log of a step that was killed."""
        self._may_have_closed_folders = True
        for key, info in self._log.read():
            if key.startswith("/"):
                self._before[key] = info
            elif info:
                self._originals.copied[key] = info

    def before(self, call: FileCall) -> int:
        """Keep all that a paused call may destroy. Returns 0, or the error number to fail the call with."""
        operation, path, destination, *_ = call
        is_covered = self._is_covered(path)
        if destination and is_covered != self._is_covered(destination):
            if is_covered and operation is Operation.RENAME:
                self.moved_out[path] = destination
            return errno.EXDEV  # as between volumes, so that the program copies the file instead
        if not is_covered:
            return 0
        with self.lock:
            try:
                return 0 if self._prepare_for(call, operation, path) else errno.EPERM
            except PermissionError as error:
                if error.errno != errno.EACCES or error.filename not in (path, destination):
                    raise
                return errno.EACCES  # its folder is closed, to the command as well

    def idle(self, unfinished: Collection[FileCall]) -> bool:
        """Settle a few active paths while no call waits. Returns True if there are more to check."""
        with self.lock:
            busy = {path for call in unfinished for path in (call.path, call.destination) if path}
            busy |= set(map(os.path.dirname, busy))
            below = tuple(
                f"{path}/"
                for it in unfinished
                if it.operation is Operation.RENAME
                for path in (it.path, it.destination)
            )
            self._to_check = self._to_check or list(reversed(self._active))
            observe = Observer()
            for path in self._to_check[-_SETTLED_AT_ONCE:]:
                if path in self._active and path not in busy and not path.startswith(below):
                    with suppress(OSError):
                        self._settle(path, observe, busy)
            del self._to_check[-_SETTLED_AT_ONCE:]
            return bool(self._to_check)

    def failed(self, error: Exception) -> None:
        """Note that a call was refused because `before` raised."""
        self.consent.note_failure(error)

    def ended(self) -> None:
        """Stop tracking, once the command's last process has gone."""
        with self.lock:
            observe = Observer()
            for path, info in self._still_open.items():
                if (now := _look(observe, path)) is None or now.inode != info.inode:
                    self._settled[path] = info
            self._active, self._still_open = {}, {}
            self._log.close()

    def reopen(self) -> None:
        """Count what deskhand is about to tidy away after the command as a part of the step."""
        with self.lock:
            observe = Observer()
            self._settled = {
                path: info for path, info in self._settled.items() if _has_changed(info, _look(observe, path))
            }

    def include(self, path: str) -> None:
        """Count a change that deskhand is about to make to this path as the command's."""
        with self.lock:
            self._touch(path)

    def include_rename(self, source: str, destination: str) -> None:
        """Count a rename that deskhand is about to make as the command's."""
        with self.lock:
            self._touch_folder_of(source)
            self._prepare_destination(
                FileCall(Operation.RENAME, source, destination, 0, 0), self._touch(source)
            )

    def changes(self) -> list[Change]:
        """Return the paths whose state the command has changed, with their old content named."""
        with self.lock, OpenedFolders() as opened:
            completed = self._originals.complete([it for it in self._states(opened) if it.before or it.after])
        return [change for change in completed if differs(change.before, change.after)]

    def states(self) -> list[Change]:
        """Return each path that the command has named, with what was there before and what it left."""
        with self.lock, OpenedFolders() as opened:
            return self._states(opened)

    def has_settled_changes(self) -> bool:
        """Tell whether a job has finished with any path since its changes were last logged."""
        return bool(self._settled)

    def start_over(self, logged: Collection[Change]) -> None:
        """Go on from the changes just logged. Active paths stay, as their calls may be under way."""
        remaining = {change.after.identity for change in logged if change.after}
        earlier = {info.identity for change in logged if (info := self._before[change.path])}
        brought = {change.before.identity for change in logged if change.before}
        self.own |= remaining - brought
        self._originals.forget(earlier - (remaining & brought))
        self._before |= {change.path: _unnamed(change.after) for change in logged}
        self._before = {path: self._before[path] for path in self._active}
        self._still_open |= {
            it.path: info for it in logged if it.path in self._still_open and (info := _unnamed(it.after))
        }
        self._settled, self._hard_links = {}, None
        self._git_guard.forget_moves()
        self._log.clear()
        for key, info in (*self._before.items(), *self._originals.copied.items()):
            self._log.add(key, info)

    def disown(self) -> None:
        """Treat what the job has made so far like anybody's files, because a new step begins."""
        self.own.clear()
        for path in self._active:
            if (found := _lstat(path)) and (info := self._before[path]) and is_file(info):
                self._originals.add(found, info)
                self._originals.keep_from_writing(path, found)

    def accept_undo(self, paths: Collection[str]) -> None:
        """Go on from what an undo has just put at these paths, which is not the job's work."""
        for path in self._active.keys() & paths:
            del self._active[path], self._before[path]
            may_be_opening = self._still_open.pop(path, None) is None
            if (found := self._touch(path)) and may_be_opening and stat.S_ISREG(found.st_mode):
                self._originals.keep_from_writing(path, found)

    def covers(self, paths: list[str]) -> bool:
        """Return False, as the tracker sees what the command does and nothing that deskhand does itself."""
        return False

    def save(self) -> None:
        """Close the tracker log, as there is no scan to remember."""
        self._log.close()

    def as_json(self) -> dict[str, Any]:
        """Return the name under which recovery finds the tracker log."""
        return {"tracked": self._name, "version": TRACKER_LOG_VERSION}

    def _states(self, opened: OpenedFolders) -> list[Change]:
        if self._may_have_closed_folders:
            opened.open_above(self._before)
        observe = partial(_look, Observer(opened.infos))
        return [Change(path, it, self._left_at(path, observe)) for path, it in sorted(self._before.items())]

    def _is_covered(self, path: str) -> bool:
        inside = f"{path}/"
        is_ours = inside.startswith(f"{self._home}/") or f"/{LOCATION_PREFIX}" in path
        return inside.startswith(self._roots) and not is_ours

    def _prepare_for(self, call: FileCall, operation: Operation, path: str) -> bool:
        """Note and keep all that the call may change. Returns False if it must not go on."""
        found = self._touch(path)
        if found is None:
            if operation in (Operation.OPEN, Operation.CREATE):
                self._touch_folder_of(path)
                self._git_guard.note_new(call)
            elif operation in (Operation.RENAME, Operation.LINK):  # its source may be a file with no name
                return self._prepare_destination(call, None)
            return True
        if operation is Operation.CREATE:  # the name is taken, so it will fail
            return True
        if operation is Operation.LINK:
            return self._prepare_destination(call, found)
        if operation is Operation.SET_ATTRIBUTES:
            self._may_have_closed_folders |= stat.S_ISDIR(found.st_mode)
            self._touch_other_names(found)
            return True
        if operation is not Operation.SET_TIMES and not self._git_guard.permits(call, path):
            return False
        if operation is Operation.RENAME:
            self._touch_folder_of(path)
            return self._prepare_destination(call, found)
        if operation is Operation.DELETE:
            self._touch_folder_of(path)
            self.has_deleted |= is_file(self._before[path])
            return self._originals.keep_from_removal(path, found, frees_space=True)
        self._touch_other_names(found)
        return self._originals.keep_from_writing(path, found)

    def _prepare_destination(self, call: FileCall, source: os.stat_result | None) -> bool:
        """Note and keep what a rename or link may replace. Returns False if it must not go on."""
        destination = call.destination
        found = self._touch(destination)
        self._touch_folder_of(destination)
        if call.operation is Operation.LINK or (found and call.flags & RENAME_NOREPLACE):
            return True
        if found and not self._git_guard.permits(call, destination):
            return False
        moves = [(call.path, destination, source)]
        if call.flags & RENAME_EXCHANGE:
            moves.append((destination, call.path, found))
        elif found and not self._originals.keep_from_removal(destination, found, frees_space=False):
            return False
        moved = [
            (path, target + path[len(folder) :])
            for folder, target, status in moves
            if status and stat.S_ISDIR(status.st_mode)
            for path in self._touch_all_in(folder)
        ]
        observe = Observer()
        for old, new in moved:
            self._git_guard.note_move(old, new)
            if new not in self._active:  # in a folder that is not empty, the rename is about to fail
                self._note(new, _lstat(new) if found and observe(new) else None)
        return True

    def _touch(self, path: str) -> os.stat_result | None:
        """Make a path active, noting what is there if that is new. Returns its `lstat`."""
        found = _lstat(path)
        if path in self._active:
            self._still_open.pop(path, None)
        else:
            self._note(path, found)
        if found and found.st_nlink > 1:  # a change through this name shows under the others too
            for other in self._settled_names.pop(found.st_ino, ()):
                self._touch(other)
        return found

    def _touch_all_in(self, top: str) -> list[str]:
        """Make everything below a folder active, and return those paths."""
        touched, folders = [], [top]
        with OpenedFolders() as opened:
            while folders:
                opened.open(folder := folders.pop())
                with suppress(PermissionError, FileNotFoundError):
                    for path in [f"{folder}/{name}" for name in os.listdir(folder)]:
                        if (found := self._touch(path)) and stat.S_ISDIR(found.st_mode):
                            folders.append(path)
                        touched.append(path)
            self._may_have_closed_folders |= bool(opened.infos)
        return touched

    def _touch_folder_of(self, path: str) -> None:
        folder = path.rpartition("/")[0]
        if folder not in self._active and self._is_covered(folder):
            self._touch(folder)

    def _note(self, path: str, found: os.stat_result | None) -> None:
        """Make a path active, and write down the state that undo must bring it back to."""
        info = describe(path, found, self._home) if found else None
        is_known = path in self._before
        # If someone else has changed it since the command did, theirs is the version to come back to.
        if not is_known or (path in self._settled and _has_changed(self._settled[path], info)):
            self._log.add(path, info)
            self._before[path] = info
            if found and info and is_file(info) and info.identity not in self.own:
                self._originals.add(found, info)
        self._settled.pop(path, None)
        self._active[path] = None
        if is_file(info):
            self._to_check.append(path)

    def _touch_other_names(self, found: os.stat_result) -> None:
        """Note the other hard links of a file, which change with it."""
        if found.st_nlink < 2 or not self._originals.at_risk(found):
            return
        if self._hard_links is None:
            self._hard_links = {}
            folders = (it for root in self._roots for it in os.walk(root[:-1]))
            for path in (f"{folder}/{name}" for folder, _, names in folders for name in names):
                if (status := _lstat(path)) and stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                    self._hard_links.setdefault((status.st_dev, status.st_ino), []).append(path)
        for path in filter(self._is_covered, self._hard_links.get((found.st_dev, found.st_ino), ())):
            self._touch(path)

    def _settle(self, path: str, observe: Observer, busy: Collection[str]) -> None:
        """Settle a path, unless its file may still be written to."""
        is_open = _may_be_open_for_writing(path)  # first, so that no write can follow the look
        info = self._left_at(path, observe)
        if info and is_file(info) and info is not self._still_open.pop(path, None):
            is_shared = info.links > 1
            if is_open or (is_shared and any(it and it.st_ino == info.inode for it in map(_lstat, busy))):
                self._still_open[path] = info
                return
            if is_shared:
                self._settled_names.setdefault(info.inode, []).append(path)
        self._settled[path] = info
        del self._active[path]

    def _left_at(self, path: str, observe: Callable[[str], FileInfo | None]) -> FileInfo | None:
        """Return what the command has left at a path, though an editor or an undo has replaced it since."""
        if path in self._settled:
            return self._settled[path]
        info, last_seen = observe(path), self._still_open.get(path)
        return last_seen if last_seen and (info is None or info.inode != last_seen.inode) else info


def _lstat(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _look(observe: Observer, path: str) -> FileInfo | None:
    try:
        return observe(path)
    except PermissionError:  # its folder is closed, so it is logged as gone and the original is kept
        return None


def _has_changed(earlier: FileInfo | None, now: FileInfo | None) -> bool:
    return differs(earlier, now) and not (is_folder(earlier) and is_folder(now))


def _unnamed(info: FileInfo | None) -> FileInfo | None:
    """Return a file's info as a look at it would, without the name of its content."""
    return info._replace(content="", version=0) if info and is_file(info) else info


def _may_be_open_for_writing(path: str) -> bool:
    """Ask for a read lease, which the kernel refuses while anyone has the file open or mapped to write."""
    if (found := _lstat(path)) is None or not stat.S_ISREG(found.st_mode):
        return False
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return True
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # the default signal would end deskhand
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return True
    finally:
        os.close(descriptor)
    return False
