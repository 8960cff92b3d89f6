import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from deskhand import DeskhandError
from fixtures.errors import fails
from tests.mcp.web_server import KEY, web_server


@pytest.fixture(scope="module")
def port():
    with web_server() as number:
        yield number


def entry(port, path, **more):
    return {"url": f"http://127.0.0.1:{port}{path}", "headers": {"X-Api-Key": "${WEB_KEY:-wrong}"}, **more}


@pytest.mark.parametrize(
    ("path", "kind"), [(path, kind) for path in ("/mcp", "/sse") for kind in ("http", "sse", None)]
)
def test_both_web_transports_work_with_headers(configure, box, port, monkeypatch, path, kind):
    monkeypatch.setenv("WEB_KEY", KEY)
    configure(web=entry(port, path, type=kind))
    assert box.invoke("web__add", {"a": 2, "b": 3})["structured"] == {"result": 5}


@pytest.mark.parametrize(("path", "kind"), [("/mcp", None), ("/sse", "sse")])
def test_a_refused_key_is_reported_as_such(configure, box, port, path, kind):
    configure(web=entry(port, path, type=kind))
    with fails("FAILED", "HTTP 401 Unauthorized"):
        box.invoke("web__add", {"a": 2, "b": 3})


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_a_server_that_went_away_is_used_again_when_it_is_back(configure, box, monkeypatch, path):
    monkeypatch.setenv("WEB_KEY", KEY)
    with web_server() as port:
        configure(web=entry(port, path))
        assert box.invoke("web__add", {"a": 1, "b": 1})["text"] == "2"
    with pytest.raises(DeskhandError) as caught:
        box.invoke("web__add", {"a": 1, "b": 2})
    assert caught.value.code == "FAILED"
    with web_server(port):
        assert box.invoke("web__add", {"a": 1, "b": 3})["text"] == "4"


@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_a_restart_between_calls_costs_no_call(configure, box, monkeypatch, path):
    monkeypatch.setenv("WEB_KEY", KEY)
    with web_server() as port:
        configure(web=entry(port, path))
        assert box.invoke("web__add", {"a": 1, "b": 1})["text"] == "2"
    with web_server(port):
        assert box.invoke("web__add", {"a": 1, "b": 3})["text"] == "4"


@pytest.mark.full
@pytest.mark.parametrize("path", ["/mcp", "/sse"])
def test_a_server_killed_in_mid_call_fails_it_without_a_wait(configure, box, monkeypatch, request, path):
    monkeypatch.setenv("WEB_KEY", KEY)
    command = [sys.executable, "-m", "tests.mcp.web_server"]
    server = subprocess.Popen(command, cwd=request.config.rootpath, stdout=subprocess.PIPE, text=True)
    with server, ThreadPoolExecutor() as threads:
        try:
            port = int(server.stdout.readline())
            configure(web=entry(port, path))
            call = threads.submit(box.invoke, "web__hang")
            assert server.stdout.readline() == "called\n"
        finally:
            server.kill()
        with fails("FAILED", "may have had its effect"):
            call.result(30)
    with web_server(port):
        assert box.invoke("web__add", {"a": 1, "b": 3})["text"] == "4"
