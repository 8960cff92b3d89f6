"""What the launcher promises: a whole cache whatever happens, nothing leaked, and nothing left."""

import json
import os
import re
import shutil
import ssl
import subprocess
import sys

import pytest
import trustme

import deskhand
from fixtures.desktop import eventually
from fixtures.machines import built
from tests.web.conftest import Site

pytestmark = [
    pytest.mark.full,
    pytest.mark.timeout(3600),  # the first run builds, and installs Wine
    pytest.mark.skipif(sys.platform != "linux", reason="the machines are made on Linux"),
]

VERSION = f"deskhand {deskhand.__version__}\n"


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def unpacked(machine):
    [folder] = machine.cache.iterdir()
    return folder


def is_whole(machine):
    plain = built(machine.system, "deskhand") / f"deskhand-{machine.system}/runtime"
    return contents(unpacked(machine)) == contents(plain) | {"lock": b""}


@pytest.mark.parametrize(("system", "name"), [("linux", "deskhand"), ("windows", "deskhand.exe")])
def test_the_file_is_at_most_35_mb(system, name):
    assert (built(system, "deskhand") / name).stat().st_size <= 35_000_000


def test_several_first_starts_at_once_and_then_no_more_writing(machine):
    starts = [machine.start(machine.file(), "--version") for _ in range(4)]
    assert [start.communicate() for start in starts] == [(VERSION, "")] * 4
    assert is_whole(machine)
    changed = {path: path.stat().st_ctime_ns for path in machine.cache.rglob("*")}
    assert machine.deskhand("tools").status == 0
    assert {path: path.stat().st_ctime_ns for path in machine.cache.rglob("*")} == changed


def test_a_start_that_is_killed_while_it_unpacks_is_made_good(machine):
    with machine.start(machine.file(), "--version") as first:
        eventually(lambda: list(machine.cache.glob("*/licences")), "it to be halfway", seconds=300)
        first.kill()
    assert not is_whole(machine)
    assert machine.deskhand("--version").stdout == VERSION
    assert is_whole(machine)


def test_a_damaged_cache_is_mended(machine):
    machine.deskhand("--version")
    packages = unpacked(machine) / "packages"
    module = packages / "click/core.pyc"
    zeros = bytes(module.stat().st_size)
    for damage in (
        (packages / "rich/table.pyc").unlink,
        lambda: shutil.rmtree(packages / "click"),
        lambda: module.write_bytes(b""),
        lambda: module.write_bytes(zeros),
    ):
        damage()
        assert machine.deskhand("--version").stdout == VERSION
        assert is_whole(machine)
    # A failing disk changes neither size nor time. `doctor` compares every byte.
    before = module.stat()
    module.write_bytes(zeros)
    os.utime(module, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "config" in machine.deskhand("doctor").stdout
    assert is_whole(machine)


def test_a_damaged_copy_says_so_and_unpacks_nothing(linux):
    data = bytearray(linux.file().read_bytes())
    data[len(data) // 2] ^= 1
    linux.file().write_bytes(data)
    done = linux.deskhand("--version")
    assert (done.status, "damaged" in done.stderr) == (1, True)
    assert contents(unpacked(linux)) == {"lock": b""}


@pytest.mark.parametrize(
    ("mount", "reason"),
    [
        (["--size", "1000000", "--tmpfs", "/c"], "No space left"),
        (["--tmpfs", "/c", "--remount-ro", "/c"], "Read-only"),
        (["--perms", "0777", "--tmpfs", "/c"], "every user can change it"),
    ],
)
def test_a_cache_that_cannot_be_used_is_explained(linux, mount, reason):
    linux.entrance += mount
    done = linux.deskhand("--version", env={"DESKHAND_CACHE": "/c"})
    assert done.status == 1
    assert reason in done.stderr
    assert "DESKHAND_CACHE" in done.stderr


def test_commands_get_the_users_environment_which_does_not_reach_into_the_file(machine):
    (machine.workspace / "click.py").write_text("raise SystemExit('the user had a module of this name')")
    here = machine.path(machine.workspace)
    own = {"PYTHONPATH": here, "PYTHONHOME": here, "LANG": "C.UTF-8", "DESKHAND_SHELL": "cmd"}
    if machine.system == "linux":
        del own["DESKHAND_SHELL"]
    command = {"command": "export" if machine.system == "linux" else "set", "max_output_lines": 500}
    seen = machine.deskhand("call", "execute_command", command, "--yes", env=own).data["output"]
    assert re.search(r"PYTHONHOME=.*work", seen)
    assert unpacked(machine).name not in seen
    assert "my programs" not in seen.replace(f"_={machine.file()}", "")
    assert "LD_LIBRARY_PATH" not in seen


def test_https_trusts_the_systems_certificates_and_no_others(linux):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(linux.folder / "trusted.pem")
    entrance = linux.entrance
    with Site(tls) as site:
        fetch = ("call", "fetch_page", {"url": site.serve("/", "<p>Hello</p>")}, "--yes")
        assert "certificate" in linux.deskhand(*fetch).error["message"].lower()
        for place in ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/cert.pem"):  # Debian's, Red Hat's
            linux.entrance = [*entrance, "--ro-bind", linux.folder / "trusted.pem", place]
            assert "Hello" in json.dumps(linux.deskhand(*fetch).data)


def test_the_proxy_of_the_system_is_used(machine):
    with Site() as proxy:
        url = "http://models.invalid/v1"  # a proxy is sent the whole URL
        proxy.serve(f"{url}/chat/completions", "Turned away by the proxy", status=400)
        address, env = f"127.0.0.1:{proxy.server_port}", {}
        if machine.system == "linux":
            env = {"http_proxy": address}
        else:
            machine.env = {name: value for name, value in machine.env.items() if "proxy" not in name.lower()}
            key = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Internet Settings"
            for name, kind, value in (("ProxyEnable", "REG_DWORD", "1"), ("ProxyServer", "REG_SZ", address)):
                machine.run("reg.exe", "add", key, "/f", "/v", name, "/t", kind, "/d", value)
        done = machine.deskhand("run", "hello", "--model=openai:any", "--base-url", url, "--json", env=env)
        assert "Turned away by the proxy" in done.error["message"]


def test_uninstall_leaves_nothing_but_the_file_and_the_work(machine):
    assert machine.deskhand("call", "write_file", {"path": "a.txt", "content": "a"}).data
    machine.deskhand("ui", "list-windows")  # which leaves a resident process
    (machine.cache / "0.0.1-0123456789ab").mkdir()
    (machine.cache / "0.0.1-0123456789ab/lock").touch()
    with machine.start(machine.file(), "batch", stdin=subprocess.PIPE) as busy:
        print('{"tool": "list_directory"}', file=busy.stdin, flush=True)
        busy.stdout.readline()
        assert machine.deskhand("uninstall", "--yes", "--json").error["code"] == "CONFLICT"
        busy.communicate()
    done = machine.deskhand("uninstall", "--yes")
    assert done.status == 0, done.stderr
    left = {name for name in contents(machine.folder) if not name.startswith("prefix/")}
    assert left == {"work 工作/a.txt", f"my programs/{machine.file().name}"}
    assert not machine.cache.exists()


def test_after_a_double_click_an_error_keeps_its_window_open(windows, own_desktop):
    (windows.folder / "a file").touch()
    unusable = {"DESKHAND_CACHE": windows.path(windows.folder / "a file/cache")}
    # Like Explorer, `start` gives it a console of its own.
    with windows.start("start.exe", "/wait", windows.path(windows.file()), env=unusable) as opened:
        try:
            eventually(lambda: own_desktop.shows("deskhand"), "its window", seconds=300)
            with pytest.raises(subprocess.TimeoutExpired):
                opened.wait(5)
            eventually(lambda: own_desktop.run("xdotool", "key", "space") or opened.poll() is not None)
            assert opened.returncode == 1
        finally:
            opened.kill()


def test_nothing_goes_into_the_registry(windows):
    def registry():
        subprocess.run([*windows.entrance, "--stop"], env=windows.env)  # which saves it
        return "".join(file.read_text() for file in (windows.folder / "prefix").glob("*.reg")).lower()

    assert windows.deskhand("call", "write_file", {"path": "a.txt", "content": "a"}).data
    assert "currentversion" in registry()
    assert not re.search(r"deskhand(?!-tests)|python", registry())


def test_the_windows_file_states_its_version():
    data = (built("windows", "deskhand") / "deskhand.exe").read_bytes()
    assert f"ProductVersion\0{deskhand.__version__}\0".encode("utf-16-le") in data
    assert b"asInvoker" in data
