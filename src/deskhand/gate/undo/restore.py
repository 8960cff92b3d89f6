"""Applies a restore plan so that a crash at any point loses nothing.

The first phase keeps all that will be displaced, and lays all that is wanted beside its place under a
temporary name. It is the only part that needs room on a disk, and it can be rolled back. After the commit
there are only renames and removals. Each first checks what it finds, so the whole list can be run again.
"""

import errno
import itertools
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from deskhand.errors import Code, DeskhandError
from deskhand.files import attributes, entries, volumes
from deskhand.gate.undo.change_log import ChangeLog
from deskhand.gate.undo.changes import (
    FileInfo,
    Observer,
    as_opaque,
    from_json,
    info_at,
    is_file,
    is_folder,
    is_opaque,
    parents,
)
from deskhand.gate.undo.locks import StepLock
from deskhand.gate.undo.restore_plan import RestorePlan, Swap
from deskhand.gate.undo.store import NO_LINK, StagingArea, Store, copy_large
from deskhand.i18n import msg

_WORK = "plan"


def apply(
    plan: RestorePlan, run: str, lock: StepLock, store: Store, log: ChangeLog, write_log: Callable[[], None]
) -> list[str]:
    """Carry out a plan, and return the files that came back under another name, as their own was taken.

    `write_log` is called in the transaction that commits the plan.
    """
    _choose_temporary_names(plan, lock.name)
    swaps = plan.swaps
    for swap in swaps.values():
        if swap.seen and not swap.stays:
            entries.require_unused(swap.path)
    lock.save_work(_WORK, {"run": run, "swaps": list(swaps.values()), "committed": False})
    try:
        _open_folders(list(swaps.values()))
        kept = _keep_displaced(swaps, store, StagingArea(store, lock.name, lock.roots))
        _stage(swaps, store)
        staged = [swap.staged for swap in swaps.values() if is_file(swap.wanted) and swap.staged]
        volumes.flush([*staged, *kept, f"{store.db.path}-wal"])
        with log.database.transaction():
            write_log()
            log.hold(run, kept)
            lock.save_work(_WORK, {"run": run, "swaps": list(swaps.values()), "committed": True})
        volumes.flush([f"{log.database.path}-wal"])
    finally:
        renamed = resume(lock, store, log)
    return renamed


def resume(lock: StepLock, store: Store, log: ChangeLog) -> list[str]:
    """Finish the plan that a lock has saved if it was committed, and roll it back if not."""
    if (work := lock.saved_work(_WORK)) is None:
        return []
    swaps = sorted(map(_from_json, work["swaps"]))
    if not work["committed"]:
        _roll_back(swaps)
        kept = (store.find(swap.known_as) for swap in swaps if swap.known_as and is_file(swap.known_as))
        store.drop_files(log.release("", filter(None, kept)))
        lock.save_work(_WORK, None)
        return []
    renamed = _swap_all(swaps)
    with log.database.transaction():
        # A kept file that is back in use would share the user's writes, and gzip would refuse it.
        store.drop_files(log.release(work["run"], {it.kept for it in swaps if it.kept and not it.stays_kept}))
        lock.save_work(_WORK, None)
    return renamed


def _from_json(fields: list[Any]) -> Swap:
    path, seen, known_as, wanted, *rest = fields
    return Swap(path, from_json(seen), from_json(known_as), from_json(wanted), *rest)


def _choose_temporary_names(plan: RestorePlan, name: str) -> None:
    """Choose where files wait, and add the folders whose time and mode must outlast that."""
    observe, swaps = Observer(), plan.swaps

    def lasts(folder: str) -> bool:
        return is_folder(observe(folder)) and (folder not in swaps or swaps[folder].stays)

    for number, swap in enumerate([swap for swap in swaps.values() if not swap.stays]):
        folder = next(filter(lasts, parents(swap.path)))
        if swap.wanted and not is_folder(swap.wanted):
            swaps[swap.path] = swap._replace(staged=os.path.join(folder, f".deskhand-{name}-{number}.undo"))
        if folder not in swaps:
            info = observe(folder)
            swaps[folder] = Swap(folder, info, info, info)


def _open_folders(swaps: list[Swap]) -> None:
    """Give the user's own folders the permissions that the swaps need, or raise if one is closed."""
    written = {os.path.dirname(swap.path) for swap in swaps if not swap.stays}
    written |= {os.path.dirname(swap.staged) for swap in swaps}
    observe = Observer()
    for swap in sorted(swaps):
        needed = os.W_OK | os.X_OK if swap.path in written else os.X_OK
        may_be_folder = swap.path in written or is_folder(swap.seen) or is_folder(swap.wanted)
        if may_be_folder and (info := observe(swap.path)) and is_folder(info):
            if info.mode & stat.S_IRWXU != stat.S_IRWXU and not os.access(swap.path, needed):
                os.chmod(swap.path, stat.S_IMODE(info.mode) | stat.S_IRWXU)
            if not os.access(swap.path, needed):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), swap.path)


def _keep_displaced(swaps: dict[str, Swap], store: Store, staging: StagingArea) -> dict[str, int]:
    """Keep for redo what the swaps replace. Returns the store's new files, with their sizes."""
    moved = {swap.origin for swap in swaps.values()}
    kept = {}
    for path, swap in swaps.items():
        info = swap.known_as
        if info is None or not is_file(info) or swap.stays or path in moved:
            continue
        if info.content:
            safe = store.has(info.content) or store.copy_small([(path, info.size)]) == [info.content]
        else:
            is_held = staging.link(path, info) or staging.copy(path, info)
            place = staging.keep(info) if is_held else None
            if place:
                kept[place] = info.size
            safe = bool(place)
        if not safe:
            raise DeskhandError(
                Code.FAILED,
                msg("{path} cannot be kept for redo", path=path),
                msg("check that it can be read"),
            )
    return kept


def _stage(swaps: dict[str, Swap], store: Store) -> None:
    """Lay each wanted file or link under its temporary name, by a link where that is safe."""
    twins: dict[tuple[str, str], str] = {}  # files that were hard links of each other become so again
    vacated = {path for path, swap in swaps.items() if not swap.stays}
    for path, swap in swaps.items():
        if not (swap.staged and (info := swap.wanted)):
            continue
        source = swap.origin or twins.get((info.identity, info.content)) or swap.kept
        if info.kind == stat.S_IFLNK:
            entries.make_link(info.content, swap.staged, info.mode, info.owner)
        elif sys.platform != "win32" and info.kind == stat.S_IFIFO:
            os.mkfifo(swap.staged, 0o600)
        elif not source:
            _stage_copy(store.read(info.content), swap)
            twins[info.identity, info.content] = swap.staged
        elif swap.stays_kept and source == swap.kept:
            copy_large(source, swap.staged, info)
            twins[info.identity, info.content] = swap.staged
        elif refusal := _link(source, swap.staged, info):
            if refusal != errno.EXDEV and swap.origin in vacated:  # as on FAT, which has no links
                vacated.remove(swap.origin)
                swaps[path] = swap._replace(by_rename=True)
            else:
                copy_large(source, swap.staged, info)


def _link(source: str, target: str, info: FileInfo) -> int | None:
    """Make a hard link, or return the error number that says why none can be made here."""
    if is_opaque(info):
        return errno.EPERM
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in NO_LINK:
            raise
        return error.errno
    return None


def _stage_copy(data: bytes | None, swap: Swap) -> None:
    if data is None:
        raise DeskhandError(
            Code.FAILED,
            msg("cannot restore {path}: its copy in the undo store is damaged", path=swap.path),
            msg("nothing was changed; undo its other steps one by one"),
        )
    with open(swap.staged, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(data)


def _roll_back(swaps: list[Swap]) -> None:
    """Remove the temporary files of a plan that was not committed, and restore the folders' times."""
    for swap in swaps:
        if swap.staged and os.path.lexists(swap.staged):
            entries.unlink(swap.staged)
    for swap in reversed(swaps):
        if swap.seen and is_folder(swap.seen) and _is_still(swap.path, swap.seen):
            _set_attributes(swap.path, swap.seen)


def _swap_all(swaps: list[Swap]) -> list[str]:
    """Remove what must go, move in what is wanted, and last set the folders' attributes."""
    _open_folders(swaps)
    by_path = {swap.path: swap for swap in swaps}
    for swap in swaps:
        if swap.by_rename and _is_still(swap.origin, by_path[swap.origin].seen):
            os.rename(swap.origin, swap.staged)
    observe = Observer()
    for swap in reversed(swaps):
        if not swap.stays and observe(swap.path) and _is_still(swap.path, swap.seen):
            _remove(swap)
    folders: set[str] = set()
    renamed = [place for swap in swaps if (place := _place(swap, folders))]
    observe = Observer()
    for swap in reversed(swaps):
        if swap.wanted and is_folder(swap.wanted) and is_folder(observe(swap.path)):
            _set_attributes(swap.path, swap.wanted)
    return renamed


def _remove(swap: Swap) -> None:
    if is_folder(swap.seen):
        try:
            entries.rmdir(swap.path)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST, errno.EBUSY):
                raise
    elif not swap.staged:  # otherwise the staged one takes its place in one move
        entries.unlink(swap.path)


def _place(swap: Swap, folders: set[str]) -> str | None:
    """Put one wanted entry in place. Returns its path if it had to take another name."""
    if swap.wanted is None:
        return None
    if is_folder(swap.wanted):
        _make_folders(swap.path, folders)
    elif swap.stays:
        if _is_still(swap.path, swap.seen):
            _set_attributes(swap.path, swap.wanted)
    elif os.path.lexists(swap.staged):
        return _move_in(swap, swap.wanted, folders)
    return None


def _move_in(swap: Swap, wanted: FileInfo, folders: set[str]) -> str | None:
    """Rename a staged file to its place, or to a free name nearby, which it then returns."""
    reachable = _make_folders(os.path.dirname(swap.path), folders)
    place = swap.path
    free = not os.path.lexists(place) or (not is_folder(swap.seen) and _is_still(place, swap.seen))
    if not (reachable and free):
        # Someone has taken the name since the plan was made, perhaps long ago, before a crash.
        folder = os.path.dirname(swap.path if reachable else swap.staged)
        stem, suffix = os.path.splitext(os.path.basename(swap.path))
        names = (os.path.join(folder, f"{stem[:50]} (restored {n}){suffix[:10]}") for n in itertools.count(1))
        place = next(name for name in names if not os.path.lexists(name))
    if not is_opaque(wanted):
        _set_attributes(swap.staged, wanted)
    entries.replace(swap.staged, place)
    with suppress(FileNotFoundError):  # a rename onto another link of the same file does nothing
        entries.unlink(swap.staged)
    return None if place == swap.path else place


def _make_folders(folder: str, known: set[str]) -> bool:
    """Make the folder and its parents. Returns False if something else, such as a link, is in the way."""
    missing = list(itertools.takewhile(lambda path: path not in known, (folder, *parents(folder))))
    for path in reversed(missing):
        if (info := info_at(path)) is None:
            os.mkdir(path, entries.NEW_FOLDER_MODE)
        elif not is_folder(info):
            return False
        known.add(path)
    return True


def _is_still(path: str, seen: FileInfo | None) -> bool:
    """Tell whether a path still holds what the plan saw there."""
    now = as_opaque(path, info_at(path)) if is_opaque(seen) else info_at(path)
    if now is None or seen is None or now.kind != seen.kind:
        return False
    return now.inode == seen.inode if is_folder(now) else now.identity == seen.identity


def _set_attributes(path: str, info: FileInfo) -> None:
    """Give a path the time, owner, extended attributes and mode in `info`, as far as permitted."""
    is_link = info.kind == stat.S_IFLNK
    # Only its owner may set these. What is another user's gets its content back all the same.
    with suppress(PermissionError):
        if not is_link or os.utime in os.supports_follow_symlinks:
            os.utime(path, ns=(os.lstat(path).st_atime_ns, info.mtime), follow_symlinks=not is_link)
    found = entries.lstat(path)
    if (found.st_uid, found.st_gid) != (info.owner, info.group):
        with suppress(PermissionError):
            entries.set_owner(path, info.owner, info.group)
    if info.attributes is not None:
        attributes.write(path, info.attributes)
        found = entries.lstat(path)  # an access control list sets the group's permissions too
    with suppress(PermissionError):
        if not is_link and (found.st_mode != info.mode or info.mode & (stat.S_ISUID | stat.S_ISGID)):
            os.chmod(path, stat.S_IMODE(info.mode))
