"""Models, set-up and the web tools behind a dead proxy and behind real ones."""

import json
import socket
import ssl

import pytest
import trustme

from fixtures.errors import fails
from fixtures.proxies import FAR, INTERNAL, clear_proxies, dead_address, real_proxy
from fixtures.scripted_model import call
from tests.web.conftest import Site

PASSWORD = "hunter2-secret"
KINDS = [
    ("microsocks", "all_proxy", "socks5://"),
    ("microsocks", "ALL_PROXY", "socks://"),
    ("microsocks", "http_proxy", f"socks5h://me:{PASSWORD}@"),
    ("tinyproxy", "all_proxy", ""),
    ("tinyproxy", "HTTP_PROXY", f"http://me:{PASSWORD}@"),
]


@pytest.fixture(autouse=True)
def no_other_proxy(lookups, monkeypatch):
    clear_proxies(monkeypatch)


@pytest.fixture(params=KINDS, ids=lambda kind: f"{kind[1]}={kind[2].replace(PASSWORD, '…')}")
def proxy(request, monkeypatch, tmp_path):
    program, variable, prefix = request.param
    with real_proxy(program, tmp_path, ("me", PASSWORD) if "@" in prefix else None) as running:
        monkeypatch.setenv(variable, prefix + running)
        yield running


@pytest.fixture(params=["socks5", "http"])
def dead_proxy(request, monkeypatch):
    with dead_address() as address:
        monkeypatch.setenv("all_proxy", f"{request.param}://me:{PASSWORD}@{address}")
        yield f"{request.param}://{address}"


@pytest.fixture
def secure_site(monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(FAR, "127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with Site(tls) as site:
        yield site


def model_at(url):
    return "--model", "openai:scripted", "--base-url", url


def far(url):
    return url.replace("127.0.0.1", FAR)


def test_a_model_on_loopback_is_reached_past_a_proxy(dead_proxy, command, serve, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *more: resolve({"localhost": "127.0.0.1"}.get(host, host), *more)
    )
    server = serve("Hello.")
    for host in ("127.0.0.1", "llm.localhost"):
        assert "Hello." in command("run", "Hi", *model_at(server.url().replace("127.0.0.1", host))).stdout
        assert server.headers[-1]["host"].startswith(host)


def test_a_page_on_loopback_is_reached_past_a_proxy(dead_proxy, web, site):
    for host in ("127.0.0.1", "app.localhost"):
        assert web.invoke("fetch_page", {"url": site.serve("/", "here", host=host)})["text"] == "here"


@pytest.mark.parametrize(
    "words",
    [
        ("run", "Hi", *model_at(f"https://{FAR}/v1")),
        ("init", *model_at(f"https://{FAR}/v1")),
        ("call", "fetch_page", json.dumps({"url": f"https://{FAR}"})),
    ],
    ids=["run", "init", "fetch_page"],
)
def test_a_dead_proxy_is_named_with_the_fix_and_without_its_password(dead_proxy, command, home, words):
    done = command(*words)
    said = done.stdout + done.stderr
    assert done.status == 1
    assert f"the proxy {dead_proxy} from ALL_PROXY cannot be reached" in said
    assert "start the proxy" in said
    assert PASSWORD not in said
    assert not any(PASSWORD.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_an_unsupported_proxy_is_named(command, box, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://gate.invalid:1")
    assert "ALL_PROXY is a socks4://" in command("run", "Hi", *model_at(f"http://{FAR}/v1")).stderr
    with fails("UNSUPPORTED", "ALL_PROXY is a socks4://"):
        box.invoke("fetch_page", {"url": f"http://{FAR}"})


def test_a_server_on_loopback_is_checked_against_the_users_certificates(secure_site, command, monkeypatch):
    secure_site.serve("/v1/chat/completions", "Reached over TLS", status=400)
    assert "Reached over TLS" in command("run", "Hi", *model_at(secure_site.url("/v1"))).stderr
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    assert "SSL_CERT_FILE cannot be read" in command("run", "Hi", *model_at(secure_site.url("/v1"))).stderr


@pytest.mark.full
def test_set_up_doctor_and_a_run_reach_a_model_through_a_proxy(proxy, command, serve):
    server = serve(call("save_note", text="hello"), call("save_note", text="hello"), "Hello.")
    assert "answers and calls tools" in command("init", *model_at(far(server.url()))).stdout
    assert "answers and calls tools" in command("doctor").stdout
    assert "Hello." in command("run", "Hi").stdout
    assert not any("proxy-authorization" in headers for headers in server.headers)


@pytest.mark.full
def test_behind_a_proxy_a_public_page_is_read_and_a_private_one_still_asks(proxy, box, site):
    assert box.invoke("fetch_page", {"url": site.serve("/", "news", host=FAR)})["text"] == "news"
    for host in ("127.0.0.1", "127.1", "app.localhost", "resolves-here.test", INTERNAL):
        private = site.serve("/private", "secret", host=host)
        for url in (private, site.serve("/moved", status=302, host=FAR, Location=private)):
            with fails("DENIED"):
                box.invoke("fetch_page", {"url": url})
    assert "/private" not in [request.path for request in site.seen]


@pytest.mark.full
def test_a_name_that_only_the_proxy_knows_is_reached_once_approved(proxy, web, site, questions):
    assert web.invoke("fetch_page", {"url": site.serve("/", "notes", host=INTERNAL)})["text"] == "notes"
    assert len(questions) == 1


@pytest.mark.full
@pytest.mark.parametrize(("program", "scheme"), [("microsocks", "socks5"), ("tinyproxy", "http")])
def test_https_goes_through_a_proxy_and_its_faults_are_told_apart(
    program, scheme, box, secure_site, site, monkeypatch, tmp_path
):
    page = secure_site.serve("/", "safe", host=FAR)

    def fetch(prefix, url=page):
        monkeypatch.setenv("all_proxy", prefix + proxy)
        return box.invoke("fetch_page", {"url": url})["text"]

    login = f"me:{PASSWORD}@"
    with real_proxy(program, tmp_path, ("me", PASSWORD)) as proxy:
        assert fetch(f"{scheme}://{login}") == "safe"
        with fails("FAILED", "did not accept the user name and password"):
            fetch(f"{scheme}://me:wrong@")
        for url in (page, site.url("/", FAR)):
            with fails("FAILED", "needs a login"):
                fetch(f"{scheme}://", url)
        with fails("FAILED", "did not connect to unknown.invalid"):
            fetch(f"{scheme}://{login}", "https://unknown.invalid")
        with monkeypatch.context() as patch, fails("FAILED", f"proxy, write {scheme}://"):
            patch.setattr("deskhand.web.proxies.HANDSHAKE_SECONDS", 0.2)  # tinyproxy waits for a line
            fetch("http://" if scheme == "socks5" else "socks5://")
        monkeypatch.delenv("SSL_CERT_FILE")
        with fails("FAILED", "CERTIFICATE"):
            fetch(f"{scheme}://{login}")
