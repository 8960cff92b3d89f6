"""Hears the person press Esc while deskhand has the keyboard. It keeps no other key."""

import ctypes
import struct
import threading

from deskhand.desktop.platforms.windows.api import Record, callback_type, kernel32, user32

OURS = 0x6465736B  # marks the input that deskhand sends

_WH_KEYBOARD_LL = 13
_WM_QUIT = 0x12
_VK_ESCAPE = 0x1B
_LLKHF_UP = 0x80
_EVENT = struct.Struct("IIIIN")
_Hook = callback_type(ctypes.c_ssize_t, ctypes.c_int, ctypes.c_ssize_t, ctypes.c_void_p)


class StopKey:
    def __init__(self) -> None:
        self.pressed = False
        self._listening = threading.Event()
        self._thread = threading.Thread(target=self._listen, name="stop key", daemon=True)
        self._thread.start()
        self._listening.wait()

    def close(self) -> None:
        # The request fails until the thread has its queue.
        while self._thread.is_alive():
            user32.PostThreadMessageW(self._thread.native_id, _WM_QUIT, 0, 0)
            self._thread.join(0.05)

    def _listen(self) -> None:
        hear = _Hook(self._hear)
        hook = user32.SetWindowsHookExW(_WH_KEYBOARD_LL, hear, kernel32.GetModuleHandleW(None), 0)
        self._listening.set()
        while user32.GetMessageW(Record("8P"), 0, 0, 0) > 0:  # Windows calls the hook from in here
            pass
        user32.UnhookWindowsHookEx(hook)

    def _hear(self, code: int, kind: int, event: int) -> int:
        if code >= 0:
            key, _, flags, _, mark = _EVENT.unpack(ctypes.string_at(event, _EVENT.size))
            self.pressed |= key == _VK_ESCAPE and not flags & _LLKHF_UP and mark != OURS
        return user32.CallNextHookEx(0, code, kind, event)
