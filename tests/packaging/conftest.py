import pytest

from fixtures import machines
from fixtures.desktop import private_desktop


@pytest.fixture
def linux(tmp_path):
    return machines.bare_linux(tmp_path)


@pytest.fixture
def own_desktop():
    with private_desktop() as desktop:
        yield desktop


@pytest.fixture
def windows(tmp_path, own_desktop):
    with machines.wine(tmp_path, own_desktop) as machine:
        yield machine


@pytest.fixture(params=["linux", "windows"])
def machine(request):
    return request.getfixturevalue(request.param)
