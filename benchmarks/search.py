"""A content search of 10,000 files, beside ripgrep. Both must find the same lines."""

import random
import subprocess
from functools import partial
from pathlib import Path

import deskhand
from benchmarks.measure import medians, show_ratio, show_times
from fixtures.homes import scratch

FILES = 10_000
PATTERNS = {"literal": "FIXME", "ignoring case": "(?i)fixme", "regex": r"\b(TODO|FIXME)\b"}
WORDS = "def return self value items for in if else import class None result path name total = ( ) : #"


def make_project(root: Path) -> None:
    """Source files of 1 to 8 kB in 500 folders. One in ten is not ASCII, and one in fifty has a match."""
    chance = random.Random(1)
    lines = [" ".join(chance.choices(WORDS.split(), k=9)) + "\n" for _ in range(2000)]
    (root / ".git").mkdir()
    (root / ".gitignore").write_text("*.pyc\n*.log\n__pycache__/\n/build\nnode_modules/\n.venv\n")
    for number in range(FILES):
        content = chance.choices(lines, k=chance.randint(25, 200))
        if number % 10 == 3:
            content.insert(5, "# café, 北京\n")
        if number % 50 == 0:
            content.insert(20, f"# {chance.choice(['TODO', 'FIXME'])}: tidy up\n")
        path = root / f"package{number % 20}" / f"part{number % 500}" / f"module{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(content), encoding="utf-8")


def ours(box: deskhand.Toolbox, pattern: str) -> set[str]:
    matches = box.invoke("search_files", {"pattern": pattern, "limit": FILES})["matches"]
    return {f"./{match['path']}:{match['line']}:{match['text']}" for match in matches}


def ripgrep(root: Path, pattern: str) -> set[str]:
    command = ["rg", "--no-config", "--line-number", pattern, "."]
    return set(subprocess.check_output(command, cwd=root, encoding="utf-8").splitlines())


def main() -> None:
    with scratch() as root, deskhand.Toolbox(root) as box:
        make_project(root)
        for title, pattern in PATTERNS.items():
            assert ours(box, pattern) == ripgrep(root, pattern)
            times = medians(
                {"deskhand": partial(ours, box, pattern), "ripgrep": partial(ripgrep, root, pattern)}
            )
            show_times(f"Search of {FILES:,} files, {title}", times)
            ratio = times["deskhand"] / times["ripgrep"]
            show_ratio("deskhand's time over ripgrep's", ratio, at_most=1.5 if title == "literal" else None)


if __name__ == "__main__":
    main()
