import os
import stat
from contextlib import contextmanager

import pytest

import deskhand
from deskhand import DeskhandError
from deskhand.bootstrap import open_gate
from fixtures.errors import fails
from fixtures.marks import FOR_WINDOWS
from tests.gate.undo.desk import Desk, delete, move, write
from tests.gate.undo.trees import LARGE, fill, picture

pytestmark = FOR_WINDOWS


@pytest.fixture
def desk(workspace, monkeypatch):
    monkeypatch.setenv("DESKHAND_SHELL", "cmd")
    with open_gate(workspace, "auto", lambda _question: True) as gate:
        yield Desk(gate)


@contextmanager
def in_use(path):
    """As Excel has a workbook: others may only read it."""
    import win32file

    handle = win32file.CreateFile(
        str(path), win32file.GENERIC_WRITE, win32file.FILE_SHARE_READ, None, win32file.OPEN_EXISTING, 0, None
    )
    try:
        yield
    finally:
        handle.Close()


def test_a_path_is_inside_however_it_is_written(box, workspace):
    fill(workspace, {"Docs/订单.txt": "一"})
    whole = str(workspace / "Docs" / "订单.txt")
    for path in ("docs\\订单.TXT", whole.lower(), whole.replace("\\", "/"), f"\\\\?\\{whole}", whole[2:]):
        assert box.invoke("file_info", {"path": path})["path"] == "Docs/订单.txt"


def test_what_is_outside_asks_however_it_is_written(box, workspace):
    (beside := workspace.with_name("workspace2")).mkdir()
    for path in ("..\\a.txt", f"{workspace.drive}..\\a.txt", beside / "a.txt", f"\\\\?\\{beside}\\a.txt"):
        with fails("DENIED", "outside"):
            box.invoke("write_file", {"path": str(path), "content": ""})


def test_no_other_name_reaches_a_secret_or_deskhands_home(box, trusting_box, workspace, home):
    import win32api

    fill(workspace, {"secrets.json": "{}"})
    short = os.path.basename(win32api.GetShortPathName(str(workspace / "secrets.json")))
    for name in ("SECRETS.JSON", short):
        with fails("DENIED", "secret"):
            box.invoke("read_file", {"path": name})
        with fails("DENIED", "secret"):
            box.invoke("move_path", {"source": name, "destination": "plain.txt"})
    for place in (str(home).upper(), win32api.GetShortPathName(str(home)), f"\\\\?\\{home}"):
        with fails("DENIED", "home"):
            trusting_box.invoke("write_file", {"path": f"{place}\\policy.toml", "content": ""})


@pytest.mark.parametrize("name", ["nul", "sub/CON.txt", "notes.", "notes.txt:hidden", "what?.txt"])
def test_a_reserved_name_is_refused_and_nothing_is_made(box, workspace, name):
    with fails("INVALID_ARGS", "Windows"):
        box.invoke("write_file", {"path": name, "content": "text"})
    assert os.listdir(workspace) == []


def test_the_users_home_and_the_systems_folders_are_no_workspace():
    from pathlib import Path

    from deskhand.gate.workspace import is_too_wide

    system = Path(os.environ["SYSTEMROOT"])
    assert all(map(is_too_wide, (Path.home(), Path(system.anchor), system / "System32")))
    assert not any(map(is_too_wide, (Path.home() / "Documents", Path(system.anchor, "dev", "project"))))


@pytest.mark.parametrize(
    "steps",
    [
        [delete("docs/REPORT.txt")],
        [write("DOCS/report.TXT", "new")],
        [move("docs/report.txt", "between"), move("between", "Docs/REPORT.TXT")],
        [move("DOCS", "between"), move("between", "docs")],
        ["del docs\\report.txt & echo new> docs\\REPORT.TXT"],
        [delete("docs"), delete("BIG.ISO")],
    ],
    ids=str,
)
def test_undo_brings_back_each_name_in_its_own_letter_case(desk, workspace, steps):
    before = fill(workspace, {"Docs/Report.txt": "old", "Big.iso": LARGE})
    desk.run(*steps)
    after = picture(workspace)
    assert after != before
    desk.undo()
    assert picture(workspace) == before
    desk.redo()
    assert picture(workspace) == after


def test_a_rename_that_changes_only_case_is_undone(desk, workspace):
    before = fill(workspace, {"report.txt": "old"})
    desk.run(move("report.txt", "REPORT.txt"))
    assert os.listdir(workspace) == ["REPORT.txt"]
    desk.undo()
    assert picture(workspace) == before


def test_read_only_files_are_deleted_and_come_back_so(desk, workspace, home):
    fill(workspace, {"sub/small.txt": "old", "sub/big.iso": LARGE})
    for path in workspace.glob("sub/*"):
        path.chmod(stat.S_IREAD)
    before = picture(workspace)
    desk.run("echo looking")
    assert picture(workspace) == before
    assert not list(home.glob("undo/step-*"))
    desk.run(delete("sub"))
    desk.undo()
    assert picture(workspace) == before
    desk.redo()
    assert os.listdir(workspace) == []


@pytest.mark.parametrize(
    "step", [delete("private.txt"), write("private.txt", "new"), "del private.txt"], ids=str
)
def test_a_private_file_comes_back_private(desk, workspace, step):
    import win32security as security

    def readers():
        rights = security.GetFileSecurity(
            path, security.DACL_SECURITY_INFORMATION
        ).GetSecurityDescriptorDacl()
        return {str(rights.GetAce(index)[2]) for index in range(rights.GetAceCount())}

    fill(workspace, {"private.txt": "old"})
    path = str(workspace / "private.txt")
    usual = readers()
    owner = security.GetFileSecurity(path, security.OWNER_SECURITY_INFORMATION).GetSecurityDescriptorOwner()
    only_mine = f"D:P(A;;FA;;;{security.ConvertSidToStringSid(owner)})"
    descriptor = security.ConvertStringSecurityDescriptorToSecurityDescriptor(only_mine, 1)
    security.SetFileSecurity(path, security.DACL_SECURITY_INFORMATION, descriptor)
    private = readers()
    assert private != usual
    desk.run(step)
    desk.undo()
    assert (readers(), (workspace / "private.txt").read_text()) == (private, "old")


def test_a_hidden_file_stays_hidden(desk, workspace):
    import win32api

    fill(workspace, {"desktop.ini": "old"})
    win32api.SetFileAttributes(path := str(workspace / "desktop.ini"), stat.FILE_ATTRIBUTE_HIDDEN)
    desk.run(write("desktop.ini", "new"))
    assert os.stat(path).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN
    desk.run(delete("desktop.ini"))
    desk.undo()
    assert os.stat(path).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN


@pytest.mark.parametrize(
    "step", [write("a/book.xlsx", "new"), move("a/book.xlsx", "b"), delete("a")], ids=str
)
def test_a_file_in_use_is_named_and_nothing_changes(desk, workspace, step):
    fill(workspace, {"a/book.xlsx": "old", "a/another.txt": "", "a/z.txt": ""})
    with in_use(workspace / "a/book.xlsx"), fails("FAILED", "book.xlsx: is open in another program"):
        desk.run(step)
    assert sorted(os.listdir(workspace / "a")) == ["another.txt", "book.xlsx", "z.txt"]
    assert (workspace / "a/book.xlsx").read_text() == "old"


def test_undo_changes_nothing_while_a_file_is_in_use(desk, workspace):
    before = fill(workspace, {"a.txt": "old", "book.xlsx": "old"})
    desk.run(write("a.txt", "new"), write("book.xlsx", "new"))
    after = picture(workspace)
    with in_use(workspace / "book.xlsx"), fails("FAILED", "nothing was changed"):
        desk.undo()
    assert picture(workspace) == after
    desk.undo()
    assert picture(workspace) == before


def test_files_in_use_do_not_stop_a_command(desk, workspace):
    import msvcrt

    before = fill(workspace, {"mail.pst": LARGE, "book.xlsx": "old", "data.mdb": "rows"})
    with (
        in_use(workspace / "mail.pst"),
        in_use(workspace / "book.xlsx"),
        open(workspace / "data.mdb") as data,
    ):
        msvcrt.locking(data.fileno(), msvcrt.LK_NBLCK, 4)
        desk.run("echo new> made.txt")
        desk.undo()
    assert picture(workspace) == before


@pytest.mark.parametrize("content", ["a small file", 20_000_000])
def test_a_write_that_keeps_size_and_time_is_undone(desk, workspace, content):
    @deskhand.tool
    def stamp() -> None:
        """Writes into a file and keeps its time."""
        found = os.stat(workspace / "vault")
        with open(workspace / "vault", "r+b") as file:
            file.write(b"STAMP")
        os.utime(workspace / "vault", ns=(found.st_atime_ns, found.st_mtime_ns))

    before = fill(workspace, {"vault": content})
    desk.gate.add([stamp])
    desk.run(("stamp", {}))
    assert picture(workspace) != before
    desk.undo()
    assert picture(workspace) == before


def test_a_junction_is_a_link(desk, box, workspace, tmp_path):
    import _winapi

    (outside := tmp_path / "outside").mkdir()
    theirs = fill(outside, {"theirs.txt": "kept"})
    (workspace / "sub").mkdir()
    _winapi.CreateJunction(str(outside), str(junction := workspace / "sub" / "door"))
    with fails("DENIED", "outside"):
        box.invoke("read_file", {"path": "sub/door/theirs.txt"})
    for step in (delete("sub/door"), delete("sub"), "rmdir sub\\door"):
        desk.run(step)
        assert not os.path.lexists(junction)
        desk.undo()
        assert os.lstat(junction).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
        assert (junction.resolve(), picture(outside)) == (outside, theirs)


@pytest.mark.parametrize("glob", ["docs", "docs/**/*.md", "{DOCS,src}/*.{md,py}", "WORKSPACE/docs/*"])
def test_a_rule_denies_by_path(box, workspace, home, glob):
    (workspace / "docs").mkdir()
    (workspace / "docs/a.md").write_text("private")
    (workspace / "b.md").write_text("public")
    glob = glob.replace("WORKSPACE", workspace.as_posix())
    (home / "policy.toml").write_text(f"[[rule]]\naction = 'deny'\npath = '{glob}'\n")
    assert box.invoke("read_file", {"path": "b.md"})["text"] == "public"
    with pytest.raises(DeskhandError, match="DENIED"):
        box.invoke("read_file", {"path": "Docs\\A.md"})
