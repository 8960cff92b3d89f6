"""Installs packages from conda-forge. Usage: conda.py SYSTEM FOLDER FINAL_PLACE PACKAGE..."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

from stages import WORK
from targets import TARGETS, Target

CACHE = WORK / "conda"


def install(specs: list[str], target: Target, folder: Path, final_place: str) -> None:
    """Paths that are compiled into the packages will name `final_place`."""
    subprocess.run([sys.executable, __file__, target.system, folder, final_place, *specs], check=True)


def unpacked(folder: Path) -> dict[str, Path]:
    """Each package in `folder` by name, with the place of its own files, licences included."""
    records = sorted(folder.glob("conda-meta/*.json"))
    return {record.stem.rsplit("-", 2)[0]: CACHE / record.stem for record in records}


async def _install(system: str, folder: str, final_place: str, *specs: str) -> None:
    import rattler
    from rattler.package import BuildString

    target = TARGETS[system]
    assumed = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), BuildString("0"))
        for name, version in [target.oldest.split("="), *[("__unix", "0")] * (system != "windows")]
    ]
    platforms = [target.conda, "noarch"]
    await rattler.install(
        await rattler.solve(["conda-forge"], specs, platforms=platforms, virtual_packages=assumed),
        folder,
        cache_dir=CACHE,
        platform=rattler.Subdir(target.conda),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=final_place,
    )


if __name__ == "__main__":
    asyncio.run(_install(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash a Python that is shutting down
