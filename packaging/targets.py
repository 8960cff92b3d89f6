"""The systems that deskhand is built for, by the names that each tool has for them."""

import platform
import sys
from dataclasses import dataclass

PYTHON = "3.13"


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
    "macos", "osx-arm64", "__osx=14.0", "aarch64-apple-darwin", "aarch64-macos.14.0", "libdeskhand.dylib"
)
TARGETS = {target.system: target for target in (LINUX, WINDOWS, MACOS)}


def host() -> Target:
    machine = sys.platform, platform.machine()
    if found := {("linux", "x86_64"): LINUX, ("darwin", "arm64"): MACOS}.get(machine):
        return found
    sys.exit(f"build: this is {' on '.join(machine)}; build on x86-64 Linux, or on a Mac with Apple silicon")
