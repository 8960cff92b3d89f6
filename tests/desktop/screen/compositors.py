"""Real headless Wayland compositors, each on a private desktop's buses."""

import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.desktop.fixtures import SYSTEM_PYTHON, Desktop, eventually, private_desktop

# A second display lies to the left of the first, at twice the scale.
SWAY_CONFIG = """
xwayland disable
output HEADLESS-1 resolution 1600x900 position 0 0
output HEADLESS-2 resolution 2400x1600 position -1200 0 scale 2
focus_follows_mouse no
"""
FRACTIONAL_SCALING = "[org/gnome/mutter]\nexperimental-features=['scale-monitor-framebuffer']\n"
SET_SCALE = """
import sys
from gi.repository import Gio
name = "org.gnome.Mutter.DisplayConfig"
path = "/" + name.replace(".", "/")
config = Gio.DBusProxy.new_for_bus_sync(Gio.BusType.SESSION, 0, None, name, path, name, None)
serial, [((connector, *_), modes, _)], *_ = config.GetCurrentState()
layout = [(0, 0, float(sys.argv[1]), 0, True, [(connector, modes[0][0], {})])]
config.ApplyMonitorsConfig("(uua(iiduba(ssa{sv}))a{sv})", serial, 1, layout, {})
print("done")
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
def mutter(layout="us", scale="1"):
    with _without_x11() as desktop, ExitStack() as servers:
        folder = Path(desktop.env["XDG_RUNTIME_DIR"])
        pipewire = servers.enter_context(desktop.program("pipewire"))
        _await(pipewire, (folder / "pipewire-0").exists)
        servers.enter_context(desktop.program("wireplumber"))
        options = ["--wayland", "--headless", "--no-x11", "--sm-disable", "--virtual-monitor", "1920x1200"]
        # Without GNOME Shell it always loads the layout named us.
        (folder / "xkb/symbols").mkdir(parents=True)
        if layout != "us":
            (folder / "xkb/symbols/us").write_text(f'default xkb_symbols "basic" {{ include "{layout}" }};')
        (folder / "glib-2.0/settings").mkdir(parents=True)
        (folder / "glib-2.0/settings/keyfile").write_text("" if scale.isdigit() else FRACTIONAL_SCALING)
        settings = {"XDG_CONFIG_HOME": str(folder), "GSETTINGS_BACKEND": "keyfile"}
        server = servers.enter_context(desktop.program("mutter", *options, env=settings))
        names = ["--dest=org.freedesktop.DBus", "/", "org.freedesktop.DBus.ListNames"]
        _await(server, lambda: "Mutter.RemoteDesktop" in desktop.run("dbus-send", "--print-reply", *names))
        if scale != "1":
            assert desktop.run(SYSTEM_PYTHON, "-c", SET_SCALE, scale) == "done"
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
