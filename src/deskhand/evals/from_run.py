"""Turns a good run into a regression task: the files as they were before it, and checks from what it did."""

import glob
import os
import re
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit

from deskhand import events
from deskhand.errors import Code, DeskhandError
from deskhand.evals.task_file import MAX_FILLER_BYTES
from deskhand.event_log import EventLog
from deskhand.files import walk
from deskhand.gate.gate import Gate
from deskhand.gate.policy.sensitive import CACHE_FOLDERS
from deskhand.gate.undo import summary
from deskhand.gate.undo.changes import Change, FileInfo, info_at, is_file, is_folder
from deskhand.i18n import joined, msg
from deskhand.validation import MAX_SETTINGS_BYTES

MAX_FILES = 500
MAX_KEPT_BYTES = 100_000  # a larger file is saved as so many zeros
SAMPLES = 3  # lines of a written file, or words of an answer, that become checks

_Files = dict[str, bytes | int]  # each file's content or, if that is not kept, its size
_Changes = list[tuple[Change, str | None]]  # each with the path that it was moved from, if any


def task_of_run(gate: Gate, run: str) -> tuple[str, list[str]]:
    """Return the text of the task file, and notes on what it could not hold."""
    stored = EventLog(gate.database).read(run)
    prompt, answer = _prompt_and_answer(run, stored)
    changes = _changes(gate, run)
    start, notes = _saveable(gate, _files_before(gate, changes))
    checks = [*_change_checks(gate, changes, start)] or _answer_checks(answer, prompt)
    checks += _untouched_checks(gate, changes, start)
    if not checks:
        raise DeskhandError(
            Code.NOT_FOUND, msg("run {run} left nothing to check", run=run), msg("write the task by hand")
        )
    used = {event.tool for event in stored if isinstance(event, events.CallEnded)}
    if outward := sorted(name for name in used if name not in gate.tools or gate.tools[name].untrusted):
        notes.append(msg("the run used {tools}, whose input is not saved", tools=", ".join(outward)))
    steps = sum(isinstance(event, events.Replied) for event in stored)
    listed = tomlkit.array().multiline(True)
    listed.extend(map(_inline, checks))
    files = {name: _file_entry(gate, name, content) for name, content in start.items()}
    task = {"version": 1, "prompt": prompt, "max_steps": steps * 2 + 2, "checks": listed, "files": files}
    if len((text := tomlkit.dumps(task)).encode()) > MAX_SETTINGS_BYTES:
        raise _too_much(msg("{count:,} bytes", count=MAX_SETTINGS_BYTES))
    return text, notes


def _prompt_and_answer(run: str, stored: list[events.Event]) -> tuple[str, str]:
    """Return all that the user said in a run that ended well, and the model's answer."""
    ends = [event for event in stored if isinstance(event, events.Finished)]
    if not ends or ends[-1].outcome != "ok":
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("run {run} is not an agent's run that ended well", run=run),
            msg("`deskhand history` lists the runs; name one of `run` or the chat that went well"),
        )
    texts = []
    for event in stored:
        match event:
            case events.Started():
                texts.append(event.task)
            case events.Resumed() if event.correction:
                texts.append(event.correction)
            case events.Answered():
                texts.append(f"{event.question} {event.answer}")
    return "\n".join(texts), ends[-1].text


def _changes(gate: Gate, run: str) -> _Changes:
    """Return the run's net changes in the workspace. Raise CONFLICT if a file has changed again since."""
    log = gate.journal.log
    if log.has_expired(run):
        raise DeskhandError(
            Code.NOT_FOUND, msg("the files of run {run} have expired", run=run), msg("do the task again")
        )
    every = summary.net_changes([it.change for it in log.of_run(run)])
    inside = [
        (change, source)
        for change, source in every
        if gate.workspace.holds(Path(change.path)) and not _is_cache(_name(gate, change.path))
    ]
    for change, _ in inside:
        now = info_at(change.path)
        is_as_left = (now and now.identity) == (change.after and change.after._replace(version=0).identity)
        if not (is_as_left or (is_folder(now) and is_folder(change.after))):
            raise DeskhandError(
                Code.CONFLICT,
                msg("{path} has changed since run {run}", path=_name(gate, change.path), run=run),
                msg("do the task again, and save it straight away"),
            )
    return inside


def _files_now(gate: Gate) -> _Files:
    root = gate.workspace.root
    files: _Files = {}
    for name, entry in walk.Walk(root, ignore_from=root):
        if len(files) == MAX_FILES:
            raise _too_much(msg("{count} files", count=MAX_FILES))
        if not _is_cache(name) and (walk.is_folder(entry) or entry.is_file(follow_symlinks=False)):
            files |= {f"{name}/": b""} if walk.is_folder(entry) else {name: _content(entry.path)}
    return files


def _files_before(gate: Gate, changes: _Changes) -> _Files:
    """Work back from the files as they are: drop what the run made, move back, and restore old contents."""
    now = _files_now(gate)
    changed = {_name(gate, change.path) for change, _ in changes}
    new_folders = tuple(
        f"{_name(gate, change.path)}/"
        for change, _ in changes
        if is_folder(change.after) and not is_folder(change.before)
    )
    files = {name: now[name] for name in now if name not in changed and not name.startswith(new_folders)}
    for change, source in changes:
        if source:
            target = _name(gate, change.path)
            moved = (name for name in now if name == target or name.startswith(f"{target}/"))
            files |= {_name(gate, source) + name.removeprefix(target): now[name] for name in moved}
    for change, _ in changes:
        if change.before and is_file(change.before):
            files[_name(gate, change.path)] = _old_content(gate, change.before)
        elif is_folder(change.before):
            files[f"{_name(gate, change.path)}/"] = b""
    return files


def _saveable(gate: Gate, files: _Files) -> tuple[_Files, list[str]]:
    """Leave out secrets and the folders that other entries imply. Return the rest, and notes for the user."""
    secret = [name for name, content in files.items() if _is_secret(gate, name, content)]
    zeroed = [name for name, content in files.items() if isinstance(content, int) and name not in secret]
    parents = {f"{parent.as_posix()}/" for name in files for parent in Path(name).parents}
    notes = []
    if secret:
        notes.append(msg("left out, as secret: {names}", names=joined(", ", secret)))
    if zeroed:
        notes.append(msg("saved as zeros of the same size: {names}", names=joined(", ", zeroed)))
    return {name: files[name] for name in sorted(files.keys() - parents - set(secret))}, notes


def _is_cache(name: str) -> bool:
    return not CACHE_FOLDERS.isdisjoint(name.split("/"))


def _is_secret(gate: Gate, name: str, content: bytes | int) -> bool:
    text = content.decode(errors="replace") if isinstance(content, bytes) else ""
    return gate.policy.hides(gate.workspace.root / name) or gate.masker.text(text) != text


def _content(path: str) -> bytes | int:
    size = os.path.getsize(path)
    return Path(path).read_bytes() if size <= MAX_KEPT_BYTES else size


def _old_content(gate: Gate, info: FileInfo) -> bytes | int:
    store = gate.journal.store
    if info.size <= MAX_KEPT_BYTES:
        if (data := store.read(info.content)) is not None:
            return data
        if kept := store.find(info):
            return _content(kept)
    return info.size or b""


def _change_checks(gate: Gate, changes: _Changes, start: _Files) -> Iterator[dict[str, str]]:
    """Yield checks for what the run made, moved and deleted, and for some lines that it added or removed."""
    for change, source in changes:
        name = _name(gate, change.path)
        if source or not change.after:
            yield {"absent": glob.escape(_name(gate, source or change.path))}
        if not change.after:
            continue
        yield {"exists": glob.escape(name)}
        content = _content(change.path) if is_file(change.after) and not source else 0
        if not _is_secret(gate, name, content):
            old, new = _lines(start.get(name, b"")), _lines(content)
            for kind, lines, others in (("matches", new, old), ("lacks", old, new)):
                for line in [line for line in lines if line not in others][:SAMPLES]:
                    yield {"file": glob.escape(name), kind: rf"(?m)^\s*{_escaped(line)}\s*$"}


def _lines(content: bytes | int) -> dict[str, None]:
    text = content.decode("utf-8-sig", errors="replace") if isinstance(content, bytes) else ""
    return dict.fromkeys(line.strip() for line in text.split("\n") if line.strip() and "\0" not in line)


def _answer_checks(answer: str, prompt: str) -> list[dict[str, str]]:
    """Check for what another wording of the answer would keep: numbers and names, or the longest word."""
    words = [word for word in re.findall(r"\w(?:[\w./-]*\w)?", answer) if word.lower() not in prompt.lower()]
    telling = [word for word in words if re.search(r"[\d.]", word)] or sorted(words, key=len)[-1:]
    return [{"answer": _escaped(word)} for word in dict.fromkeys(telling)][:SAMPLES]


def _untouched_checks(gate: Gate, changes: _Changes, start: _Files) -> list[dict[str, str]]:
    """Check that the starting files which the run left alone are left alone."""
    changed = {_name(gate, path) for change, source in changes for path in (change.path, source) if path}
    files = [name for name in start if not name.endswith("/")]
    if files and changed.isdisjoint(files):
        return [{"untouched": "**/*"}]
    return [{"untouched": glob.escape(name)} for name in files if name not in changed]


def _escaped(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")


def _file_entry(gate: Gate, name: str, content: bytes | int) -> Any:
    """Return a starting file as `[files]` holds it: plain text if that is enough, or else a table."""
    if isinstance(content, int):
        return _inline({"size": min(content, MAX_FILLER_BYTES)})
    path = gate.workspace.root / name
    flags = {"executable": True} if os.name == "posix" and path.is_file() and os.access(path, os.X_OK) else {}
    text = content.decode(errors="replace")
    if text.encode() != content or re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]", text):
        return _inline({"base64": b64encode(content).decode(), **flags})
    return _inline({"text": text, **flags}) if flags else text


def _inline(values: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _name(gate: Gate, path: str) -> str:
    return gate.workspace.show(Path(path))


def _too_much(limit: str) -> DeskhandError:
    return DeskhandError(
        Code.LIMIT,
        msg("a task's starting files are limited to {limit}", limit=limit),
        msg("do the task in a folder that holds only what it needs"),
    )
