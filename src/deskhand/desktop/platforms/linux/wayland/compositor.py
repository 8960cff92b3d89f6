"""What every Wayland compositor offers."""

import time

from deskhand.desktop.geometry import Display
from deskhand.desktop.platforms.linux.wayland import outputs
from deskhand.desktop.platforms.linux.wayland.wire import Wire
from deskhand.errors import DeskhandError

BUTTONS = {"left": 0x110, "right": 0x111, "middle": 0x112}
NEW_DEVICE_SECONDS = 0.5  # programs miss events until they have heard of a new device, and cannot be asked
_EVENT_SECONDS = 0.008


class Compositor:
    def __init__(self, env: dict[str, str], wire: Wire) -> None:
        self._env, self._wire = env, wire

    def displays(self) -> list[Display]:
        return outputs.displays(self._env)

    def alive(self) -> bool:
        try:
            self._wire.sync()
        except DeskhandError:
            return False
        return True

    def close(self) -> None:
        self._wire.close()


def pace(events: int = 1) -> None:
    """A compositor disconnects a program that falls too far behind, and nothing tells how far it is."""
    time.sleep(events * _EVENT_SECONDS)
