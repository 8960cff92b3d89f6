"""Reads and writes text on the Windows clipboard."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from deskhand.desktop.platforms.clipboard import MAX_BYTES, SECONDS, check_size, no_answer
from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.api import from_wide, kernel32, user32, wide
from deskhand.desktop.protocols import ClipboardContent
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_CF_UNICODETEXT = 13
_GMEM_MOVEABLE = 2
_HWND_MESSAGE = -3
_PASSWORD_MARKS = ("ExcludeClipboardContentFromMonitorProcessing", "Clipboard Viewer Ignore")


class Win32Clipboard:
    """Implements `Clipboard` with CF_UNICODETEXT."""

    def read(self) -> ClipboardContent:
        """Return the clipboard's text and its owner's process. A password's text is left out."""
        with _opened(0):
            pid = hwnds.creator(user32.GetClipboardOwner()).pid or None
            marks = map(user32.RegisterClipboardFormatW, _PASSWORD_MARKS)
            if any(map(user32.IsClipboardFormatAvailable, marks)):
                return ClipboardContent(None, concealed=True, pid=pid)
            if not (block := user32.GetClipboardData(_CF_UNICODETEXT)):
                return ClipboardContent(None, pid=pid)
            with _locked(block) as address:
                text = from_wide(
                    ctypes.string_at(address, min(kernel32.GlobalSize(block), 2 * MAX_BYTES + 2))
                )
        check_size(len(text.encode()))
        return ClipboardContent(text, pid=pid)

    def write(self, text: str | None, secret: bool = False) -> None:
        """Replace the clipboard's content, and mark a secret so that clipboard histories skip it."""
        # Only a window can put something there. What it put stays when it is gone.
        hwnd = user32.CreateWindowExW(0, "Static", None, 0, 0, 0, 0, 0, _HWND_MESSAGE, 0, 0, None)
        try:
            with _opened(hwnd):
                user32.EmptyClipboard()
                if text is not None:
                    _put(_CF_UNICODETEXT, wide(text))
                for mark in _PASSWORD_MARKS if secret else ():
                    _put(user32.RegisterClipboardFormatW(mark), bytes(4))
        finally:
            user32.DestroyWindow(hwnd)


def _put(kind: int, data: bytes) -> None:
    block = kernel32.GlobalAlloc(_GMEM_MOVEABLE, len(data))
    with _locked(block) as address:
        ctypes.memmove(address, data, len(data))
    if not user32.SetClipboardData(kind, block):
        kernel32.GlobalFree(block)
        raise DeskhandError(
            Code.FAILED, msg("Windows did not take the text for the clipboard"), msg("try again")
        )


@contextmanager
def _opened(hwnd: int) -> Iterator[None]:
    if not until(lambda: user32.OpenClipboard(hwnd), SECONDS):
        raise no_answer()
    try:
        yield
    finally:
        user32.CloseClipboard()


@contextmanager
def _locked(block: int) -> Iterator[int]:
    if not (address := kernel32.GlobalLock(block)):
        raise MemoryError
    try:
        yield address
    finally:
        kernel32.GlobalUnlock(block)
