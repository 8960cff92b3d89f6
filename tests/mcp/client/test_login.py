"""`deskhand mcp login` and `logout`, and the use of a login afterwards."""

import json
import os
import socket
import subprocess
import sys
import time
import tomllib
import webbrowser
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import keyring
import keyring.backends.fail
import pytest

from deskhand import api_keys
from fixtures import mcp_peers
from fixtures.desktop import eventually
from fixtures.errors import fails
from tests.mcp.conftest import mock
from tests.mcp.oauth_server import oauth_servers

BROWSER = "import sys, urllib.request; urllib.request.urlopen(sys.argv[1])"
CONFORMANCE_CLIENT = """set -e
{python} -m deskhand mcp add it --url "$1"
{python} -m deskhand mcp login it
{python} -m deskhand call it__test-tool
"""
CONFORMANCE_SCENARIOS = [
    *("metadata-default", "metadata-var1", "metadata-var2", "metadata-var3"),
    *("scope-from-www-authenticate", "scope-from-scopes-supported", "scope-omitted-when-undefined"),
    *("token-endpoint-auth-basic", "token-endpoint-auth-post", "token-endpoint-auth-none"),
    *("2025-03-26-oauth-metadata-backcompat", "2025-03-26-oauth-endpoint-fallback"),
]


def visit(url, *, follows=True):
    return httpx2.get(url, follow_redirects=follows, trust_env=False, verify=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(autouse=True)
def opened(monkeypatch):
    """The addresses that were opened in a browser, whose user agrees to all. There is no keyring."""
    addresses = []
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setattr(webbrowser, "open", lambda url: addresses.append(url) or visit(url))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setattr(keyring.core, "_keyring_backend", keyring.backends.fail.Keyring())
    return addresses


@pytest.fixture
def wiki(configure):
    with oauth_servers() as servers:
        configure(wiki={"url": servers.url})
        yield servers


@pytest.fixture
def logged_in(wiki, command):
    done = command("mcp", "login", "wiki")
    assert done.status == 0, done.stderr
    return done


@pytest.fixture
def entries(monkeypatch):
    """The entries of a keyring in memory, which takes as little in each as Windows does."""

    class SmallKeyring(keyring.backend.KeyringBackend):
        priority = 0

        def get_password(self, _service, account):
            return stored.get(account)

        def set_password(self, _service, account, password):
            assert len(password) <= 1_280
            stored[account] = password

        def delete_password(self, _service, account):
            del stored[account]

    stored = {}
    monkeypatch.setattr(keyring.core, "_keyring_backend", SmallKeyring())
    monkeypatch.setattr(api_keys, "_ENTRY_CHARACTERS", 500)
    return stored


def files_with(folder, tokens):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if any(token.encode() in path.read_bytes() for token in tokens)]


def test_without_a_login_each_command_names_it_and_opens_no_browser(wiki, command, opened):
    for words in (["call", "wiki__token"], ["mcp", "list"], ["mcp", "doctor"], ["mcp", "prompt", "wiki"]):
        done = command(*words)
        assert "deskhand mcp login wiki" in done.stdout + done.stderr
    assert (opened, wiki.clients) == ([], {})


def test_a_login_is_used_kept_private_and_masked(wiki, logged_in, command, home, opened):
    assert opened[0] in logged_in.stderr
    done = command("call", "wiki__token")
    assert done.data["text"] == "[masked-key] may: read"
    assert files_with(home, wiki.issued) == ["keys.toml"]
    assert (home / "keys.toml").stat().st_mode & 0o777 == 0o600
    assert tomllib.loads((home / "keys.toml").read_text())["version"] == 1
    assert (
        command("call", "read_file", json.dumps({"path": str(home / "keys.toml")})).error["code"] == "DENIED"
    )


def test_a_login_goes_to_its_own_address_alone(wiki, logged_in, configure, command):
    configure(wiki={"url": f"{wiki.url}/other"})
    assert "mcp login wiki" in command("call", "wiki__token").error["message"]
    assert {bearer for path, bearer in wiki.bearers if path == "/mcp/other"} == {None}


def test_tokens_rotate_in_a_session_and_after_it(wiki, logged_in, box, command):
    box.invoke("wiki__token")
    wiki.access.clear()
    box.invoke("wiki__token")
    wiki.access.clear()
    assert command("call", "wiki__token").data["text"] == "[masked-key] may: read"
    box.invoke("wiki__token")
    assert wiki.refreshes == 2


def test_an_expired_token_is_refreshed_before_it_is_sent(wiki, logged_in, box, monkeypatch):
    now, rejections = time.time, wiki.rejections
    monkeypatch.setattr(time, "time", lambda: now() + 3601)
    box.invoke("wiki__token")
    assert (wiki.refreshes, wiki.rejections) == (1, rejections)


@pytest.mark.full
def test_processes_that_need_a_refresh_at_once_spend_the_refresh_token_once(wiki, logged_in, cli, tmp_path):
    wiki.access.clear()
    wiki.rejections = 0
    wiki.before_refresh = lambda: eventually(lambda: wiki.rejections >= 3, "each process to be refused")
    with ThreadPoolExecutor() as threads:
        calls = [threads.submit(cli, "mcp", "list") for _ in range(3)]
    assert [call.result().stdout for call in calls] == ["wiki  2 tools\n"] * 3
    assert wiki.refreshes == 1


def test_a_revoked_login_asks_for_a_new_one_which_an_open_session_takes(
    wiki, logged_in, box, command, opened
):
    box.invoke("wiki__token")
    wiki.access.clear()
    wiki.refresh.clear()
    with fails("FAILED", "deskhand mcp login wiki"):
        box.invoke("wiki__token")
    assert len(opened) == 1
    command("mcp", "login", "wiki")
    assert "may: read" in box.invoke("wiki__token")["text"]


def test_an_outage_of_the_authorization_server_keeps_the_login(wiki, logged_in, box, monkeypatch):
    wiki.access.clear()
    wiki.is_down = True
    with fails("FAILED", "503"):
        box.invoke("wiki__token")
    wiki.is_down, now = False, time.time
    monkeypatch.setattr(time, "time", lambda: now() + 120)
    assert "may: read" in box.invoke("wiki__token")["text"]


def test_a_missing_scope_is_named_and_can_be_added(wiki, logged_in, box, command):
    with fails("FAILED", "deskhand mcp login wiki --scope admin"):
        box.invoke("wiki__admin")
    command("mcp", "login", "wiki", "--scope", "admin")
    assert "may: read admin" in box.invoke("wiki__admin")["text"]


def test_a_client_that_was_registered_by_hand_logs_in_and_refreshes(wiki, configure, command, box):
    wiki.registers, port = False, free_port()
    assert "--client-id" in command("mcp", "login", "wiki").stderr
    redirects = {"redirect_uris": [f"http://localhost:{port}/callback"]}
    wiki.clients = {"public": redirects, "private": redirects | {"client_secret": "dummy-client-secret"}}
    assert command("mcp", "login", "wiki", "--client-id", "public", "--port", port).status == 0
    oauth = {
        "clientId": "private",
        "clientSecret": "dummy-client-secret",
        "callbackPort": port,
        "scope": "a b",
    }
    configure(wiki={"url": wiki.url, "oauth": oauth})
    assert command("mcp", "login", "wiki").status == 0
    wiki.access.clear()
    assert "may: a b" in box.invoke("wiki__token")["text"]


def test_a_misnamed_issuer_is_taken_only_if_the_login_stays_on_its_host(wiki, command, opened):
    wiki.metadata = {"issuer": f"{wiki.issuer}/oauth/", "code_challenge_methods_supported": None}
    assert command("mcp", "login", "wiki").status == 0
    wiki.metadata["authorization_endpoint"] = wiki.url
    assert "different issuer" in command("mcp", "login", "wiki").stderr
    assert len(opened) == 1


def test_a_key_that_stops_working_in_a_session_is_named_as_the_cause(wiki, configure, box):
    wiki.access["dummy-key"] = "read"
    configure(wiki={"url": wiki.url, "headers": {"Authorization": "Bearer dummy-key"}})
    box.invoke("wiki__token")
    wiki.access.clear()
    with fails("FAILED", "HTTP 401 Unauthorized: check the credentials"):
        box.invoke("wiki__token")


def test_a_login_that_is_declined_or_late_leaves_the_old_one(wiki, logged_in, command, home):
    before = (home / "keys.toml").read_bytes()
    wiki.consents = False
    assert command("mcp", "login", "wiki", "--json").error["code"] == "DENIED"
    assert (
        command("mcp", "login", "wiki", "--no-browser", "--timeout", 1, "--json").error["code"] == "TIMEOUT"
    )
    assert (home / "keys.toml").read_bytes() == before


@pytest.mark.full
def test_the_address_from_a_browser_on_another_machine_is_pasted(wiki, box):
    argv = [sys.executable, "-m", "deskhand", "mcp", "login", "wiki", "--no-browser", "--timeout", "60"]
    with subprocess.Popen(argv, stdin=-1, stdout=-1, stderr=-1, text=True) as login:
        address = next(line.strip() for line in login.stderr if "/authorize" in line)
        ending = visit(address, follows=False).headers["location"]
        print(ending.replace("state=", "state=x"), ending, sep="\n", file=login.stdin, flush=True)
        assert login.wait(60) == 0
        assert "not the address" in login.stderr.read()
    assert "may: read" in box.invoke("wiki__token")["text"]


def test_a_logout_revokes_and_deletes_the_login_and_keeps_the_keys(wiki, logged_in, command, home):
    api_keys.store("https://models.example", "dummy-key-of-a-model")
    assert command("mcp", "logout", "wiki", "--json").data == {
        "name": "wiki",
        "deleted": True,
        "revoked": True,
    }
    assert (wiki.refresh, files_with(home, wiki.issued)) == ({}, [])
    assert api_keys.find("https://models.example") == "dummy-key-of-a-model"
    assert "no login" in command("mcp", "logout", "wiki").stdout


def test_a_keyring_holds_only_the_newest_tokens_until_all_is_forgotten(entries, wiki, logged_in, box, home):
    assert "keyring" in logged_in.stdout
    wiki.access.clear()
    box.invoke("wiki__token")
    assert [token in "".join(entries.values()) for token in wiki.issued] == [False, False, True, True]
    assert files_with(home, wiki.issued) == []
    api_keys.forget_all()
    assert entries == {}


def test_a_keyring_that_cannot_be_opened_is_named_and_a_logout_works(entries, wiki, logged_in, command):
    keyring.set_keyring(keyring.backends.fail.Keyring())
    assert "keyring, which cannot be opened" in command("call", "wiki__token").error["message"]
    assert command("mcp", "logout", "wiki", "--json").data["deleted"]


def test_a_server_that_takes_no_login_says_why(wiki, configure, command):
    configure(local=mock(), keyed={"url": wiki.url, "headers": {"authorization": "Bearer wrong"}})
    assert "local program" in command("mcp", "login", "local").stderr
    assert "Authorization header" in command("mcp", "login", "keyed").stderr
    assert "it has: local, keyed" in command("mcp", "login", "kyed").stderr
    assert "HTTP 401" in command("call", "keyed__token").error["message"]
    assert {bearer for _, bearer in wiki.bearers} == {"Bearer wrong"}


@pytest.mark.full
@pytest.mark.timeout(600)
@pytest.mark.parametrize("scenario", CONFORMANCE_SCENARIOS)
def test_the_conformance_suites_authorization_servers(scenario, tmp_path, workspace):
    (browser := tmp_path / "browser.py").write_text(BROWSER)
    (client := tmp_path / "client.sh").write_text(CONFORMANCE_CLIENT.format(python=sys.executable))
    suite = [mcp_peers.node_22(), mcp_peers.npm_program("@modelcontextprotocol/conformance", "conformance")]
    flags = ["--command", f"sh {client}", "--scenario", f"auth/{scenario}", "--timeout", "120000"]
    env = os.environ | {"BROWSER": f"{sys.executable} {browser} %s"}
    done = subprocess.run([*suite, "client", *flags], cwd=workspace, env=env, capture_output=True, text=True)
    assert (done.returncode, "OVERALL: PASSED" in done.stdout + done.stderr) == (0, True), done.stderr[-3000:]


@pytest.mark.full
@pytest.mark.timeout(600)
def test_the_typescript_sdks_example_server(configure, cli, tmp_path):
    package = "@modelcontextprotocol/sdk"
    examples = mcp_peers.npm_package(package) / "node_modules" / package / "dist/esm/examples/server"
    ports = {"MCP_PORT": str(free_port()), "MCP_AUTH_PORT": str(free_port())}
    url = f"http://localhost:{ports['MCP_PORT']}/mcp"
    configure(demo={"url": url})
    (browser := tmp_path / "browser.py").write_text(BROWSER)
    argv = ["node", examples / "simpleStreamableHttp.js", "--oauth", "--oauth-strict"]

    def is_up():
        with suppress(httpx2.ConnectError):
            return visit(url).status_code == 401

    with subprocess.Popen(argv, env=os.environ | ports, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(is_up, "the server")
            assert "mcp login demo" in cli("mcp", "list").stdout
            assert cli("mcp", "login", "demo", env={"BROWSER": f"{sys.executable} {browser} %s"}).status == 0
            assert cli("call", "demo__greet", {"name": "Zoë"}).data["text"] == "Hello, Zoë!"
        finally:
            server.kill()
