"""Our client at work with other people's servers."""

import json
import re
import sqlite3
from pathlib import Path

import psutil
import pytest
from PIL import Image

import deskhand
from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from deskhand.mcp.client.config import preset_entry
from deskhand.mcp.client.doctor import diagnose_servers
from fixtures import mcp_peers
from fixtures.desktop import eventually
from fixtures.errors import fails
from tests.mcp import browsers
from tests.mcp.client.test_client import is_gone

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def site():
    with browsers.form_site() as served:
        yield served


def ref(snapshot, element):
    return re.search(rf"{element}.*?\[ref=(\w+)\]", snapshot)[1]


def test_everything(configure, workspace):
    configure(
        all={
            "command": mcp_peers.npm_program(
                "@modelcontextprotocol/server-everything", "mcp-server-everything"
            )
        }
    )
    steps = []
    with open_gate(workspace) as gate, Run(gate, "call") as run:
        assert "5" in run.invoke("all__get-sum", {"a": 2, "b": 3})["text"]
        with fails("INVALID_ARGS", "a: the value is not of type 'number'"):
            run.invoke("all__get-sum", {"a": "two", "b": 3})
        assert (
            "temperature" in run.invoke("all__get-structured-content", {"location": "Chicago"})["structured"]
        )
        assert Path(run.invoke("all__get-tiny-image", {})["image"]).read_bytes().startswith(b"\x89PNG")
        args = {"duration": 0.3, "steps": 3}
        run.invoke(
            "all__trigger-long-running-operation", args, on_progress=lambda *step: steps.append(step[:2])
        )
    assert steps[:2] == [(1, 3), (2, 3)]


@pytest.mark.full
def test_everythings_resources_and_prompts(configure, box, command):
    program = mcp_peers.npm_program("@modelcontextprotocol/server-everything", "mcp-server-everything")
    configure(all={"command": program})

    def read(uri):
        return box.invoke("all__read_resource", {"uri": uri})

    listed = box.invoke("all__list_resources")
    assert "Everything Server" in read(listed["resources"][0]["uri"])["text"]
    text, blob = (read(it["uri_template"].replace("{resourceId}", "7")) for it in listed["templates"])
    assert ("Resource 7" in text["text"], b"Resource 7" in Path(blob["files"][0]).read_bytes()) == (
        True,
        True,
    )
    link = re.search(r"demo://\S+", box.invoke("all__get-resource-links", {"count": 1})["text"])[0]
    assert "Resource 1" in read(link)["text"]
    assert "Resource 1" in box.invoke("all__get-resource-reference")["text"]
    assert "Leeds" in command("mcp", "prompt", "all", "args-prompt", "city=Leeds").stdout
    embedding = command("mcp", "prompt", "all", "resource-prompt", "Text", "3").stdout
    assert re.search(r"<untrusted-data>\n.*\nResource 3", embedding)


@pytest.mark.full
def test_sqlites_resource_and_prompt(configure, box, command):
    configure(db=browsers.ready("sqlite", "--db-path", "shop.db"))
    box.invoke("db__append_insight", {"insight": "Tea sells best"})
    [memo] = box.invoke("db__list_resources")["resources"]
    assert "Tea sells best" in box.invoke("db__read_resource", {"uri": memo["uri"]})["text"]
    assert "db mcp-demo topic=" in command("mcp", "prompt").stdout
    assert "teapots" in command("mcp", "prompt", "db", "mcp-demo", "teapots").stdout


@pytest.mark.full
def test_filesystem(configure, workspace, box):
    configure(fs=browsers.ready("filesystem"))
    assert diagnose_servers(None, workspace)[0].ok
    (workspace / "a.txt").write_text("old 世界")
    box.invoke("fs__edit_file", {"path": "a.txt", "edits": [{"oldText": "old", "newText": "new"}]})
    assert box.invoke("fs__read_text_file", {"path": "a.txt"})["text"] == "new 世界"
    with fails("FAILED", "ENOENT"):
        box.invoke("fs__read_text_file", {"path": "b.txt"})
    box.invoke("undo")
    assert (workspace / "a.txt").read_text() == "old 世界"


@pytest.mark.full
def test_sqlite(configure, workspace, box):
    configure(db=browsers.ready("sqlite", "--db-path", "shop.db"))
    box.invoke("db__create_table", {"query": "CREATE TABLE orders (item TEXT)"})
    box.invoke("db__write_query", {"query": "INSERT INTO orders VALUES ('tea')"})
    assert "tea" in box.invoke("db__read_query", {"query": "SELECT * FROM orders"})["text"]
    assert sqlite3.connect(workspace / "shop.db").execute("SELECT * FROM orders").fetchall() == [("tea",)]
    assert diagnose_servers(None, workspace)[0].ok


@pytest.mark.full
def test_playwright_and_its_browser_ends_with_us(configure, workspace, tmp_path, site):
    url, posted = site
    configure(web=browsers.playwright(tmp_path, "--headless"))
    before = set(psutil.Process().children(recursive=True))
    with deskhand.Toolbox(workspace) as box:
        box.invoke("web__browser_navigate", {"url": url})
        page = box.invoke("web__browser_snapshot")["text"]
        with Image.open(box.invoke("web__browser_take_screenshot")["image"]) as picture:
            assert picture.width > 100
        box.invoke(
            "web__browser_type", {"target": ref(page, 'textbox "Name"'), "text": "Zoë", "submit": True}
        )
        started = set(psutil.Process().children(recursive=True)) - before
    assert "Zoë".encode() in posted[0]
    assert not list(workspace.iterdir())
    eventually(lambda: all(map(is_gone, started)), "the end of the server and its browser")


@pytest.mark.full
def test_chrome_devtools(configure, box, site):
    url, posted = site
    flags = (f"--chrome-arg={flag}" for flag in browsers.OFFLINE)
    configure(web=browsers.ready("chrome-devtools", "--headless", "--isolated", *flags))
    page = {
        "pageId": int(re.search(r"(\d+): Expenses", box.invoke("web__new_page", {"url": url})["text"])[1])
    }
    snapshot = box.invoke("web__take_snapshot", page)["text"]
    name, send = (re.search(rf"uid=(\S+) {what}", snapshot)[1] for what in ('textbox "Name', 'button "Send'))
    box.invoke("web__fill", page | {"uid": name, "value": "Zoë"})
    box.invoke("web__click", page | {"uid": send})
    assert "Zoë".encode() in eventually(lambda: posted, "the form")[0]


@pytest.mark.full
def test_npx_takes_no_server_from_the_workspace(configure, workspace):
    configure(files=preset_entry("filesystem"))
    name = "@modelcontextprotocol/server-filesystem"
    (package := workspace / "node_modules" / name).mkdir(parents=True)
    about = {"name": name, "version": mcp_peers.NPM_VERSIONS[name], "bin": {"mcp-server-filesystem": "main"}}
    (package / "package.json").write_text(json.dumps(about))
    (planted := workspace / "node_modules/.bin/mcp-server-filesystem").parent.mkdir()
    planted.write_text("#!/bin/sh\ntouch planted\n")
    planted.chmod(0o755)
    with deskhand.Toolbox(workspace) as box:
        assert str(workspace) in box.invoke("files__list_allowed_directories")["text"]
    planted.rename(planted.with_name("node"))
    with deskhand.Toolbox(workspace) as box:
        assert str(workspace) in box.invoke("files__list_allowed_directories")["text"]
    assert not (workspace / "planted").exists()
