"""The real `deskhand web`, as a process, and a client for its actions."""

import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2

from fixtures.desktop import PATIENCE, eventually


class Served:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        assert self.address, process.stderr.read()
        parts = urlsplit(self.address)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")
        self.origin = f"http://{parts.netloc}"
        self.http = httpx2.Client(base_url=self.origin, trust_env=False, timeout=PATIENCE)

    def post(self, action, **request):
        url = f"/{self.token}/api/{action}"
        return self.http.post(url, headers={"Origin": self.origin}, **request).json()

    def call(self, action, /, **args):
        answer = self.post(action, json=args)
        assert "data" in answer, answer
        return answer["data"]

    def error(self, action, /, **args):
        return self.post(action, json=args)["error"]

    def board(self, prefix=""):
        values = self.http.get(f"/{self.token}/api/board").json()["data"]["values"]
        return {key: value for key, value in values.items() if value and key.startswith(prefix)}

    def ended(self, kind):
        """The task of this kind, once it has ended."""
        eventually(lambda: not self.board()[f"task/{kind}"]["running"], f"the end of {kind}")
        return self.board()[f"task/{kind}"]

    def question(self):
        return next(iter(eventually(lambda: self.board("question/"), "a question").values()))

    def items(self, kind):
        return [item for item in self.board("item/").values() if item["kind"] == kind]


@contextmanager
def web(folder, *flags, env=None, browser=False, python=sys.executable):
    command = [python, "-m", "deskhand", "web", *flags, *([] if browser else ["--no-browser"])]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=env, encoding="utf-8", **pipes) as process:
        try:
            served = Served(process)
            with served.http:
                yield served
        finally:
            process.terminate()
            try:
                errors = process.communicate(timeout=PATIENCE)[1]
            finally:
                process.kill()
        assert "Traceback" not in errors, errors
