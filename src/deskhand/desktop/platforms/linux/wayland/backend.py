"""Chooses the routes that this compositor has."""

from typing import NoReturn

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.linux.wayland import wlroots
from deskhand.desktop.platforms.linux.wayland.compositor import Compositor
from deskhand.desktop.platforms.linux.wayland.wire import Wire
from deskhand.desktop.protocols import TREE_WORKS, ScreenBackend
from deskhand.errors import Code, DeskhandError


def connect_wayland(env: dict[str, str]) -> ScreenBackend:
    wire = Wire(env)
    if wire.offered(wlroots.KEYBOARD) and wire.offered(wlroots.POINTER):
        return wlroots.Wlroots(env, wire)
    if wire.offered("gtk_shell1"):  # mutter's own
        from deskhand.desktop.platforms.linux.wayland.gnome import Gnome

        return Gnome(env, wire)
    return Closed(env, wire)


class Closed(Compositor):
    """A compositor with no route that deskhand knows."""

    windows = None

    @property
    def abilities(self) -> dict[str, str]:
        return {"system": "Wayland", **dict.fromkeys(("windows", "input", "screenshots", "clipboard"), "no")}

    @property
    def devices(self) -> NoReturn:
        raise _no_route("real input")

    @property
    def clipboard(self) -> NoReturn:
        raise _no_route("the clipboard")

    def capture(self, area: Rect) -> NoReturn:
        raise _no_route("screenshots")


def _no_route(what: str) -> DeskhandError:
    message = (
        f"on Wayland, deskhand has a route for {what} only on GNOME and on wlroots compositors such as sway"
    )
    return DeskhandError(Code.UNSUPPORTED, message, f"{TREE_WORKS}; an X11 session has everything")
