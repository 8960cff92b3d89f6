import os
import random
import subprocess
import time
from datetime import datetime

import pytest

from deskhand.files import search
from fixtures.errors import fails
from tests.files.tree import make


def paths(box, **args):
    return [match["path"] for match in box.invoke("search_files", args)["matches"]]


def lines(box, pattern, **args):
    matches = box.invoke("search_files", {"pattern": pattern, **args})["matches"]
    return [(match["path"], match["line"], match["text"]) for match in matches]


def test_a_listing_describes_each_entry_as_file_info_does(box, workspace):
    make(workspace, {"d/a.txt": "12345", "d/sub/b": "", "d/.hidden": ""})
    os.utime(workspace / "d/a.txt", (0, 1_700_000_000))
    entries = box.invoke("list_directory", {"path": "d"})["entries"]
    assert [(e["path"], e["type"], e["size"]) for e in entries] == [
        ("d/.hidden", "file", 0),
        ("d/a.txt", "file", 5),
        ("d/sub", "directory", 0),
    ]
    assert datetime.fromisoformat(entries[1]["modified"]).timestamp() == 1_700_000_000
    assert all(entry == box.invoke("file_info", {"path": entry["path"]}) for entry in entries)


@pytest.mark.parametrize(("tool", "key"), [("list_directory", "entries"), ("search_files", "matches")])
def test_files_are_filtered_sorted_and_paged(box, workspace, tool, key):
    for name, size, days in [("a", 2000, 1), ("b", 10, 40), ("c", 5000, 10)]:
        make(workspace, {name: "x" * size})
        os.utime(workspace / name, (0, time.time() - days * 86400))

    def names(**args):
        return "".join(entry["path"] for entry in box.invoke(tool, args)[key])

    assert [names(sort=by) for by in ("largest", "smallest", "newest", "oldest")] == [
        "cab",
        "bac",
        "acb",
        "bca",
    ]
    assert (names(min_size="2 kB"), names(max_size=2000), names(max_size=0)) == ("ac", "ab", "")
    assert (names(newer_than="2w"), names(older_than="7 days"), names(older_than="2001-01-31")) == (
        "ac",
        "bc",
        "",
    )
    cut = box.invoke(tool, {"limit": 2, "sort": "largest"})
    assert cut["truncated"]
    assert "offset=2" in cut["notes"][0]
    assert names(offset=2, sort="largest") == "b"
    assert not box.invoke(tool, {"limit": 3})["truncated"]
    for args in ({"min_size": "big"}, {"older_than": "3m"}, {"newer_than": "01/02/2024"}):
        with fails("INVALID_ARGS", "write it as"):
            box.invoke(tool, args)


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"glob": "*.md"}, ["B.MD", "a.md", "docs/c.md", "docs/deep/d.md"]),
        ({"glob": "**/?.md"}, ["B.MD", "a.md", "docs/c.md", "docs/deep/d.md"]),
        ({"glob": "docs/*.md"}, ["docs/c.md"]),
        ({"glob": "./*.md"}, ["B.MD", "a.md"]),
        ({"glob": "docs/**/*.md"}, ["docs/c.md", "docs/deep/d.md"]),
        ({"glob": "docs/*.md", "path": "docs"}, ["docs/c.md"]),
        ({"glob": "{a,e (1)}.{md,txt}"}, ["a.md", "e (1).txt"]),
        ({"glob": "[!a-c].md"}, ["docs/deep/d.md"]),
        ({"glob": "deep"}, ["docs/deep"]),
    ],
)
def test_globs_find_names(box, workspace, args, expected):
    make(workspace, dict.fromkeys(["a.md", "B.MD", "docs/c.md", "docs/deep/d.md", "e (1).txt"], ""))
    assert paths(box, **args) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_content_is_found_however_the_file_was_saved(box, workspace, encoding, end):
    content = end.join(["TODO first", "", "TODO 请把这个文件发给北京的客户", "no TODO", ""])
    make(workspace, {"a.txt": content.encode(encoding), "binary": b"\0\1\2\xff\nTODO first\n\0"})
    assert lines(box, r"^TODO \w+$") == [
        ("a.txt", 1, "TODO first"),
        ("a.txt", 3, "TODO 请把这个文件发给北京的客户"),
    ]
    assert lines(box, "^$", path="a.txt") == [("a.txt", 2, "")]


def test_line_numbers_hold_across_blocks_and_long_lines_show_their_match(box, workspace, monkeypatch):
    monkeypatch.setattr(search, "BLOCK", 2000)
    chance = random.Random(3)
    rows = ["x" * chance.choice([0, 9, 1999, 4000, 9000]) + chance.choice(["", "needle"]) for _ in range(300)]
    make(workspace, {"a.txt": "\r\n".join(rows)})
    found = lines(box, "needle", limit=300)
    assert [number for _, number, _ in found] == [n for n, row in enumerate(rows, 1) if "needle" in row]
    assert all("needle" in shown and len(shown) < 310 for _, _, shown in found)


def test_no_pattern_hangs_a_search(box, workspace):
    make(workspace, {"a" * 200: "a" * 50_000 + "!", ".gitignore": "*a" * 40 + "b"})
    assert lines(box, "(a+)+$") == []
    assert paths(box, glob="*a" * 40 + "b") == []
    with fails("LIMIT", "repetitions"):
        lines(box, "((a{1,100}){1,100}){9}")
    for pattern, saying in [("f(", "unclosed group"), ("a(?=b)", "look-around")]:
        with fails("INVALID_ARGS", saying):
            lines(box, pattern)


def test_a_search_that_runs_out_of_time_says_so(box, workspace, monkeypatch):
    monkeypatch.setattr("deskhand.tools.files.list_search.SEARCH_SECONDS", -1)
    with fails("TIMEOUT", "narrow"):
        lines(box, "x")


def test_ignore_files_mean_what_they_mean_to_git(box, workspace):
    names = ["a.log", "keep.log", "b.txt", "#c", "build", "x y"]
    folders = ["", "src/", "src/gen/", "src/gen/out/", "out/", "logs/"]
    make(workspace, {folder + name: "x" for folder in folders for name in names})
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    rules = [
        *("*.log", "!keep.log", "/b.txt", "out/", "!out/", "build/", "src/gen", "**/gen/*.txt", "logs/**"),
        *("logs/*", "!logs/b.txt", r"\#c", "#c", "[ab].*", "[!a].log", "src/**/build", "x y  ", "*", "!*/"),
        *("gen/out/", "?.txt", "**/out", "{a,b}.log", "[", "src/*/", "**"),
    ]
    chance = random.Random(2)
    for _ in range(40):
        chosen = {name: "\r\n".join(chance.sample(rules, 4)) for name in (".gitignore", "src/.gitignore")}
        make(workspace, chosen | {".git/info/exclude": chance.choice(rules)})
        command = ["git", "-c", "core.excludesFile=", "ls-files", "-oz", "--exclude-standard"]
        listed = subprocess.run(command, cwd=workspace, capture_output=True, text=True).stdout.split("\0")[
            :-1
        ]
        assert sorted(paths(box, min_size=1, limit=99)) == sorted(listed), chosen
        if inside := sorted(name for name in listed if name.startswith("src/gen/")):
            assert sorted(paths(box, path="src/gen", min_size=1)) == inside, chosen


def test_what_was_left_out_is_said(box, workspace):
    make(workspace, {".ignore": "\ufeffbuild", "build/a": "needle", "x/y/z": "needle", ".env": "KEY=needle"})
    data = box.invoke("search_files", {"pattern": "needle", "depth": 2})
    assert (data["matches"], data["truncated"]) == ([], True)
    for word in ("`depth`", "include_ignored", ".env"):
        assert word in " ".join(data["notes"])
    assert paths(box, pattern="needle", include_ignored=True) == ["build/a", "x/y/z"]


def test_a_denied_file_or_folder_is_not_searched(box, workspace, home):
    rules = ['suffix = ".csv"', 'path = "private/**"']
    (home / "policy.toml").write_text("".join(f'[[rule]]\naction = "deny"\n{rule}\n' for rule in rules))
    make(workspace, dict.fromkeys(["a.csv", "private/b.txt", "c.txt"], "needle"))
    assert paths(box, pattern="needle") == ["c.txt"]


def test_a_search_follows_no_link(box, workspace, sibling):
    make(sibling, {"secret.txt": "needle"})
    (workspace / "out").symlink_to(sibling)
    (workspace / "file").symlink_to(sibling / "secret.txt")
    (workspace / "loop").symlink_to(workspace)
    assert paths(box, pattern="needle") == []
    assert paths(box) == ["file", "loop", "out"]


def test_the_project_root_is_the_nearest_folder_that_marks_one(box, workspace):
    make(
        workspace,
        {"repo/.git/HEAD": "", "repo/web/package.json": "{}", "repo/web/src/Makefile": "", "x/y": ""},
    )
    assert box.invoke("find_project_root", {"path": "repo/web/src/Makefile"}) == {
        "root": "repo/web",
        "markers": ["package.json"],
        "repository": "repo",
    }
    with fails("NOT_FOUND"):
        box.invoke("find_project_root", {"path": "x"})


def test_a_glob_may_be_absolute_and_fits_an_accent_however_it_is_stored(box, workspace):
    make(workspace, {"docs/cafe\u0301.md": "", "b.md": ""})
    assert paths(box, glob=f"{workspace.as_posix()}/*.md") == ["b.md"]
    assert paths(box, glob="café*") == ["docs/cafe\u0301.md"]


@pytest.mark.parametrize(
    ("args", "saying"),
    [
        ({"glob": "*.md, *.txt"}, "*.{md,txt}"),
        ({"pattern": "one\ntwo"}, "within one line"),
        ({"pattern": "one"}, "1 file (Bill.PDF) could not be searched"),
    ],
)
def test_a_search_says_why_it_may_have_missed_something(box, workspace, args, saying):
    make(workspace, {"a.md": "one\ntwo", "Bill.PDF": "%PDF-1.4"})
    assert saying in " ".join(box.invoke("search_files", args)["notes"])
