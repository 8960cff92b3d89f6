"""Holds what the backends of all compositors share: displays, screenshot programs and input detection."""

import io
import shutil
import struct
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn, Protocol

from deskhand.desktop.geometry import Display, Point, Rect
from deskhand.desktop.platforms.linux.wayland.wire import WaylandConnection, read_string
from deskhand.desktop.protocols import TREE_WORKS
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

if TYPE_CHECKING:
    from PIL.Image import Image

_MODE, _SCALE = 1, 3  # events of wl_output
_POSITION, _SIZE, _NAME = 0, 1, 3  # of zxdg_output_v1

BUTTONS = {"left": 0x110, "right": 0x111, "middle": 0x112}
NEW_DEVICE_SECONDS = 0.5  # programs miss events until they have heard of a new device, and cannot be asked
_EVENT_SECONDS = 0.008
_SCREENSHOT_SECONDS = 20
_PACKAGES = {
    "grim": "grim",
    "wl-copy": "wl-clipboard",
    "wl-paste": "wl-clipboard",
    "gst-launch-1.0": "gstreamer1.0-tools, gstreamer1.0-pipewire and gstreamer1.0-plugins-good",
}

_LISTEN_SECONDS = 0.05
_LISTENS = 3
_OURS_ARRIVE_SECONDS = 1.0  # at the latest
_IDLE_MS = 1
_RESUMED = 1


@dataclass(eq=False)
class Compositor:
    """Provides the part of `ScreenBackend` that is the same on every compositor."""

    _env: dict[str, str]
    _wire: WaylandConnection

    def displays(self) -> list[Display]:
        """List the outputs as they are now."""
        return list_displays(self._env)

    def alive(self) -> bool:
        """Tell whether the compositor still responds."""
        try:
            self._wire.sync()
        except DeskhandError:
            return False
        return True

    def close(self) -> None:
        """Disconnect from the compositor."""
        self._wire.close()


class UnsupportedCompositor(Compositor):
    """Stands for a compositor on which deskhand can only list the displays."""

    windows = None

    @property
    def abilities(self) -> dict[str, str]:
        """Report that nothing but the accessibility tree works here."""
        return {"system": "Wayland", **dict.fromkeys(("windows", "input", "screenshots", "clipboard"), "no")}

    @property
    def devices(self) -> NoReturn:
        """Raise UNSUPPORTED, as there is no known way to send input."""
        raise _unsupported(msg("real input"))

    @property
    def clipboard(self) -> NoReturn:
        """Raise UNSUPPORTED, as there is no known way to reach the clipboard."""
        raise _unsupported(msg("the clipboard"))

    def capture(self, area: Rect) -> NoReturn:
        """Raise UNSUPPORTED, as there is no known way to take a screenshot."""
        raise _unsupported(msg("screenshots"))


def _unsupported(what: str) -> DeskhandError:
    message = msg(
        "on Wayland, deskhand supports {what} only on GNOME and on wlroots compositors such as sway",
        what=what,
    )
    return DeskhandError(
        Code.UNSUPPORTED, message, msg("{advice}; an X11 session has everything", advice=TREE_WORKS)
    )


def pace(events: int = 1) -> None:
    """Sleep for a few events' time, since a compositor disconnects a program that falls too far behind."""
    time.sleep(events * _EVENT_SECONDS)


def program_status(program: str) -> str:
    """Say, for a person to read, whether a program is installed or which package has it."""
    return f"yes, through {program}" if shutil.which(program) else f"no: install {_PACKAGES[program]}"


def require_program(program: str) -> str:
    """Return a program's path, or raise UNSUPPORTED with the package to install."""
    if path := shutil.which(program):
        return path
    raise DeskhandError(
        Code.UNSUPPORTED,
        msg("{program} is not installed", program=program),
        msg("install {packages}", packages=_PACKAGES[program]),
    )


def screenshot_from(env: dict[str, str], program: str, *arguments: str) -> "Image":
    """Run a program that writes an image to its standard output, and return the image."""
    from PIL import Image

    try:
        done = subprocess.run(
            [require_program(program), *arguments], env=env, capture_output=True, timeout=_SCREENSHOT_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise DeskhandError(
            Code.TIMEOUT, msg("{program} got no picture", program=program), msg("wake the screen")
        ) from None
    if done.returncode or not done.stdout:
        message = msg(
            "{program} failed: {cause}",
            program=program,
            cause=done.stderr.decode(errors="replace").strip()[:300],
        )
        raise DeskhandError(
            Code.FAILED,
            message,
            msg("check that it is installed whole: {packages}", packages=_PACKAGES[program]),
        )
    return Image.open(io.BytesIO(done.stdout)).convert("RGB")


class WaylandDevices:
    """Provides the part of `InputDevices` that no compositor can answer."""

    _last_point: Point | None = None

    def keyboard_taken(self) -> bool:
        """Return False, since no compositor tells."""
        return False

    def where(self) -> Point | None:
        """Return where we last moved the pointer, since Wayland does not tell where it is."""
        return self._last_point

    def settle(self) -> bool:
        """Pause briefly, since nothing tells when a program has read its input."""
        pace(5)
        return True


class IdleMonitor(Protocol):
    """Reports that there was input. Wayland does not tell whose it was."""

    def had_input(self) -> bool:
        """Tell whether there was any input since the last call, or since `reset`."""

    def reset(self) -> None:
        """Disregard the input so far."""


class UserInputDetector:
    """Notices that the person is using the mouse or the keyboard.

    Input is the person's if it comes long after deskhand's own, or goes on while deskhand sends none.
    """

    def __init__(self, monitor: IdleMonitor) -> None:
        self._monitor = monitor
        self._sent = self._asked = 0.0

    def note_own_input(self) -> None:
        """Record that deskhand has just sent input."""
        self._monitor.reset()
        self._sent = self._asked = time.monotonic()

    def interruption(self) -> str | None:
        """Say whether the person has used the mouse or the keyboard since the last call."""
        long_after = self._asked - self._sent > _OURS_ARRIVE_SECONDS
        theirs = self._monitor.had_input() and (long_after or all(self._continues() for _ in range(_LISTENS)))
        self._asked = time.monotonic()
        return msg("the mouse or the keyboard was used") if theirs else None

    def _continues(self) -> bool:
        time.sleep(_LISTEN_SECONDS)
        return self._monitor.had_input()


class IdleTimer:
    """Implements `IdleMonitor` with the protocol that screen lockers use.

    Its timeout is so short that nearly every event ends an idle period.
    """

    def __init__(self, wire: WaylandConnection, seat: int) -> None:
        self._wire = wire
        self._resumed = False
        if offers := wire.offered("ext_idle_notifier_v1"):
            wire.send(wire.bind(offers[0]), 1, wire.new(self._on_event), _IDLE_MS, seat)
        elif offers := wire.offered("org_kde_kwin_idle"):  # before sway 1.8
            wire.send(wire.bind(offers[0]), 0, wire.new(self._on_event), seat, _IDLE_MS)

    def had_input(self) -> bool:
        """Tell whether an idle period has ended since the last call."""
        self._wire.sync()
        resumed, self._resumed = self._resumed, False
        return resumed

    def reset(self) -> None:
        """Disregard the events that have arrived."""
        self.had_input()

    def _on_event(self, opcode: int, _body: bytes) -> None:
        self._resumed |= opcode == _RESUMED


def list_displays(env: dict[str, str]) -> list[Display]:
    """List the compositor's outputs, with their logical places."""
    return [display for display, _ in _outputs(env)]


def pixel_density(env: dict[str, str]) -> float:
    """Return the most pixels that any display has for one screen point."""
    return max(pixels for _, pixels in _outputs(env))


def _outputs(env: dict[str, str]) -> list[tuple[Display, float]]:
    reported: list[tuple[dict[int, bytes], dict[int, bytes]]] = []
    with closing(WaylandConnection(env)) as wire:
        for manager in [wire.bind(offer, 2) for offer in wire.offered("zxdg_output_manager_v1")]:
            for offer in wire.offered("wl_output"):
                reported.append(({_SCALE: struct.pack("=i", 1)}, {}))  # A scale of 1 need not be told.
                output = wire.bind(offer, 2, reported[-1][0].__setitem__)
                wire.send(manager, 1, wire.new(reported[-1][1].__setitem__), output)
        wire.sync()
    if not reported:
        raise DeskhandError(Code.UNSUPPORTED, msg("the compositor reports no display"), msg("switch one on"))
    return [_output(physical, logical) for physical, logical in reported]


def _output(physical: dict[int, bytes], logical: dict[int, bytes]) -> tuple[Display, float]:
    bounds = Rect(*struct.unpack("=4i", logical[_POSITION] + logical[_SIZE]))
    # By the longer sides, since the display may be turned.
    pixels = max(struct.unpack_from("=2i", physical[_MODE], 4)) / max(bounds.width, bounds.height)
    # Unless fractional scaling is on, GNOME lays displays out in pixels, whatever their scale.
    scale = round(pixels, 2) if pixels != 1 else float(*struct.unpack("=i", physical[_SCALE]))
    name = read_string(logical[_NAME]) if _NAME in logical else ""
    return Display(name, bounds, scale, bounds[:2] == (0, 0)), pixels
