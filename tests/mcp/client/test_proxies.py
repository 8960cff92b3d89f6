"""Remote servers and their logins behind real proxies."""

import json
import ssl
import subprocess
import webbrowser

import pytest

from fixtures.errors import fails
from fixtures.proxies import FAR, clear_proxies, dead_address, real_proxy
from tests.mcp.client.test_login import opened, visit  # noqa: F401
from tests.mcp.client.test_repairs import WORKING
from tests.mcp.oauth_server import http_server, oauth_servers
from tests.mcp.scripted_server import answer


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    clear_proxies(monkeypatch)


@pytest.fixture
def url():
    def respond(_method, _path, _headers, body):
        request = json.loads(body or "{}")
        return (200, answer(WORKING, request)) if "id" in request else (202, "")

    with http_server(respond) as address:
        yield address


@pytest.mark.parametrize(("variable", "scheme"), [("HTTP_PROXY", "http"), ("all_proxy", "socks5")])
def test_a_server_on_loopback_is_reached_directly(configure, box, url, monkeypatch, variable, scheme):
    configure(near={"url": url})
    with dead_address() as proxy:
        monkeypatch.setenv(variable, f"{scheme}://{proxy}")
        assert box.invoke("near__go")["text"] == "fine"


def test_a_proxy_that_is_down_is_named(configure, box, monkeypatch):
    configure(far={"url": f"http://{FAR}/mcp"})
    with dead_address() as proxy, fails("FAILED", "start the proxy"):
        monkeypatch.setenv("all_proxy", f"socks5://{proxy}")
        box.invoke("far__go")


@pytest.mark.full
@pytest.mark.parametrize(("program", "scheme"), [("microsocks", "socks5"), ("tinyproxy", "http")])
def test_a_remote_server_is_reached_through_the_proxy(
    configure, box, url, monkeypatch, tmp_path, program, scheme
):
    configure(far={"url": url.replace("127.0.0.1", FAR)})
    with real_proxy(program, tmp_path) as proxy:
        monkeypatch.setenv("all_proxy", f"{scheme}://{proxy}")
        assert box.invoke("far__go")["text"] == "fine"


@pytest.mark.full
def test_a_login_and_its_refresh_go_through_a_socks_proxy(configure, command, box, monkeypatch, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    names = ["-subj", f"/CN={FAR}", "-addext", f"subjectAltName=DNS:{FAR}"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(webbrowser, "open", lambda url: visit(url.replace(FAR, "127.0.0.1")))
    with oauth_servers(tls) as wiki, real_proxy("microsocks", tmp_path) as proxy:
        wiki.issuer = wiki.issuer.replace("127.0.0.1", FAR)
        configure(wiki={"url": wiki.url})
        monkeypatch.setenv("all_proxy", f"socks5://{proxy}")
        done = command("mcp", "login", "wiki")
        assert done.status == 0, done.stderr
        wiki.access.clear()
        assert ("may: read" in box.invoke("wiki__token")["text"], wiki.refreshes) == (True, 1)
