"""Which keysyms the person's keyboard layouts have, read from the compositor's keymap."""

import ctypes
import os
from contextlib import closing

from deskhand.desktop.platforms.linux.wayland.wire import Wire

_REACHABLE_LEVELS = 3  # plain, Shift and AltGr: mutter presses no other modifiers


def layouts(env: dict[str, str]) -> list[set[int]]:
    with closing(Wire(env)) as wire:
        seat = wire.bind(wire.offered("wl_seat")[0])
        wire.send(seat, 1, wire.new())  # a keyboard, whose first event brings the keymap
        wire.sync()
        keymap = b"".join(os.pread(each, os.fstat(each).st_size, 0) for each in wire.descriptors[:1])  # type: ignore[attr-defined, unused-ignore]
    return _parse(keymap) if keymap else []


def _parse(source: bytes) -> list[set[int]]:
    xkb = ctypes.CDLL("libxkbcommon.so.0")  # the compositor itself needs it
    xkb.xkb_context_new.restype = xkb.xkb_keymap_new_from_string.restype = ctypes.c_void_p
    context = ctypes.c_void_p(xkb.xkb_context_new(0))
    keymap = ctypes.c_void_p(xkb.xkb_keymap_new_from_string(context, source, 1, 0))
    symbols = ctypes.POINTER(ctypes.c_uint32)()
    found = []
    for layout in range(xkb.xkb_keymap_num_layouts(keymap) if keymap else 0):
        levels: dict[int, int] = {}  # of the first key that has each keysym, which is the one mutter takes
        for keycode in range(xkb.xkb_keymap_min_keycode(keymap), xkb.xkb_keymap_max_keycode(keymap) + 1):
            for level in range(xkb.xkb_keymap_num_levels_for_key(keymap, keycode, layout)):
                if xkb.xkb_keymap_key_get_syms_by_level(
                    keymap, keycode, layout, level, ctypes.byref(symbols)
                ):
                    levels.setdefault(symbols[0], level)
        found.append({symbol for symbol, level in levels.items() if level < _REACHABLE_LEVELS})
    xkb.xkb_keymap_unref(keymap)
    xkb.xkb_context_unref(context)
    return found
