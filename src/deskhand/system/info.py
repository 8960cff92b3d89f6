"""Describes the machine: its system, user, time, memory and disk."""

import os
import platform
import shutil
import sys
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from typing_extensions import TypedDict


class SystemInfo(TypedDict):
    """Describes the machine at one moment. A gigabyte here is 10**9 bytes."""

    os: str
    kernel: str
    architecture: str
    hostname: str
    user: str
    home: str
    workspace: str
    time: str
    uptime_hours: float
    cpus: int | None
    load: float | None  # processes wanting a CPU, over the last minute; Windows keeps no such figure
    memory_gb: float
    memory_free_gb: float
    disk_gb: float  # the workspace's disk
    disk_free_gb: float


def system_info(workspace: Path) -> SystemInfo:
    """Describe this machine, with the size and free space of the workspace's disk."""
    import psutil

    memory, disk = psutil.virtual_memory(), shutil.disk_usage(workspace)
    return SystemInfo(
        os=_system_name(),
        kernel=platform.release(),
        architecture=platform.machine(),
        hostname=platform.node(),
        user=psutil.Process().username(),
        home=os.path.expanduser("~"),
        workspace=str(workspace),
        time=datetime.now().astimezone().isoformat(timespec="seconds"),
        uptime_hours=round((time.time() - psutil.boot_time()) / 3600, 1),
        cpus=os.cpu_count(),
        load=None if sys.platform == "win32" else round(psutil.getloadavg()[0], 2),
        memory_gb=round(memory.total / 1e9, 1),
        memory_free_gb=round(memory.available / 1e9, 1),
        disk_gb=round(disk.total / 1e9, 1),
        disk_free_gb=round(disk.free / 1e9, 1),
    )


def _system_name() -> str:
    if platform.system() == "Linux":  # Wine can read the file too
        with suppress(OSError):
            return f"Linux ({platform.freedesktop_os_release()['PRETTY_NAME']})"
    return platform.platform(terse=True)
