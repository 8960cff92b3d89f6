from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from fixtures.marks import FOR_WINDOWS
from fixtures.windows_apps import build
from tests.desktop.platforms.programs import running
from tests.shell.processes import eventually

pytestmark = FOR_WINDOWS

WINDOW = ("--window", "Orders")


@pytest.fixture
def orders(box, tmp_path):
    with running(box, "Orders", build("orders", "unicode64", tmp_path)) as program:
        yield program


def residents(home):
    """A virtual environment's python.exe only starts the real one."""
    commands = ((process, process.info["cmdline"] or [""]) for process in psutil.process_iter(["cmdline"]))
    found = [process for process, words in commands if words[-1].startswith(f"{home}\\resident\\")]
    return [process for process in found if not set(process.children()) & set(found)]


def test_clients_that_start_together_share_one_process(cli, home, orders):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: cli("ui", "get", "button:Save", *WINDOW), range(3)))
    assert [result.data["name"] for result in results] == ["Save"] * 3
    assert len(residents(home)) == 1
    assert cli("ui", "set-value", "textbox:Customer", "--stdin", *WINDOW, stdin="北京\n").status == 0
    assert cli("ui", "get", "textbox:Customer", *WINDOW).data["value"] == "北京"
    assert cli("ui", "click", "button:Save", *WINDOW, env={"DESKHAND_MODE": "read-only"}).status == 3


def test_a_ref_outlives_a_killed_resident_and_the_next_exits_with_its_file(cli, home, orders):
    ref = cli("ui", "get", "button:Save", *WINDOW).data["ref"]
    (first,) = residents(home)
    first.kill()
    first.wait()
    assert cli("ui", "get", ref).data["name"] == "Save"
    assert residents(home)
    next(home.glob("resident/*.sock")).unlink()
    eventually(lambda: not residents(home))


def test_a_client_without_the_password_gets_nothing(cli, home):
    cli("ui", "list-windows")
    name = next(home.glob("resident/*.sock")).read_text().split()[0]
    with open(rf"\\.\pipe\deskhand-{name}", "r+b", buffering=0) as pipe:
        pipe.write(b"0" * 32)
        assert pipe.read(1) == b""
    assert cli("ui", "list-windows").status == 0
