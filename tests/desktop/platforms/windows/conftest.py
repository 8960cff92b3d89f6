from contextlib import ExitStack

import pytest

from fixtures.windows_apps import build
from tests.desktop.platforms.programs import running


@pytest.fixture
def start(box, tmp_path):
    """Starts one of fixtures/apps/windows, whose window has its name."""
    with ExitStack() as programs:
        yield lambda name, flavour, *words: programs.enter_context(
            running(box, name.title(), build(name, flavour, tmp_path), *words)
        )
