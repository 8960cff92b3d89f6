"""Hides secret and restricted files from one command."""

import os
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from deskhand.gate.policy import sensitive
from deskhand.gate.run import Call
from deskhand.gate.secrets import command_analysis, logins, stub_copies, stubs
from deskhand.gate.secrets.index import IndexMatches
from deskhand.gate.secrets.output_mask import OutputMask
from deskhand.gate.secrets.scanner import SecretScanner
from deskhand.shell import repositories
from deskhand.shell.command_parts import only_reads, parts
from deskhand.shell.confinement import Confinement, resolve_links, within
from deskhand.shell.environment import trusted_program
from deskhand.shell.sandbox import MAX_MOUNTS
from deskhand.text import name_some

_SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-")
_SYSTEM_SETTINGS = Path("/etc")
_CLOCK_TICK_NS = 2_000_000_000  # a file's time may lag the clock by this much


class HiddenFiles:
    """Adds to a command's confinement what keeps secrets from it. `named` are the paths in its text."""

    def __init__(
        self,
        call: Call,
        scanner: SecretScanner,
        confinement: Confinement,
        roots: list[Path],
        named: set[Path],
        found: IndexMatches,
        *,
        command: str,
        cwd: Path,
    ) -> None:
        self._call = call
        self._index = scanner.index
        self._policy = call.gate.policy
        self._roots = roots
        self._folders = [*roots, *sorted(confinement.borrowed)]
        self._command = command
        self._cwd = cwd
        self.confinement = confinement
        self._since_ns = time.time_ns() - _CLOCK_TICK_NS
        self._stores = list(filter(os.path.exists, sensitive.credential_stores()))
        self._asked = self._find_asked(named)
        self._lent = self._lend(logins.of_call(call).files)
        self._stubs: dict[Path, bytes] = {}  # the stubs in the folders that the command works in
        self._tracked: dict[Path, stubs.TrackedFile] = {}
        self._words = command_analysis.program_words(command, cwd)
        self._uses_git = "git" in self._words
        self._tidied = False
        self.temporary: Path | None = None  # the real folder that the command has as /tmp
        locations = call.gate.journal.store.locations()[1:]
        own = {call.gate.home, *filter(os.path.isdir, map(Path, locations))}

        ruled, secrets = self._classify(
            {*found.suspects, *self._policy.denied_places(), *self._git_configs()}
        )
        self.hidden = set(filter(os.path.exists, ruled | secrets))
        self._add_stubs(self.hidden)
        self._open_asked()
        confinement.emptied |= own
        self._mount_parents(ruled | own)
        self.mask = OutputMask(
            call, scanner, confinement, self._folders, self._asked, self._lent, command, cwd
        )
        in_history = self.mask.search_history(found) if self._uses_git else set()
        self._prepare_git(in_history, found)
        self._prepare_readers(closed=())
        self._leave_out_of_archives(found)

    def do_without_mounts(self) -> None:
        """Note that the sandbox can show no stubs. The real files are masked in the output instead."""
        # One that may write can read them. A patch that it saves before a reset must hold their changes.
        if only_reads(self._command):
            self._prepare_readers(closed=self._tracked)
        self._stubs, self._tracked = {}, {}
        self.mask.forget_stubs()

    def wrap(self, argv: Sequence[str]) -> Sequence[str]:
        """Return the shell's words, after what must run first in the sandbox."""
        if not (self._uses_git and self._tracked and self._git) or only_reads(self._command):
            return argv
        first = "; ".join(stubs.refresh_commands(self._git, self._tracked))
        return [argv[0], "--norc", "-pc", f'({first}) < /dev/null &> /dev/null; exec "$@"', "bash", *argv]

    def tidy(self, announce: Callable[[], None] = lambda: None) -> list[str]:
        """Take stubs out of what the command copied, once it has ended, and return notes on that."""
        if self._tidied or not self._stubs:
            return []
        self._tidied = True
        announce()
        found = self._index.scan(self._roots, start_watching=False)
        made = stub_copies.StubCopies(self._stubs, self._since_ns)
        show = self._call.workspace.show
        left_out = list(map(show, made.remove(found.suspects)))
        if self.temporary and re.search("(?i)te?mp", self._command):
            in_tmp = made.remove(made.namesakes_in(self.temporary))
            left_out += [f"/tmp/{file.relative_to(self.temporary)}" for file in in_tmp]
        for archive in sorted(found.archives):
            left_out += [f"{name} in {show(Path(archive))}" for name in made.remove_from(archive)]
        notes = []
        if left_out:
            notes.append(f"left out of the copy, as secret or restricted: {name_some(left_out)}")
        if stub_copies.makes_archive(parts(self._command)) or "ZIPOPT" in self.confinement.variables:
            names = name_some(list(map(show, sorted(self._stubs))))
            notes.append(f"left out of any archive, as secret or restricted: {names}")
        notes = [f"{note}. The originals stay where they were. To ask, name them" for note in notes]
        return notes + [
            f"a program that does not use git's filters has stored the stand-in for {show(file)} in the "
            "repository. The real file is unchanged: add it again with git, naming it, which asks"
            for file, text in sorted(self._stubs.items())
            if repositories.stored_at(file, text) >= self._since_ns
        ]

    @cached_property
    def _git(self) -> str | None:
        return trusted_program("git", self.confinement.writable)

    def _find_asked(self, named: set[Path]) -> set[Path]:
        """Return the hidden paths that the policy asked about, or that a rule allows."""
        asked = {path for path in named if not self._call.may_read(path) or within(path, self._stores)}
        # Nobody is asked about a secret's name that is not on disk, but git may still have the file.
        asked = {path for path in asked if os.path.lexists(path) or self._policy.guards(path)}
        asked |= command_analysis.secrets_named_indirectly(self._policy, self._command, self._cwd)
        return {path for path in asked if not self._denies("execute_command", path)}

    def _lend(self, files: Iterable[Path]) -> set[Path]:
        """Make the logins that the command was granted visible, and return their real paths."""
        lent = set()
        for real, links in map(resolve_links, files):
            lent.add(real)
            self.confinement.visible.links |= links
            if not within(real, self._roots):
                self.confinement.read_only.add(real)
        return lent

    def _git_configs(self) -> set[Path]:
        """Return the git configs that the command may not change. Any other is only masked."""
        return set(filter(sensitive.is_git_config, self.confinement.read_only))

    def _classify(self, suspects: set[Path]) -> tuple[set[Path], set[Path]]:
        """Return what is hidden for its place, and what for its name. What may only be read is set so."""
        ruled = {store.resolve() for store in self._stores if self._policy.hides(store)}
        ruled |= {Path(name) for name in _SYSTEM_SECRETS if os.access(name, os.R_OK)}
        ruled |= {
            path for path in _readable_only_by_root(_SYSTEM_SETTINGS) if not self._overlaps_a_root(path)
        }
        ruled.add(Path(os.environ.get("XAUTHORITY") or Path.home() / ".Xauthority").resolve())
        ruled -= self._asked | self._lent
        secrets: set[Path] = set()
        for path in sorted(suspects - self._lent):
            if os.path.islink(path) or not ruled.isdisjoint(path.parents):
                continue
            if self._policy.hides(path) and not self._was_allowed(path):
                if self._policy.guards(path):
                    ruled.add(path)
                else:
                    secrets.add(path)
            elif self._is_guarded(path) and self.confinement.read_only.isdisjoint(path.parents):
                self.confinement.read_only.add(path)
        secrets -= command_analysis.exempt_in_packages(secrets, self._command, self._words)
        is_own = partial(self._call.gate.journal.created_by, self._call.run.id)
        return ruled, secrets - command_analysis.exempt_for_clean_up(
            secrets, self._command, self._cwd, is_own
        )

    def _add_stubs(self, paths: set[Path]) -> None:
        """Empty the hidden folders, and give each hidden file its stub."""
        confinement = self.confinement
        folders, files = set(filter(os.path.isdir, paths)), set(filter(os.path.isfile, paths))
        if len(files) > MAX_MOUNTS // 2:
            folders |= self._folders_of_only(files)
        confinement.emptied |= folders
        ours = {path for path in folders | files if within(path, self._folders) and ".git" not in path.parts}
        if ours and self._git:
            # Git would take a tracked file that is missing from an emptied folder for deleted.
            self._tracked = stubs.tracked_among(self._git, ours)
        for file in files | self._tracked.keys():
            stub = stubs.stub_for(file, self._tracked.get(file))
            confinement.stubs[file], confinement.modes[file] = stub.content, stub.mode
            if (file in ours or file in self._tracked) and stat.S_ISREG(stub.mode):
                self._stubs[file] = stub.content

    def _folders_of_only(self, files: set[Path]) -> set[Path]:
        """Return the folders that hold only hidden files, and so many that one mount must do for all."""
        full = set()
        for folder, count in Counter(file.parent for file in files).items():
            with suppress(OSError):
                if count > 1 and folder not in self._roots and len(os.listdir(folder)) == count:
                    full.add(folder)
        return full

    def _open_asked(self) -> None:
        """Show the files that were asked about, also where their folder is emptied."""
        confinement = self.confinement
        for path in self._asked:
            if os.path.exists(path) and not confinement.emptied.isdisjoint(path.parents):
                may_change = within(path, self._roots) and not self._denies("write_file", path)
                opened = confinement.writable if may_change else confinement.read_only
                opened.add(path)
                for file in filter(self._was_allowed, self._tracked):
                    confinement.stubs.pop(file, None)
                    self._stubs.pop(file, None)

    def _prepare_git(self, in_history: set[str], found: IndexMatches) -> None:
        """Give the sandbox's git the settings that keep it from storing a stub."""
        if not (self._git and (self._stubs or in_history)):
            return
        confinement = self.confinement
        namesakes = found.suspects - self._stubs.keys()
        confinement.git_files = stubs.git_files(self._git, self._stubs, self._tracked, in_history, namesakes)
        confinement.stubs |= stubs.attribute_overrides(self._git, self._tracked)
        # A variable names these files to git, but a script may clear its environment.
        storages = map(repositories.storage, stubs.by_repository(self._stubs))
        for config in {storage / "config" for storage in storages if storage} & self._git_configs():
            text = confinement.stubs.get(config) or sensitive.start_of(config)
            if 0 < len(text) < sensitive.MAX_SECRET_BYTES:
                confinement.stubs[config] = text + stubs.INCLUDE

    def _prepare_readers(self, closed: Collection[Path]) -> None:
        if self._uses_git and self._git and self.confinement.git_files and (self.mask.blobs or closed):
            bash = trusted_program("bash", self.confinement.writable) or "/bin/bash"
            self.confinement.git_files |= stubs.git_wrapper_files(self._git, bash, self.mask.blobs, closed)

    def _leave_out_of_archives(self, found: IndexMatches) -> None:
        """Make stubs sockets, which archivers pass over. Git fails on one in a tracked file's place."""
        if stub_copies.makes_archive(parts(self._command)):
            files = self._stubs.keys() - (self._tracked.keys() if self._uses_git else set())
            self.confinement.modes |= dict.fromkeys(files, stat.S_IFSOCK | 0o600)
        if "zip" in self._words and self._stubs:
            namesakes = {file.name for file in found.suspects - self._stubs.keys()}
            names = {file.name for file in self._stubs if sensitive.SECRET_NAME.fullmatch(file.name)}
            self.confinement.variables["ZIPOPT"] = stub_copies.zip_options(sorted(names - namesakes)[:100])

    def _mount_parents(self, ruled: set[Path]) -> None:
        """Mount the folders above what is hidden for its place, so that renaming one cannot expose it."""
        guarded = (path for path in self.confinement.read_only if self._policy.guards(path))
        for path in (*ruled, *guarded):
            if os.path.exists(path) and (os.path.isdir(path) or not self._policy.hides(Path("/", path.name))):
                self.confinement.writable |= {
                    folder
                    for folder in path.parents
                    if within(folder, self._roots)
                    and not within(folder, self.confinement.read_only | self.confinement.emptied)
                }

    def _overlaps_a_root(self, path: Path) -> bool:
        return within(path, self._roots) or any(root.is_relative_to(path) for root in self._roots)

    def _was_allowed(self, path: Path) -> bool:
        in_asked_folder = not self._asked.isdisjoint(path.parents) and not sensitive.is_secret(path)
        return path in self._asked or (in_asked_folder and not self._denies("execute_command", path))

    def _is_guarded(self, path: Path) -> bool:
        return self._policy.guards(path) and (
            not within(path, self._asked) or self._denies("write_file", path)
        )

    def _denies(self, tool: str, path: Path) -> bool:
        return self._policy.action_on(tool, path) == "deny"


@cache
def _readable_only_by_root(top: Path) -> frozenset[Path]:
    """Find what only root may read, such as a host's keys, if deskhand runs as root."""
    found = set()
    folders = [str(top)] if Path("/proc/self").stat().st_uid == 0 else []
    for folder in folders:  # it grows by the folders that everyone may enter
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (entry for entry in entries if not entry.is_symlink()):
                status = entry.stat()
                if status.st_mode & (stat.S_IXOTH if entry.is_dir() else stat.S_IROTH):
                    folders += [entry.path] if entry.is_dir() else []
                elif status.st_uid == 0 and _may_hold_credentials(Path(entry.path)):
                    found.add(Path(entry.path))
    return frozenset(found)


def _may_hold_credentials(path: Path) -> bool:
    """Tell whether a path is worth hiding, since each mount slows every command.

    A settings file is not, as it loses its logins anyway.
    """
    if path.is_dir():
        return any(path.iterdir())
    text = bytes(path) + sensitive.start_of(path)
    return bool(re.search(rb"(?i)key|pass|secret|token|psk", text)) and not sensitive.is_settings(path)
