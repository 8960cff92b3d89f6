"""The errors and notes of undo, tables, forms, flows, the desktop and files reach a person in Chinese."""

import ast
import re
from collections.abc import Iterator

import pytest

from deskhand import Toolbox
from deskhand.bootstrap import open_gate
from deskhand.errors import DeskhandError
from deskhand.gate.run import Run
from deskhand.i18n import translate
from fixtures.desktop import ROOT
from fixtures.errors import fails

SOURCE = ROOT / "src/deskhand"
TRANSLATED = [
    "automation/**/*.py",
    "cli/*.py",
    "cli/chat/*.py",
    "cli/commands/[!c]*.py",
    "cli/reports/*.py",
    "cli/setup/*.py",
    "config.py",
    "desktop/*.py",
    "desktop/fields/*.py",
    "desktop/lists/*.py",
    "desktop/vision/*.py",
    "documents/**/*.py",
    "evals/*.py",
    "files/*.py",
    "gate/policy/*.py",
    "gate/undo/*.py",
    "models/[!cr]*.py",
    "models/embedded/*.py",
    "page/*.py",
    "schedule/*.py",
    "setup/*.py",
    "tables/**/*.py",
    "text*.py",
    "tools/desktop/*.py",
    "tools/documents/*.py",
    "tools/f*.py",
    "tools/files/*.py",
    "tools/jobs/*.py",
    "tools/tables/*.py",
    "tools/undo.py",
    "validation.py",
]

_SENTENCE = re.compile(r"[A-Za-z`]{2,},? [a-z`]|^ [a-z]{2,} | [a-z]{2,} $")
_ERROR = re.compile(r"(Deskhand|Arguments|Late)Error|Row[A-Z]\w+")
_PART = re.compile(r"(\w+\.)*_?(message|hint|notes|warnings)|\w+_HINT")


def unmarked_sentences(source: str) -> list[str]:
    """List the plain sentences that are raised, made into an error, or kept as a message, hint or note."""
    found = {}
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Raise(exc=ast.Call(func=ast.Name(id="ValueError" | "TypeError"))):
                continue  # Most of these are caught, or are for programmers.
            case ast.Raise(exc=ast.Call() as value):
                pass
            case ast.Call(func=ast.Name(id=name)) as value if _ERROR.fullmatch(name):
                pass
            case ast.Call(func=ast.Attribute(value=target, attr="append"), args=[value]) if is_part(target):
                pass
            case ast.Assign(targets=[target], value=value) | ast.AugAssign(target=target, value=value):
                if not is_part(target):
                    continue
            case _:
                continue
        found |= {text: text.value for text in plain_texts(value) if _SENTENCE.search(text.value)}
    return list(found.values())


def is_part(target: ast.expr) -> bool:
    return isinstance(target, ast.Name | ast.Attribute) and bool(_PART.fullmatch(ast.unparse(target)))


def plain_texts(node: ast.AST) -> Iterator[ast.Constant]:
    match node:
        case ast.Constant(value=str()):
            yield node
        case ast.Call(func=ast.Name(id="msg" | "plural"), keywords=values):
            for value in values:
                yield from plain_texts(value)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from plain_texts(child)


@pytest.mark.parametrize("pattern", TRANSLATED)
def test_no_error_or_note_has_an_unmarked_sentence(pattern):
    found = {path.name: unmarked_sentences(path.read_text("utf-8")) for path in SOURCE.glob(pattern)}
    assert found
    assert {name: texts for name, texts in found.items() if texts} == {}, "see CONTRIBUTING.md on messages"


@pytest.mark.parametrize(
    "source",
    [
        'raise DeskhandError(Code.LIMIT, msg("it is too long"), "shorten it")',
        'raise _refusal(f"{name} is locked")',
        'return RowRefused(Code.FAILED, msg("{name} has {what}", name=name, what="no key"))',
        'hint = "choose another name"',
        'error.message += "; nothing was sent"',
        'call.notes.append("the sheet is hidden")',
    ],
)
def test_an_unmarked_sentence_is_found(source):
    assert len(unmarked_sentences(source)) == 1


def test_undo_and_history_are_shown_in_chinese_and_their_json_is_english(command, workspace, monkeypatch):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    command("call", "write_file", '{"path": "a.txt", "content": "x"}', "--yes")
    (workspace / "a.txt").write_text("mine")
    assert "这些文件此后又被别人更改过：a.txt\n提示：没有做任何更改；" in command("undo").stderr
    assert "someone else has changed these since: a.txt" in command("undo", "--json").stdout
    assert re.fullmatch(r"已撤销：运行 \w+\n  删除  a.txt\n", command("undo", "--force").stdout)
    assert "更改了 1 项，已撤销；" in command("history").stdout


@pytest.mark.parametrize(
    ("tool", "args", "shown"),
    [
        ("read_table", {"path": "t.csv", "limit": "many"}, "limit：必须是整数"),
        ("read_table", {"path": "bad.xlsx"}, "bad.xlsx 已损坏，或者不是工作簿："),
        ("query_table", {"sql": "SELECT sum(n) FROM t", "tables": {"t": "t.csv"}}, "列中的 'x' 不是数字"),
        ("query_table", {"sql": "SELECT m FROM t", "tables": {"t": "t.csv"}}, "没有这一列：m"),
        ("read_file", {"path": "."}, "是文件夹，不是文件"),
    ],
)
def test_a_tools_error_keeps_its_translation_through_the_gate(tool, args, shown, workspace, monkeypatch):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    (workspace / "t.csv").write_text("name,n\na,1\nb,2\nc,x\n")
    (workspace / "bad.xlsx").write_bytes(b"PK\x03\x04 cut short")
    with Toolbox(workspace) as box, pytest.raises(DeskhandError) as caught:
        box.invoke(tool, args)
    assert shown in translate(caught.value.message)
    assert caught.value.message.isascii()


def test_changed_cells_and_a_flows_outline_are_chinese_in_a_question_and_in_a_diff(
    command, workspace, monkeypatch
):
    monkeypatch.setenv("DESKHAND_LANGUAGE", "zh")
    (workspace / "f.yaml").write_text("steps:\n  - for_each_line:\n    - make_directory: {path: a}\n")
    shown = []

    def approve(question):
        shown.append(translate(question.preview))
        return question.tool == "write_table"

    with open_gate(workspace, "ask", approve) as gate, Run(gate, "chat") as run:
        run.invoke("write_table", {"path": "t.xlsx", "columns": ["甲"], "rows": [[1]]})
        with fails("DENIED"):
            run.invoke("run_flow", {"flow": "f.yaml"})
    cells = "新建了工作表 Sheet1\nSheet1!A1: （空） -> 甲"
    assert cells in shown[0]
    assert shown[1].startswith("对每个明细行\n  make_directory")
    assert cells in command("diff").stdout
    assert "new sheet Sheet1\\nSheet1!A1: (empty) -> " in command("diff", "--json").stdout
