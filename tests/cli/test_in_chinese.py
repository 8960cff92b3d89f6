"""What a person reads day to day is Chinese, while JSON and what a model is told stay as they are."""

import json
import re

import click
import pytest

from deskhand.cli import main
from deskhand.cli.columns import width_of
from fixtures.english import english_in
from fixtures.scripted_model import call

STEPS = (
    call("write_file", path="笔记.txt", content="一\n"),
    call("read_file", path="没有.txt"),
    call("read_table", path="订单.csv", sheet="五月", limit="许多"),
    call("compare_tables", left="订单.csv", right="订单.csv", key="单号"),
    call("delete_path", path="订单.csv"),
    "做完了。",
)


@pytest.fixture(autouse=True)
def chinese(monkeypatch, home, workspace):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    monkeypatch.setenv("COLUMNS", "80")
    (workspace / "订单.csv").write_text("客户,金额\n张三,12\n", "utf-8")


def command_lines(group, words=()):
    yield words
    context = click.Context(group)
    for name in group.list_commands(context) if isinstance(group, click.Group) else ():
        yield from command_lines(group.get_command(context, name), (*words, name))


def test_the_search_for_english_finds_sentences_and_not_commands():
    assert english_in("提示：check the name") == ["提示：check the name"]
    assert english_in("请用 `git log` 或 deskhand flow run --dry-run，按 Ctrl+C") == []


def test_every_help_page_is_chinese_and_fits_the_terminal(command):
    for words in command_lines(main.cli):
        page = command(*words, "--help").stdout
        assert page.startswith("用法：")
        lines = [it for it in page.split("\n") if not it.lstrip().startswith(("deskhand ", "echo "))]
        assert english_in("\n".join(lines)) == []
        assert [line for line in lines if width_of(line) > 80 and not line.isascii()] == []


@pytest.mark.full
def test_the_day_to_day_commands_leave_no_english(command, serve, workspace, home):
    ran = command("run", "整理", "--mode", "auto", *serve(*STEPS).flags())
    assert "delete_path 需要批准，但无人可询问：订单.csv 不是本次运行创建的" in ran.stderr
    run = re.search(r"运行 (\w+)，", ran.stderr)[1]
    (workspace / "流程.yaml").write_text("steps:\n  - read_file: {path: 订单.csv}\n", "utf-8")
    shown = [ran] + [
        command(*line.split())
        for line in (
            *("history", f"history {run}", f"history {run} --follow", "diff", "diff --stat", "audit"),
            *(
                "report",
                "report -o 报告.html",
                "report -o 报告.html",
                "undo",
                "undo",
                "redo",
                "redo",
                "prune",
            ),
            *("tools", "schedule list", "schedule add 每天25点 整理", "schedule remove x", "stop x"),
            *("flow run 流程.yaml", "flow run 没有.yaml", "mcp list", "policy allow --command ls"),
            *("policy explain delete_path", "init --no-test --mode ask", "undo --step 0", "undo -x", "撤销"),
        )
    ]
    shown.append(command(*serve("好。").flags(), stdin="你好\n/help\n/mode\n/undo to\n/plan\n/debug\n/x\n"))
    (home / "config.toml").write_text("max_steps = 0\nlanguag = 1\n")
    shown += [command("history"), command("doctor")]
    assert all(it.stdout or it.stderr for it in shown)
    assert english_in("\n".join(it.stdout + it.stderr for it in shown)) == []
    page = (workspace / "报告.html").read_text("utf-8")
    assert '<html lang="zh-CN">' in page
    assert english_in(re.sub(r"(?s)<style>.*</style>|<[^>]*>", "\n", page)) == []


def test_json_and_what_the_model_is_told_are_the_same_in_both_languages(command, serve, monkeypatch):
    def outputs(language):
        monkeypatch.setenv("DESKHAND_LANGUAGE", language)
        server = serve(*STEPS)
        ran = command("run", "整理", "--mode", "auto", "--json", *server.flags())
        run = ran.lines[-1]["run"]
        later = (f"report {run}", f"audit {run}", f"history {run}", "diff", "undo", f"undo {run}", "undo -x")
        printed = [ran, command("call", "read_file"), *(command(*it.split(), "--json") for it in later)]
        text = json.dumps([[it.lines for it in printed], server.requests], ensure_ascii=False)
        text = re.sub(r"\b[0-9a-f]{10}\b", "RUN", text)
        return re.sub(r"\d+(\.\d+)?(e-\d+)?( m?s\b)?", "0", text)  # times, ports and counters

    english = outputs("en")
    assert "needs approval, and there is nobody to ask" in english
    assert outputs("zh").split(", ") == english.split(", ")


@pytest.mark.full
def test_an_approval_is_asked_and_answered_in_chinese(terminal, serve, workspace):
    server = serve(STEPS[0], call("execute_command", command="touch 新.txt"), "好了。")
    screen = terminal(*server.flags())
    screen.expect("模式")
    screen.type("写笔记")
    screen.press("Enter")
    assert "[c] 在本次对话中允许所有文件编辑" in screen.answer("是否允许？", "是")
    screen.expect("execute_command 需要你批准")
    screen.answer("是否允许？", "不，先别动")
    screen.expect("好了。")
    assert english_in(screen.text().replace("touch 新", "")) == []
    assert [path.name for path in workspace.glob("*.txt")] == ["笔记.txt"]
    assert "the user said no: 先别动" in server.requests[-1]["messages"][-1]["content"]
