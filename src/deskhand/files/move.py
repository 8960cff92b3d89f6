"""Moves and copies files without ever replacing one, and plans many moves at once."""

import errno
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from deskhand.errors import Code, DeskhandError
from deskhand.files import entries
from deskhand.files.name_patterns import NOT_TAKEN, NamePattern
from deskhand.files.photos import time_taken
from deskhand.files.read import require_regular
from deskhand.files.walk import Found, Walk, is_folder
from deskhand.files.write import make_parents, remove, require_free, staged_entry
from deskhand.i18n import msg

MAX_MOVES = 100_000

Grouping = Literal["type", "extension", "month", "year", "taken"]
OnClash = Literal["rename", "skip", "fail"]
MoveRule = tuple[Callable[[Found], bool], str]  # which files, and the folder that they go to

_TYPES = {
    suffix: kind
    for kind, suffixes in {
        "Images": "jpg jpeg jfif png gif webp avif heic heif bmp tif tiff svg ico psd raw cr2 nef arw dng",
        "Documents": "pdf doc docx odt rtf txt md pages tex epub mobi djvu xps eml msg html htm wps ofd caj",
        "Spreadsheets": "xls xlsx xlsm ods csv tsv numbers et",
        "Presentations": "ppt pptx pps ppsx odp key dps",
        "Audio": "mp3 wav flac aac ogg opus m4a wma aiff mid amr",
        "Videos": "mp4 mkv mov avi webm wmv flv m4v mpg mpeg 3gp srt",
        # Not "Archives": that would make each file in it a protected name.
        "Compressed": "zip tar gz tgz bz2 xz zst 7z rar",
        "Installers": "exe msi msix dmg pkg deb rpm appimage apk flatpakref snap iso img",
        "Code": "py js ts java c cpp cs go rs rb php sh ps1 bat sql css json xml yaml yml toml ipynb jar",
        "Fonts": "ttf otf woff woff2",
    }.items()
    for suffix in suffixes.split()
}
# These names end up on disk, where later sorts look for them. So they are not in a catalogue, whose wording
# may change.
_CHINESE_FOLDERS = {
    "Images": "图片",
    "Documents": "文档",
    "Spreadsheets": "表格",
    "Presentations": "演示文稿",
    "Audio": "音频",
    "Videos": "视频",
    "Compressed": "压缩包",
    "Installers": "安装包",
    "Code": "代码",
    "Fonts": "字体",
    "Other": "其他",
}
_UNFINISHED = re.compile(
    r"(.+)\.(?:crdownload|part|partial|download|opdownload|tmp|aria2|!qb|!ut)", re.I | re.S
)
_FIREFOX_TAG = re.compile(r"\.[\w-]{8}(?=\.)")  # report.pdf arrives in report.Xy3_a9Zq.pdf.part
_OF_THE_SYSTEM = re.compile(r"\..*|~\$.*|desktop\.ini|thumbs\.db", re.I | re.S)
_STEM = re.compile(r"(.+?)((?:\.tar)?\.[^.]+)?", re.I | re.S)


def move_entry(source: Path, destination: Path) -> None:
    """Move or rename a file, link or folder. Across volumes it is copied whole, and only then deleted."""
    source.lstat()
    recased = _differs_only_in_case(source, destination) and os.path.lexists(destination)
    if not recased:
        require_free(destination)
    _require_outside(source, destination)
    entries.require_unused(str(source))
    make_parents(destination)
    if recased:  # Wine, and FAT on Linux, take it for a rename to itself and do nothing
        source = source.rename(source.with_name(f"deskhand-renaming-{secrets.token_hex(4)}"))
    try:
        os.rename(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with staged_entry(destination) as temporary:
            if source.is_dir() and not entries.is_link(source):
                shutil.copytree(source, temporary, symlinks=True)
            else:
                _copy_entry(str(source), str(temporary))
        remove(source)


def copy_tree(walk: Walk, destination: Path) -> int:
    """Copy a file, or as much of a folder as `walk` may read. Links stay links. Returns the files copied."""
    source = walk.root
    if not source.is_dir():
        require_regular(source, source.stat())
        with staged_entry(destination) as temporary:
            shutil.copy2(source, temporary)
        return 1
    require_free(destination)
    _require_outside(source, destination)
    with staged_entry(destination) as temporary:
        return _copy_folder(walk, temporary)


@dataclass
class MovePlan:
    """Collects many moves before any is made: where each file goes, and which files stay and why."""

    on_clash: OnClash
    moves: list[tuple[Path, Path]] = field(default_factory=list)
    renamed: list[tuple[Path, Path]] = field(default_factory=list)
    skipped: list[tuple[Path, str]] = field(default_factory=list)
    _taken: dict[Path, set[str]] = field(default_factory=dict)
    _numbers: dict[tuple[Path, str], int] = field(default_factory=dict)
    _unfinished: dict[Path, set[str]] = field(default_factory=dict)

    def add(self, source: Path, folder: Path, name: str) -> None:
        """Plan one move. If the name is taken, the file is renamed, skipped or refused as `on_clash` says."""
        parent = source.parent
        if parent not in self._unfinished:
            self._unfinished[parent] = _unfinished(os.listdir(parent))
        if source.name in self._unfinished[parent]:
            self.skipped.append((source, msg("an unfinished download")))
        elif name == source.name and folder == parent:
            self.skipped.append((source, msg("already there")))
        elif len(self.moves) == MAX_MOVES:
            raise DeskhandError(
                Code.LIMIT,
                msg("more than {limit:,} moves", limit=MAX_MOVES),
                msg("move them a rule at a time"),
            )
        elif not self._is_taken(source, folder, name):
            self._take(source, folder, name)
        elif self.on_clash == "fail":
            raise DeskhandError(
                Code.CONFLICT,
                msg("the name {name} is taken in {folder}", name=name, folder=folder.name),
                msg('nothing was moved; pass on_clash "rename" or "skip"'),
            )
        elif self.on_clash == "skip":
            self.skipped.append((source, msg("its new name is taken")))
        else:
            self._take(source, folder, self._numbered(folder, name))
            self.renamed.append(self.moves[-1])

    def _is_taken(self, source: Path, folder: Path, name: str) -> bool:
        taken = self._names_in(folder)
        changes_only_case = name.casefold() == source.name.casefold() and folder == source.parent
        return name in os.listdir(folder) if changes_only_case else name.casefold() in taken

    def _take(self, source: Path, folder: Path, name: str) -> None:
        self._taken[folder].add(name.casefold())
        self.moves.append((source, folder / name))

    def _names_in(self, folder: Path) -> set[str]:
        """Return the names that are taken in a folder, without letter case, which many drives ignore."""
        if folder not in self._taken:
            existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            if not existing.is_dir():
                raise DeskhandError(
                    Code.CONFLICT,
                    msg("{name} is a file, so it cannot be the folder that others go to", name=existing.name),
                    msg("nothing was moved; rename that file first"),
                )
            names = os.listdir(folder) if existing == folder else []
            self._taken[folder] = {name.casefold() for name in names}
        return self._taken[folder]

    def _numbered(self, folder: Path, name: str) -> str:
        """Return the first free name of the form `report (2).pdf`."""
        parts = _STEM.fullmatch(name)
        stem, suffix = parts.groups("") if parts else (name, "")
        number = self._numbers.get((folder, name), 2)
        while (numbered := f"{stem} ({number}){suffix}").casefold() in self._taken[folder]:
            number += 1
        self._numbers[folder, name] = number
        return numbered


def add_listed(plan: MovePlan, pairs: list[tuple[Path, Path]]) -> None:
    """Plan the given moves. Refuses a list in which one move depends on another."""
    sources: set[Path] = set()
    for source, _ in pairs:
        source.lstat()
        if source in sources:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("{name} is to be moved twice", name=source.name), msg("list it once")
            )
        sources.add(source)
    targets = {destination for source, destination in pairs if destination != source}
    for source, destination in pairs:
        folders = (*source.parents, *destination.parents)
        if source in targets or not sources.isdisjoint(folders) or not targets.isdisjoint(folders):
            raise DeskhandError(
                Code.CONFLICT,
                msg(
                    "the move of {name} depends on another move in the list, or goes inside itself",
                    name=source.name,
                ),
                msg("nothing was moved; make it in a call of its own"),
            )
        if destination != source and destination.is_dir() and not source.is_dir():
            raise DeskhandError(
                Code.CONFLICT,
                msg("{name} is a folder", name=destination.name),
                msg(
                    "`destination` is the whole new path, ending in {folder}/{name}",
                    folder=destination.name,
                    name=source.name,
                ),
            )
        plan.add(source, destination.parent, destination.name)


@dataclass(frozen=True)
class SortOrder:
    """Says which files of a folder move, where to, and under which names."""

    rules: list[MoveRule]
    by: Grouping | None
    selects: Callable[[Found], bool]
    rename: NamePattern | None
    type_folders: Mapping[str, str]  # the folder's name for each type

    def target(self, found: Found) -> str | None:
        """Return the folder of a file's first rule, or else of its group. None leaves it alone."""
        ruled = next((to for selects, to in self.rules if selects(found)), None)
        if ruled is None and self.by:
            group = _group(found[1], self.by)
            return self.type_folders[group] if group and self.by == "type" else group
        return ruled if self.rules else "."


def type_folders(folder: Path, language: str) -> dict[str, str]:
    """Name the subfolder for each type. One that is there is used, whichever its language.

    New ones take the language that most of those have, and `language` only if that decides nothing.
    """
    english = {kind: kind for kind in _CHINESE_FOLDERS}
    namings = [_CHINESE_FOLDERS, english] if language == "zh" else [english, _CHINESE_FOLDERS]
    present = {name for naming in namings for name in naming.values() if os.path.isdir(folder / name)}
    usual, other = sorted(namings, key=lambda naming: -len(present.intersection(naming.values())))
    return {
        kind: other[kind] if other[kind] in present and name not in present else name
        for kind, name in usual.items()
    }


def add_sorted(
    plan: MovePlan,
    folder: Path,
    order: SortOrder,
    place: Callable[[str], Path],
    why_spared: Callable[[Path], str | None],
) -> None:
    """Plan to move and rename the files directly in `folder`."""
    targets: dict[Path, str] = {}
    for found in Walk(folder, max_depth=1):
        name, entry = found
        if entry.is_dir(follow_symlinks=False) or not order.selects(found):
            continue
        if not order.by and order.target(found) is None:
            continue
        source = folder / name
        if _OF_THE_SYSTEM.fullmatch(name):
            plan.skipped.append((source, msg("a hidden or system file")))
        elif not entry.is_file(follow_symlinks=False):
            plan.skipped.append((source, msg("a link or a special file")))
        elif reason := why_spared(source):
            plan.skipped.append((source, reason))
        elif (target := order.target(found)) is None:
            plan.skipped.append((source, NOT_TAKEN))
        else:
            targets[source] = target
    names = order.rename.names(targets) if order.rename else {source: source.name for source in targets}
    for source, target in targets.items():
        if new_name := names[source]:
            subfolder, _, name = new_name.rpartition("/")
            plan.add(source, place(f"{target}/{subfolder}" if subfolder else target), name)
        else:
            plan.skipped.append((source, NOT_TAKEN))


def _group(entry: os.DirEntry[str], by: Grouping) -> str | None:
    if by == "taken":
        taken = time_taken(Path(entry.path))
        return f"{taken:%Y-%m}" if taken else None
    if by in ("month", "year"):
        modified = time.localtime(entry.stat(follow_symlinks=False).st_mtime)
        return time.strftime("%Y-%m" if by == "month" else "%Y", modified)
    suffix = os.path.splitext(entry.name)[1][1:].lower().strip()
    return (_TYPES.get(suffix) if by == "type" else suffix) or "Other"


def _unfinished(names: Iterable[str]) -> set[str]:
    """Return the names of partial downloads, and of the files that hold their final names meanwhile."""
    partial = [match for name in names if (match := _UNFINISHED.fullmatch(name))]
    return {name for match in partial for name in (match[0], match[1], _FIREFOX_TAG.sub("", match[1], 1))}


def _copy_folder(walk: Walk, target: Path) -> int:
    target.mkdir(mode=entries.NEW_FOLDER_MODE)
    folders, files = [""], 0
    for name, entry in walk:
        walk.checkpoint()
        if is_folder(entry):
            if walk.may_read(entry.path):
                (target / name).mkdir()
                folders.append(name)
        elif not walk.may_read(entry.path):
            walk.withheld.append(entry.path)
        elif entry.is_file() or entries.is_link(entry.path):
            _copy_entry(entry.path, str(target / name))
            files += 1
        else:
            walk.unreadable.append(entry.path)
    for name in reversed(folders):  # last, as a folder may be read-only
        shutil.copystat(walk.root / name, target / name)
    return files


def _copy_entry(source: str, target: str) -> None:
    if entries.is_link(source) and not os.path.islink(source):  # a junction
        found = entries.lstat(source)
        entries.make_link(os.readlink(source), target, found.st_mode, found.st_uid)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _require_outside(source: Path, destination: Path) -> None:
    if os.path.normcase(destination).startswith(os.path.normcase(os.path.join(source, ""))):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{name} cannot go inside itself", name=source.name),
            msg("choose a destination outside it"),
        )


def _differs_only_in_case(source: Path, destination: Path) -> bool:
    """Tell whether both paths name one entry, on a file system that ignores letter case."""
    return (
        source.name.casefold() == destination.name.casefold()
        and source.parent == destination.parent
        and destination.name not in os.listdir(source.parent)
    )
