"""Declares the Win32 functions that deskhand calls, each with its signature."""

import ctypes
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# A handle is signed, since Windows widens those of 32-bit programs with their sign.
_TYPES = {"i": ctypes.c_int, "u": ctypes.c_uint, "h": ctypes.c_ssize_t, "p": ctypes.c_void_p}
_PER_MONITOR_AWARE = -4


class Dll:
    """Loads a DLL's functions on first use.

    A signature is `result:arguments`, in i (int, BOOL), u (DWORD), h (handle, LPARAM) and p (pointer).
    """

    def __init__(self, name: str, **signatures: str) -> None:
        self._name, self._signatures = name, signatures

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name not in self._signatures:
            raise AttributeError(name)
        function = _load(self._name, name)
        result, arguments = self._signatures[name].split(":")
        function.restype, function.argtypes = _TYPES[result], [_TYPES[kind] for kind in arguments]
        setattr(self, name, function)
        return function  # type: ignore[no-any-return]


if sys.platform == "win32":
    last_error = ctypes.get_last_error
    callback_type = ctypes.WINFUNCTYPE

    def _load(library: str, name: str) -> Any:
        return ctypes.WinDLL(library, use_last_error=True)[name]

else:  # so that the modules above can be imported and type-checked anywhere
    last_error = ctypes.get_errno
    callback_type = ctypes.CFUNCTYPE

    def _load(library: str, name: str) -> Any:
        raise OSError(f"{library} is part of Windows")


WH_KEYBOARD_LL, WH_MOUSE_LL = 13, 14
HookProc = callback_type(ctypes.c_ssize_t, ctypes.c_int, ctypes.c_ssize_t, ctypes.c_void_p)

user32 = Dll(
    "user32",
    CallNextHookEx="h:hihp",
    ClientToScreen="i:hp",
    CloseClipboard="i:",
    CloseDesktop="i:h",
    CreateWindowExW="h:uppuiiiihhhp",
    DestroyWindow="i:h",
    DispatchMessageW="h:p",
    EmptyClipboard="i:",
    EnumChildWindows="i:hph",
    EnumDisplayMonitors="i:hpph",
    EnumThreadWindows="i:uph",
    EnumWindows="i:ph",
    GetAncestor="h:hu",
    GetAsyncKeyState="i:i",
    GetClassNameW="i:hpi",
    GetClientRect="i:hp",
    GetClipboardData="h:u",
    GetClipboardOwner="h:",
    GetCursorPos="i:p",
    GetDlgCtrlID="i:h",
    GetDpiForWindow="u:h",
    GetForegroundWindow="h:",
    GetGUIThreadInfo="i:up",
    GetKeyboardLayout="h:u",
    GetLastActivePopup="h:h",
    GetMenu="h:h",
    GetMenuItemCount="i:h",
    GetMenuItemInfoW="i:huip",
    GetMenuItemRect="i:hhup",
    GetMessageW="i:phuu",
    GetMonitorInfoW="i:hp",
    GetSystemMetrics="i:i",
    GetWindow="h:hu",
    GetWindowLongW="u:hi",
    GetWindowRect="i:hp",
    GetWindowThreadProcessId="u:hp",
    InternalGetWindowText="i:hpi",
    IsClipboardFormatAvailable="i:u",
    IsIconic="i:h",
    IsWindow="i:h",
    IsWindowEnabled="i:h",
    IsWindowUnicode="i:h",
    IsWindowVisible="i:h",
    IsZoomed="i:h",
    MapVirtualKeyW="u:uu",
    MonitorFromWindow="h:hu",
    OpenClipboard="i:h",
    OpenInputDesktop="h:uiu",
    PostMessageW="i:huhh",
    PostThreadMessageW="i:uuhh",
    RealGetWindowClassW="u:hpu",
    RegisterClipboardFormatW="u:p",
    SendInput="u:upi",
    SendMessageTimeoutW="h:huppuup",
    SetClipboardData="h:uh",
    SetCursorPos="i:ii",
    SetForegroundWindow="i:h",
    SetThreadDpiAwarenessContext="h:h",
    SetTimer="h:hhup",
    SetWindowPos="i:hhiiiiu",
    SetWindowsHookExW="h:iphu",
    ShowWindowAsync="i:hi",
    UnhookWindowsHookEx="i:h",
    VkKeyScanExW="i:uh",
)
kernel32 = Dll(
    "kernel32",
    CloseHandle="i:h",
    GetExitCodeProcess="i:hp",
    GetModuleHandleW="h:p",
    GlobalAlloc="h:uh",
    GlobalFree="h:h",
    GlobalLock="h:h",
    GlobalSize="h:h",
    GlobalUnlock="i:h",
    IsWow64Process="i:hp",
    OpenProcess="h:uiu",
    QueryFullProcessImageNameW="i:hupp",
    ReadProcessMemory="i:hhphp",
    VirtualAllocEx="h:hhhuu",
    VirtualFreeEx="i:hhhu",
    WriteProcessMemory="i:hhphp",
)
advapi32 = Dll("advapi32", GetTokenInformation="i:hipup", OpenProcessToken="i:hup")
dwmapi = Dll("dwmapi", DwmGetWindowAttribute="i:hupu")
shcore = Dll("shcore", GetDpiForMonitor="i:hipp")


class CStruct:
    """Holds a C structure, given as a `struct` format, which Windows reads or fills in."""

    def __init__(self, layout: str, *values: object) -> None:
        self._layout = layout
        self.size = struct.calcsize(layout)
        self._as_parameter_ = ctypes.create_string_buffer(self.size)
        if values:
            struct.pack_into(layout, self._as_parameter_, 0, *values)

    @classmethod
    def sized(cls, layout: str) -> "CStruct":
        """Make a structure whose first field holds its own size, as many functions require."""
        structure = cls(layout)
        struct.pack_into("I", structure._as_parameter_, 0, structure.size)
        return structure

    @property
    def values(self) -> tuple[Any, ...]:
        """Unpack the structure's fields as they are now."""
        return struct.unpack_from(self._layout, self._as_parameter_)


def wide(text: str) -> bytes:
    """Encode a text as a NUL-terminated UTF-16 string."""
    return text.encode("utf-16-le", "surrogatepass") + b"\0\0"


def from_wide(data: bytes) -> str:
    """Decode a UTF-16 string up to its first NUL."""
    return data.decode("utf-16-le", "replace").partition("\0")[0]


def text_from(fill: Callable[[Any, int], object], longest: int = 512) -> str:
    """Return the text that a function writes, given a buffer and its length in characters."""
    buffer = ctypes.create_string_buffer(2 * (longest + 1))
    fill(buffer, longest + 1)
    return from_wide(buffer.raw)


@contextmanager
def physical_pixels() -> Iterator[None]:
    """Turn DPI scaling off for this thread alone, so that a program that embeds deskhand keeps its own."""
    before = user32.SetThreadDpiAwarenessContext(_PER_MONITOR_AWARE)
    try:
        yield
    finally:
        user32.SetThreadDpiAwarenessContext(before)
