from contextlib import ExitStack, closing

import pytest

from deskhand.config import Config
from deskhand.models.providers import open_model


@pytest.fixture
def connect():
    with ExitStack() as models:

        def opened(server, provider="openai"):
            model = open_model(Config(), f"{provider}:scripted", server.url(provider))
            return models.enter_context(closing(model))

        yield opened
