"""The displays, as every Wayland compositor tells them."""

import struct
from contextlib import closing

from deskhand.desktop.geometry import Display, Rect
from deskhand.desktop.platforms.linux.wayland.wire import Wire, text
from deskhand.errors import Code, DeskhandError

_MODE, _SCALE = 1, 3  # events of wl_output
_POSITION, _SIZE, _NAME = 0, 1, 3  # of zxdg_output_v1


def displays(env: dict[str, str]) -> list[Display]:
    return [display for display, _ in _outputs(env)]


def density(env: dict[str, str]) -> float:
    """The most pixels that any display has for one screen point."""
    return max(pixels for _, pixels in _outputs(env))


def _outputs(env: dict[str, str]) -> list[tuple[Display, float]]:
    told: list[tuple[dict[int, bytes], dict[int, bytes]]] = []
    with closing(Wire(env)) as wire:
        for manager in [wire.bind(offer, 2) for offer in wire.offered("zxdg_output_manager_v1")]:
            for offer in wire.offered("wl_output"):
                told.append(({_SCALE: struct.pack("=i", 1)}, {}))  # a scale of 1 need not be told
                output = wire.bind(offer, 2, told[-1][0].__setitem__)
                wire.send(manager, 1, wire.new(told[-1][1].__setitem__), output)
        wire.sync()
    if not told:
        raise DeskhandError(Code.UNSUPPORTED, "the compositor reports no display", "switch one on")
    return [_output(physical, logical) for physical, logical in told]


def _output(physical: dict[int, bytes], logical: dict[int, bytes]) -> tuple[Display, float]:
    bounds = Rect(*struct.unpack("=4i", logical[_POSITION] + logical[_SIZE]))
    # By the longer sides, since the display may be turned.
    pixels = max(struct.unpack_from("=2i", physical[_MODE], 4)) / max(bounds.width, bounds.height)
    # Unless fractional scaling is on, GNOME lays displays out in pixels, whatever their scale.
    scale = round(pixels, 2) if pixels != 1 else float(*struct.unpack("=i", physical[_SCALE]))
    name = text(logical[_NAME]) if _NAME in logical else ""
    return Display(name, bounds, scale, bounds[:2] == (0, 0)), pixels
