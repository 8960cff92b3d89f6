import gzip
import ssl
import time

import pytest
import trustme

from deskhand.tools.web import NOT_A_READ, PRIVATE
from fixtures.errors import fails
from tests.web.conftest import Site


def test_a_request_sends_what_it_is_given_and_returns_any_status(web, site, questions):
    url = site.serve("/api?q=1", '{"a": "é"}', "application/json", 418, X_Count="3")
    data = web.invoke(
        "http_request", {"url": url, "method": "post", "json": {"b": "北"}, "headers": {"X-A": "1"}}
    )
    assert (data["status"], data["body"], data["headers"]["x-count"]) == (418, '{"a": "é"}', "3")
    (sent,) = site.seen
    assert (sent.method, sent.body.decode(), sent.headers["X-A"]) == ("POST", '{"b": "北"}', "1")
    assert sent.headers["Content-Type"] == "application/json"
    (question,) = questions
    assert set(question.reasons) >= {PRIVATE, NOT_A_READ}
    assert '{"b": "北"}' in question.preview


@pytest.mark.parametrize(
    "args", [{"method": "DELETE"}, {"body": "x"}, {"headers": {"X-HTTP-Method-Override": "PUT"}}]
)
def test_what_is_not_a_plain_read_asks_before_any_look_up(box, site, lookups, args):
    with fails("DENIED", NOT_A_READ):
        box.invoke("http_request", {"url": site.serve("/", host="api.test"), **args})
    assert (lookups, site.seen) == ([], [])


@pytest.mark.parametrize("tool", ["fetch_page", "http_request"])
@pytest.mark.parametrize("host", ["127.0.0.1", "looks-public.test"])
def test_a_private_address_asks_whatever_its_name(box, site, tool, host):
    with fails("DENIED", "private"):
        box.invoke(tool, {"url": site.serve("/", host=host)})
    assert site.seen == []


def test_the_address_that_was_judged_is_the_one_connected_to(web, site, lookups):
    web.invoke("http_request", {"url": site.serve("/", host="shop.test")})
    assert lookups == ["shop.test"]
    assert site.seen[0].headers["Host"] == f"shop.test:{site.server_port}"


@pytest.mark.parametrize("target", ["bad.test", "WWW.Bad.test."])
def test_a_redirect_to_a_denied_domain_is_not_even_looked_up(web, site, home, lookups, target):
    (home / "policy.toml").write_text('[[rule]]\naction = "deny"\ndomain = "bad.test"')
    url = site.serve("/", status=302, host="good.test", Location=site.serve("/next", host=target))
    with fails("DENIED"):
        web.invoke("fetch_page", {"url": url})
    assert (lookups, len(site.seen)) == (["good.test"], 1)


def test_leave_for_one_private_host_does_not_cover_a_redirect_to_another(box, site, home):
    (home / "policy.toml").write_text('[[rule]]\naction = "allow"\ndomain = "good.test"')
    with fails("DENIED", "private"):
        box.invoke(
            "fetch_page", {"url": site.serve("/", status=302, host="good.test", Location=site.serve("/b"))}
        )
    assert len(site.seen) == 1


def test_own_headers_follow_a_redirect_only_within_the_site(web, site, questions):
    last = site.serve("/c", "done", host="other.test")
    site.serve("/b", status=307, Location=last)
    args = {
        "url": site.serve("/a", status=301, Location="b"),
        "headers": {"X-Key": "k", "Authorization": "k"},
    }
    data = web.invoke("http_request", args)
    assert (data["url"], data["body"], len(questions)) == (last, "done", 2)
    assert [(s.headers["X-Key"], s.headers["Authorization"]) for s in site.seen] == [("k", "k")] * 2 + [
        (None, None)
    ]


def test_redirects_end(web, site):
    with fails("LIMIT", "redirects"):
        web.invoke("fetch_page", {"url": site.serve("/", status=302, Location="/")})
    with fails("INVALID_ARGS", "not an http"):
        web.invoke("fetch_page", {"url": site.serve("/", status=302, Location="file:///notes.txt")})


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_the_time_limit_holds_against_a_trickle(web, site, start):
    def trickle(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.02)

    site.routes["/"] = trickle
    with fails("TIMEOUT", "timeout_ms"):
        web.invoke("http_request", {"url": site.url("/"), "timeout_ms": 300})


def test_the_size_limit_counts_what_is_unpacked(web, site):
    url = site.serve("/", gzip.compress(b"a" * 5_000_000), "text/plain", Content_Encoding="gzip")
    data = web.invoke("http_request", {"url": url})
    assert (data["body"], data["truncated"]) == ("a" * 100_000, True)
    assert "max_bytes" in data["notes"][0]


@pytest.mark.parametrize(
    "args",
    [
        *(
            {"url": url}
            for url in ("", "file:///notes.txt", "http://[x", "http://a.test:99999", "http://a.test/\n1")
        ),
        *(
            {"url": "http://a.test", "headers": h}
            for h in ({"A": "1\r\nB: 2"}, {"A": "é"}, {"Host": "b.test"})
        ),
    ],
)
def test_a_malformed_request_is_refused_unsent(web, lookups, args):
    with fails("INVALID_ARGS"):
        web.invoke("http_request", args)
    assert lookups == []


def test_a_failure_names_the_host(web, site):
    with fails("FAILED", "nowhere.invalid"):
        web.invoke("fetch_page", {"url": "nowhere.invalid/page"})
    with fails("FAILED", "127.0.0.1"):
        web.invoke("fetch_page", {"url": site.serve("/", "short", Content_Length="99")})


def test_a_certificate_is_checked_against_the_name_not_the_address(web, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("shop.test").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with Site(tls) as site:
        assert web.invoke("fetch_page", {"url": site.serve("/", "safe", host="shop.test")})["text"] == "safe"
        with fails("FAILED", "CERTIFICATE"):
            web.invoke("fetch_page", {"url": site.url("/", "other.test")})


def test_the_users_proxy_carries_public_requests_and_they_do_not_ask(box, site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url(""))
    monkeypatch.setenv("no_proxy", "")
    site.serve("http://news.invalid/today", "through")
    assert box.invoke("fetch_page", {"url": "http://news.invalid/today"})["text"] == "through"


def test_a_miscounted_length_does_not_cut_the_body(web, site):
    args = {"url": site.serve("/"), "method": "POST", "body": "né", "headers": {"Content-Length": "2"}}
    web.invoke("http_request", args)
    assert site.seen[0].body.decode() == "né"
