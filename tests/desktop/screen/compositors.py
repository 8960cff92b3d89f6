"""Real headless Wayland compositors, each on a private desktop's buses."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.desktop.fixtures import Desktop, eventually, private_desktop

# A second display lies to the left of the first, at twice the scale.
SWAY_CONFIG = """
xwayland disable
output HEADLESS-1 resolution 1600x900 position 0 0
output HEADLESS-2 resolution 2400x1600 position -1200 0 scale 2
focus_follows_mouse no
"""


@contextmanager
def _without_x11():
    with private_desktop("320x240") as x11:
        env = {name: value for name, value in x11.env.items() if name != "DISPLAY"}
        yield Desktop(env | {"GDK_BACKEND": "wayland", "XDG_SESSION_TYPE": "wayland"})


@contextmanager
def sway():
    with _without_x11() as desktop:
        folder = Path(desktop.env["XDG_RUNTIME_DIR"])
        (folder / "sway.conf").write_text(SWAY_CONFIG)
        settings = {
            "WLR_BACKENDS": "headless",
            "WLR_HEADLESS_OUTPUTS": "2",
            "WLR_RENDERER": "pixman",
            "SWAYSOCK": str(folder / "sway"),
        }
        as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.getuid() == 0 else []  # never root
        with desktop.program(*as_user, "sway", "--config", folder / "sway.conf", env=settings) as server:
            desktop.env |= {"SWAYSOCK": settings["SWAYSOCK"], "WAYLAND_DISPLAY": "wayland-1"}
            _await(server, lambda: "HEADLESS-2" in desktop.run("swaymsg", "-t", "get_outputs"))
            yield desktop


@contextmanager
def mutter(layout="us"):
    with _without_x11() as desktop, ExitStack() as servers:
        folder = Path(desktop.env["XDG_RUNTIME_DIR"])
        pipewire = servers.enter_context(desktop.program("pipewire"))
        _await(pipewire, (folder / "pipewire-0").exists)
        servers.enter_context(desktop.program("wireplumber"))
        options = ["--wayland", "--headless", "--no-x11", "--sm-disable", "--virtual-monitor", "1280x800"]
        # Without GNOME Shell it always loads the layout named us.
        (folder / "xkb/symbols").mkdir(parents=True)
        if layout != "us":
            (folder / "xkb/symbols/us").write_text(f'default xkb_symbols "basic" {{ include "{layout}" }};')
        settings = {"XDG_CONFIG_HOME": str(folder)}
        server = servers.enter_context(desktop.program("mutter", *options, env=settings))
        names = ["--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.ListNames"]
        _await(server, lambda: "Mutter.RemoteDesktop" in desktop.run("dbus-send", "--print-reply", *names))
        desktop.env["WAYLAND_DISPLAY"] = "wayland-0"
        yield desktop


@contextmanager
def weston():
    """One that has neither route."""
    options = ["--backend=headless-backend.so", "--shell=kiosk-shell.so", "--socket=wayland-0", "--no-config"]
    with _without_x11() as desktop, desktop.program("weston", *options) as server:
        _await(server, Path(desktop.env["XDG_RUNTIME_DIR"], "wayland-0").exists)
        desktop.env["WAYLAND_DISPLAY"] = "wayland-0"
        yield desktop


def _await(server, ready):
    eventually(lambda: ready() or server.process.poll() is not None, "the compositor")
    assert server.process.poll() is None, server.errors
