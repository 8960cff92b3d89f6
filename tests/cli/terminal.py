"""Runs deskhand in a real terminal: a tmux server of the test's own."""

import os
import shlex
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.desktop.fixtures import eventually


class Terminal:
    def __init__(self, socket):
        self._socket = socket
        self._seen = 0

    def tmux(self, *words, **options):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self._socket, *words]
        return subprocess.run(argv, capture_output=True, encoding="utf-8", **options).stdout

    def text(self, *flags):
        """All that it has shown, with wrapped lines joined."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-", *flags).rstrip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.press("-l", "--", text)

    def paste(self, text):
        self.tmux("load-buffer", "-", input=text)
        self.tmux("paste-buffer", "-p")

    def expect(self, words):
        """Wait for these words after those last expected, and return what came between."""
        text = self._once(lambda unseen: words in unseen, repr(words))
        start, self._seen = self._seen, text.index(words, self._seen) + len(words)
        return text[start : self._seen]

    def answer(self, prompt, line):
        before = self.expect(prompt)
        self.type(line)
        self.press("Enter")
        return before

    def say(self, message):
        """Send a message once the chat takes one, and return what was shown since the last."""
        before = self.ready()
        self.type(message)
        self.press("Enter")
        return before

    def ready(self):
        self._once(lambda unseen: " mode · context " in unseen.partition("›")[2], "the prompt")
        return self.expect("›")

    def _once(self, holds, what):
        def look():
            text = self.text()
            return (holds(text[self._seen :]) or "[exit " in text) and text

        with suppress(AssertionError):
            if holds((text := eventually(look))[self._seen :]):
                return text
        pytest.fail(f"{what} did not show:\n{self.text()}")


@contextmanager
def in_terminal(words, cwd, env):
    with tempfile.TemporaryDirectory() as folder:
        screen = Terminal(f"{folder}/tmux")
        deskhand = shlex.join([sys.executable, "-m", "deskhand", *map(str, words)])
        script = f'trap : INT; {deskhand}; echo "[exit $?]"; exec cat'
        plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
        variables = plain | {"LC_ALL": "C.UTF-8"} | env
        screen.tmux("new-session", "-d", "-x", "100", "-y", "40", "sh", "-c", script, cwd=cwd, env=variables)
        try:
            yield screen
        finally:
            screen.tmux("kill-server")


@pytest.fixture
def terminal(workspace):
    if sys.platform == "win32":
        pytest.skip("Windows has no tmux")
    with ExitStack() as opened:
        yield lambda *words, cwd=workspace, env=None: opened.enter_context(in_terminal(words, cwd, env or {}))
