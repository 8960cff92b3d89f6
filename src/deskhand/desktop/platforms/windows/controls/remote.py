"""Memory inside another program. Windows carries no pointers across for lists, trees, tabs and bars."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from deskhand.desktop.platforms.windows import handles, messages
from deskhand.desktop.platforms.windows.api import Record, from_wide, kernel32
from deskhand.errors import DeskhandError

TEXT_LENGTH = 4096

_TEXT_OFFSET = 256  # the structure comes first
_SIZE = _TEXT_OFFSET + 2 * 0x10000  # a status bar is not told how much room there is, and may need this much
_ACCESS = 0x8 | 0x10 | 0x20 | 0x1000  # to allocate, read, write and ask
_MEM_COMMIT_RESERVE, _MEM_RELEASE, _PAGE_READWRITE = 0x3000, 0x8000, 4

Answer = TypeVar("Answer")

_visit: ContextVar["_Visit"] = ContextVar("visit")


class Memory:
    """Layouts are `struct` formats, in which P is a pointer as wide as the program's own."""

    def __init__(self, hwnd: int) -> None:
        self._process = kernel32.OpenProcess(_ACCESS, False, handles.owner(hwnd).pid)
        self.address = kernel32.VirtualAllocEx(self._process, 0, _SIZE, _MEM_COMMIT_RESERVE, _PAGE_READWRITE)
        if not self.address and handles.owner(hwnd).pid:
            kernel32.CloseHandle(self._process)
            raise handles.out_of_reach(hwnd)
        self.text_address = self.address + _TEXT_OFFSET
        narrow = Record("i")
        kernel32.IsWow64Process(self._process, narrow)
        self._pointer = "I" if narrow.values[0] else "P"
        self._awaited = False

    def send(self, hwnd: int, message: int, first: int, layout: str = "", *values: int) -> int:
        """With a pointer to a structure of these values. The text is emptied first."""
        data = struct.pack(layout.replace("P", self._pointer), *values).ljust(_TEXT_OFFSET + 2, b"\0")
        kernel32.WriteProcessMemory(self._process, self.address, data, len(data), None)
        try:
            return messages.send(hwnd, message, first, self.address)
        except DeskhandError:
            self._awaited = True
            raise

    def structure(self, layout: str) -> tuple[Any, ...]:
        return self._read(self.address, layout.replace("P", self._pointer))

    def text(self, length: int = TEXT_LENGTH, address: int = 0) -> str:
        return from_wide(self._read(address or self.text_address, f"{2 * max(0, length)}s")[0])

    def release(self) -> None:
        # A program that wakes up and answers into freed memory would crash.
        if not self._awaited:
            kernel32.VirtualFreeEx(self._process, self.address, 0, _MEM_RELEASE)
        kernel32.CloseHandle(self._process)

    def _read(self, address: int, layout: str) -> tuple[Any, ...]:
        record = Record(layout)
        kernel32.ReadProcessMemory(self._process, address, record, record.size, None)
        return record.values


@dataclass
class _Visit:
    borrowed: dict[int, Memory] = field(default_factory=dict)
    answers: dict[tuple[object, ...], Any] = field(default_factory=dict)


@contextmanager
def visit() -> Iterator[None]:
    """One look at a program. What `memory` borrows meanwhile is given back at the end."""
    token = _visit.set(current := _Visit())
    try:
        yield
    finally:
        _visit.reset(token)
        for each in current.borrowed.values():
            each.release()


def memory(hwnd: int) -> Memory:
    borrowed, pid = _visit.get().borrowed, once(handles.owner, hwnd).pid
    if pid not in borrowed:
        borrowed[pid] = Memory(hwnd)
    return borrowed[pid]


def once(ask: Callable[..., Answer], *arguments: int) -> Answer:
    """For what every part of a control would ask again: the first answer holds for the whole visit."""
    answers, key = _visit.get().answers, (ask, *arguments)
    if key not in answers:
        answers[key] = ask(*arguments)
    answer: Answer = answers[key]
    return answer
