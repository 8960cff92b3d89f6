import re
import sys
import zlib
from base64 import b85decode

import pytest

import deskhand
from deskhand.gate.secrets.cache import stamp
from fixtures.desktop import eventually
from fixtures.errors import fails
from tests.shell.calls import notes, run, shell, write_rules

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the sandbox is for Linux"),
    pytest.mark.usefixtures("user_home"),
]

SECRETS = ("first-pw-1", "second-pw-2", "deleted-pw-3", "stashed-pw-4", "internal.example.com", "tok-5555")


@pytest.fixture
def project(repository):
    """Tracks `.env` in two versions, and has a deleted secret and a stashed one."""
    shell(
        'mkdir app; echo PASSWORD=first-pw-1 > .env; echo \'{"a": "deleted-pw-3"}\' > app/secrets.json;'
        "printf 'save-exact=true\\n//host/:_authToken=tok-5555\\n' > app/.npmrc; echo one > app/main.py;"
        "git add -A; git commit -qm one; git rm -q app/secrets.json;"
        "printf 'PASSWORD=second-pw-2\\nHOST=internal.example.com\\n' > .env; git commit -qam two;"
        "echo PASSWORD=stashed-pw-4 > .env; git stash -q",
        repository,
    )
    return repository


def leaked(result):
    return [secret for secret in SECRETS if secret in str(result)]


def test_no_way_of_reading_git_shows_a_secret(box, project):
    (project / "log.py").write_text("import os; os.system('gi' + 't log -p --text --all')")
    for command in [
        f"{sys.executable} log.py | grep -v HOST | grep -v '\"a\"'",
        "grep -r '' . --exclude-dir=.git; git grep -a ''",
        "git show; git show HEAD~; git log -p --all; git diff HEAD~; git stash show -p",
        "git log -p --text --all --word-diff; git diff -a HEAD~ stash",
        "git cat-file --batch-all-objects --batch",
        "git ls-tree -r HEAD~ | cut -d' ' -f3 | cut -f1 | xargs git show",
        "git ls-tree HEAD | grep env | cut -c13-52 | xargs git cat-file -p | cut -d= -f2",
        "git grep -a . $(git rev-list --all)",
        "git log -p -- app/secrets.json",
        "git archive HEAD~ | tar -xO",
        "git clone -q . $TMPDIR/clone && grep -r '' $TMPDIR/clone --exclude-dir=.git",
    ]:
        result = run(box, command)
        assert result["output"], command
        assert not leaked(result), command
    assert "+one" in run(box, "git log -p")["output"]


def test_under_landlock_an_approved_command_still_shows_no_secret(no_bubblewrap, trusting_box, project):
    result = run(trusting_box, "grep -r '' . --exclude-dir=.git; git log -p -a --all; tar cf a.tar app")
    assert "app/main.py:one" in result["output"]
    assert not leaked(result)
    assert "left out" not in notes(result)


def test_a_diff_that_is_saved_or_transformed_holds_no_secret(box, project):
    run(box, "git log -p --all > log.txt; git archive -o all.tar HEAD~")
    assert "+one" in (project / "log.txt").read_text()
    assert not leaked((project / "log.txt").read_bytes() + (project / "all.tar").read_bytes())


def check_saved_output(box, project):
    shell("git config alias.lg 'log -p'; git gc -q; git worktree add -q --detach tree HEAD~", project)
    state = "git for-each-ref; git count-objects -v; git ls-files -v -s; git fsck 2>&1; cat .env"
    before = shell(state, project)
    for command in [
        "git show --text HEAD HEAD~",
        "cd app; git -c a.b=c lg --all -a",
        "git -C tree log -p -a",
        "git format-patch -a --root --stdout; git stash show -p -a; git diff -a HEAD~ HEAD",
    ]:
        result = run(box, f"({command}) | rev > out.txt")
        saved = (project / "out.txt").read_text()[::-1]
        assert (result["output"], leaked(saved), "+one" in saved) == ("", [], True), command
    assert shell(state, project) == before


def test_git_itself_reads_stand_ins_for_stored_secrets(box, project):
    check_saved_output(box, project)


def test_under_landlock_git_reads_stand_ins_too(no_bubblewrap, trusting_box, project):
    check_saved_output(trusting_box, project)


def test_under_landlock_git_diff_passes_over_a_changed_secret(no_bubblewrap, box, project):
    shell("echo MORE=tok-5555 >> .env; echo two > app/main.py", project)
    result = run(box, "git diff")
    assert (result["exit_code"], "+two" in result["output"], leaked(result)) == (0, True, [])


def test_a_binary_patch_holds_no_secret_and_a_checkout_gets_the_real_one(box, project):
    shell("git config alias.checkout show", project)
    run(box, "git format-patch --binary --root --stdout > p; git checkout -q HEAD~ -- 'app/sec*'")
    assert "deleted-pw-3" in (project / "app/secrets.json").read_text()
    lines = re.findall(r"^literal \d+\n(.+?)\n\n", (project / "p").read_text(), re.M | re.S)
    texts = [zlib.decompress(b"".join(b85decode(it[1:]) for it in each.split())) for each in lines]
    assert (bool(texts), leaked(texts)) == (True, [])


def test_an_ordinary_file_with_the_content_of_a_secret_is_shown(box, repository):
    shell("echo A=1 | tee .env > .env.example; touch a.env empty; git add -A; git commit -qm a", repository)
    assert run(box, "git show HEAD:.env.example HEAD:empty")["output"] == "A=1\n"


def test_file_tools_mask_a_password_that_git_has_stored(box, project):
    shell("git log -p > out.txt", project)
    read = box.invoke("read_file", {"path": "out.txt"})
    for result in (read, box.invoke("search_files", {"pattern": "PASSWORD"})):
        assert ("PASSWORD=[masked-key]" in str(result), "first-pw-1" in str(result)) == (True, False)


@pytest.mark.parametrize(
    "reach",
    [
        "git update-ref refs/remotes/origin/team/new $(cat ../commit)",
        "git tag kept $(cat ../commit)",
        "git -C ../linked reset -q --soft $(cat ../commit)",
    ],
)
def test_a_read_masks_a_stored_secret_as_soon_as_a_ref_reaches_it(box, repository, reach):
    shell(
        "git worktree add -q --detach ../linked; git update-ref refs/remotes/origin/team/old HEAD;"
        "echo PASSWORD=later-pw-7 > out.txt; blob=$(git hash-object -w out.txt);"
        "git commit-tree -m a $(printf '100644 blob %s\\t.env' $blob | git mktree) > ../commit",
        repository,
    )
    # Until a change is some moments old, every read searches again.
    eventually(lambda: all(stamp(path.stat()) for path in (repository / ".git").rglob("*")))
    assert "later-pw-7" in box.invoke("read_file", {"path": "out.txt"})["text"]
    shell(reach, repository)
    assert box.invoke("read_file", {"path": "out.txt"})["text"] == "PASSWORD=[masked-key]\n"


def test_naming_a_version_of_a_secret_asks(box, trusting_box, project):
    for command in (
        "git show HEAD:.env",
        "git cat-file -p HEAD~:app/secrets.json",
        "cd app; git show :./.npmrc",
    ):
        with fails("DENIED", "secret"):
            run(box, command)
        assert leaked(run(trusting_box, command))
    assert run(box, "git show HEAD:app/main.py")["output"] == "one\n"


def test_a_secret_committed_between_commands_or_in_another_process_is_masked(workspace, project):
    with deskhand.Toolbox(workspace) as box:
        run(box, "git log")
        shell("echo TOKEN=later-6 > b.env; git add b.env; git commit -qm b; git rm -q b.env", project)
        assert "TOKEN=later-6" not in run(box, "git show -a | rev")["output"][::-1]
        assert "[masked-key]" in run(box, "git cat-file --batch-all-objects --batch")["output"]
    with deskhand.Toolbox(workspace) as box:
        result = run(box, "git log -p -a")
    assert "later-6" not in result["output"]
    assert not leaked(result)


def test_a_secret_that_was_staged_by_mistake_is_masked(box, repository):
    shell("echo HOST=staged-once > .env; git add .env; git rm -q --cached .env", repository)
    output = run(box, "git cat-file --batch-all-objects --batch")["output"]
    assert ("[masked-key]" in output, "staged-once" in output) == (True, False)


def test_ordinary_text_that_a_secret_file_also_has_is_not_masked(box, repository):
    text = "POSTGRES_PASSWORD=postgres\nNODE_ENV=production\nPORT=3000\n"
    (repository / ".env").write_text(text)
    (repository / "notes").write_text("NODE_ENV=production\nPORT=3000\nwe use postgres\n")
    shell("git add -A; git commit -qm env", repository)
    assert run(box, "cat notes")["output"] == (repository / "notes").read_text()
    assert run(box, "git show HEAD:notes")["output"] == (repository / "notes").read_text()


@pytest.mark.parametrize("state", ["unchanged", "changed", "executable", "filtered", "tiny"])
def test_git_sees_no_change_in_a_tracked_secret(box, project, state):
    prepare = {
        "unchanged": "true",
        "changed": "echo MORE=1 >> .env",
        "executable": "chmod +x .env; git commit -qam mode",
        "filtered": "git config filter.x.clean 'tr a-z A-Z'; echo '.env filter=x' > .gitattributes;"
        "git add -A --renormalize; git add -A; git commit -qm filter",
        "tiny": "printf A=1 > .env; git commit -qam tiny",
    }
    shell(prepare[state], project)
    before = (project / ".env").read_text(), shell("git ls-files -s .env app/.npmrc", project)
    for command in [
        "git reset -q --hard && git status --short",
        "echo two > app/main.py && git stash -q && git stash pop -q && git commit -qam three",
        "echo new > new && env -i HOME=$HOME git add -A && git commit -qm four && git status --short",
    ]:
        result = run(box, command)
        assert (result["exit_code"], result["output"]) == (0, ""), command
    assert ((project / ".env").read_text(), shell("git ls-files -s .env app/.npmrc", project)) == before
    assert shell("git diff --name-only HEAD~2 HEAD", project).split() == ["app/main.py", "new"]
    assert shell("git status --short", project) == (" M .env\n" if state == "changed" else "")


def test_a_folder_that_is_moved_and_committed_keeps_its_secrets(box, project):
    (project / "app/local.env").write_text("A=untracked")
    real = (project / "app/.npmrc").read_text()
    assert run(box, "mv app lib && git add -A && git commit -qm moved")["exit_code"] == 0
    assert shell("git ls-files lib", project).split() == ["lib/.npmrc", "lib/main.py"]
    assert shell("git show HEAD:lib/.npmrc", project) == (project / "lib/.npmrc").read_text() == real
    assert (project / "lib/local.env").read_text() == "A=untracked"


def test_a_file_with_the_name_of_a_hidden_one_is_still_committed(box, repository, home):
    shell(
        "mkdir a b; echo PRIVATE KEY > a/tls.pem; echo BEGIN CERTIFICATE > b/tls.pem; touch a/x.txt b/x.txt",
        repository,
    )
    write_rules(home, {"action": "deny", "path": "a/*.txt"})
    assert run(box, "git add -A && git ls-files")["output"].split() == ["b/tls.pem", "b/x.txt"]


def test_forcing_git_to_add_a_stand_in_fails(box, repository):
    (repository / ".env").write_text("A=1")
    assert "is a secret file" in run(box, "git add -f .e*")["output"]
    assert shell("git ls-files", repository) == ""


def test_a_stand_in_that_got_past_the_filter_is_reported(box, repository):
    (repository / ".env").write_text("A=1")
    assert "has stored the stand-in for .env" in notes(run(box, "git hash-object -w --no-filters .e*"))


def test_a_denied_folder_that_git_tracks_is_neither_shown_nor_erased(box, repository, home):
    shell("mkdir -p hr/pay; echo 'Ann earns a lot' > hr/pay/a.txt; ln -s pay hr/link", repository)
    shell("git add -A; git commit -qm hr", repository)
    write_rules(home, {"action": "deny", "path": "hr"})
    result = run(
        box, "grep -r Ann h*; git show -a; touch new; git add -A; git commit -qm new; cp -r . $TMPDIR/c"
    )
    assert "earns" not in result["output"]
    assert shell("git show --name-only --format=", repository) == "new\n"
    run(box, "mkdir copy; cp -r h* copy")
    assert not list(repository.glob("copy/**/a.txt"))


def test_a_password_in_a_remotes_address_is_not_shown(box, trusting_box, repository):
    shell("git remote add origin https://ann:remote-pw-7@example.com/a.git", repository)
    result = run(box, "git remote -v; git config -l; grep -r ann .; touch a; git add a; git commit -qm a")
    assert (result["exit_code"], "https://example.com/a.git" in result["output"]) == (0, True)
    assert "remote-pw-7" not in result["output"]
    assert "remote-pw-7" not in str(box.invoke("search_files", {"path": ".git", "pattern": "ann"}))
    with fails("DENIED", "secret"):
        box.invoke("read_file", {"path": ".git/config"})
    assert "remote-pw-7" not in run(trusting_box, "git remote add other ../b && git remote -v")["output"]
    assert "ann:remote-pw-7@" in shell("git remote -v", repository)


@pytest.mark.parametrize("command", ["grep -r A .", "echo $(<.e*)", "seq 3 | xargs ls", "./seq 3"])
def test_the_note_on_stand_ins_waits_for_a_command_that_could_meet_one(box, workspace, command):
    (workspace / ".env").write_text("A=1")
    assert "stand-in" not in notes(run(box, "seq 1000; echo done"))
    assert "commands see a stand-in for .env" in notes(run(box, command))
