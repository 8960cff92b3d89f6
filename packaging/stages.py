"""Keeps each slow step's result until what it was made from changes."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / ".tools/build"


def stage(name: str, inputs: list[str | Path], make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled. A file among the inputs counts by its content, a stage by its name."""
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(item.read_bytes() if isinstance(item, Path) and item.is_file() else str(item).encode())
    folder = WORK / name / digest.hexdigest()[:12]
    if not folder.exists():
        print(f"build: {name}", flush=True)
        shutil.rmtree(folder.parent, ignore_errors=True)
        draft = folder.with_name("draft")
        draft.mkdir(parents=True)
        make(draft)
        draft.rename(folder)
    return folder


def files_of(tree: Path) -> list[Path]:
    return sorted(path for path in tree.rglob("*") if path.is_file())
