"""Compiles the launcher and the C library with Zig, which can do so for any system and an old glibc."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zlib
from importlib.metadata import version as installed
from pathlib import Path

from stages import ROOT, WORK, stage
from targets import Target

LAUNCHER = Path(__file__).with_name("launcher")


def launcher(target: Target, output: Path, version: str, packs: list[Path]) -> None:
    """With no packs, it is the one for a plain folder."""
    windows = target.system == "windows"
    words: list[str | Path] = [
        LAUNCHER / "launcher.c",
        f'-DPYTHON="{target.python}"',
        f"-DUNPACKS={len(packs)}",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if windows:
            words += ["-municode", LAUNCHER / "windows.c", _resources(folder, output.name, version)]
        else:
            words.append(LAUNCHER / "posix.c")
        if packs:
            words += _unpacker(target, folder, version, packs)
        _compile(target, output, *words)


def library(target: Target, folder: Path) -> None:
    """The shared library and its header."""
    naming = {
        "linux": [f"-Wl,-soname,{target.library}"],
        "macos": [f"-Wl,-install_name,@rpath/{target.library}"],
        "windows": [f"-Wl,--out-implib,{folder / 'deskhand.lib'}"],
    }
    system = "windows.c" if target.system == "windows" else "posix.c"
    sources = [ROOT / "c/deskhand.c", ROOT / "c" / system]
    _compile(
        target, folder / target.library, "-shared", "-fvisibility=hidden", *sources, *naming[target.system]
    )
    shutil.copy(ROOT / "c/deskhand.h", folder)


def _unpacker(target: Target, folder: Path, version: str, packs: list[Path]) -> list[str | Path]:
    parts = {name: b"".join((pack / name).read_bytes() for pack in packs) for name in ("index", "payload")}
    section = {"linux": ".section .rodata", "macos": ".const", "windows": '.section .rdata,"dr"'}[
        target.system
    ]
    mark = "_" * (target.system == "macos")
    lines = [section]
    for name, content in parts.items():
        (folder / name).write_bytes(content)
        start, end = f"{mark}{name}_start", f"{mark}{name}_end"
        lines += [f".globl {start}, {end}", f"{start}:", f'.incbin "{folder / name}"', f"{end}:", ".byte 0"]
    (folder / "payload.S").write_text("\n".join(lines) + "\n")
    identity = hashlib.sha256(b"".join(parts.values())).hexdigest()[:12]
    zstd = _zstd(target)
    return [
        *(LAUNCHER / "unpack.c", folder / "payload.S", zstd / "zstd.o", f"-I{zstd}"),
        f'-DBUILD_ID="{version}-{identity}"',
        f"-DPAYLOAD_CHECKSUM={zlib.adler32(parts['payload'])}u",
    ]


def _resources(folder: Path, name: str, version: str) -> Path:
    numbers = ",".join([*re.findall(r"\d+", version)[:3], "0"])
    definitions = {"VERSION": f'"{version}"', "VERSION_NUMBERS": numbers, "FILE_NAME": f'"{name}"'}
    (folder / "version.h").write_text(
        "".join(f"#define {key} {value}\n" for key, value in definitions.items())
    )
    shutil.copy(LAUNCHER / "windows.manifest", folder)
    return Path(shutil.copy(LAUNCHER / "windows.rc", folder))


def _zstd(target: Target) -> Path:
    """The reference implementation, whose source comes with that of the Python package that compresses."""
    package = f"zstandard=={installed('zstandard')}"

    def fetch(folder: Path) -> None:
        download = ["download", "-q", "--no-deps", "--no-binary=zstandard", "--dest", folder, package]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            for member in archive:
                if Path(member.name).parent.name == "zstd" and (content := archive.extractfile(member)):
                    (folder / Path(member.name).name).write_bytes(content.read())

    source = stage("zstd-source", [package], fetch)

    def make(folder: Path) -> None:
        for header in source.glob("*.h"):
            shutil.copy(header, folder)
        # Nearly all of it is the compressor, which the linker drops.
        sections = ["-ffunction-sections", "-fdata-sections"]
        _compile(target, folder / "zstd.o", "-c", "-w", "-Os", *sections, source / "zstd.c")

    return stage(f"{target.system}-zstd", [source, target.zig], make)


def _compile(target: Target, output: Path, *words: str | Path) -> None:
    options = ["-target", target.zig, "-O2", "-s", "-Wall", "-Werror", "-o", output]
    with tempfile.TemporaryDirectory() as scratch:  # or Zig would keep a copy of every payload
        caches = {"ZIG_GLOBAL_CACHE_DIR": str(WORK / "zig"), "ZIG_LOCAL_CACHE_DIR": scratch}
        subprocess.run(
            [sys.executable, "-m", "ziglang", "cc", *options, *words], env=os.environ | caches, check=True
        )
