"""A command uses the user's package caches, and cannot change them."""

import os
import shutil
import sys

import pytest

import deskhand
from deskhand.shell import caches
from tests.shell.calls import run, shell, write_rules
from tests.shell.packages import write_npm_package

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home"),
]


@pytest.fixture(params=["bubblewrap", "bubblewrap before 0.11", "Landlock"])
def kind(request, replace_bubblewrap):
    if request.param == "Landlock":
        replace_bubblewrap("exit 1")
    elif request.param != "bubblewrap":
        refuse = "grep -qs overlay /dev/fd/$2 && echo 'bwrap: Unknown option --overlay-src' && exit 1"
        replace_bubblewrap(f'{refuse}\nexec {shutil.which("bwrap")} "$@"')
    return request.param


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_what_npm_caches_lasts_for_the_workspace_alone(kind, workspace, user_home, tmp_path):
    (user_home / ".npm").mkdir()
    (user_home / ".npm/kept").write_text("the user's")
    before = contents(user_home)
    write_npm_package(workspace / "library")
    shell("tar czf library.tgz library", workspace)
    (other := tmp_path / "other").mkdir()
    count = 'find "${npm_config_cache:-$HOME/.npm}" -path "*content-v2*" -type f | wc -l'
    for folder, command, expected in [
        (workspace, f"echo bad > ~/.npm/kept; rm ~/.npm/kept; npm cache add ./library.tgz; {count}", "1"),
        (workspace, count, "1"),
        (other, count, "0"),
    ]:
        with deskhand.Toolbox(folder, approve=lambda _: True) as box:
            assert run(box, command, timeout_ms=150_000)["output"].split()[-1] == expected
    assert contents(user_home) == before


def test_a_build_reads_the_users_packages_and_cannot_change_them(kind, trusting_box, user_home):
    (jar := user_home / ".m2/repository/a.jar").parent.mkdir(parents=True)
    jar.write_text("classes\n")
    assert run(trusting_box, "cd ~/.m2/repository; cat a.jar; echo bad > a.jar")["output"].startswith(
        "classes\n"
    )
    run(trusting_box, "echo bad > ~/.m2/repository/a.jar", network=True)
    assert jar.read_text() == "classes\n"


def test_a_granted_cache_is_shared(box, home, user_home):
    (user_home / ".npm").mkdir()
    write_rules(home, {"action": "allow", "path": user_home / ".npm", "only": "outside"})
    run(box, "touch ~/.npm/made")
    assert (user_home / ".npm/made").exists()


def test_caches_long_unused_are_removed(box, home):
    shell("mkdir -p packages/old/closed/a packages/new; chmod 0 packages/old/closed", home)
    long_ago = (home / "packages/new").stat().st_mtime - (caches.KEPT_DAYS + 1) * 86_400
    os.utime(home / "packages/old", (long_ago, long_ago))
    run(box, "true")
    assert os.listdir(home / "packages") == ["new"]
