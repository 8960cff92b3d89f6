"""Installs packages from conda-forge. The tests run it too: conda.py FOLDER PACKAGE..."""

import asyncio
import sys
from pathlib import Path

import rattler
from rattler.package import BuildString
from stages import WORK
from targets import Target, host

CACHE = WORK / "conda"


def install(specs: list[str], target: Target, folder: Path, final_place: str | None = None) -> None:
    """Paths that are compiled into the packages will name `final_place`, else `folder`."""
    system = [target.oldest.split("="), *[("__unix", "0")] * (target.system != "windows")]
    assumed = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), BuildString("0"))
        for name, version in system
    ]
    solving = rattler.solve(
        ["conda-forge"], specs, platforms=[target.conda, "noarch"], virtual_packages=assumed
    )
    installing = rattler.install(
        asyncio.run(solving),
        folder,
        cache_dir=CACHE,
        platform=rattler.Subdir(target.conda),
        execute_link_scripts=False,
        show_progress=False,
        alternative_target_prefix=final_place,
    )
    asyncio.run(installing)


def unpacked(folder: Path) -> dict[str, Path]:
    """Each package in `folder` by name, with the place of its own files, licences included."""
    records = sorted(folder.glob("conda-meta/*.json"))
    return {record.stem.rsplit("-", 2)[0]: CACHE / record.stem for record in records}


if __name__ == "__main__":
    install(sys.argv[2:], host(), Path(sys.argv[1]))
