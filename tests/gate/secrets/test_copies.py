import sys
import tarfile
import zipfile

import pytest

from deskhand.shell import sandbox
from fixtures.errors import fails
from tests.shell.calls import notes, run, shell

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home"),
]

FILES = {
    ".env": "PASSWORD=hunter2\n",
    "a/.npmrc": "_authToken=hunter2\n",
    "a/id_rsa": "hunter2",
    "a/b": "text",
}


@pytest.fixture(params=["no git", "tracked"])
def app(workspace, request):
    for name, text in FILES.items():
        (file := workspace / "app" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    if request.param == "tracked":
        shell("git init -q; git add -A; git commit -qm all", workspace)
    return workspace / "app"


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if not path.is_dir()
    }


def python(code):
    return f'{sys.executable} -c "import shutil; {code}"'


@pytest.mark.parametrize(
    "command",
    [
        "cp -r app copy",
        "rsync -a app/ copy",
        "mkdir copy && tar -C app -c . | tar -C copy -x",
        "cp -a app copy && tar czf copy.tgz copy",
        python("shutil.copytree('app', 'copy')"),
    ],
)
def test_a_copy_leaves_secrets_out_and_says_so(box, app, command):
    for _ in range(2):
        result = run(box, f"rm -rf copy; {command}")
        assert result["exit_code"] == 0, result
        assert files_in(app.parent / "copy") == {"a/b": "text"}
        assert all(word in notes(result) for word in ("left out", ".env", ".npmrc", "id_rsa"))
    assert files_in(app) == FILES


@pytest.mark.parametrize(
    "command",
    [
        "tar czf out.tar.gz app",
        "zip -qr out.zip app",
        python("shutil.make_archive('out', 'zip', '.', 'app')"),
        python("shutil.make_archive('out', 'xztar', '.', 'app')"),
    ],
)
def test_an_archive_leaves_secrets_out_and_says_so(box, app, command):
    result = run(box, command)
    assert (result["exit_code"], "left out" in notes(result)) == (0, True), result
    [made] = app.parent.glob("out.*")
    if made.suffix == ".zip":
        with zipfile.ZipFile(made) as archive:
            held = {name: archive.read(name) for name in archive.namelist() if not name.endswith("/")}
    else:
        with tarfile.open(made) as archive:
            held = {it.name: archive.extractfile(it).read() for it in archive if not it.isdir()}
    assert held == {"app/a/b": b"text"}


def test_a_copy_that_left_secrets_out_is_undone_whole(box, app):
    run(box, "cp -r app copy && " + python("shutil.make_archive('out', 'zip', '.', 'app')"))
    assert box.invoke("undo", {})["warnings"] == []
    assert {path.name for path in app.parent.iterdir()} - {".git"} == {"app"}


def test_a_jobs_copy_leaves_secrets_out(box, app):
    state = box.invoke("start_job", {"command": "cp -r app copy", "wait_ms": 60_000})
    assert (state["running"], "left out" in notes(state)) == (False, True)
    assert files_in(app.parent / "copy") == {"a/b": "text"}


def test_the_file_tools_copy_without_secrets_and_move_with_them(box, app):
    result = box.invoke("copy_path", {"source": "app", "destination": "copy"})
    assert files_in(app.parent / "copy") == {"a/b": "text"}
    assert "left out 3" in notes(result)
    box.invoke("move_path", {"source": "app", "destination": "moved"})
    assert files_in(app.parent / "moved") == FILES


def test_a_copy_of_a_repository_keeps_its_config(box, workspace):
    shell("git init -q a; git -C a remote add origin https://ann:hunter2@example.com/a", workspace)
    (workspace / "a/.env").write_text("A=1")
    box.invoke("copy_path", {"source": "a", "destination": "b"})
    run(box, "cp -r a c")
    assert (workspace / "b/.git/config").read_text() == (workspace / "a/.git/config").read_text()
    assert shell("git remote get-url origin", workspace / "c") == "https://example.com/a\n"


def test_moving_a_folder_neither_loses_nor_replaces_a_secret(box, app):
    assert run(box, "mv app moved")["exit_code"] == 0
    assert files_in(moved := app.parent / "moved") == FILES
    run(
        box,
        "cp -r moved copy; cp -r copy/. moved; rsync -a --delete copy/ moved;"
        "mv moved $TMPDIR; mv $TMPDIR/moved back",
    )
    assert files_in(moved) | files_in(app.parent / "back") == FILES
    assert files_in(app.parent / "back") == {"a/b": "text"}


@pytest.mark.full
def test_a_folder_of_thousands_of_keys_is_hidden(box, workspace):
    (workspace / "keys").mkdir()
    for number in range(sandbox.MAX_MOUNTS + 1):
        (workspace / f"keys/{number}.key").write_text("hunter2")
    assert run(box, "cat keys/* | grep -c hunter2; touch made")["output"] == "0\n"
    (workspace / "keys/README").touch()
    with fails("LIMIT", "folder"):
        run(box, "true")


def test_a_copy_in_the_sandboxs_tmp_holds_no_stand_in(box, workspace):
    shell("mkdir shop; echo A=b > shop/.env; touch shop/main", workspace)
    assert "/tmp/shop-copy/.env" in notes(run(box, "cp -r shop /tmp/shop-copy"))
    assert run(box, "ls -A /tmp/shop-copy")["output"] == "main\n"
