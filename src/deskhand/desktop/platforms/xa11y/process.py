"""Keeps xa11y in a process of its own. A call into a stuck program cannot be given up in any other way."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import IO, Any

from deskhand.desktop.geometry import ScreenWindow
from deskhand.errors import Code, DeskhandError

PATIENCE_SECONDS = 5.0  # of silence: the worker sends an empty line for each step

_START_SECONDS = 60.0


class Worker:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._lines: SimpleQueue[bytes] = SimpleQueue()

    def ask(self, request: str, window: ScreenWindow, **arguments: Any) -> Any:
        """Calls the function of that name in `worker.py`."""
        address = {"pid": window.pid, "id": window.id, "title": window.title, "frame": window.frame}
        with self._lock:
            try:
                with suppress(OSError):  # it has ended, which reading will tell
                    pipe = self._started()
                    pipe.write(json.dumps([request, address, arguments]).encode() + b"\n")
                    pipe.flush()
                while (line := self._lines.get(timeout=PATIENCE_SECONDS)) and not line.strip():
                    pass
            except Empty:
                self.close()
                hint = "it is busy or frozen; try again when it responds"
                raise DeskhandError(Code.TIMEOUT, f"{window.app} does not answer", hint) from None
            except BaseException:
                self.close()  # or its answer would be taken for the next one
                raise
            answer = json.loads(line or '{"spent": true}')
            if answer["spent"]:
                self.close()
        if "error" in answer:
            raise DeskhandError(*answer["error"])
        if "result" not in answer:
            message = f"the accessibility library crashed on {window.app}"
            raise DeskhandError(Code.FAILED, message, "look with ui_screenshot before you try again")
        return answer["result"]

    def close(self) -> None:
        with self._lock:
            if process := self._process:
                self._process = None
                process.kill()
                process.wait()
                with suppress(OSError):
                    assert process.stdin
                    process.stdin.close()

    def _started(self) -> IO[bytes]:
        if not self._process:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            self._lines = SimpleQueue()
            threading.Thread(target=_relay, args=(self._process.stdout, self._lines), daemon=True).start()
            if not self._lines.get(timeout=_START_SECONDS):
                hint = "install deskhand again; this needs the package xa11y"
                raise DeskhandError(Code.UNSUPPORTED, "the accessibility library did not load", hint)
        assert self._process.stdin
        return self._process.stdin


def _relay(pipe: IO[bytes], lines: SimpleQueue[bytes]) -> None:
    with pipe:
        for line in pipe:
            lines.put(line)
    lines.put(b"")
