"""Maps key names to keysyms, the numbers by which both X11 and Wayland know keys."""

_UNICODE = 0x01000000
_NAMED = {
    "ctrl": 0xFFE3,
    "shift": 0xFFE1,
    "alt": 0xFFE9,
    "super": 0xFFEB,
    "altgr": 0xFE03,
    "enter": 0xFF0D,
    "tab": 0xFF09,
    "escape": 0xFF1B,
    "backspace": 0xFF08,
    "delete": 0xFFFF,
    "insert": 0xFF63,
    "home": 0xFF50,
    "end": 0xFF57,
    "pageup": 0xFF55,
    "pagedown": 0xFF56,
    "left": 0xFF51,
    "up": 0xFF52,
    "right": 0xFF53,
    "down": 0xFF54,
    "menu": 0xFF67,
    "print": 0xFF61,
    "pause": 0xFF13,
    "capslock": 0xFFE5,
    "numlock": 0xFF7F,
    "scrolllock": 0xFF14,
    **{f"f{number}": 0xFFBD + number for number in range(1, 25)},
}


def keysym(key: str) -> int:
    """Return the keysym of a key's name, or of a single character."""
    if len(key) > 1:
        return _NAMED[key]
    return ord(key) if ord(key) < 0x100 else _UNICODE + ord(key)
