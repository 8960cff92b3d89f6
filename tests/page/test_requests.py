"""The page's server admits only its own page, and refuses bad input with a reason."""

import http.client
import os
import re
import signal
import socket
import sys

import psutil
import pytest

from deskhand.page.markdown import markdown_tree
from deskhand.page.routes import STATIC
from fixtures.desktop import eventually
from fixtures.scripted_model import call
from tests.page.served import web

SCRIPTS = {path.relative_to(STATIC).as_posix(): path.read_text("utf-8") for path in STATIC.rglob("*.js")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("folder")


@pytest.fixture(scope="module")
def served(folder, tmp_path_factory):
    env = {name: value for name, value in os.environ.items() if not name.startswith("DESKHAND_")}
    with web(folder, env=env | {"DESKHAND_HOME": str(tmp_path_factory.mktemp("home"))}) as started:
        yield started


def test_the_first_line_is_the_address_and_only_loopback_is_listened_on(served):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[\w-]{40,}", served.address)
    page = served.http.get(served.address)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "set-cookie" not in page.headers
    loaded = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    loaded += [f"/{served.token}/static/{name}" for name in SCRIPTS]
    assert {served.http.get(url).status_code for url in loaded} == {200}
    if sys.platform == "linux":
        listening = [
            it for it in psutil.Process(served.process.pid).net_connections() if it.status == "LISTEN"
        ]
        assert [it.laddr.ip for it in listening] == ["127.0.0.1"]


def test_every_request_without_the_token_is_refused(served):
    wrong = served.token[:-1]
    paths = ["/", "/?token=", f"/?token={wrong}", "/?token=é", "/favicon.ico", "/static/app.js", "/api/board"]
    paths += [f"/{wrong}/static/app.js", f"/{wrong}/api/board", f"/{served.token}x/api/board"]
    answers = [
        served.http.request(it, path, headers={"Origin": served.origin})
        for path in paths
        for it in ("GET", "POST")
    ]
    assert {answer.status_code for answer in answers} == {401}
    assert not any(served.token in answer.text for answer in answers)


def test_another_host_or_origin_is_refused_even_with_the_token(served):
    own, stop = {"Origin": served.origin}, f"/{served.token}/api/stop"
    assert served.http.post(stop, headers=own, json={}).status_code == 200
    assert served.http.get(served.address, headers={"Host": f"localhost:{served.port}"}).status_code == 200
    for host in (f"example.test:{served.port}", "127.0.0.1", f"127.0.0.1:{served.port}.example.test"):
        assert served.http.get(served.address, headers={"Host": host}).status_code == 403
        assert served.http.post(stop, headers={"Host": host, "Origin": f"http://{host}"}).status_code == 403
    for origin in ("http://example.test", "null", f"http://127.0.0.1:{served.port + 1}"):
        assert served.http.get(served.address, headers={"Origin": origin}).status_code == 403
        assert served.http.post(stop, headers={"Origin": origin}, json={}).status_code == 403
    assert served.http.post(stop, json={}).status_code == 403
    assert served.http.get(stop).status_code == 405


def test_no_file_of_the_users_is_ever_served(served, folder):
    (folder / "made.html").write_text("<script>1</script>")
    for path in ("made.html", "static/index.html", "static/%2e%2e/guard.py", "pictures/%2e%2e%2fstate.db"):
        assert served.http.get(f"/{served.token}/{path}").status_code == 404
    assert served.call("look", tool="read_file", args={"path": "made.html"})["text"] == "<script>1</script>"


def test_looking_changes_nothing_and_stays_out_of_the_history(served, folder):
    (folder / "a.txt").write_text("a")
    before = served.call("history", limit=100)
    assert served.error("look", tool="delete_path", args={"path": "a.txt"})["code"] == "INVALID_ARGS"
    assert served.call("preview", tool="move_files", args={"by": "type", "dry_run": False})["moved"]
    assert (folder / "a.txt").exists()
    assert served.call("history", limit=100) == before


@pytest.mark.parametrize(
    "body", [b"", b"[1]", b"{", b"\xff", b'{"run": ""}', b'{"run": "a", "b": 1}', b"[" * 99_999], ids=range(7)
)
def test_a_malformed_request_is_told_so(served, body):
    assert served.post("undo", content=body)["error"]["code"] == "INVALID_ARGS"


@pytest.mark.parametrize(("action", "megabytes"), [("send", 10), ("upload?name=a", 500)])
def test_too_large_a_request_is_refused_before_it_is_read(served, action, megabytes):
    connection = http.client.HTTPConnection("127.0.0.1", served.port)
    headers = {"Origin": served.origin, "Content-Length": str(megabytes * 1_000_000 + 1)}
    connection.request("POST", f"/{served.token}/api/{action}", headers=headers)
    assert f"at most {megabytes} MB" in connection.getresponse().read().decode()
    connection.close()


def test_a_dropped_file_overwrites_nothing_and_can_be_undone(served, folder):
    def drop(name, content):
        return served.post("upload", params={"name": name}, content=content)

    paths = [drop("报表.csv", content)["data"]["path"] for content in (b"one", b"one", b"two")]
    assert paths == ["报表.csv", "报表.csv", "报表 (2).csv"]
    assert [(folder / path).read_bytes() for path in paths] == [b"one", b"one", b"two"]
    for name in ("../up.txt", "a\\b.txt", "/root.txt", "..", "~", "", "a\0b", "x" * 300):
        assert drop(name, b"")["error"]["code"] == "INVALID_ARGS", name

    run = served.call("history", limit=1)["runs"][0]["run"]
    (folder / paths[2]).write_bytes(b"mine")
    served.call("undo", run=run)
    assert served.ended("undo")["error"]["code"] == "CONFLICT"
    served.call("undo", run=run, force=True)
    assert "result" in served.ended("undo")
    assert not (folder / paths[2]).exists()
    assert served.error("redo", run="another")["code"] == "CONFLICT"
    served.call("redo", run=run)
    served.ended("undo")
    assert (folder / paths[2]).read_bytes() == b"mine"


def test_a_port_that_is_taken_is_named(command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command("web", "--port", port, "--no-browser")
    assert (done.status, done.stdout) == (1, "")
    assert f"cannot use port {port}" in done.stderr


@pytest.mark.full
@pytest.mark.skipif(sys.platform == "win32", reason="the browser is a shell script")
def test_the_browser_gets_an_address_that_works_once_and_ctrl_c_ends_the_page(start, tmp_path):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" > "$0.tmp" && mv "$0.tmp" "$0.url"\n')
    browser.chmod(0o755)
    served = start(browser=True, env=os.environ | {"BROWSER": str(browser)})
    eventually(browser.with_suffix(".url").exists)
    opened = browser.with_suffix(".url").read_text().strip()
    assert served.token not in opened
    assert served.http.get(opened, follow_redirects=True).url == served.address
    assert served.http.get(opened).status_code == 401
    served.process.send_signal(signal.SIGINT)
    assert served.process.wait(60) == 0


@pytest.mark.full
def test_read_only_mode_holds_for_every_button(start, workspace, home):
    (workspace / "a.txt").write_text("a")
    served = start("--mode", "read-only")
    served.call("start", tool="move_files", args={"by": "type"})
    errors = [served.ended("move_files")["error"], served.post("upload?name=b.txt", content=b"b")["error"]]
    errors += [
        served.error(action, name="a") for action in ("remove_flow", "remove_schedule", "run_schedule")
    ]
    errors += [served.error(action, run="a") for action in ("undo", "redo")]
    assert {error["code"] for error in errors} == {"DENIED"}
    assert os.listdir(workspace) == ["a.txt"]


@pytest.mark.full
def test_a_key_is_stored_and_never_goes_on_the_board(start, serve, home):
    model, key = serve(call("save_note", text="hello"), "Hello."), "sk-only-for-this-test-0123456789"
    served = start()
    served.call("save_model", service="openai", url=model.url(), key=key, model="scripted")
    assert "error" not in served.ended("setup")
    served.call("send", text="Hello", files=[])
    assert "error" not in served.ended("chat")
    assert [headers["authorization"] for headers in model.headers] == [f"Bearer {key}"] * 2
    assert key not in str(served.board()) + (home / "config.toml").read_text()


def test_markdown_holds_no_link_picture_or_html():
    source = "<b onclick=x>a</b> [b](http://b.test) ![c](c.png) <http://d.test> &lt;"
    assert markdown_tree(f"{source}\n\n3. **e**") == [
        {"tag": "p", "nodes": [source]},
        {"tag": "ol", "start": 3, "nodes": [{"tag": "li", "nodes": [{"tag": "strong", "nodes": ["e"]}]}]},
    ]


def test_each_sentence_in_a_script_is_whole_and_passes_through_t():
    string, stray = r'"(?:[^"\\\n]|\\.)*"', []
    for name, source in SCRIPTS.items():
        code = re.sub(r"/\*.*?\*/|(?<!\S)// [^\n]*", "", source, flags=re.S)
        code = re.sub(rf"\bt\({string}(?=[,)])|\bplural\(\s*{string},\s*{string},", "", code)
        stray += [] if name == "text.js" else re.findall(r"\b(?:t|plural)\(.*", code)
        code = re.sub(rf"event\.key [!=]== {string}", "", code)
        stray += [text for text in re.findall(string, code) if re.match(r'"[A-Z][a-z]', text)]
    assert stray == ['"Files"']  # the browser's name for what is dragged


def test_a_flow_is_saved_only_under_a_plain_name_that_is_free(start, home):
    (home / "flows").mkdir(parents=True)
    (home / "flows/bank.yaml").write_text("mine")
    served = start()
    codes = [served.error("save_flow", run="a", name=name)["code"] for name in ("bank", "a/b", " ")]
    assert codes == ["CONFLICT", "INVALID_ARGS", "INVALID_ARGS"]
    assert [path.read_text() for path in (home / "flows").iterdir()] == ["mine"]
