import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from deskhand import DeskhandError
from deskhand.desktop.geometry import Rect, ScreenWindow
from deskhand.desktop.platforms.xa11y import backend, worker
from deskhand.desktop.screen import Screen
from deskhand.tools.desktop import targets

FRAME = Rect(0, 0, 800, 100_000)


class Keyboard:
    """Notes each chord and each typed text, and passes it to `on_keys`."""

    def __init__(self):
        self.sent, self.down, self.on_keys = [], [], lambda keys: None
        self.begin = self.end = self.interruption = self.keyboard_taken = lambda: None

    def key(self, key, down):
        if down:
            self.down.append(key)
        elif self.down:
            self._note("+".join(self.down))
            self.down = []

    def typing(self, text):
        yield len(text)
        self._note(text)

    def settle(self):
        return True

    def _note(self, keys):
        self.sent.append(keys)
        self.on_keys(keys)


class Program:
    """Shows stand-in elements as a window, and calls the `ui_` tools on it."""

    def __init__(self, box):
        self.box, self.keyboard, self.windows, self.root = box, Keyboard(), [], None

    def show(self, root, **more):
        self.root = root
        window = ScreenWindow("0x10", root.name, "program", 4242, FRAME, FRAME, focused=True)
        self.windows = [replace(window, **more)]

    def __call__(self, verb, target=None, **arguments):
        aim = {"window": self.root.name} | ({"target": target} if target else {})
        return self.box.invoke(f"ui_{verb}", aim | arguments)


@pytest.fixture
def program(trusting_box, monkeypatch, tmp_path):
    """The whole product above xa11y and the screen, with its worker's code run in this process."""
    shown = Program(trusting_box)
    manager = SimpleNamespace(all=lambda: shown.windows, focused=lambda: "0x10")
    screen = SimpleNamespace(windows=manager, devices=shown.keyboard, alive=lambda: True, close=lambda: None)
    app = SimpleNamespace(windows=lambda: [shown.root], children=list)

    def request(_self, function, window, **arguments):
        address = {"pid": window.pid, "id": window.id, "title": window.title, "frame": list(window.frame)}
        answer = json.loads(json.dumps(worker._answer(getattr(worker, function), address, arguments)))
        if "error" in answer:
            raise DeskhandError(*answer["error"])
        return answer["result"]

    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    monkeypatch.setattr(worker.xa11y, "App", SimpleNamespace(by_pid=lambda *_, **__: app))
    monkeypatch.setattr(backend.WorkerProcess, "request", request)
    monkeypatch.setattr(targets, "open_accessibility_backend", lambda: backend.Xa11yBackend(screen))
    monkeypatch.setattr(targets, "Screen", lambda: Screen(lambda: screen))
    return shown
