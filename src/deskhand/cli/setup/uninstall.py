"""Finds all that deskhand has left on this machine, each with the way to remove it."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import psutil

from deskhand import api_keys, installation
from deskhand.errors import Code, DeskhandError
from deskhand.gate.undo.store import Store
from deskhand.gate.workspace import is_too_wide
from deskhand.home import LOCATION_PREFIX, home
from deskhand.i18n import joined, msg
from deskhand.mcp import install
from deskhand.schedule import registry
from deskhand.schedule import store as entries
from deskhand.system.processes import facts_of

_UNPACKED_VERSION = re.compile(r"\d[\w.]*-[0-9a-f]{12}")
_OWN_IN_HOME = re.compile(
    r"(config|policy|keys)\.toml|mcp\.json|state\.db.*|reserve|chat-history|http-token|starting-.*|\.deskhand-.*"
    r"|memory|skills|flows|tools|undo|locks|npx|received|reports|resident|schedules|screenshots"
    r"|index|packages"
)


@dataclass(frozen=True)
class Leftover:
    """Holds the description of one thing to remove, and the function that removes it."""

    what: str
    remove: Callable[[], object]


def find(*, keep_data: bool) -> list[Leftover]:
    """List what to remove, in order: first what would start deskhand again, last what it is running from."""
    found = [
        Leftover(msg("the schedule {name}", name=name), partial(registry.remove, name))
        for name in entries.names()
    ]
    for file, section in install.installed():
        removal = partial(install.remove, file, section)
        found.append(Leftover(msg("deskhand's entry in {file}", file=file), removal))
    if not keep_data:
        found += [*_models(), *_undo_folders(), _home()]
    return found + [
        Leftover(msg("{path}: the unpacked program", path=path), partial(_remove_version, path))
        for path in _versions()
    ]


def end_own_processes() -> None:
    """End the unpacked program's idle processes. Raise CONFLICT if one is doing someone's work."""
    versions, waiting = _versions(), []
    for process in psutil.process_iter():
        try:
            facts = facts_of(process, ["exe", "cmdline"])
        except psutil.NoSuchProcess:
            continue
        if process.pid == os.getpid() or not any(map(Path(facts["exe"] or "").is_relative_to, versions)):
            continue
        words = ["deskhand"] if facts["cmdline"] is None else facts["cmdline"]  # if hidden, assume it works
        if "deskhand" in words:
            command = " ".join(words[words.index("deskhand") :])
            message = msg("`{command}` is still running, as process {pid}", command=command, pid=process.pid)
            raise DeskhandError(
                Code.CONFLICT, message, msg("end it, or the program that started it, and try again")
            )
        waiting.append(process)
    for process in waiting:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    psutil.wait_procs(waiting, timeout=10)


def _home() -> Leftover:
    folder = home()
    if is_too_wide(folder) or (installation.own_file() or Path(__file__)).is_relative_to(folder):
        message = msg("deskhand's home is {folder}, which holds more than deskhand's data", folder=folder)
        raise DeskhandError(
            Code.DENIED, message, msg("pass --keep-data, and delete what you choose there by hand")
        )

    # A folder that the user chose may hold their own files too.
    names = sorted(os.listdir(folder))
    others = [name for name in names if folder.name != ".deskhand" and not _OWN_IN_HOME.fullmatch(name)]

    def remove() -> None:
        api_keys.forget_all()
        if not others:
            _remove_tree(folder)
            return
        for path in [path for path in folder.iterdir() if _OWN_IN_HOME.fullmatch(path.name)]:
            if path.is_dir() and not path.is_symlink():
                _remove_tree(path)
            else:
                path.unlink()

    own = ", ".join(name for name in names if name not in others) or msg("nothing")
    if others:
        return Leftover(
            msg(
                "deskhand's keys, and from {folder}: {own}. Not {others}",
                folder=folder,
                own=own,
                others=joined(", ", others),
            ),
            remove,
        )
    return Leftover(
        msg("{folder}, with the keys that it has in the keyring. It holds: {own}", folder=folder, own=own),
        remove,
    )


def _undo_folders() -> Iterator[Leftover]:
    """Yield the folders on other volumes in which undo keeps files that were deleted or replaced."""
    if not (home() / "undo").is_dir():
        return
    # A damaged store must not stand in the way of its own removal.
    with suppress(DeskhandError), closing(Store(home())) as store:
        for folder in map(Path, store.locations()):
            if folder.name.startswith(LOCATION_PREFIX) and folder.is_dir() and not folder.is_symlink():
                yield Leftover(
                    msg("{folder}: files kept for undo", folder=folder), partial(_remove_tree, folder)
                )


def _models() -> Iterator[Leftover]:
    """Yield the folder of converted models. Downloads stay, as other programs share the hub's cache."""
    if find_spec("huggingface_hub"):
        from huggingface_hub.constants import HF_ASSETS_CACHE

        if (folder := Path(HF_ASSETS_CACHE, "deskhand")).is_dir():
            yield Leftover(msg("{folder}: converted models", folder=folder), partial(_remove_tree, folder))


def _versions() -> list[Path]:
    """Return the folders that single files have unpacked. The one that is running comes last."""
    running = _running_from()
    if not installation.is_bundled() or not _UNPACKED_VERSION.fullmatch(running.name):
        return []
    found = [path for path in running.parent.iterdir() if _UNPACKED_VERSION.fullmatch(path.name)]
    return sorted((path for path in found if (path / "lock").exists()), key=lambda path: path == running)


def _running_from() -> Path:
    return Path(sys.executable).resolve().parents[0 if sys.platform == "win32" else 1]


def _remove_version(folder: Path) -> None:
    if sys.platform == "win32" and folder == _running_from():
        (folder / "lock").unlink()  # the launcher removes the rest once this process has let go of it
        return
    _remove_tree(folder)
    with suppress(OSError):  # unless it holds more
        folder.parent.rmdir()


def _remove_tree(folder: Path) -> None:
    # The undo store keeps folders as they were, which may be read-only. Its files may be hard links to the
    # user's own, so their modes are left alone where the system allows.
    for parent, folders, files in os.walk(folder):
        for name in folders + (files if sys.platform == "win32" else []):
            if not (path := Path(parent, name)).is_symlink():
                path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder)
