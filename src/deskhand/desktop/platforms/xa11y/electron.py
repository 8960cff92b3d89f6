"""Makes an Electron program on macOS build its accessibility tree, which xa11y does not ask for.

Not run on macOS. The attribute is Electron's own, from electron/electron#10305.
"""

import ctypes

_FRAMEWORKS = "/System/Library/Frameworks/{0}.framework/{0}"
_UTF8 = 0x08000100


def enable_tree(pid: int) -> bool:
    """Set `AXManualAccessibility` on a program, and return whether it took that. Other programs refuse it."""
    core = ctypes.CDLL(_FRAMEWORKS.format("CoreFoundation"))
    services = ctypes.CDLL(_FRAMEWORKS.format("ApplicationServices"))
    core.CFStringCreateWithCString.restype = services.AXUIElementCreateApplication.restype = ctypes.c_void_p
    program = ctypes.c_void_p(services.AXUIElementCreateApplication(pid))
    attribute = ctypes.c_void_p(core.CFStringCreateWithCString(None, b"AXManualAccessibility", _UTF8))
    true = ctypes.c_void_p.in_dll(core, "kCFBooleanTrue")
    error = services.AXUIElementSetAttributeValue(program, attribute, true)
    core.CFRelease(attribute)
    core.CFRelease(program)
    return bool(error == 0)
