"""Builds the C programs of tests/apps/win32 with mingw."""

import os
import subprocess
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "apps/win32"
BUILT = "TEST_WIN32_PROGRAMS"  # names a folder of programs built already: Wine has no compiler
# Old programs are ANSI and 32-bit.
BUILDS = {"unicode64": ("x86_64", "-DUNICODE", "-D_UNICODE"), "ansi32": ("i686",)}


def build(name, flavour, folder):
    program = Path(os.getenv(BUILT, folder), f"{name}-{flavour}.exe")
    if not program.exists():
        processor, *flags = BUILDS[flavour]
        source = SOURCES / f"{name}.c"
        command = [f"{processor}-w64-mingw32-gcc", *flags, "-mwindows", source, "-o", program, "-lcomctl32"]
        subprocess.run(command, check=True)
    return program
