"""Works out, from a program's titles, which document a form writes into and whether it is unsaved."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from deskhand.automation.resume_ledger import JobTarget
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window
from deskhand.desktop.quirks import is_browser
from deskhand.system.liveness import start_time

# What programs add to a title as they go: an unsaved mark, a count, a record's number.
_PASSING = re.compile(r"[*•]|\([^()]*\d[^()]*\)|\[[^\[\]]*\d[^\[\]]*\]|#\s*\d+")
_COUNT = re.compile(r"\b\d[\d,.]* (records?|entry|entries|items?|rows?)\b", re.IGNORECASE)
_UNSAVED_WORDS = re.compile(
    r"●|[\[(](modified|unsaved|edited|changed|not saved|geändert|modifié|已修改|未保存)[^\])]*[\])]"
    r"|[-–—] (modified|unsaved|edited)( changes)?$",
    re.IGNORECASE,
)
_UNSAVED_MARK = re.compile(r"^•|•$|\*")  # A bullet in the middle only parts two names.
_TITLE_PARTS = re.compile(r" [-–—|] |: |[*•●\[\]]")
_FILE_NAME = re.compile(r"[^@]*[^\s.@]\.[a-z][a-z0-9]{1,9}")


def steady_title(title: str) -> str:
    """Take out of a title what changes while its window stays the same. The ledger stores the result."""
    return " ".join(_PASSING.sub("", _UNSAVED_WORDS.sub("", title)).split())


def form_name(window: Window) -> str:
    """Return the name by which the ledger knows a form. It is the same for every document and every start."""
    title = _UNSAVED_WORDS.sub("", window.title)
    for name in file_names(title):
        title = title.replace(name, "")
    title = _COUNT.sub("", title)
    return f"{window.app}: {steady_title(title).strip(' -–—|:[]')}"


def version_1_name(window: Window) -> str:
    """Return the name by which a ledger of version 1 knew a form, which had the document's name in it."""
    return f"{window.app}: {' '.join(_PASSING.sub('', window.title).split())}"


def has_unsaved_mark(title: str) -> bool:
    """Return whether a title says that its document has changes that are not saved."""
    return bool(_UNSAVED_MARK.search(title) or _UNSAVED_WORDS.search(title))


def file_names(title: str) -> list[str]:
    """Find the names of files in a title."""
    parts = (part.strip() for part in _TITLE_PARTS.split(_UNSAVED_WORDS.sub("", title)))
    return [part for part in parts if _FILE_NAME.fullmatch(part)]


def process_id(pid: int | None) -> str:
    """Tell one start of a program from every other, which a pid alone does not."""
    started = start_time(pid)
    return f"{pid} {started:.0f}" if pid and started else ""


class OpenDocument:
    """Tracks the document that a form's rows go into, as far as its program's titles tell."""

    def __init__(self, desktop: Desktop, form: Window) -> None:
        self._desktop = desktop
        self._form = form
        windows = self._program_windows()
        form = next((each for each in windows if each.id == form.id), form)
        owners = _owners(form, windows)
        holder = next((each for each in (form, *owners) if file_names(each.title)), None)
        if holder is None and (owners or form.role != "window"):
            with_files = [each for each in windows if file_names(each.title)]
            holder = with_files[0] if len(with_files) == 1 else None
        # The window whose title has the file's name also tells of tabs and views, which are no part of it.
        self._places = [each.id for each in owners if not file_names(each.title)]
        self._holder = holder.id if holder else None
        self._titles = {each.id: each.title for each in (form, *owners, *([holder] if holder else []))}
        self._address = ""
        self.process = process_id(form.pid)

    @property
    def file_name(self) -> str:
        """Return the file that a title names, or an empty string."""
        return " / ".join(file_names(self._titles[self._holder])) if self._holder else ""

    @property
    def name(self) -> str:
        """Return its name in the ledger, made of the file and the windows that own the form."""
        places = (steady_title(self._titles[id]) for id in self._places)
        return " / ".join(filter(None, (self.file_name, *places))) or "none"

    @property
    def place(self) -> str:
        """Return the path of its file or the address of its page, or an empty string if unknown."""
        return self._address or str(self._path or "")

    def target(self, form: str, constants: Mapping[str, str], version_1_form: str) -> JobTarget:
        """Say where rows go that are entered into this document through a form."""
        return JobTarget(
            f"{self._form.app}: ", form, self.name, self.place, constants, self.process, version_1_form
        )

    def follow(self, root: Element) -> None:
        """Note the address of the page that a browser's window shows, without its query."""
        pages = (each for each in root.walk() if each.role == "document")
        if is_browser(root.window) and (page := next(pages, None)):
            self._desktop.describe([page])
            self._address = re.split("[?#]", page.description)[0] or self._address

    def refresh(self) -> None:
        """Read the titles again. One whose window has closed stays as it was last seen."""
        self._titles |= {each.id: each.title for each in self._program_windows() if each.id in self._titles}

    @property
    def is_marked_unsaved(self) -> bool:
        """Return whether one of its titles has a mark for unsaved changes."""
        return any(map(has_unsaved_mark, self._titles.values()))

    def is_unsaved(self, since: float) -> bool:
        """Return whether what the program took at the time `since` is not yet in its file."""
        return self.is_marked_unsaved or self.was_written(since) is False

    def was_written(self, since: float) -> bool | None:
        """Return whether its file has changed since that time. Returns None if the file is not known."""
        if self._path is None:
            return None
        # SQLite keeps its newest records in a log beside the file. File times are a little coarse.
        files = [each for each in (self._path, Path(f"{self._path}-wal")) if each.exists()]
        return any(each.stat().st_mtime >= since - 0.02 for each in files)

    @cached_property
    def _path(self) -> Path | None:
        """Find the file that the title names, among those that the program has open or was started with."""
        import psutil

        if not self._holder or not self._form.pid or is_browser(self._form):
            return None
        names = file_names(self._titles[self._holder])
        with suppress(psutil.Error, OSError):
            process = psutil.Process(self._form.pid)
            given = [*(each.path for each in process.open_files()), *process.cmdline()[1:]]
            paths = [Path(process.cwd(), word) for word in given]  # A new document's is not there yet.
            paths += filter(
                Path.is_file, (Path(name).expanduser() for name in names if name != Path(name).name)
            )
            wanted = {Path(name).name for name in names}
            found = {path.resolve() for path in paths if path.name in wanted}
            return found.pop() if len(found) == 1 else None
        return None

    def _program_windows(self) -> list[Window]:
        return [each for each in self._desktop.windows() if each.pid == self._form.pid]


def _owners(form: Window, windows: Sequence[Window]) -> list[Window]:
    """List the window that a form belongs to, the one that this belongs to, and so on."""
    by_screen_id = {each.native.id: each for each in windows if each.native}
    owners: list[Window] = []
    link = form
    while link.native and link.native.owner in by_screen_id:
        link = by_screen_id.pop(link.native.owner)
        owners.append(link)
    return owners
