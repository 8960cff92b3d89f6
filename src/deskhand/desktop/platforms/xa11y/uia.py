"""Asks Windows directly for what xa11y does not tell: the states of toggles, and a window's class.

Not run on Windows. The numbers are those of `uiautomationclient.h`.
"""

import ctypes
import sys
import threading
import uuid
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

SEARCH_SECONDS = 3.0  # less than the silence after which the worker is killed

_CLASS_ID = uuid.UUID("ff48dba4-60ef-4201-aa87-54103eef594e").bytes_le  # CUIAutomation
_INTERFACE_ID = uuid.UUID("30cbe57d-d9d0-452a-ab13-7ac5ac4825ee").bytes_le  # IUIAutomation
_IN_PROCESS, _MULTITHREADED, _SUBTREE = 1, 0, 7
_VT_I4, _VT_BOOL = 3, 11
_HAS_TOGGLE_PATTERN, _TOGGLE_STATE = 30041, 30086

# Each method's place in the table of its interface.
_RELEASE = 2
_ELEMENT_FROM_HANDLE, _CREATE_PROPERTY_CONDITION = 6, 23  # IUIAutomation
_FIND_ALL, _GET_PROPERTY_EX, _GET_BOUNDS = 6, 11, 43  # IUIAutomationElement
_GET_LENGTH, _GET_ELEMENT = 3, 4  # IUIAutomationElementArray

_too_slow: set[int] = set()  # the windows that are not searched again


class _Variant(ctypes.Structure):
    """Holds a VARIANT with a number or a truth value."""

    _fields_ = (
        ("kind", ctypes.c_uint16),
        ("reserved", ctypes.c_uint16 * 3),
        ("number", ctypes.c_int32),
        ("rest", ctypes.c_int32 * 3),
    )


class FoundNumber(NamedTuple):
    """Holds a property of an element, and where that is: x, y, width and height."""

    box: tuple[int, int, int, int]
    number: int


def toggle_states(hwnd: int) -> dict[tuple[int, int, int, int], str]:
    """Return "off", "on" or "mixed" for a window's toggles, by their boxes. What is unclear is left out."""
    results: list[FoundNumber] = []

    def search() -> None:
        with suppress(OSError):
            results.extend(numbers_where(hwnd, _HAS_TOGGLE_PATTERN, _TOGGLE_STATE))

    if hwnd not in _too_slow:
        (thread := threading.Thread(target=search, daemon=True)).start()
        thread.join(SEARCH_SECONDS)
        if thread.is_alive():
            _too_slow.add(hwnd)
    found = set(results)
    boxes = [each.box for each in found]
    names = dict(enumerate(("off", "on", "mixed")))
    return {box: names[number] for box, number in found if number in names and boxes.count(box) == 1}


def numbers_where(hwnd: int, flag: int, wanted: int) -> list[FoundNumber]:
    """Read the property `wanted` of each element of a window whose property `flag` is true."""
    with ExitStack() as releases:

        def get(owner: ctypes.c_void_p, method: int, *arguments: Any) -> ctypes.c_void_p:
            _call(owner, method, *arguments, ctypes.pointer(made := ctypes.c_void_p()))
            if made:
                releases.callback(_call, made, _RELEASE)
            return made

        automation = _create_automation()
        releases.callback(_call, automation, _RELEASE)
        window = get(automation, _ELEMENT_FROM_HANDLE, ctypes.c_void_p(hwnd))
        is_true = _Variant(kind=_VT_BOOL, number=-1)
        condition = get(automation, _CREATE_PROPERTY_CONDITION, ctypes.c_int(flag), is_true)
        count, found = ctypes.c_int(), []
        if elements := get(window, _FIND_ALL, ctypes.c_int(_SUBTREE), condition):
            _call(elements, _GET_LENGTH, ctypes.pointer(count))
        for index in range(count.value):
            element = get(elements, _GET_ELEMENT, ctypes.c_int(index))
            value, no_default = _Variant(), ctypes.c_int(1)
            _call(element, _GET_PROPERTY_EX, ctypes.c_int(wanted), no_default, ctypes.pointer(value))
            _call(element, _GET_BOUNDS, ctypes.pointer(edges := (ctypes.c_int32 * 4)()))
            left, top, right, bottom = edges
            if value.kind == _VT_I4:
                found.append(FoundNumber((left, top, right - left, bottom - top), value.number))
        return found


def window_class(hwnd: int) -> str:
    """Return the name of a window's class, which tells its toolkit."""
    name = ctypes.create_unicode_buffer(256)
    if sys.platform == "win32":
        ctypes.windll.user32.GetClassNameW(ctypes.c_void_p(hwnd), name, len(name))
    return name.value


def _create_automation() -> ctypes.c_void_p:
    automation = ctypes.c_void_p()
    if sys.platform == "win32":
        ctypes.windll.ole32.CoInitializeEx(None, _MULTITHREADED)
        create = ctypes.oledll.ole32.CoCreateInstance
        create(_CLASS_ID, None, _IN_PROCESS, _INTERFACE_ID, ctypes.byref(automation))
    return automation


def _call(interface: ctypes.c_void_p, method: int, *arguments: Any) -> None:
    """Call a COM method, and raise OSError if it fails. 64-bit Windows has only one calling convention."""
    if not interface:
        raise OSError("UI Automation gave no object")
    table = ctypes.cast(interface, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))).contents
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, *map(type, arguments))
    if (result := prototype(table[method])(interface, *arguments)) < 0:
        raise OSError(f"UI Automation failed with {result & 0xFFFFFFFF:#x}")
