from contextlib import ExitStack, closing

import pytest

from deskhand.config import Config
from deskhand.models import http
from deskhand.models.providers import open_model
from tests.models.scripted import ScriptedServer


@pytest.fixture
def serve():
    """Starts scripted servers, and stops them after the test."""
    with ExitStack() as servers:
        yield lambda *script: servers.enter_context(closing(ScriptedServer(*script)))


@pytest.fixture
def connect():
    with ExitStack() as models:

        def opened(server, provider="openai"):
            model = open_model(Config(), f"{provider}:scripted", server.url(provider))
            return models.enter_context(closing(model))

        yield opened


@pytest.fixture
def waits(monkeypatch):
    """The seconds that were to be waited between tries."""
    asked = []
    monkeypatch.setattr(http, "sleep", asked.append)
    return asked
