"""Make `home-v1.tar.xz`: a home and its workspace, as the code of commit cb1438c leaves them.

    mkdir /tmp/v1 && git archive cb1438c src | tar -x -C /tmp/v1
    python -m tests.stored.make_home /tmp/v1/src

It needs Linux, git and bubblewrap. Each run changes only its own folder of the workspace, and the
archive's `manifest.json` holds that folder's state before and after the run.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import contextmanager

from fixtures.scripted_model import ScriptedServer, call
from tests.gate.undo.trees import LARGE, fill, picture
from tests.schedule.conftest import CRONTAB
from tests.stored.archive import ARCHIVE, ORIGIN

HOME, WORKSPACE, PROGRAMS = ORIGIN / "home", ORIGIN / "workspace", ORIGIN / "bin"
ENVIRONMENT = {
    "PATH": f"{PROGRAMS}:/usr/bin:/bin",
    "HOME": str(ORIGIN / "user"),
    "DESKHAND_HOME": str(HOME),
    "LANG": "C.UTF-8",
}
# The scheduler is a stand-in for `crontab`, so that the script leaves the real schedules alone.
MAIN = """
from deskhand.schedule import adding, cron
adding.SCHEDULERS, cron.is_available = {"cron": cron}, lambda: True
from deskhand.__main__ import main
main()
"""
FILES = {
    ".gitignore": "*.img\n/projects/\n/clients/\n",
    "tools/letter.txt": "Dear Ann,\r\n",
    "tools/old/a.txt": "a\n",
    "tools/old/empty": None,
    "command/list.txt": "pear\napple\n",
    "command/gone/née.txt": "gone\n",
    "large/deleted.img": LARGE,
    "large/replaced.img": LARGE,
    "rename/draft.txt": "draft\n",
    "rename/film.img": LARGE,
    "projects/site/index.html": "<p>site</p>\n",
    "clients/acme/notes.txt": "acme\n",
    "committed/version.txt": "1.0\n",
    "chat/todo.txt": "milk\n",
    "flow/orders.csv": "customer,amount\nAcme,5\nNorth,7\n",
    "job/log.txt": "start\n",
    "undone/price.txt": "10\n",
    "killed/data.txt": "whole\n",
    "killed/disk.img": LARGE,
    "stashed.txt": "first\n",
    "server.pem": "not for the model\n",
}
FLOW = """version: 1
description: Log one order
steps:
  - write_file: {path: flow/entered.log, content: "{{ customer }} {{ amount }}\\n", mode: append}
"""
runs = {}


def start(*words, **options):
    argv = [sys.executable, "-c", MAIN, *words]
    environment = ENVIRONMENT | {"PYTHONPATH": sys.argv[1]}
    return subprocess.Popen(argv, cwd=WORKSPACE, env=environment, text=True, stdin=subprocess.PIPE, **options)


def deskhand(*words, stdin=""):
    process = start(*words, stdout=subprocess.PIPE)
    output, _ = process.communicate(stdin)
    assert process.returncode == 0, output
    return output


def batch(*steps):
    """Make the steps as one run. A step is a command, or a tool's name with its arguments."""
    calls = [("execute_command", {"command": step}) if isinstance(step, str) else step for step in steps]
    lines = [json.dumps({"tool": tool, "args": args}) for tool, args in calls]
    for line in deskhand("batch", "--yes", stdin="\n".join(lines)).splitlines():
        assert json.loads(line)["data"].get("exit_code") in (0, None), line


def git(folder, *words):
    subprocess.run(["git", "-C", WORKSPACE / folder, *words], env=ENVIRONMENT, check=True)


def newest_run():
    return json.loads(deskhand("history", "--json"))["data"]["runs"][0]["run"]


@contextmanager
def run_in(folder):
    before = picture(WORKSPACE / folder)
    yield
    runs[folder] = {"run": newest_run(), "before": before, "after": picture(WORKSPACE / folder)}


def make_workspace():
    for folder in (WORKSPACE, PROGRAMS, ORIGIN / "user"):
        folder.mkdir(parents=True)
    (PROGRAMS / "crontab").write_text(CRONTAB)
    (PROGRAMS / "crontab").chmod(0o755)
    (ORIGIN / "user/.gitconfig").write_text("[user]\nname = Ann\nemail = ann@example.com\n")
    fill(WORKSPACE, FILES)
    for folder in ("projects/site", "clients/acme", "."):
        git(folder, "init", "-q", "-b", "main")
        git(folder, "add", "-A")
        git(folder, "commit", "-q", "-m", "Start")
    git(".", "branch", "idea")
    (WORKSPACE / "stashed.txt").write_text("second\n")
    git(".", "stash", "-q")


def make_settings(server):
    deskhand("init", *server.flags(), "--key-stdin", "--no-test", stdin="a-key-of-version-1")
    with (HOME / "config.toml").open("a") as file:
        file.write("\n[undo]\nmax_days = 45\nmax_files = 150000\n")
    deskhand("policy", "allow", "--command", "npm install", "--only", "network")
    deskhand("policy", "allow", "--tool", "remember")
    with (HOME / "policy.toml").open("a") as file:
        file.write('\n[[rule]]\naction = "deny"\nsuffix = ".pem"\n')
    deskhand("mcp", "add", "notes", "--env", "NOTES_DIR=/srv/notes", "--", "/bin/false")
    batch(("remember", {"topic": "office", "fact": "Invoices go to accounts/2024."}))
    (HOME / "flows").mkdir(exist_ok=True)
    (HOME / "flows/orders.yaml").write_text(FLOW)
    flow = ("--flow", "orders", "--data", "flow/orders.csv")
    deskhand("schedule", "add", "every day at 18:00", *flow, "--name", "orders", "--no-trial")


def make_runs(server):
    with run_in("tools"):
        batch(
            ("edit_file", {"path": "tools/letter.txt", "old": "Ann", "new": "Bob"}),
            ("write_file", {"path": "tools/new/b.txt", "content": "b\n"}),
            ("copy_path", {"source": "tools/letter.txt", "destination": "tools/copy.txt"}),
            ("delete_path", {"path": "tools/old", "recursive": True}),
        )
    with run_in("command"):
        tidy = "cd command && sort -o list.txt list.txt && chmod 600 list.txt && ln -s list.txt link"
        batch(tidy, "rm -r command/gone")
    with run_in("large"):
        batch("rm large/deleted.img", "echo small > large/new && mv large/new large/replaced.img")
    with run_in("rename"):
        move = {"source": "rename/draft.txt", "destination": "rename/final.txt"}
        batch(("move_path", move), "mv rename/film.img rename/holiday.img")
    with run_in("projects"):
        batch(("move_path", {"source": "projects/site", "destination": "projects/done/site"}))
    with run_in("clients"):
        batch("mv clients/acme clients/acme-ltd")
    with run_in("committed"):
        batch("echo 2.0 > committed/version.txt && git commit -q -m Release committed")
    with run_in("chat"):
        server.script = [call("write_file", path="chat/todo.txt", content="tea\n", mode="append"), "Added."]
        deskhand("--mode", "auto", stdin="Add tea to my list\n")
    with run_in("flow"):
        deskhand("flow", "run", "orders", "--data", "flow/orders.csv")
    with run_in("job"):
        job = {"command": "sleep 1; echo later >> job/log.txt; touch job/done", "wait_ms": 0}
        batch(("start_job", job), "until [ -e job/done ]; do sleep 0.1; done")
    with run_in("undone"):
        batch("echo 12 > undone/price.txt && echo raised > undone/why.txt")
    deskhand("undo")


def kill_a_step():
    """Kill deskhand in mid-command. No later command runs, so the step is left for recovery."""
    before = picture(WORKSPACE / "killed")
    command = "cd killed && rm disk.img && echo half > data.txt && touch ready && sleep 600"
    process = start("call", "execute_command", json.dumps({"command": command}), "--yes")
    while not (WORKSPACE / "killed/ready").exists():
        assert process.poll() is None
        time.sleep(0.1)
    process.kill()
    process.wait()
    runs["killed"] = {"run": None, "before": before, "after": picture(WORKSPACE / "killed")}


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def pack():
    """A tar file keeps neither inodes nor nanoseconds, so the manifest lists them."""
    paths = [path for top in (HOME, WORKSPACE) for path in (top, *top.rglob("*"))]
    found = {str(path.relative_to(ORIGIN)): path.lstat() for path in paths}
    files = {name: [it.st_ino, it.st_mode, it.st_mtime_ns] for name, it in found.items()}
    (ORIGIN / "manifest.json").write_text(json.dumps({"made": time.time(), "runs": runs, "files": files}))
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for name in ("manifest.json", "home", "workspace"):
            archive.add(ORIGIN / name, name, filter=without_owner)


def main():
    os.umask(0o022)
    ORIGIN.mkdir()
    server = ScriptedServer("Hello.")
    try:
        make_workspace()
        make_settings(server)
        make_runs(server)
        kill_a_step()
        pack()
    finally:
        server.close()
        shutil.rmtree(ORIGIN)


if __name__ == "__main__":
    main()
