import os
import shutil

import pytest
from markdown_it import MarkdownIt
from PIL import Image

import deskhand
from deskhand.cli.reports import content
from deskhand.gate.policy.approval import Answer
from fixtures.scripted_model import call, refusal
from tests.cli.reports.chromium import opened

NAME = "<img src=x onerror=\"document.title='hacked'\">`](x) *b* | &amp;\n# h\u202egpj.txt"
TEXT = "</pre></details><script>document.title='hacked'</script>\n```\n"
TEXT += "<style>body{display:none}</style>\x1b[2J\n"
GOAL = "</title></h1><iframe src=x></iframe> {{ 7*7 }} " + "long" * 200
KEY = "sk-" + "a1" * 20


@pytest.fixture
def agent(workspace, serve):
    def run(task, *script, **options):
        server = serve(*script)
        return deskhand.Agent("openai:scripted", server.url(), workspace, **options).run(task).run

    return run


@pytest.fixture
def hostile(agent, tmp_path):
    """A run in which every piece of outside text tries to be markup."""
    Image.new("RGB", (64, 40), "teal").save(picture := tmp_path / "shot.png")

    def look() -> dict:
        """Take a picture."""
        return {"image": str(picture)}

    script = [call("write_file", path=NAME, content=TEXT), call("<b>x</b>"), call("look")]
    script.append(f"**So** ![x](x) [y](y) &#x202e; {TEXT}{KEY}")
    return agent(GOAL, *script, tools=[look])


def section(report, title):
    return report.split(f"\n## {title}\n")[1].split("\n## ")[0]


def test_a_report_tells_what_the_record_shows_and_not_what_the_model_claims(agent, command, workspace):
    (workspace / "notes.txt").write_text("one\ntwo\n")
    (workspace / "keep.txt").write_text("keep")
    run = agent(
        "Tidy up",
        call("edit_file", path="notes.txt", old="three", new="2"),
        call("edit_file", path="notes.txt", old="two", new="2"),
        call("delete_path", path="keep.txt"),
        "I deleted keep.txt and wrote summary.md.",
        mode="ask",
        approve=lambda it: it.tool == "edit_file" or Answer("no", "I still need it"),
    )
    report = command("report").stdout
    assert report.startswith(f"# Run {run}: finished")
    assert section(report, "Produced").strip() == "- `modified notes.txt`"
    (left,) = section(report, "Left open").strip().split("\n")
    assert "delete_path keep.txt, ended DENIED" in left
    assert "Approved: step 2, edit_file notes.txt" in section(report, "Interventions")
    assert "Denied: step 3, delete_path keep.txt: the user said no: I still need it" in section(
        report, "Interventions"
    )
    assert "-two\n+2" in section(report, "Timeline")
    assert "`openai:scripted`: 4 call(s), 44 tokens in (0 cached) and 28 out" in report
    assert report.count("summary.md") == section(report, "The model's answer").count("summary.md") == 1


def test_a_stopped_run_says_why_and_a_correction_is_an_intervention(serve, command):
    server = serve(refusal("no such model", 404), "Done")
    run = command("run", *server.flags(), "--json", "Sort it").lines[-1]["run"]
    left = section(command("report", run).stdout, "Left open")
    assert "no such model" in left
    assert f"--resume {run}" in left
    command("run", "--resume", run, "leave the zip files alone")
    report = command("report", run).stdout
    assert "You corrected it: leave the zip files alone" in section(report, "Interventions")
    assert "no such model" in section(report, "Interventions")
    assert "Nothing" in section(report, "Left open")


def test_hostile_text_is_no_markup_in_markdown(hostile, command):
    report = command("report", hostile).stdout
    blocks = MarkdownIt().enable("table").parse(report)
    inline = [child.type for block in blocks for child in block.children or ()]
    assert set(inline) == {"text", "code_inline", "image"}
    assert inline.count("image") == 1
    assert "html_block" not in {block.type for block in blocks}
    assert sum(block.tag == "h1" for block in blocks) == 2
    assert not any(bad in report for bad in ("\x1b", "\u202e", KEY))


def test_hostile_text_is_escaped_in_the_page(hostile, command, workspace):
    assert command("report", "--output", "out/run.HTML").status == 0
    page = (workspace / "out/run.HTML").read_text()
    assert "&lt;script&gt;" in page
    assert not any(bad in page for bad in ("<script", "<iframe", "<img src=x", "<b>x", "<a ", "\u202e", KEY))
    assert (page.count("<img"), page.count("<strong>So")) == (1, 1)


@pytest.mark.full
def test_chromium_shows_hostile_text_as_text_and_loads_nothing(hostile, command, tmp_path):
    command("report", hostile, "--output", path := tmp_path / "run.html")
    (tmp_path / "shot.png").unlink()
    with opened(path, tmp_path / "profile") as page:
        assert page.value("goal.textContent") == GOAL
        assert page.value("produced.innerText").startswith("created  " + NAME.partition("\n")[0])
        assert "<script>document.title='hacked'</script>" in page.value("answer.innerText")
        assert "+</pre></details><script>" in page.value("timeline.innerText")
        assert page.value("document.querySelectorAll('script, iframe, body style, [onerror]').length") == 0
        assert page.value("[...document.images].map(image => image.naturalWidth)") == [64]
        assert page.value("document.documentElement.scrollWidth <= innerWidth")
        assert [url for url in page.requested() if not url.startswith("data:")] == [path.as_uri()]


def test_a_run_with_no_model_is_reported_from_anywhere_after_its_workspace_is_gone(command, tmp_path):
    (other := tmp_path / "other").mkdir()
    with deskhand.Toolbox(other) as box:
        box.invoke("write_file", {"path": os.fsdecode(b"caf\xe9.txt"), "content": "hi\n"})
    run = command("history", "--workspace", other, "--json").data["runs"][0]["run"]
    shutil.rmtree(other)
    for name in ("run.md", "run.html"):
        assert command("report", run, "--output", tmp_path / name).status == 0
        assert "+hi" in (tmp_path / name).read_text()


def test_a_long_run_is_cut_and_says_so(box, command, monkeypatch):
    monkeypatch.setattr(content, "MAX_TIMELINE_ENTRIES", 4)
    for _ in range(7):
        box.invoke("list_directory", {"path": "."})
    report = command("report", "--json").data
    assert [moment["step"] for moment in report["timeline"]] == [1, 2, 6, 7]
    assert report["omitted"][0].startswith("3 entries")
    assert report["outcome"] == "running"


def test_what_cannot_be_reported_or_written_is_refused(box, command, workspace, tmp_path):
    box.invoke("write_file", {"path": "mine.md", "content": "mine"})
    assert command("report", "--json", "--workspace", tmp_path).error["code"] == "NOT_FOUND"
    assert command("report", "--json", "nosuchrun").error["code"] == "NOT_FOUND"
    assert command("report", "--json", "--output", "run.pdf").error["code"] == "INVALID_ARGS"
    assert command("report", "--json", "--output", "mine.md").error["code"] == "CONFLICT"
    assert (workspace / "mine.md").read_text() == "mine"
    assert command("report", "--output", "mine.md", "--force").status == 0
