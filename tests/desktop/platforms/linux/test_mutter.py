"""How a GNOME session tells from mutter's idle time that there was input."""

import sys
from types import SimpleNamespace

import pytest

from deskhand.desktop.geometry import Rect

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="D-Bus is for Linux")


class SlowMutter:
    """A bus and a clock, where each request and each reply takes 100 ms to arrive."""

    def __init__(self):
        self.now = 100.0
        self.inputs = [0.0]

    def has(self, service):
        return True

    def get(self, service, name):
        return ""

    def call(self, service, member, *arguments):
        self.now += 0.1
        idle = self.now - max(moment for moment in self.inputs if moment <= self.now)
        self.now += 0.1
        return int(idle * 1000) if member == "GetIdletime" else ""


def test_input_that_comes_while_a_reply_is_on_its_way_is_reported_once(monkeypatch):
    from deskhand.desktop.platforms.linux.wayland import mutter

    bus = SlowMutter()
    monkeypatch.setattr(mutter, "SessionBus", lambda on_signal: bus)
    monkeypatch.setattr(mutter, "time", SimpleNamespace(monotonic=lambda: bus.now))
    session = mutter.MutterSession(Rect(0, 0, 800, 600))
    session.reset()
    bus.now += 2
    bus.inputs.append(bus.now + 0.15)
    assert [session.had_input() for _ in range(3)] == [False, True, False]
