from contextlib import ExitStack

import pytest

from tests.desktop.contract.programs import running
from tests.desktop.win32.building import build


@pytest.fixture
def start(box, tmp_path):
    """Starts one of tests/apps/win32, whose window has its name."""
    with ExitStack() as programs:
        yield lambda name, flavour, *words: programs.enter_context(
            running(box, name.title(), build(name, flavour, tmp_path), *words)
        )
