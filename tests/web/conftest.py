import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

import deskhand


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(
            SimpleNamespace(method=self.command, path=self.path, headers=self.headers, body=body)
        )
        with suppress(OSError):
            self.server.routes[self.path](self)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.routes, self.seen = {}, []
        self.scheme = "https" if tls else "http"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, path, host="127.0.0.1"):
        return f"{self.scheme}://{host}:{self.server_port}{path}"

    def serve(self, path, body=b"", kind="text/html", status=200, host="127.0.0.1", **headers):
        def route(handler):
            handler.send_response(status)
            for name, value in ({"Content-Type": kind} | headers).items():
                handler.send_header(name.replace("_", "-"), value)
            handler.end_headers()
            handler.wfile.write(body if isinstance(body, bytes) else body.encode())

        self.routes[path] = route
        return self.url(path, host)


@pytest.fixture
def site():
    with Site() as started:
        yield started


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The names that were looked up. Those under .test lead to this machine, and no other resolves."""
    names = []
    resolve = socket.getaddrinfo

    def look_up(host, *args, **more):
        if host != "127.0.0.1":
            names.append(host)
            if not host.endswith(".test"):
                raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve("127.0.0.1", *args, **more)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setenv("no_proxy", "*")
    return names


@pytest.fixture
def questions():
    return []


@pytest.fixture
def web(workspace, questions):
    """A toolbox whose user says yes, and notes each question."""
    with deskhand.Toolbox(workspace, approve=lambda question: questions.append(question) or True) as toolbox:
        yield toolbox
