import datetime
import http.client
import socket
import ssl
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from deskhand.mcp.server.http import find_token
from deskhand.mcp.server.protocol import MAX_REQUEST_BYTES
from fixtures import mcp_server
from fixtures.errors import fails

HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "localhost")])
    day = datetime.timedelta(days=1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).sign(
        key, hashes.SHA256()
    )
    folder, pem = tmp_path_factory.mktemp("tls"), serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(signed.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return folder / "cert.pem"


@pytest.fixture(scope="module")
def server(tmp_path_factory, certificate):
    """Serves TLS with a token that it made itself."""
    home, workspace = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("workspace")
    flags = [
        "--tls-cert",
        certificate,
        "--tls-key",
        certificate.with_name("key.pem"),
        "--allow-host",
        "desk.test",
    ]
    with mcp_server.http(
        workspace, *flags, env={"DESKHAND_HOME": str(home), "DESKHAND_HTTP_TOKEN": ""}
    ) as url:
        trust = ssl.create_default_context(cafile=certificate)
        trust.check_hostname = False
        yield url, trust, home / "http-token"


def status(server, **headers):
    url, trust, token = server
    headers = HEADERS | {"Authorization": f"Bearer {token.read_text()}"} | headers
    body = mcp_server.line(0, "initialize", mcp_server.OPENING)
    return httpx2.post(url, content=body, headers=headers, verify=trust, timeout=60).status_code


def test_it_listens_on_loopback_with_tls_and_a_private_token(server):
    assert server[0].startswith("https://127.0.0.1:")
    assert server[2].stat().st_mode & 0o777 == 0o600
    assert status(server) == 200


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer"}, 401),
        ({"Authorization": "Bearer not-the-right-token"}, 401),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "https://other.example", "MCP-Protocol-Version": "2026-07-28"}, 403),
        ({"Origin": "https://localhost:3000"}, 200),
        ({"Host": "other.example"}, 421),
        ({"Host": "other.example", "MCP-Protocol-Version": "2026-07-28"}, 421),
        ({"Host": "desk.test:8765"}, 200),
    ],
)
def test_token_origin_and_host_are_checked(server, headers, expected):
    assert status(server, **headers) == expected


def test_too_large_a_body_is_refused_before_it_is_sent(server):
    url, trust, token = server
    connection = http.client.HTTPSConnection(urlsplit(url).netloc, context=trust)
    size = {"Content-Length": str(MAX_REQUEST_BYTES + 1), "Authorization": f"Bearer {token.read_text()}"}
    connection.request("POST", "/mcp", headers=HEADERS | size)
    assert connection.getresponse().status == 413
    connection.close()


def test_the_token_lasts_and_a_short_one_is_refused(monkeypatch):
    assert find_token() == find_token()
    monkeypatch.setenv("DESKHAND_HTTP_TOKEN", "short")
    with fails("INVALID_ARGS", "fewer than 16"):
        find_token()


@pytest.mark.full
def test_a_taken_port_and_a_wrong_certificate_are_named(cli, workspace):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("serve", "--http", "--port", taken.getsockname()[1])
    assert done.status == 1
    assert "cannot listen on 127.0.0.1" in done.stderr
    (workspace / "wrong.pem").write_text("not a certificate")
    done = cli("serve", "--http", "--port", 0, "--tls-cert", "wrong.pem")
    assert done.status == 2
    assert "cannot use the certificate wrong.pem" in done.stderr


def test_plain_http_beyond_loopback_is_refused_unless_it_is_asked_for(cli, workspace):
    done = cli("serve", "--http", "--host", "0.0.0.0", "--port", 0)
    assert (done.status, "--tls-cert" in done.stderr, "Serving" in done.stderr) == (2, True, False)
    with mcp_server.http(workspace, "--host", "0.0.0.0", "--no-tls") as url:
        assert httpx2.post(url.replace("0.0.0.0", "127.0.0.1"), timeout=60).status_code == 401


@pytest.mark.anyio
async def test_clients_of_one_name_overwrite_nothing_that_only_the_other_has_read(workspace):
    file, read = workspace / "a.txt", ("read_file", {"path": "a.txt"})
    write = "write_file", {"path": "a.txt", "content": "mine", "mode": "overwrite"}

    @asynccontextmanager
    async def connect():
        web = httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {mcp_server.TOKEN}"},
            limits=httpx2.Limits(keepalive_expiry=None),
        )
        async with web, Client(streamable_http_client(url, http_client=web), mode="auto") as client:
            yield client

    async def on_new_connection(*call):
        async with connect() as client:
            return await client.call_tool(*call)

    with mcp_server.http(workspace, "--mode", "auto") as url:
        file.write_text("first")
        async with connect() as one, connect() as other:
            await one.call_tool(*read)
            file.write_text("the user's")
            await other.call_tool(*read)
            assert (await one.call_tool(*write)).meta["deskhand/error"]["code"] == "CONFLICT"
            assert not (await other.call_tool(*write)).is_error
            assert (await one.call_tool(*write)).is_error
        file.write_text("the user's again")
        await on_new_connection(*read)
        assert (await on_new_connection(*write)).is_error
        await on_new_connection("search_files", {"pattern": "user"})
        assert (await on_new_connection(*write)).is_error
        assert file.read_text() == "the user's again"
        await on_new_connection(*read)
        assert not (await on_new_connection(*write)).is_error
