"""Sets aside control files, which steer git or deskhand, where a command has changed them unasked.

Git runs a repository's hooks, and programs that its config names, outside the sandbox: as soon as the
user's prompt or editor looks at the folder. A mount protects such a file only if it exists. Landlock has no
mounts, and under bubblewrap a mount would keep git from removing a worktree, so those files are compared
with a snapshot.
"""

import filecmp
import os
import re
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from deskhand.gate.policy.sensitive import WORKSPACE_POLICY
from deskhand.gate.secrets.cache import identity
from deskhand.i18n import msg
from deskhand.shell import repositories
from deskhand.shell.confinement import within
from deskhand.shell.process import CommandProcess

_JOB_CHECK_SECONDS = 1
_CONTROL_NAMES = frozenset({*repositories.CONTROL_FILES, ".git", "HEAD", WORKSPACE_POLICY})
_INNER_GIT_FOLDER = re.compile(r"/\.git/(modules|worktrees)(/|$)")
# What `git init`, `git clone` and daily work put in a config. None of it names a program.
_HARMLESS_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf|safecrlf|eol"
    r"|worktree|sparsecheckout\w*|precomposeunicode|quotepath|sharedrepository|longpaths|untrackedcache)"
    r"|(user|author|committer|branch|extensions|push|pull|fetch|color|advice|index|pack|status|log)\..+"
    r"|remote\..+\.(url|pushurl|fetch|push|promisor|partialclonefilter|mirror|tagopt|prune)"
    r"|submodule\.(.+\.)?(url|active|branch)|init\.defaultbranch|(commit|tag)\.gpgsign|(gc|maintenance)\.auto"
    r"|lfs\.repositoryformatversion|merge\.(ff|conflictstyle)|receive\.deny\w+",
    re.S,
)


class _SavedFile(NamedTuple):
    """Holds a control file as it was before the command."""

    mode: int
    content: bytes  # for a symbolic link, its target


class ControlFileSnapshot:
    """Holds copies of control files. Each path is a file or a folder of hooks, and need not exist."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self._files = {path: _read_all(path) for path in paths}

    def __bool__(self) -> bool:
        return bool(self._files)

    def accept(self, path: Path, content: bytes) -> None:
        """Take what deskhand itself has written to a file for its original."""
        if saved := self._files.get(path, {}).get(""):
            self._files[path] = {"": saved._replace(content=content)}

    def follow_move(self, source: str, destination: str) -> None:
        """Note that a folder is about to be renamed. The rename may fail, so its old place is kept too."""
        for path, files in list(self._files.items()):
            if str(path).startswith(f"{source}/"):
                self._files.setdefault(Path(destination, path.relative_to(source)), files)

    def forget(self, folder: str) -> None:
        """Note that a folder has been renamed, so that its name is free for another repository."""
        self._files = {path: it for path, it in self._files.items() if not path.is_relative_to(folder)}

    def changed(self) -> Iterator[tuple[Path, _SavedFile | None]]:
        """Give each file that is not as it was, with its original if it had one."""
        for path, before in self._files.items():
            # What is left of a repository or worktree that was removed needs no settings.
            if os.path.lexists(path) or os.path.lexists(path.with_name("HEAD")):
                now = _read_all(path)
                for name in sorted(before.keys() | now.keys()):
                    if before.get(name) != now.get(name):
                        yield path / name, before.get(name)


def _restore(path: Path, original: _SavedFile) -> None:
    """Put an original back in a place that is free."""
    path.parent.mkdir(exist_ok=True)
    if stat.S_ISLNK(original.mode):
        path.symlink_to(os.fsdecode(original.content))
        return
    with path.open("xb") as file:
        file.write(original.content)
    path.chmod(stat.S_IMODE(original.mode))


def _read_all(path: Path) -> dict[str, _SavedFile]:
    """Read a file, under the name "", or the files of a folder. Git runs no `.sample`."""
    found = {}
    names = [""]
    for name in names:  # it grows by what each folder holds
        file = path / name
        with suppress(OSError):
            if file.is_symlink():
                found[name] = _SavedFile(file.lstat().st_mode, os.readlink(bytes(file)))
            elif file.is_dir():
                names += [os.path.join(name, it) for it in os.listdir(file) if not it.endswith(".sample")]
            elif file.is_file():
                found[name] = _SavedFile(file.stat().st_mode, file.read_bytes())
    return found


class ControlFileGuard:
    """Watches the control files for one command. `find_folders` lists the git folders as they are now."""

    def __init__(
        self, approved: set[Path], find_folders: Callable[[], Iterable[Path]], git: str | None
    ) -> None:
        self.absent: set[Path] = set()  # control files that did not exist when the command began
        self.snapshot = ControlFileSnapshot()  # of those that no mount protects
        self.before_rename: Callable[[Path, Path], None] = lambda _path, _aside: None  # tells undo
        self._approved = approved
        self._find_folders = find_folders
        self._git = git
        self._known: dict[tuple[int, int], Path] = {}  # git folders by their inode, as a command may move one
        self._reported: set[str] | None = None  # None where the command's calls cannot be seen
        self._notes: list[str] = []
        self._lock = threading.Lock()
        self._is_over = False

    def note_existing(self, git_folders: Iterable[Path]) -> None:
        """Note git folders that were there before the command."""
        self._known |= {found: folder for folder in git_folders if (found := identity(folder))}

    def expect_reports(self) -> None:
        """Take only what is reported for the command's work. The rest is the user's, and stays."""
        self._reported = set()

    def report(self, path: str) -> None:
        """Note that the command is about to make or change a file."""
        folder, _, name = path.rpartition("/")
        if self._reported is not None and (name in _CONTROL_NAMES or folder.endswith("/hooks")):
            self._reported.add(folder if folder.endswith("/hooks") else path)

    def report_move(self, source: str, destination: str) -> None:
        """Note that the command is about to rename a file or a folder, which may hold control files."""
        self.snapshot.follow_move(source, destination)
        if self._reported is None:
            return
        holds_reported = any(path.startswith(f"{source}/") for path in self._reported)
        if holds_reported or (_INNER_GIT_FOLDER.search(destination) and os.path.isdir(source)):
            self._reported.add(destination)

    def stop_comparing(self) -> None:
        """Put back what differs from the snapshot, and drop that, as later changes may be the user's."""
        with self._lock:
            self._put_back_originals()
            self.snapshot = ControlFileSnapshot()

    def follow(self, job: CommandProcess) -> None:
        """Keep checking while a job runs, and once more when it has ended."""

        def check_until_it_ends() -> None:
            while not job.wait(_JOB_CHECK_SECONDS):
                self._check(is_over=False)
            self._check(is_over=True)

        threading.Thread(target=check_until_it_ends, daemon=True).start()

    def set_aside(self, *, is_over: bool) -> list[str]:
        """Rename what has appeared, and return the notes on that which nobody has had yet."""
        self._check(is_over=is_over)
        with self._lock:
            notes, self._notes = self._notes, []
        return notes

    def _check(self, *, is_over: bool) -> None:
        with self._lock:
            if self._is_over:  # what appears later is not the command's
                return
            self._is_over = is_over
            if is_over:
                self._put_back_originals()
            if self._reported == set():
                return
            for path in filter(self._is_made_by_command, sorted(self.absent)):
                self._rename(path)
            # Not sooner, as a test suite may be using a repository that it has made.
            for folder in self._new_git_folders() if is_over else ():
                self._check_new_repository(folder)

    def _put_back_originals(self) -> None:
        for path, original in self.snapshot.changed():
            self._rename(path)
            with suppress(OSError):
                if original and not os.path.lexists(path):
                    _restore(path, original)
                    self._notes.append(msg("{path} takes approval to change, so it was put back", path=path))

    def _is_made_by_command(self, path: Path) -> bool:
        if self._reported is None:
            return True
        reported = list(map(Path, self._reported.copy()))
        return within(path, reported) or any(within(it, [path]) for it in reported)

    def _new_git_folders(self) -> Iterator[Path]:
        for folder in self._find_folders():
            found = identity(folder)
            if found and found not in self._known and self._is_made_by_command(folder):
                yield folder

    def _check_new_repository(self, folder: Path) -> None:
        """Set aside the hooks of a new repository, and its settings that may name a program."""
        hooks = folder / "hooks"
        if hooks.is_symlink():
            self._rename(hooks)
        with suppress(OSError):
            for hook in sorted(hooks.iterdir()):
                if "." not in hook.name and not self._is_a_copy(hook, folder):  # git runs no `x.sample`
                    self._rename(hook)
        if folder.parent.name != "worktrees":
            self._rename(folder / "commondir")
        for config in (folder / "config", folder / "config.worktree"):
            if self._git and os.path.isfile(config) and not self._is_a_copy(config, folder):
                settings = repositories.settings(self._git, str(config))
                harmless = [(key, value) for key, value in settings if _HARMLESS_SETTING.fullmatch(key)]
                if harmless != settings and self._rename(config):
                    with suppress(OSError), config.open("xb") as file:
                        file.write(repositories.as_config(harmless))
                    self._notes[-1] += msg(". The settings that name no program were kept")

    def _is_a_copy(self, file: Path, folder: Path) -> bool:
        """Tell whether the user has the same file in another repository, or in git's template."""
        sources = [*self._known.values(), self._git and repositories.template(self._git)]
        for source in filter(None, sources):
            with suppress(OSError):
                original = Path(source, file.relative_to(folder))
                if not file.is_symlink() and filecmp.cmp(original, file, shallow=False):
                    return True
        return False

    def _rename(self, path: Path) -> bool:
        if within(path, self._approved) or not os.path.lexists(path):
            return False
        aside = path.with_name(f"{path.name}.blocked-{os.urandom(2).hex()}")
        try:
            if not os.access(path.parent, os.W_OK):  # the command may have closed the folder
                path.parent.chmod(0o755)
            self.before_rename(path, aside)
            path.rename(aside)
        except OSError as error:
            self._notes.append(
                msg(
                    "{path} takes approval, but could not be set aside: {strerror}. Remove it",
                    path=path,
                    strerror=error.strerror,
                )
            )
            return False
        self._notes.append(
            msg(
                "{path} takes approval, so it is now {name}. To ask, name it in the command",
                path=path,
                name=aside.name,
            )
        )
        return True
