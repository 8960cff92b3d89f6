"""Opens a page in a real Chromium, over its debugging pipe."""

import json
import subprocess
from contextlib import contextmanager

from fixtures.desktop import eventually
from tests.mcp.browsers import OFFLINE


class Page:
    def __init__(self, process):
        self.events = []
        self._process = process
        self._session = {}

    def send(self, method, **params):
        message = {"id": 1, "method": method, "params": params} | self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (heard := self._read()):
            self.events.append(heard)
        return heard["result"]

    def open(self, path):
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        self.send("Network.enable")
        self.send("Page.enable")
        self.send("Page.navigate", url=path.as_uri())
        eventually(lambda: self.value("location.protocol == 'file:' && document.readyState == 'complete'"))

    def value(self, expression):
        return self.send("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def requested(self):
        return [
            it["params"]["request"]["url"]
            for it in self.events
            if it["method"] == "Network.requestWillBeSent"
        ]

    def _read(self):
        data = bytearray()
        while (byte := self._process.stdout.read(1)) != b"\0":
            assert byte, "Chromium has ended"
            data += byte
        return json.loads(data)


@contextmanager
def opened(path, profile):
    flags = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", *OFFLINE]
    with subprocess.Popen(
        ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *flags],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        try:
            page = Page(process)
            page.open(path)
            yield page
        finally:
            process.terminate()
