"""The displays, as every Wayland compositor tells them."""

import struct
from contextlib import closing

from deskhand.desktop.screen.shapes import Display, Rect
from deskhand.desktop.screen.wayland.wire import Wire, text
from deskhand.errors import Code, DeskhandError

_MODE = 1  # an event of wl_output
_POSITION, _SIZE, _NAME = 0, 1, 3  # of zxdg_output_v1


def displays(env: dict[str, str]) -> list[Display]:
    told: list[tuple[dict[int, bytes], dict[int, bytes]]] = []
    with closing(Wire(env)) as wire:
        for manager in [wire.bind(offer, 2) for offer in wire.offered("zxdg_output_manager_v1")]:
            for offer in wire.offered("wl_output"):
                told.append(({}, {}))
                output = wire.bind(offer, 2, told[-1][0].__setitem__)
                wire.send(manager, 1, wire.new(told[-1][1].__setitem__), output)
        wire.sync()
    if not told:
        raise DeskhandError(Code.UNSUPPORTED, "the compositor reports no display", "switch one on")
    return [_display(physical, logical) for physical, logical in told]


def density(env: dict[str, str]) -> float:
    """The most pixels that any display has for one screen point."""
    return max(display.scale for display in displays(env))


def _display(physical: dict[int, bytes], logical: dict[int, bytes]) -> Display:
    bounds = Rect(*struct.unpack("=4i", logical[_POSITION] + logical[_SIZE]))
    pixels = struct.unpack_from("=2i", physical[_MODE], 4)
    scale = round(max(pixels) / max(bounds.width, bounds.height), 2)  # the longer sides, as it may be turned
    return Display(text(logical[_NAME]) if _NAME in logical else "", bounds, scale, bounds[:2] == (0, 0))
