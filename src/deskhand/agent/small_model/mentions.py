"""Finds the files and windows that a task points to, by their own names and so in any language."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from pathlib import PurePosixPath

from deskhand.agent.tool_selection import word_stems

MAX_CHARACTERS = 10_000  # of a task that are looked at
MAX_FOLDERS = 60
FEW_FILES = 3
MAX_NAME_CHARACTERS = 12  # in a script with no spaces

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Chinese, Japanese and Korean
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# Where words have no spaces between them, a name cannot be told from the words around it.
_LETTER = rf"[^\W{_UNSPACED}]"
_PATH = re.compile(rf"(?:{_LETTER}|[~./\\:-]){{0,200}}{_LETTER}\.[A-Za-z][A-Za-z0-9]{{0,7}}(?!{_LETTER})")
_QUOTES = "\"'“”„‘’「」《》«»"
_WORD = rf"[^\s{_QUOTES}]{{1,80}}"
_QUOTED_PATH = re.compile(
    rf"(?<![A-Za-z])[{_QUOTES}](?P<name>{_WORD}(?: {_WORD}){{0,3}}\.[A-Za-z][A-Za-z0-9]{{0,7}})[{_QUOTES}]"
)
_FOLDER_ELSEWHERE = re.compile(r"(?<![\w/:.])(?:~|\.\.|[A-Za-z]:)?[/\\][\w./\\-]{0,200}\w", re.ASCII)
_SAVED = re.compile(r"\.(?:txt|md|csv|tsv|xlsx|docx|pdf)$", re.I)
_ADDRESS = re.compile(r"(?:https?://|www\.|[\w.]{1,64}@)[!-~]+", re.I)


def words_of(text: str) -> set[str]:
    """Return a text's telling words. Each pair of characters counts as one where a script has no spaces."""
    pairs = {a + b for run in _UNSPACED_RUN.findall(text) for a, b in pairwise(run)}
    spaced = _UNSPACED_RUN.sub(" ", text)
    return pairs | {it for it in word_stems(spaced) if len(it) > 2 or any(map(str.isdigit, it))}


class Mentions:
    """Holds a task's words, and tells which of the workspace's files they point to."""

    def __init__(self, task: str, files: Iterable[str], workspace_name: str) -> None:
        self.has_web_address = any("@" not in it for it in _ADDRESS.findall(task[:MAX_CHARACTERS]))
        self._files, self._workspace_name = list(files), workspace_name
        rest = _ADDRESS.sub(" ", task[:MAX_CHARACTERS])
        self.named_files: list[str] = []
        for path in sorted((it for it in self._files if "." in it), key=_name_length, reverse=True):
            if _spelling(path).search(rest):
                self.named_files.append(path)
                same_name = sum(PurePosixPath(it).name == PurePosixPath(path).name for it in self._files)
                rest = _spelling(path).sub(" ", rest) if same_name == 1 else rest
        for path in self.named_files:
            rest = _spelling(path).sub(" ", rest)
        self._with_new_names = rest
        quoted = [found["name"] for found in _QUOTED_PATH.finditer(rest)]
        rest = _QUOTED_PATH.sub(" ", rest)
        self.other_paths = list(dict.fromkeys([*quoted, *_PATH.findall(rest)]))  # new, missing or elsewhere
        rest = _PATH.sub(" ", rest)
        self.other_folders = _FOLDER_ELSEWHERE.findall(rest)
        self._prose = rest  # with no file's name in it
        self.words = words_of(rest)
        self.numbers = [int(it.replace(",", "")) for it in re.findall(r"\d{1,3}(?:,\d{3})+|\d{1,9}", rest)]

    @cached_property
    def meant_files(self) -> list[str]:
        """Return the files that are named, and then those whose names fit the task's words best."""
        shared = {path: words_of(PurePosixPath(path).stem) & self.words for path in self._files}
        best = [it for it, own in shared.items() if own and not any(own < other for other in shared.values())]
        return list(dict.fromkeys([*self.named_files, *sorted(best, key=lambda it: -len(shared[it]))]))

    @cached_property
    def likely_sources(self) -> list[str]:
        """Return the meant files, or else the few files of a type that the task names."""
        of_type = [path for path in self._files if self.says(PurePosixPath(path).suffix[1:])]
        meant = [*self.shortened_names.values(), *self.meant_files]
        return list(dict.fromkeys(meant)) or (of_type if len(of_type) <= FEW_FILES else [])

    @cached_property
    def shortened_names(self) -> dict[str, str]:
        """Return the file for each name in the task that only leaves out some words of that file's name."""
        present = {path: words_of(PurePosixPath(path).stem) for path in self._files}
        named = {it: words_of(PurePosixPath(it).stem) for it in self.other_paths}
        return {
            name: path
            for name, own in named.items()
            for path in present
            if len(own) > 1 and own < present[path]
        }

    @cached_property
    def new_files(self) -> list[str]:
        """Return the documents and tables that the task names and that are not there."""
        return [it for it in self.other_paths if _SAVED.search(it) and it not in self.shortened_names]

    def spellings(self, name: str) -> list[str]:
        """Return a new file's name, and the longer ones that the words just before it may be a part of."""
        before = self._with_new_names.partition(name)[0]
        if unspaced := re.search(rf"[{_UNSPACED}]{{1,{MAX_NAME_CHARACTERS}}}$", before):
            return [unspaced[0][at:] + name for at in range(len(unspaced[0]) + 1)]
        words = re.search(r"([\w-]+ )?([\w-]+ )$", before)
        return list(dict.fromkeys([name, *((words[2] + name, words[0] + name) if words else ())]))

    @property
    def possible_folders(self) -> list[str]:
        """Return the task's words as it spells them, since any of them may name a folder."""
        parents = (
            str(it) for path in self._files for it in PurePosixPath(path).parents if self.says(it.name)
        )
        words = re.findall(rf"(?:{_LETTER}|-){{2,}}", self._prose)
        return list(dict.fromkeys([*parents, *self.other_folders, *words]))[:MAX_FOLDERS]

    def points_to(self, path: str, *, as_part_of_folder: bool = False) -> bool:
        """Tell whether the task names a file, its type, or a folder that it is in.

        Beside a file's name, a folder only says where that file is or goes, unless all of it is being sorted.
        """
        place = PurePosixPath(path)
        folders = [self._workspace_name, *place.parts] if as_part_of_folder or not self.named_files else []
        names = [place.suffix[1:], place.name, *folders]
        is_spelled = "." in path and any(_spelling(path).search(it) for it in self.other_paths)
        return path in self.meant_files or is_spelled or any(map(self.says, names))

    def says(self, name: str) -> bool:
        """Tell whether the task has this name as a word of its own, outside the names of files."""
        word = rf"(?<!{_LETTER}){re.escape(name.removesuffix('s') or name)}s?(?!{_LETTER})"
        return len(name) > 1 and bool(re.search(word, self._prose, re.I))


def _name_length(path: str) -> int:
    return len(PurePosixPath(path).name)


def _spelling(path: str) -> re.Pattern[str]:
    """Return a pattern for a path, or for its last part with no other folder in front."""
    spellings = "|".join(map(re.escape, (path, PurePosixPath(path).name)))
    return re.compile(rf"(?<![\w/.-])(?:\./)?(?:{spellings})(?![\w-])", re.I | re.ASCII)
