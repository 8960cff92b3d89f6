"""The manual stays true: its links lead somewhere, its references are current and its examples work."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import jsonschema
import pytest

from deskhand import config
from deskhand.agent.plans import Brief
from deskhand.bootstrap import built_in_tools
from deskhand.cli.main import cli as top_command
from fixtures.errors import fails

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)


def blocks(page, language):
    return [body for named, body in BLOCK.findall(page.read_text("utf-8")) if named == language]


def example(page, language, holding=""):
    return next(body for body in blocks(ROOT / page, language) if holding in body)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines():
    for page in PAGES:
        for block in blocks(page, "sh") + blocks(page, "console") + blocks(page, "powershell"):
            for line in re.findall(r"(?:^|^\$ |\| )deskhand( .*)", block.replace("\\\n", ""), re.M):
                yield shlex.split(re.sub(r" [<>|] \S+$", "", line), comments=True)


def parse(words):
    """The last command's name and arguments, as the real parser reads them."""
    command, name = top_command, "deskhand"
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        words = ["run", *words] if name == "eval" and words[0] not in command.commands else words
        name, command, words = command.resolve_command(click.Context(command), words)
    return name, command.make_context(name, words).params


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^) ]+)\)", BLOCK.sub("", page.read_text("utf-8"))):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    names = [page.relative_to(ROOT).as_posix() for page in PAGES if page.name != "README.md"]
    assert [name for name in names if f"({name})" not in readme] == []


def test_the_references_are_what_the_code_generates():
    generated = runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]()
    stale = [path.name for path, text in generated.items() if path.read_text("utf-8") != text]
    assert stale == [], "run scripts/reference.py"


def test_every_command_line_parses_and_fits_its_tool(workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    schemas = {tool.name: tool.input_schema for tool in built_in_tools()}
    in_help = [shlex.split(line)[1:] for tool in built_in_tools() for line in tool.examples]
    parsed = [parse(words) for words in [*command_lines(), *in_help]]
    calls = [given for name, given in parsed if name == "call" and given["arguments"] != "-"]
    assert len(calls) > 5
    for call in calls:
        if "__" not in call["tool"] and call["tool"] != "count_words":
            jsonschema.validate(json.loads(call["arguments"]), schemas[call["tool"]])


def test_the_readmes_python_finds_a_todo(workspace):
    (workspace / "notes.md").write_text("TODO: ring Acme\n")
    script = example("README.md", "python")
    assert "ring Acme" in subprocess.check_output([sys.executable, "-c", script], cwd=workspace, text=True)


def test_the_own_tool_counts_words(home, workspace, cli):
    (home / "tools").mkdir()
    (home / "tools/words.py").write_text(example("docs/own-tools.md", "python"))
    (workspace / "notes.txt").write_text("one two three")
    assert cli("call", "count_words", {"path": "notes.txt"}).data == {"words": 3}


def test_the_policy_denies_a_pem_file(home, workspace, request):
    (home / "policy.toml").write_text(example("docs/safety.md", "toml"))
    (workspace / "site.pem").write_text("public")
    with fails("DENIED"):
        request.getfixturevalue("trusting_box").invoke("read_file", {"path": "site.pem"})


@pytest.mark.parametrize("page", ["plans", "sight", "undo"])
def test_the_settings_load(home, page):
    (home / "config.toml").write_text(example(f"docs/{page}.md", "toml", "[models." * (page != "undo")))
    assert config.load().model_fields_set


def test_the_brief_loads(workspace):
    (workspace / "report.toml").write_text(example("docs/plans.md", "toml", "goal"))
    assert len(Brief.read(workspace / "report.toml").checks) == 2


def test_the_flow_shows_its_calls(workspace, cli):
    (workspace / "order.yaml").write_text(example("docs/flows.md", "yaml"))
    shown = cli("flow", "run", "order.yaml", "--set", "customer=Acme", "--set", "order_no=007", "--dry-run")
    assert (shown.status, "Acme" in shown.stdout) == (0, True)
