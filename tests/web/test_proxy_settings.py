"""Which proxy an address gets. Nothing here connects."""

import urllib.request

import httpx2
import pytest

from deskhand.web.proxy_settings import ProxyFailure, proxy_for
from fixtures.proxies import clear_proxies


@pytest.fixture
def chosen(monkeypatch):
    def choose(url="https://api.shop.invalid/v1", **variables):
        clear_proxies(monkeypatch)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return proxy_for(httpx2.URL(url))

    return choose


@pytest.mark.parametrize(
    ("written", "url", "login"),
    [
        ("socks://gate.invalid:7890/", "socks5://gate.invalid:7890", None),
        ("SOCKS5H://gate.invalid", "socks5://gate.invalid:1080", None),
        ("gate.invalid:3128", "http://gate.invalid:3128", None),
        (' "http://[::1]:3128" ', "http://[::1]:3128", None),
        ("https://gate.invalid", "https://gate.invalid:443", None),
        ("me:p%40ss@gate.invalid:1", "http://gate.invalid:1", ("me", "p@ss")),
        ("socks5://corp\\me:a@b/c#d:e@gate.invalid:1", "socks5://gate.invalid:1", ("corp\\me", "a@b/c#d:e")),
    ],
)
def test_a_proxy_is_read_as_people_write_it(chosen, written, url, login):
    proxy = chosen(ALL_PROXY=written)
    assert (proxy.url, proxy.login) == (url, login)
    assert "me" not in f"{proxy} {proxy!r}"


def test_the_schemes_own_variable_comes_before_all_proxy(chosen):
    variables = {"https_proxy": "secure.invalid:1", "all_proxy": "socks4://unused.invalid:1"}
    assert chosen(**variables).url == "http://secure.invalid:1"
    assert chosen(http_proxy="plain.invalid:1") is None


@pytest.mark.parametrize(
    "written",
    [
        *("socks4://me:hunter2@gate.invalid:1", "gate.invalid:1:me:hunter2", "http://me:hunter2"),
        *(
            "http://gate.invalid:99999",
            "http://",
            "http://a..b:1",
            f"socks://me:{'hunter2' * 40}@gate.invalid",
        ),
    ],
)
def test_a_proxy_that_cannot_work_names_its_variable_and_not_its_password(chosen, written):
    with pytest.raises(ProxyFailure, match="HTTPS_PROXY") as raised:
        chosen(HTTPS_PROXY=written)
    assert "hunter2" not in f"{raised.value} {raised.value.hint}"


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "LOCALHOST.", "app.localhost", "127.0.0.1", "127.8.9.1", "127.1", "2130706433"),
        *("127.0.0.1.", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"),
    ],
)
def test_loopback_has_no_proxy_whatever_is_set(chosen, host):
    assert chosen(f"http://{host}:8000", http_proxy="gate.invalid:1", all_proxy="nonsense://") is None


@pytest.mark.parametrize(
    ("entries", "exempt", "other"),
    [
        ("shop.invalid", "api.shop.invalid", "workshop.invalid"),
        (".shop.invalid", "shop.invalid", "shop.invalid.test"),
        ("a.invalid, *.SHOP.invalid", "api.shop.invalid.", "b.invalid"),
        ("a.invalid;shop.invalid b.invalid", "shop.invalid", "c.invalid"),
        ("shop.invalid:443", "shop.invalid", "shop.invalid:8443"),
        ("https://shop.invalid/", "shop.invalid", "localhost.invalid"),
        ("192.0.2.0/25", "192.0.2.7", "192.0.2.200"),
        ("192.0.2.*", "192.0.2.7", "192.0.2.7.invalid"),
        ("192.0.2.7:8443,2.8", "192.0.2.7:8443", "192.0.2.8"),
        ("2001:db8::/64", "[2001:db8::7]", "[2001:db8:1::7]"),
        ("[2001:db8::7]:8443,[2001:db8::8]", "[2001:db8::7]:8443", "[2001:db8::7]"),
        ("<local>,,[,::/x", "wiki", "wiki.invalid"),
    ],
)
def test_no_proxy_is_read_in_its_usual_spellings(chosen, entries, exempt, other):
    variables = {"all_proxy": "gate.invalid:1", "NO_PROXY": entries}
    assert chosen(f"https://{exempt}", **variables) is None
    assert chosen(f"https://{other}", **variables)
    assert chosen(f"https://{other}", **variables | {"NO_PROXY": f"{entries},*"}) is None


@pytest.mark.parametrize(
    "found",  # as urllib.request gives a SOCKS proxy in the settings of macOS, and of Windows
    [
        {"socks": "http://gate.invalid:1"},
        {"socks": "socks://gate.invalid:1", "https": "socks4://gate.invalid:1"},
    ],
)
def test_a_socks_proxy_in_the_systems_settings_is_taken_as_socks5(chosen, monkeypatch, found):
    monkeypatch.setattr(urllib.request, "getproxies", lambda: found)
    assert chosen().url == "socks5://gate.invalid:1"
