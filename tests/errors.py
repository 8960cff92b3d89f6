from contextlib import contextmanager

import pytest

from deskhand import DeskhandError


@contextmanager
def fails(code, saying=""):
    """Expects a DeskhandError with this code, whose message or hint holds `saying`."""
    with pytest.raises(DeskhandError) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert saying in str(caught.value)
