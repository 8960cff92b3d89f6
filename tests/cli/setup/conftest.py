import pytest

from fixtures.services import own_services


@pytest.fixture(autouse=True)
def move_service(monkeypatch, tmp_path):
    """Set-up finds no server and no key but the test's, and none of the developer's keyrings."""
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    with own_services(monkeypatch, tmp_path) as move:
        yield move
