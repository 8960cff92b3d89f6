"""The systems that deskhand is built for, by the names that each tool has for them."""

import platform
import sys
from dataclasses import dataclass

PYTHON = "3.13"
OLDEST_MACOS = "14.0"
OLDEST_MACOS_FOR_EXTRAS = "15.0"  # OpenCV, which OCR needs, has no wheel for an older one


@dataclass(frozen=True)
class Target:
    system: str
    conda: str
    oldest: str  # the oldest system that every part must run on, as conda's virtual package
    wheels: str
    zig: str
    library: str
    program_suffix: str = ""

    @property
    def python(self) -> str:
        return "python.exe" if self.system == "windows" else f"bin/python{PYTHON}"

    @property
    def standard_library(self) -> str:
        return "Lib" if self.system == "windows" else f"lib/python{PYTHON}"


LINUX = Target(
    "linux", "linux-64", "__glibc=2.28", "x86_64-manylinux_2_28", "x86_64-linux-gnu.2.28", "libdeskhand.so"
)
WINDOWS = Target(
    "windows", "win-64", "__win=10", "x86_64-pc-windows-msvc", "x86_64-windows-gnu", "deskhand.dll", ".exe"
)
MACOS = Target(  # not run
    "macos",
    "osx-arm64",
    f"__osx={OLDEST_MACOS}",
    "aarch64-apple-darwin",
    f"aarch64-macos.{OLDEST_MACOS}",
    "libdeskhand.dylib",
)
TARGETS = {target.system: target for target in (LINUX, WINDOWS, MACOS)}


def wheel_variables(*, extras: bool) -> dict[str, str]:
    """Tell uv which macOS the wheels are for. By itself it assumes one that some of them do not support."""
    return {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS_FOR_EXTRAS if extras else OLDEST_MACOS}


def host() -> Target:
    machine = sys.platform, platform.machine()
    if found := {("linux", "x86_64"): LINUX, ("darwin", "arm64"): MACOS}.get(machine):
        return found
    sys.exit(f"build: this is {' on '.join(machine)}; build on x86-64 Linux, or on a Mac with Apple silicon")
