"""Lays out what deskhand runs on: conda-forge's CPython and the pinned wheels, cut down, as bytecode."""

import gzip
import os
import re
import runpy
import shutil
import subprocess
import tomllib
from pathlib import Path

import conda
import contents
from stages import ROOT, files_of, stage
from targets import PYTHON, Target, host, wheel_variables

EXTRAS = ("local", "ocr")
UV = os.environ["UV"]
_RECIPE = [Path(__file__), Path(contents.__file__)]
_COMPILE = """
import os, py_compile, sys
undated = py_compile.PycInvalidationMode.UNCHECKED_HASH
for path in sys.stdin.read().splitlines():
    # Packages may read their docstrings; the standard library does not.
    level = 0 if path.startswith("packages") else 2
    py_compile.compile(path, path + "c", doraise=True, optimize=level, invalidation_mode=undated)
    os.remove(path)
"""


def interpreter(target: Target) -> Path:
    """CPython with the libraries that it needs."""
    source = _conda_python(target)

    def make(tree: Path) -> None:
        for pattern, folder in contents.INTERPRETER[target.system].items():
            for file in _matches(source, pattern):
                (tree / folder).mkdir(exist_ok=True)
                shutil.copy(file, tree / folder)
        library = target.standard_library
        shutil.copytree(source / library, tree / library, ignore=shutil.ignore_patterns("__pycache__"))
        _remove(tree / library, contents.UNUSED_STANDARD)
        _remove(
            tree / ("DLLs" if target.system == "windows" else f"{library}/lib-dynload"),
            contents.UNUSED_NATIVE,
        )
        python = tree / target.python
        # With this file, Python ignores PYTHONPATH, the registry and the user's own packages.
        name = "python._pth" if target.system == "windows" else f"{python.name}._pth"
        python.with_name(name).write_text("\n".join(contents.import_path(target)) + "\n")
        python.with_name("deskhand.bundle").write_text("This Python is part of deskhand.\n")
        licences = {
            package.name: files_of(package / "info/licenses")
            for name, package in conda.unpacked(source).items()
            if name not in contents.UNUSED_CONDA
        }
        _write_licences(tree / "licences/python.txt", licences)
        _finish(tree, target)

    return stage(f"{target.system}-python", [source, *_RECIPE], make)


def packages(target: Target, extras: tuple[str, ...] = ()) -> Path:
    """deskhand's dependencies. With `extras`, only those that the extras add."""
    pins = _pins(target, extras) - (_pins(target, ()) if extras else set())
    name = "extras" if extras else "packages"

    def make(tree: Path) -> None:
        site = tree / "packages"
        _uv(
            "pip",
            "install",
            "--target",
            site,
            "--no-deps",
            "--link-mode=copy",
            *_platform(target),
            *sorted(pins),
            extras=bool(extras),
        )
        licences = {info.stem: _shrink_metadata(info) for info in sorted(site.glob("*.dist-info"))}
        _write_licences(tree / f"licences/{name}.txt", licences)
        for info in site.glob("*.dist-info"):
            _keep_only(info, ("METADATA", "entry_points.txt"))
        for library in site.glob("pywin32_system32/pywintypes*.dll"):
            library.rename(tree / library.name)  # beside python.exe, since no .pth file is read
        _remove(site, contents.UNUSED_PACKAGED)
        if not extras:
            _keep_common_lexers(site / "pygments/lexers")
            for file in _matches(site, contents.REPACKED):
                file.write_bytes(gzip.compress(gzip.decompress(file.read_bytes()), compresslevel=0, mtime=0))
        _finish(tree, target)

    return stage(f"{target.system}-{name}", [*sorted(pins), *_RECIPE], make)


def product() -> Path:
    """deskhand itself, which is the same on every system."""
    source = ROOT / "src/deskhand"
    files = [file for file in files_of(source) if "__pycache__" not in file.parts]

    def make(tree: Path) -> None:
        shutil.copytree(source, tree / "packages/deskhand", ignore=shutil.ignore_patterns("__pycache__"))
        (tree / "licences").mkdir()
        shutil.copy(ROOT / "LICENSE", tree / "licences/deskhand.txt")
        _compile(tree)

    return stage("deskhand", [*files, *map(str, files), *_RECIPE], make)


def version() -> str:
    return str(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"])


def _conda_python(target: Target) -> Path:
    def make(folder: Path) -> None:
        # OpenSSL looks for settings and certificates under this place, so no user may be able to make it.
        conda.install([f"python={PYTHON}"], target, folder, final_place="/usr/lib/deskhand")

    return stage(f"{target.system}-conda", [PYTHON, target.oldest], make)


def _pins(target: Target, extras: tuple[str, ...]) -> set[str]:
    options = ["--constraint", ROOT / "requirements.txt", "--no-header", "--no-annotate", *_platform(target)]
    options += [f"--extra={name}" for name in extras]
    pinned = _uv("pip", "compile", ROOT / "pyproject.toml", *options, extras=bool(extras))
    return set(pinned.split())


def _platform(target: Target) -> list[str]:
    python = _conda_python(host()) / host().python
    return [f"--python={python}", f"--python-platform={target.wheels}", f"--python-version={PYTHON}"]


def _uv(*words: str | Path, extras: bool) -> str:
    return subprocess.check_output(
        [UV, "-q", *words], env=os.environ | wheel_variables(extras=extras), text=True
    )


def _shrink_metadata(info: Path) -> list[Path]:
    """Drops the package's README, and returns the files that state its licence."""
    metadata = info / "METADATA"
    metadata.write_bytes(metadata.read_bytes().replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n")
    named = [file for file in files_of(info) if contents.LICENCE.search(str(file.relative_to(info)))]
    return named or [metadata]


def _keep_common_lexers(folder: Path) -> None:
    """Pygments knows 600 languages. One that its table does not list is shown as plain text."""
    kept, waiting = set(), {"__init__", *contents.LEXERS}
    while waiting:
        kept.add(name := waiting.pop())
        imports = re.findall(
            r"^\s*from pygments\.lexers(?:\.| import )(\w+)", (folder / f"{name}.py").read_text(), re.M
        )
        waiting |= {module for module in imports if (folder / f"{module}.py").exists()} - kept
    table = runpy.run_path(str(folder / "_mapping.py"))["LEXERS"]
    listed = {name: facts for name, facts in table.items() if facts[0].rpartition(".")[2] in kept}
    (folder / "_mapping.py").write_text(f"LEXERS = {listed!a}\n")
    _keep_only(folder, tuple(f"{name}.py" for name in kept))


def _write_licences(file: Path, licences: dict[str, list[Path]]) -> None:
    file.parent.mkdir(exist_ok=True)
    with file.open("wb") as out:
        for package, texts in licences.items():
            for text in texts:
                out.write(f"==== {package}: {text.name} ====\n\n".encode() + text.read_bytes() + b"\n\n")


def _matches(folder: Path, pattern: str) -> list[Path]:
    if not (found := sorted(folder.glob(pattern))):
        raise SystemExit(f"build: {folder} has no {pattern}; mend packaging/contents.py")
    return found


def _keep_only(folder: Path, names: tuple[str, ...]) -> None:
    _remove(folder, [name for name in os.listdir(folder) if name not in names])


def _remove(folder: Path, patterns: list[str]) -> None:
    for pattern in patterns:
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _finish(tree: Path, target: Target) -> None:
    _compile(tree)
    for file in files_of(tree):
        with file.open("rb") as content:
            magic = content.read(4)
        if magic == b"\x7fELF" and not _was_patched(file):
            subprocess.run(["strip", "--strip-unneeded", file], check=True)
        elif magic == b"\xcf\xfa\xed\xfe":  # not run
            subprocess.run(["strip", "-x", "-S", file], check=True)
            subprocess.run(["codesign", "--force", "--sign", "-", file], check=True)


def _was_patched(library: Path) -> bool:
    """strip damages a library in which patchelf has moved the names behind the code."""
    sections = subprocess.run(["readelf", "--sections", "--wide", library], capture_output=True).stdout
    return sections.find(b" .dynstr ") > sections.find(b" .text ")


def _compile(tree: Path) -> None:
    """Bytecode in place of each source, so that a start compiles nothing and writes nothing."""
    sources = [file.relative_to(tree) for file in tree.rglob("*.py")]
    wanted = [str(file) for file in sources if not any(map(file.match, contents.READ_AS_SOURCE))]
    python = _conda_python(host()) / host().python
    # Columns for tracebacks would add two megabytes, and mean nothing without the source.
    command = [python, "-I", "-X", "no_debug_ranges", "-W", "ignore", "-c", _COMPILE]
    subprocess.run(command, cwd=tree, input="\n".join(wanted), text=True, check=True)
