"""Downloads from a mirror of the hub, and what its failures do to the default model."""

import huggingface_hub
import pytest
from huggingface_hub import constants
from huggingface_hub.hf_api import api

from deskhand.errors import DeskhandError
from deskhand.models.embedded import weights
from deskhand.models.messages import Listener
from fixtures.errors import fails
from fixtures.hub import WEIGHTS, HubMirror
from fixtures.proxies import FAR, clear_proxies, dead_address, real_proxy

BEST, FALLBACK = weights.DEFAULTS


@pytest.fixture
def use_hub(monkeypatch, tmp_path):
    """The hub's client reads its variables on import, so this sets what they would."""
    clear_proxies(monkeypatch)
    for name in ("HF_HUB_CACHE", "HF_ASSETS_CACHE"):
        monkeypatch.setattr(constants, name, str(tmp_path / name))
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path), raising=False)
    assert weights._cache().is_relative_to(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr("time.sleep", lambda _seconds: None)
    monkeypatch.setattr(weights, "sleep", lambda _seconds: None, raising=False)

    def use(url):
        monkeypatch.setattr(constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(api, "endpoint", url)
        huggingface_hub.close_session()

    yield use
    huggingface_hub.close_session()


@pytest.fixture
def mirror(use_hub):
    with HubMirror() as started:
        use_hub(started.url())
        yield started


def default():
    name, file = weights.obtain("", Listener())
    assert file.read_bytes() == WEIGHTS
    return name


def test_a_mirror_whose_xet_route_fails_gives_the_model(mirror):
    assert default() == BEST


def test_one_503_is_retried(mirror):
    statuses = [503]
    mirror.fault = lambda _method, path: statuses.pop() if statuses and BEST in path else None
    assert default() == BEST


@pytest.mark.parametrize(
    ("method", "part", "fault"),
    [
        ("GET", "/api/", 503),
        ("GET", "/api/", 429),
        ("GET", "/api/", "drop"),
        ("GET", "/api/", b"<html>Log in to the hotel's network</html>"),
        ("GET", "/api/", b"[]"),
        ("HEAD", "/resolve/", 502),
        ("HEAD", "/resolve/", b"none of the hub's headers"),
        ("GET", "/resolve/", 500),
        ("GET", "/resolve/", b"cut short"),
    ],
)
def test_a_passing_failure_never_changes_the_default(mirror, method, part, fault):
    mirror.fault = lambda asked, path: fault if asked == method and part in path and BEST in path else None
    with fails("MODEL_ERROR", "HF_ENDPOINT"):
        default()
    assert not any(FALLBACK in path for path in mirror.seen)
    mirror.fault = lambda *_: None
    assert default() == BEST


@pytest.mark.parametrize(("part", "status"), [("/api/", 404), ("/api/", 401), ("/resolve/", 403)])
def test_a_hub_that_refuses_the_default_gives_the_fallback(mirror, part, status):
    mirror.fault = lambda _method, path: status if part in path and BEST in path else None
    assert default() == FALLBACK


def test_no_network_names_the_hub_and_tries_no_other_model(use_hub):
    notices = []
    with dead_address() as address, fails("MODEL_ERROR", f"hub at {address} could not be reached for {BEST}"):
        use_hub(f"http://{address}")
        weights.obtain("", Listener(notice=notices.append))
    assert notices == []


def test_offline_mode_asks_nothing(mirror, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with fails("MODEL_ERROR", "HF_HUB_OFFLINE"):
        default()
    assert mirror.seen == []


def test_a_mirror_without_a_scheme_is_named(use_hub):
    use_hub("mirror.invalid")
    with fails("INVALID_ARGS", "HF_ENDPOINT"):
        default()


def test_a_mirror_on_loopback_needs_no_proxy_and_a_dead_proxy_is_named(mirror, use_hub, monkeypatch):
    with dead_address() as address:
        monkeypatch.setenv("all_proxy", f"socks://me:hunter2@{address}")
        assert default() == BEST
        use_hub(mirror.url(FAR))
        with pytest.raises(DeskhandError, match=f"socks5://{address} from ALL_PROXY cannot be") as raised:
            weights.obtain("some/other", Listener())
    assert "hunter2" not in str(raised.value)


@pytest.mark.full
@pytest.mark.parametrize(("program", "scheme"), [("microsocks", "socks5"), ("tinyproxy", "http")])
def test_the_command_downloads_from_a_mirror_through_a_proxy(cli, tmp_path, monkeypatch, program, scheme):
    clear_proxies(monkeypatch)
    monkeypatch.delenv("HF_HUB_DISABLE_XET", raising=False)
    with HubMirror() as mirror, real_proxy(program, tmp_path) as proxy:
        env = {"HF_HOME": str(tmp_path), "HF_ENDPOINT": mirror.url(FAR)}
        done = cli("run", "Hi", env=env | {"all_proxy": f"{scheme}://{proxy}"})
    # The engine then refuses the file, which is no model.
    files = tmp_path.glob(f"hub/models--{BEST.replace('/', '--')}/snapshots/*/*")
    assert [file.read_bytes() for file in files] == [WEIGHTS], done.stderr
