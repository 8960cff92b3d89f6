"""Holds the tools `list_directory` and `search_files`, which also looks inside documents."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import groupby, islice
from pathlib import Path
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from deskhand.errors import Code, DeskhandError
from deskhand.files.previews import size_in_words
from deskhand.files.regex import compile_regex
from deskhand.files.search import LineMatch, search_text
from deskhand.files.walk import Found, Order, Walk, is_folder, make_filter, sort_entries, status_of
from deskhand.gate.intent import Access, Effect, Intent, PathUse
from deskhand.gate.run import Call
from deskhand.gate.tool import InspectedPath, ReadablePath, Refers, tool
from deskhand.i18n import msg
from deskhand.redaction.keys import Masker
from deskhand.text import name_some
from deskhand.tools.files.document_search import DocumentSearch

SEARCH_SECONDS = 30
SEARCH_DEPTH = 50
MAX_CONTEXT = 50

EntryType = Literal["file", "directory", "symlink", "other"]
_TYPES: dict[int, EntryType] = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "symlink"}

Count = Annotated[int, Field(ge=1)]
Offset = Annotated[int, Field(ge=0)]
Size = Annotated[str | None, Field(description="as 10MB")]
Age = Annotated[str | None, Field(description="as 7d or 2025-01-31")]


class FileEntry(TypedDict):
    """Describes one file, folder or link."""

    path: str
    type: EntryType
    size: int
    modified: str
    permissions: str


class FolderListing(TypedDict):
    """Holds one page of a folder's entries, and how many there are in all."""

    entries: list[FileEntry]
    total: int
    truncated: bool


class SearchMatch(TypedDict):
    """Holds a matching line, or in a search by name a file with its size and time."""

    path: str
    line: int | None
    text: str | None
    before: NotRequired[list[str]]
    after: NotRequired[list[str]]
    size: NotRequired[int]
    modified: NotRequired[str]


class SearchMatches(TypedDict):
    """Holds one page of matches, and whether there may be more."""

    matches: list[SearchMatch]
    truncated: bool


def describe_entry(shown: str, status: os.stat_result) -> FileEntry:
    """Describe a file, folder or link by its status."""
    kind = _TYPES.get(stat.S_IFMT(status.st_mode), "other")
    modified = datetime.fromtimestamp(status.st_mtime, UTC).astimezone().isoformat(timespec="seconds")
    return {
        "path": shown,
        "type": kind,
        "size": 0 if kind == "directory" else status.st_size,
        "modified": modified,
        "permissions": stat.filemode(status.st_mode)[1:],
    }


def _prefix(call: Call, folder: Path) -> str:
    """Return what stands before a name in this folder when it is shown."""
    return "" if folder == call.workspace.root else call.workspace.show(folder).rstrip("/") + "/"


def note_omissions(call: Call, walk: Walk) -> None:
    """Add a note to the call's result on what a walk could not or might not read."""
    for paths, why in (
        (walk.withheld, msg("the policy withholds")),
        (walk.unreadable, msg("could not be read")),
    ):
        if paths:
            names = name_some([call.workspace.show(Path(path)) for path in paths])
            call.notes.append(
                msg("left out {count} that {why}: {names}", count=len(paths), why=why, names=names)
            )


def _render_entry(entry: FileEntry) -> str:
    if entry["type"] == "directory":
        return f"{entry['path']}/"
    about = size_in_words(entry["size"]) if entry["type"] == "file" else entry["type"]
    return f"{entry['path']}  {about}  {entry['modified'][:10]}"


@tool(
    effect=Effect.READ,
    core=True,
    render=lambda data: "\n".join(map(_render_entry, data["entries"])) or "(nothing)",
)
def list_directory(
    call: Call,
    path: Annotated[InspectedPath, Refers.FOLDER] = Path(),
    glob: str | None = None,
    sort: Order = "name",
    min_size: Size = None,
    max_size: Size = None,
    newer_than: Age = None,
    older_than: Age = None,
    limit: Count = 200,
    offset: Offset = 0,
) -> FolderListing:
    """List one folder, with sizes and dates. To look in its subfolders too, use search_files."""
    selects = make_filter(glob, min_size, max_size, newer_than, older_than)
    found = list(sort_entries(filter(selects, Walk(path, max_depth=1)), sort))
    prefix, end = _prefix(call, path), offset + limit
    entries = [
        describe_entry(prefix + name, status) for name, e in found[offset:end] if (status := status_of(e))
    ]
    if len(found) > end:
        call.notes.append(
            msg(
                "cut at {end} of {count}; for the rest, call again with offset={end}",
                end=end,
                count=len(found),
            )
        )
    return {"entries": entries, "total": len(found), "truncated": len(found) > end}


def _render_matches(data: SearchMatches) -> str:
    matches = data["matches"]
    if matches and "after" in matches[0]:
        return "\n".join(_render_with_context(matches))
    return "\n".join(map(_render_match, matches)) or msg("(no matches)")


def _render_with_context(matches: list[SearchMatch]) -> Iterator[str]:
    """Give each line once, although the contexts of matches may overlap. `--` starts each stretch."""
    for _path, of_one_file in groupby(matches, key=lambda match: match["path"]):
        lines: dict[int, str] = {}
        for match in of_one_file:
            number = match["line"] or 0
            around = enumerate([*match["before"], "", *match["after"]], number - len(match["before"]))
            for near, text in around:
                lines.setdefault(near, f"    {text}")
            lines[number] = _render_match(match)
        for number in sorted(lines):
            yield lines[number] if number - 1 in lines else f"--\n{lines[number]}"


def _render_match(match: SearchMatch) -> str:
    if match["line"]:
        return f"{match['path']}:{match['line']}: {match['text']}"
    if "size" in match:
        return f"{match['path']}  {size_in_words(match['size'])}  {match['modified'][:10]}"
    return f"{match['path']}/"


def _search_intent(path: Path, pattern: str | None) -> Intent:
    return Intent(paths=(PathUse(path, Access.READ if pattern else Access.INSPECT),), excerpts=True)


@tool(
    effect=Effect.READ,
    core=True,
    intent=_search_intent,
    render=_render_matches,
)
def search_files(
    call: Call,
    pattern: Annotated[str | None, Field(description="a regex for the text; (?i) ignores case")] = None,
    glob: Annotated[str | None, Field(description="file names, as *.md or *.{jpg,png}")] = None,
    path: Annotated[ReadablePath, Refers.FOLDER] = Path(),
    sort: Order = "name",
    min_size: Size = None,
    max_size: Size = None,
    newer_than: Age = None,
    older_than: Age = None,
    depth: Count = SEARCH_DEPTH,
    include_ignored: bool = False,
    limit: Count = 50,
    offset: Offset = 0,
    context: Annotated[int, Field(ge=0, le=MAX_CONTEXT, description="lines around a match")] = 0,
) -> SearchMatches:
    """Find the lines that match `pattern` in a folder tree, documents too. With no `pattern`, find files."""
    if glob and glob.startswith(root := f"{call.workspace.root.as_posix()}/"):
        glob = f"/{glob.removeprefix(root)}"
    selects = make_filter(glob, min_size, max_size, newer_than, older_than)
    documents = DocumentSearch(compile_regex(pattern), context, call.checkpoint) if pattern else None
    checkpoint = _time_limit(call, documents)
    top = call.workspace.root if call.workspace.holds(path) else path
    folder = path if stat.S_ISDIR(path.stat().st_mode) else path.parent
    walk = Walk(folder, depth, None if include_ignored else top, call.read_filter(), checkpoint)
    prefix = _prefix(call, folder)
    everything = iter(walk) if folder == path else (it for it in Walk(folder, 1) if it[0] == path.name)
    if prefix and glob:  # a glob may be written from the workspace as well as from `path`
        chosen = (it for it in everything if selects(it) or selects((prefix + it[0], it[1])))
        found = sort_entries(chosen, sort)
    else:
        found = sort_entries(filter(selects, everything), sort)
    if documents:
        may_read = walk.may_read if folder == path else lambda _: True  # a named file has passed the policy
        results = _line_matches(found, prefix, walk, may_read, documents)
    else:
        results = _name_matches(found, prefix)
    matches: list[SearchMatch] = []
    try:
        matches.extend(islice(results, min(offset, 10**12), min(offset + limit + 1, 10**12)))
    except DeskhandError as error:
        error.details["matches"] = matches
        raise
    cut = len(matches) > limit
    if cut:
        call.notes.append(
            msg("there are more; call again with offset={offset}, or a higher limit", offset=offset + limit)
        )
    if walk.too_deep:
        call.notes.append(
            msg("folders more than {depth} deep were not searched; raise `depth` for them", depth=depth)
        )
    if not matches:
        call.notes += _likely_mistakes(pattern or "", glob or "")
    call.notes += documents.notes() if documents else ()
    if walk.ignored and not matches:
        call.notes.append(
            msg("ignore files hid {count} entries; include_ignored=true searches them", count=walk.ignored)
        )
    note_omissions(call, walk)
    if pattern:
        from deskhand.gate.secrets.output_mask import mask_for_file

        mask = mask_for_file(call, path) if matches else str
        for match in matches:
            _mask_match(match, mask)
        call.run.reads.note_excerpts(call.reader, (call.workspace.root / match["path"] for match in matches))
    return {
        "matches": matches[:limit],
        "truncated": cut or walk.too_deep or bool(documents and documents.unreached),
    }


def _mask_match(match: SearchMatch, mask: Callable[[str], str]) -> None:
    """Mask a match and its context. A private key is known only by several lines together."""
    match["text"] = text = mask(match["text"] or "")
    if "after" in match:
        keys = Masker()
        match["before"] = keys.text(mask("\n".join([*match["before"], text]))).split("\n")[:-1]
        match["after"] = keys.text(mask("\n".join([text, *match["after"]]))).split("\n")[1:]


def _likely_mistakes(pattern: str, glob: str) -> Iterator[str]:
    """Yield hints on why a pattern or a glob may have found nothing."""
    if glob and "*" not in glob:
        yield msg("a glob must fit a whole name; for a part of one, use *{glob}*", glob=glob.strip("/"))
    if re.search(r"[,;| ]\*", glob) and "{" not in glob:
        yield msg("for several kinds of file, write the glob as *.{{md,txt}}")
    if "\n" in pattern or "\\n" in pattern:
        yield msg("a pattern matches within one line")
    if letter := re.search("[\xa1-\u024f]", pattern):
        yield msg(
            "an old encoding or a damaged byte may garble {letter} in a file; put .{{1,2}} for it",
            letter=letter[0],
        )


def _time_limit(call: Call, documents: DocumentSearch | None) -> Callable[[], None]:
    """Return a checkpoint that also raises once the search has had its time. Documents have their own."""
    deadline = time.monotonic() + SEARCH_SECONDS

    def checkpoint() -> None:
        call.checkpoint()
        if time.monotonic() > deadline + (documents.seconds if documents else 0):
            raise DeskhandError(
                Code.TIMEOUT,
                msg("the search took more than {seconds} s", seconds=SEARCH_SECONDS),
                msg("narrow it with `path`, `glob` or `max_size`"),
            )

    return checkpoint


def _name_matches(found: Iterator[Found], prefix: str) -> Iterator[SearchMatch]:
    for name, entry in found:
        if is_folder(entry):
            yield {"path": prefix + name, "line": None, "text": None}
        elif status := status_of(entry):
            about = describe_entry(name, status)
            yield SearchMatch(
                path=prefix + name, line=None, text=None, size=about["size"], modified=about["modified"]
            )


def _line_matches(
    found: Iterator[Found],
    prefix: str,
    walk: Walk,
    may_read: Callable[[str], bool],
    documents: DocumentSearch,
) -> Iterator[SearchMatch]:
    def described(shown: str, line: LineMatch) -> SearchMatch:
        match = SearchMatch(path=shown, line=line.number, text=line.text)
        if documents.context:
            match["before"], match["after"] = line.before, line.after
        return match

    for name, entry in found:
        if not entry.is_file(follow_symlinks=False):
            continue
        walk.checkpoint()
        # Asked before reading: to name only the withheld files that match would give their content away.
        if not may_read(entry.path):
            walk.withheld.append(entry.path)
            continue
        try:
            lines = documents.search(entry.path, prefix + name)
            if lines is None:
                lines = search_text(entry.path, documents.matches, documents.context, walk.checkpoint)
            for line in lines:
                yield described(prefix + name, line)
        except OSError:
            walk.unreadable.append(entry.path)
    yield from (described(shown, line) for shown, line in documents.search_scans())
