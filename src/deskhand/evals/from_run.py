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
from deskhand.files.walk import Walk, is_folder
from deskhand.gate.gate import Gate
from deskhand.gate.policy.sensitive import CACHE_FOLDERS
from deskhand.gate.undo import changes as nodes
from deskhand.gate.undo import summary
from deskhand.gate.undo.changes import Change, FileInfo
from deskhand.validation import MAX_SETTINGS_BYTES

MAX_FILES = 500
MAX_KEPT_BYTES = 100_000  # a larger file is saved as so many zeros
SAMPLES = 3  # lines of a written file, or words of an answer, that become checks

_Start = dict[str, bytes | int]  # each file's content or, if that is not kept, its size


def task_of_run(gate: Gate, run: str) -> tuple[str, list[str]]:
    """The task file's text, and what the user should know of it."""
    said = EventLog(gate.state).read(run)
    prompt, answer = _prompt_and_answer(run, said)
    changes = _changes(gate, run)
    start, notes = _start(gate, changes)
    checks = [*_checks(gate, changes, start)] or [{"answer": it} for it in _telling_words(answer, prompt)]
    changed = {
        _name(gate, path) for change, source in changes for path in (change.path, source or change.path)
    }
    files = [name for name in start if not name.endswith("/")]
    kept = [glob.escape(name) for name in files if name not in changed]
    checks += [{"untouched": name} for name in (["**/*"] if kept and len(kept) == len(files) else kept)]
    if not checks:
        raise DeskhandError(Code.NOT_FOUND, f"run {run} left nothing to check", "write the task by hand")
    ended = (event for event in said if isinstance(event, events.CallEnded))
    outward = {it.tool for it in ended if (t := gate.tools.get(it.tool)) is None or t.untrusted}
    notes += [f"the run used {', '.join(sorted(outward))}, whose input is not saved"] if outward else []
    steps = sum(isinstance(event, events.Replied) for event in said)
    text = _toml(prompt, steps * 2 + 2, checks, {name: _stored(gate, name, it) for name, it in start.items()})
    if len(text.encode()) > MAX_SETTINGS_BYTES:
        raise _too_much(f"{MAX_SETTINGS_BYTES:,} bytes")
    return text, notes


def _prompt_and_answer(run: str, said: list[events.Event]) -> tuple[str, str]:
    ends = [event for event in said if isinstance(event, events.Finished)]
    if not ends or ends[-1].outcome != "ok":
        hint = "`deskhand history` lists the runs; name one of `run` or the chat that went well"
        raise DeskhandError(Code.INVALID_ARGS, f"run {run} is not an agent's run that ended well", hint)
    orders = []
    for event in said:
        match event:
            case events.Started():
                orders.append(event.task)
            case events.Resumed() if event.correction:
                orders.append(event.correction)
            case events.Answered():
                orders.append(f"{event.question} {event.answer}")
    return "\n".join(orders), ends[-1].text


def _changes(gate: Gate, run: str) -> list[tuple[Change, str | None]]:
    log = gate.journal.log
    if log.has_expired(run):
        raise DeskhandError(Code.NOT_FOUND, f"the files of run {run} have expired", "do the task again")
    every = summary.net_changes([it.change for it in log.of_run(run)])
    inside = [
        (change, source)
        for change, source in every
        if gate.workspace.holds(Path(change.path)) and not _is_cache(_name(gate, change.path))
    ]
    for change, _ in inside:
        now = nodes.info_at(change.path)
        is_as_left = (now and now.identity) == (change.after and change.after._replace(version=0).identity)
        if not (is_as_left or (nodes.is_folder(now) and nodes.is_folder(change.after))):
            message = f"{_name(gate, change.path)} has changed since run {run}"
            raise DeskhandError(Code.CONFLICT, message, "do the task again, and save it straight away")
    return inside


def _start(gate: Gate, changes: list[tuple[Change, str | None]]) -> tuple[_Start, list[str]]:
    root = gate.workspace.root
    start: _Start = {}
    for name, entry in Walk(root, ignore_from=root):
        if len(start) == MAX_FILES:
            raise _too_much(f"{MAX_FILES} files")
        if not _is_cache(name) and (is_folder(entry) or entry.is_file(follow_symlinks=False)):
            start |= {f"{name}/": b""} if is_folder(entry) else {name: _content(entry.path)}
    now = dict(start)
    for change, _ in changes:
        name = _name(gate, change.path)
        start = {it: content for it, content in start.items() if it != name}
        if nodes.is_folder(change.after) and not nodes.is_folder(change.before):
            start = {it: content for it, content in start.items() if not it.startswith(f"{name}/")}
    for change, source in changes:
        name = _name(gate, change.path)
        if source:
            moved = (it for it in now if it == name or it.startswith(f"{name}/"))
            start |= {_name(gate, source) + it[len(name) :]: now[it] for it in moved}
    for change, _ in changes:
        if change.before and nodes.is_file(change.before):
            start[_name(gate, change.path)] = _old_content(gate, change.before)
        elif nodes.is_folder(change.before):
            start[f"{_name(gate, change.path)}/"] = b""
    secret = [name for name, content in start.items() if _is_secret(gate, name, content)]
    zeroed = [name for name, content in start.items() if isinstance(content, int) and name not in secret]
    parents = {f"{parent.as_posix()}/" for name in start for parent in Path(name).parents}
    notes = [f"left out, as secret: {', '.join(secret)}"] if secret else []
    notes += [f"saved as zeros of the same size: {', '.join(zeroed)}"] if zeroed else []
    return {name: start[name] for name in sorted(start.keys() - parents - set(secret))}, notes


def _is_cache(name: str) -> bool:
    return not CACHE_FOLDERS.isdisjoint(name.split("/"))


def _is_secret(gate: Gate, name: str, content: bytes | int) -> bool:
    text = content.decode(errors="replace") if isinstance(content, bytes) else ""
    return gate.policy.hides(gate.workspace.root / name) or gate.masker.text(text) != text


def _content(path: str) -> bytes | int:
    size = os.path.getsize(path)
    return Path(path).read_bytes() if size <= MAX_KEPT_BYTES else size


def _old_content(gate: Gate, node: FileInfo) -> bytes | int:
    store = gate.journal.store
    if node.size <= MAX_KEPT_BYTES:
        if (data := store.read(node.content)) is not None:
            return data
        if kept := store.find(node):
            return _content(kept)
    return node.size or b""


def _checks(gate: Gate, changes: list[tuple[Change, str | None]], start: _Start) -> Iterator[dict[str, str]]:
    for change, source in changes:
        name = _name(gate, change.path)
        if source or not change.after:
            yield {"absent": glob.escape(_name(gate, source or change.path))}
        if not change.after:
            continue
        yield {"exists": glob.escape(name)}
        content = _content(change.path) if nodes.is_file(change.after) and not source else 0
        if not _is_secret(gate, name, content):
            old, new = _lines(start.get(name, b"")), _lines(content)
            for kind, lines, others in (("matches", new, old), ("lacks", old, new)):
                for line in [line for line in lines if line not in others][:SAMPLES]:
                    yield {"file": glob.escape(name), kind: rf"(?m)^\s*{_escaped(line)}\s*$"}


def _lines(content: bytes | int) -> dict[str, None]:
    text = content.decode("utf-8-sig", errors="replace") if isinstance(content, bytes) else ""
    return dict.fromkeys(line.strip() for line in text.split("\n") if line.strip() and "\0" not in line)


def _telling_words(answer: str, prompt: str) -> list[str]:
    """Numbers and file names, or else the longest word: what another wording of the answer would keep."""
    words = [word for word in re.findall(r"\w(?:[\w./-]*\w)?", answer) if word.lower() not in prompt.lower()]
    telling = [word for word in words if re.search(r"[\d.]", word)] or sorted(words, key=len)[-1:]
    return [_escaped(word) for word in dict.fromkeys(telling)][:SAMPLES]


def _escaped(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")


def _stored(gate: Gate, name: str, content: bytes | int) -> Any:
    if isinstance(content, int):
        return _inline({"size": min(content, MAX_FILLER_BYTES)})
    path = gate.workspace.root / name
    runs = {"executable": True} if os.name == "posix" and path.is_file() and os.access(path, os.X_OK) else {}
    text = content.decode(errors="replace")
    if text.encode() != content or re.search(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f]", text):
        return _inline({"base64": b64encode(content).decode(), **runs})
    return _inline({"text": text, **runs}) if runs else text


def _toml(prompt: str, steps: int, checks: list[dict[str, str]], files: dict[str, Any]) -> str:
    listed = tomlkit.array().multiline(True)
    listed.extend(map(_inline, checks))
    return tomlkit.dumps(
        {"version": 1, "prompt": prompt, "max_steps": steps, "checks": listed, "files": files}
    )


def _inline(values: dict[str, Any]) -> Any:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _name(gate: Gate, path: str) -> str:
    return gate.workspace.show(Path(path))


def _too_much(limit: str) -> DeskhandError:
    hint = "do the task in a folder that holds only what it needs"
    return DeskhandError(Code.LIMIT, f"a task's starting files are limited to {limit}", hint)
