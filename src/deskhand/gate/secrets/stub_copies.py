"""Takes stubs out of the copies and archives that a command made.

Copied back, or unpacked, a stub would replace the real secret.
"""

import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from deskhand.errors import DeskhandError
from deskhand.gate.policy import sensitive
from deskhand.shell.bash_syntax import CommandPart

_MOST_FOLDERS = 5000  # searched in the sandbox's /tmp, which goes when the session ends
_ARCHIVERS = re.compile(r"7z[arz]?|rar|cpio|pax|jar|mksquashfs|(?:geniso|mkiso)\w+")
_TAR = re.compile(r"(?:bsd|g)?tar")
_TAR_WRITES = re.compile(r"-[a-zA-Z]*[cru][a-zA-Z]*|--(?:create|append|update)")


def makes_archive(parts: Iterable[CommandPart]) -> bool:
    """Tell whether a command runs an archiver that passes over sockets, or `git archive`."""
    for program, *args in (part.words for part in parts if part.words):
        if _ARCHIVERS.fullmatch(program) or (program == "git" and "archive" in args):
            return True
        if _TAR.fullmatch(program) and args and any(map(_TAR_WRITES.fullmatch, [f"-{args[0]}", *args])):
            return True
    return False


def zip_options(names: Iterable[str]) -> str:
    """Return the options that make `zip` leave out files of these names. It takes a socket for an error."""
    patterns = (re.sub(r"[^\w.-]", "?", name, flags=re.A) for name in sorted(names))
    return " ".join(f"--exclude={pattern} --exclude=*/{pattern}" for pattern in patterns)


class StubCopies:
    """Finds and removes copies of the stubs that one command was shown, made from `since_ns` on."""

    def __init__(self, stubs: dict[Path, bytes], since_ns: int) -> None:
        self._stubbed = set(stubs)
        self._since_ns = since_ns
        self._texts: dict[str, set[bytes]] = {}
        for path, text in stubs.items():
            if text:
                self._texts.setdefault(path.name, set()).add(text)

    def remove(self, files: Iterable[Path]) -> list[Path]:
        """Delete those of the files that are new copies of a stub, and return them."""
        removed = []
        files = set(files)
        # The files in a hidden folder have ordinary names, so a copy is known by the folder's.
        for folder in list(filter(os.path.isdir, files)):
            for stubbed in self._stubbed:
                if folder.name in stubbed.parts[:-1]:
                    above = next(it for it in stubbed.parents if it.name == folder.name)
                    files.add(folder / stubbed.relative_to(above))
        for file in sorted(file for file in files if file.name in self._texts and file not in self._stubbed):
            with suppress(OSError):
                status = file.lstat()
                if status.st_ctime_ns < self._since_ns or file.resolve() != file:
                    continue
                may_be_stub = self._may_be(file.name, status.st_size)
                if stat.S_ISSOCK(status.st_mode) or (
                    may_be_stub and file.read_bytes() in self._texts[file.name]
                ):
                    _unlink(file)
                    removed.append(file)
        return removed

    def namesakes_in(self, top: Path) -> Iterator[Path]:
        """Give the files with a stub's name, from a folder that the index does not cover."""
        for folder, _, names in islice(os.walk(top), _MOST_FOLDERS):
            yield from (Path(folder, name) for name in self._texts.keys() & names)

    def remove_from(self, archive: str) -> list[str]:
        """Write a new archive again without its stubs, and return their names."""
        with suppress(OSError):
            if os.lstat(archive).st_mtime_ns >= self._since_ns and not os.path.islink(archive):
                import lzma
                import tarfile
                import zipfile
                import zlib

                damaged = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError)
                # zipfile raises RuntimeError for a member that is encrypted.
                with suppress(*damaged, RuntimeError, DeskhandError):
                    clean = self._clean_zip if archive.lower().endswith(".zip") else self._clean_tar
                    return clean(Path(archive))
        return []

    def _clean_zip(self, archive: Path) -> list[str]:
        import shutil
        import zipfile
        from copy import copy

        from deskhand.files.write import staged

        with zipfile.ZipFile(archive) as old:
            found = [
                member
                for member in old.infolist()
                if self._may_be(name := posixpath.basename(member.filename), member.file_size)
                and old.read(member) in self._texts[name]
            ]
            if found:
                with staged(archive) as temporary, zipfile.ZipFile(temporary, "w") as new:
                    new.comment = old.comment
                    for member in (member for member in old.infolist() if member not in found):
                        with old.open(member) as source, new.open(copy(member), "w") as target:
                            shutil.copyfileobj(source, target)
        return [member.filename for member in found]

    def _clean_tar(self, archive: Path) -> list[str]:
        import tarfile

        from deskhand.files.write import staged

        if not archive.is_file():
            return []
        with tarfile.open(archive) as old:
            found: dict[str, tarfile.TarInfo] = {}
            for member in old:
                name = posixpath.basename(member.name)
                source = member.isfile() and self._may_be(name, member.size) and old.extractfile(member)
                # Equal stubs are one file, which an archiver may store as a link.
                links_to_stub = member.islnk() and member.linkname in found
                if (source and source.read() in self._texts[name]) or links_to_stub:
                    found[member.name] = member
            if found:
                packing = {b"\x1f\x8b": "gz", b"BZ": "bz2", b"\xfd7": "xz"}
                mode: Any = f"w:{packing.get(sensitive.start_of(archive)[:2], '')}"
                with staged(archive) as temporary, tarfile.open(temporary, mode) as new:
                    for member in (member for member in old if member not in found.values()):
                        new.addfile(member, old.extractfile(member) if member.isfile() else None)
        return list(found)

    def _may_be(self, name: str, size: int) -> bool:
        return any(len(text) == size for text in self._texts.get(name, ()))


def _unlink(file: Path) -> None:
    """Delete a file, also from the copy of a folder that is read-only."""
    try:
        file.unlink()
    except PermissionError:
        mode = file.parent.stat().st_mode
        file.parent.chmod(mode | 0o200)
        try:
            file.unlink()
        finally:
            file.parent.chmod(mode)
