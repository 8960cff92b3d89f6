import os
import signal
import subprocess

import psutil
import pytest

from fixtures.desktop import ROOT, eventually, private_desktop


def test_a_test_that_asks_for_no_desktop_has_none():
    assert not {"DISPLAY", "WAYLAND_DISPLAY", "AT_SPI_BUS_ADDRESS"} & set(os.environ)
    assert "nonexistent" in os.environ["DBUS_SESSION_BUS_ADDRESS"]


def test_two_desktops_share_nothing(shared_desktop):
    with private_desktop("320x240") as other:
        for name in ("DISPLAY", "DBUS_SESSION_BUS_ADDRESS"):
            assert other.env[name] != shared_desktop.env[name]


@pytest.mark.parametrize("stop", [None, signal.SIGTERM])
def test_the_desktop_ends_with_its_command(shared_desktop, stop):
    command = [
        ROOT / "scripts/private-desktop",
        "sh",
        "-c",
        "echo $XDG_RUNTIME_DIR; read status; exit $status",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as script:
        folder = script.stdout.readline().strip()
        parts = psutil.Process(script.pid).children(recursive=True)
        if stop:
            script.send_signal(stop)
            script.wait()
        else:
            script.communicate("7\n")
    assert script.returncode == (-stop if stop else 7)
    assert not os.path.exists(folder)

    def running():
        return [
            part
            for part in psutil.process_iter(["status"])
            if part in parts and part.info["status"] != "zombie"
        ]

    eventually(lambda: not running(), "its processes to end")
