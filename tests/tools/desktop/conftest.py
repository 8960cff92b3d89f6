from contextlib import ExitStack

import pytest

from fixtures.desktop import eventually
from fixtures.probes import probe_on


@pytest.fixture
def open_probe(desktop):
    """Opens a probe at a place, and waits until it is there and has the focus."""
    with ExitStack() as probes:

        def open_one(title="Probe", at=(100, 100), **options):
            probe = probes.enter_context(probe_on(desktop, title, **options))
            desktop.run(
                "xdotool", "search", "--onlyvisible", "--name", f"^{title}$", "windowmove", "--sync", *at
            )
            eventually(
                lambda: desktop.run("xdotool", "getwindowfocus", "getwindowname") == title, "the focus"
            )
            return probe

        yield open_one


@pytest.fixture
def probe(open_probe):
    return open_probe()
