import errno
import os
import time

import pytest

import deskhand
from deskhand.automation.flow.save_run import flow_of_run
from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from fixtures.errors import fails
from tests.files.tree import contents, make


def named(*names):
    """Files that each hold their own first path."""
    return {name: name for name in names}


@pytest.mark.parametrize("tool", ["move_path", "copy_path"])
def test_nothing_is_replaced_or_put_inside_itself(box, workspace, tool):
    make(workspace, before := named("a", "b", "d/c"))
    (workspace / "empty").mkdir()
    for source, destination, code, saying in [
        ("a", "b", "CONFLICT", "b"),
        ("a", "a", "CONFLICT", "a"),
        ("d/c", "d", "CONFLICT", "d/c"),
        ("d", ".", "CONFLICT", "d"),
        ("d", "d/e/f", "INVALID_ARGS", "inside itself"),
        ("a", "b/c", "INVALID_ARGS", "b: is a file"),
        ("gone", "new/x", "NOT_FOUND", "gone"),
    ]:
        with fails(code, saying):
            box.invoke(tool, {"source": source, "destination": destination})
    assert contents(workspace) == before
    assert sorted(os.listdir(workspace)) == ["a", "b", "d", "empty"]


def test_a_move_makes_folders_and_can_change_only_the_case(box, workspace):
    make(workspace, named("a"))
    box.invoke("move_path", {"source": "a", "destination": "x/y/b"})
    box.invoke("move_path", {"source": "x/y/b", "destination": "x/y/B"})
    assert contents(workspace) == {"x/y/B": "a"}


def test_a_move_to_another_volume_copies_then_deletes(box, workspace, monkeypatch):
    make(workspace, named("d/a"))
    (workspace / "d/link").symlink_to("a")
    rename = os.rename

    def across_volumes(source, destination):
        if destination == workspace / "e":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, destination)

    monkeypatch.setattr(os, "rename", across_volumes)
    box.invoke("move_path", {"source": "d", "destination": "e"})
    assert contents(workspace) == {"e/a": "d/a", "e/link": "-> a"}


def test_a_copied_folder_keeps_links_and_modes_and_leaves_secrets_out(box, workspace, sibling):
    make(workspace, named("d/sub/run.sh", "d/.env", "d/.git/HEAD"))
    (workspace / "d/sub/run.sh").chmod(0o755)
    (workspace / "d/empty").mkdir()
    (workspace / "d/out").symlink_to(sibling)
    data = box.invoke("copy_path", {"source": "d", "destination": "e"})
    assert contents(workspace / "e") == {
        "sub/run.sh": "d/sub/run.sh",
        ".git/HEAD": "d/.git/HEAD",
        "out": f"-> {sibling}",
    }
    for name in ("", "empty", "sub/run.sh"):
        assert (workspace / "e" / name).stat().st_mode == (workspace / "d" / name).stat().st_mode
    assert "d/.env" in data["notes"][0]


def test_making_a_folder_twice_is_fine_but_not_over_a_file(box, workspace):
    assert [box.invoke("make_directory", {"path": "a/b"})["created"] for _ in range(2)] == [True, False]
    make(workspace, named("f"))
    with fails("CONFLICT"):
        box.invoke("make_directory", {"path": "f"})


def test_a_deletion_needs_recursive_shows_what_goes_and_follows_no_link(
    trusting_box, workspace, sibling, preview
):
    make(workspace, named("d/a", "d/sub/b"))
    make(sibling, named("kept"))
    for link in ("d/out", "out"):
        (workspace / link).symlink_to(sibling)
    with fails("CONFLICT", "recursive"):
        trusting_box.invoke("delete_path", {"path": "d"})
    with fails("DENIED", "workspace"):
        trusting_box.invoke("delete_path", {"path": "d/..", "recursive": True})
    shown = preview("delete_path", {"path": "d", "recursive": True})
    assert shown.split("\n")[1:] == ["d/", "d/a", "d/out", "d/sub/", "d/sub/b"]
    for path in ("d", "out"):
        trusting_box.invoke("delete_path", {"path": path, "recursive": True})
    assert (os.listdir(workspace), contents(sibling)) == ([], named("kept"))


def test_sorting_by_type_handles_clashes_and_leaves_what_is_not_ready(box, workspace):
    staying = named(
        *("big.iso.crdownload", "film.mp4", "film.mp4.part", "new.zip", "new.a1B2c3D4.zip.part", ".DS_Store"),
        *("~$open.docx", "server.key", "folder/x.jpg", "Compressed/a.tar.gz", "Compressed/A (2).tar.gz"),
    )
    make(workspace / "Downloads", staying | named("Photo.JPG", "a.tar.gz", "backup.pdf", "README"))
    data = box.invoke("move_files", {"folder": "Downloads", "by": "type"})
    assert contents(workspace / "Downloads") == staying | {
        "Images/Photo.JPG": "Photo.JPG",
        "Compressed/a (3).tar.gz": "a.tar.gz",
        "Documents/backup.pdf": "backup.pdf",
        "Other/README": "README",
    }
    assert (data["moved"], len(data["renamed"]), len(data["skipped"])) == (4, 1, 8)
    assert box.invoke("move_files", {"folder": "Downloads", "by": "type"})["moved"] == 0


def test_the_first_rule_wins_and_the_rest_are_grouped(box, workspace):
    make(workspace, named("invoice-1.pdf", "old.pdf", "new.pdf", "b.txt"))
    for name in ("old.pdf", "b.txt"):
        os.utime(workspace / name, (0, time.mktime((2020, 3, 15, 0, 0, 0, 0, 0, -1))))
    rules = [
        {"glob": "invoice*", "to": "Money/In"},
        {"glob": "*.pdf", "older_than": "1y", "to": "Old"},
        {"glob": "*.pdf", "to": "PDF"},
    ]
    box.invoke("move_files", {"rules": rules, "by": "month"})
    assert set(contents(workspace)) == {
        "Money/In/invoice-1.pdf",
        "Old/old.pdf",
        "PDF/new.pdf",
        "2020-03/b.txt",
    }


def test_a_dry_run_and_the_preview_show_the_plan_and_move_nothing(box, workspace, preview):
    make(workspace, before := named("a.jpg", "b.part"))
    data = box.invoke("move_files", {"by": "extension", "dry_run": True})
    assert data["moves"] == [{"source": "a.jpg", "destination": "jpg/a.jpg"}]
    shown = preview("move_files", {"by": "extension"})
    assert "a.jpg -> jpg/a.jpg" in shown
    assert "b.part: an unfinished download" in shown
    assert contents(workspace) == before


@pytest.mark.parametrize(
    ("on_clash", "after"),
    [("rename", {"x/n.txt": "a", "x/n (2).txt": "b"}), ("skip", {"x/n.txt": "a", "b": "b"})],
)
def test_two_listed_files_never_get_one_name(box, workspace, on_clash, after):
    make(workspace, named("a", "b"))
    moves = [{"source": name, "destination": "x/n.txt"} for name in "ab"]
    box.invoke("move_files", {"moves": moves, "on_clash": on_clash})
    assert contents(workspace) == after


@pytest.mark.parametrize(
    ("second", "code"),
    [
        (("gone", "y"), "NOT_FOUND"),
        (("b", "x/"), "CONFLICT"),
        (("a", "y"), "INVALID_ARGS"),
        (("b", "a"), "CONFLICT"),
        (("b", "d/c"), "CONFLICT"),
        (("b", "d/c/e"), "CONFLICT"),
        (("b", "x/e"), "CONFLICT"),
        (("d", "d/e"), "CONFLICT"),
    ],
)
def test_a_list_with_a_fault_moves_nothing(box, workspace, second, code):
    make(workspace, before := named("a", "b", "d/c"))
    moves = [{"source": source, "destination": destination} for source, destination in [("a", "x"), second]]
    with fails(code):
        box.invoke("move_files", {"moves": moves, "on_clash": "fail"})
    assert contents(workspace) == before


def test_a_file_that_arrives_after_the_approval_is_neither_moved_nor_replaced(workspace):
    def approve(_question):
        make(workspace, named("late.jpg", "Images/a.jpg"))
        return True

    make(workspace, named("a.jpg", "b.jpg"))
    with deskhand.Toolbox(workspace, mode="ask", approve=approve) as box:
        data = box.invoke("move_files", {"by": "type"})
    assert contents(workspace) == named("a.jpg", "late.jpg", "Images/a.jpg") | {"Images/b.jpg": "b.jpg"}
    assert (data["moved"], data["skipped"]) == (1, [{"path": "a.jpg", "reason": "failed: already exists"}])


@pytest.mark.parametrize("count", [60, pytest.param(5000, marks=pytest.mark.full)])
def test_one_undo_takes_back_a_whole_sort(cli, workspace, count):
    suffixes = ["pdf", "jpg", "zip", "mp3", "xyz"]
    make(workspace, before := named(*(f"file {n}.{suffixes[n % 5]}" for n in range(count))))
    data = cli("call", "move_files", {"by": "type", "limit": 10}).data
    assert (data["moved"], len(data["moves"]), data["truncated"]) == (count, 10, True)
    assert sorted(os.listdir(workspace)) == ["Audio", "Compressed", "Documents", "Images", "Other"]
    assert cli("undo").status == 0
    assert (contents(workspace), len(os.listdir(workspace))) == (before, count)


@pytest.mark.parametrize(
    "leave", ["*.{zip,rar}", "in/b.zip", "*.{iso,rar}, *.zip", "*.rar;*.zip,", " *.iso *.zip", "*.{iso, zip}"]
)
def test_sorting_leaves_what_it_is_asked_to(box, workspace, leave):
    make(workspace, {"in/a.txt": "a", "in/b.ZIP": "b"})
    done = box.invoke("move_files", {"folder": "in", "by": "type", "leave": leave})
    assert (done["moved"], done["skipped"]) == (1, [{"path": "in/b.ZIP", "reason": "as asked"}])
    with fails("INVALID_ARGS", "list only what is to move"):
        box.invoke("move_files", {"moves": [{"source": "in/b.ZIP", "destination": "c"}], "leave": leave})


def test_each_part_of_leave_that_fits_nothing_is_pointed_out(box, workspace):
    make(workspace, {"a.txt": "a", "b, c.zip": "b"})
    move = {"rules": [{"glob": "*.txt", "to": "T"}], "dry_run": True}
    assert box.invoke("move_files", move | {"leave": "*.zip, iso"})["notes"] == [
        "in `leave`, iso fits no file"
    ]
    for leave in ("b, c.zip", "*.zip", f"{workspace.as_posix()}/*.zip"):
        assert "notes" not in box.invoke("move_files", move | {"leave": leave})


@pytest.mark.parametrize(
    ("entry_point", "language", "present", "expected"),
    [
        ("page", "zh", [], ["文档", "图片"]),
        ("chat", "en", [], ["Documents", "Images"]),
        ("call", "zh", [], ["Documents", "Images"]),
        ("chat", "zh", ["Documents"], ["Documents", "Images"]),
        ("schedule", "en", ["文档"], ["文档", "图片"]),
        ("page", "zh", ["Documents", "视频", "音频"], ["Documents", "图片"]),
    ],
)
def test_sorting_speaks_the_persons_language_and_starts_no_second_folder(
    workspace, monkeypatch, entry_point, language, present, expected
):
    monkeypatch.setenv("DESKHAND_LANGUAGE", language)
    make(workspace, named("a.pdf", "b.jpg"))
    for name in present:
        (workspace / name).mkdir()
    with open_gate(workspace) as gate, Run(gate, entry_point, approve=lambda _question: True) as run:
        assert sorted(run.invoke("move_files", {"by": "type"})["folders"]) == sorted(expected)
    assert contents(workspace) == {f"{expected[0]}/a.pdf": "a.pdf", f"{expected[1]}/b.jpg": "b.jpg"}


def test_a_flow_that_is_saved_from_a_chinese_sort_makes_the_same_folders(box, workspace, monkeypatch):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    make(workspace, named("in/a.jpg"))
    with open_gate(workspace) as gate:
        with Run(gate, "page", approve=lambda _question: True) as run:
            run.invoke("move_files", {"folder": "in", "by": "type"})
        (workspace / "sort.yaml").write_text(flow_of_run(gate, list, run.id)[0], "utf-8")
    (workspace / "in").rename(workspace / "earlier")
    make(workspace, named("in/b.jpg"))
    box.invoke("run_flow", {"flow": "sort.yaml"})
    assert list(contents(workspace / "in")) == ["图片/b.jpg"]
