import json
from pathlib import Path

import pytest

from deskhand.models.loop_watch import LoopWatch, ReplyLoops

ROWS = "".join(f"S{1000 + number},Student {number},paid\n" for number in range(60))
KINDS = ["Bool", "Int", "Float", "String", "Array", "Object", "Value", "None", "Enum", "Set", "Dict", "List"]


def length_at_cut(reply, prompt=""):
    watch = LoopWatch(prompt)
    try:
        for at in range(0, len(reply), 3):
            watch(reply[at : at + 3])
    except ReplyLoops as loop:
        return len(str(loop))
    return None


@pytest.mark.parametrize(
    ("reply", "most"),
    [
        ("and so on, " * 500, 130),
        ("SELECT * FROM t WHERE id IN (" + ", ".join(f"'S{1000 + it}'" for it in range(500)), 700),
        (" OR ".join(f"Class = 'Null{a}{b}'" for a in KINDS for b in KINDS), 700),
        (json.dumps(ROWS), 700),
    ],
    ids=["the same words", "counting", "made-up values", "made-up rows"],
)
def test_a_reply_that_loops_is_cut_early(reply, most):
    assert length_at_cut(reply) <= most


def test_rows_that_are_copied_from_the_prompt_are_not_cut():
    assert length_at_cut(json.dumps(ROWS), prompt=f"Result of read_file:\n{ROWS}") is None


@pytest.mark.parametrize("name", ["LICENSE", "docs/tutorial.zh.md", "src/deskhand/models/loop_watch.py"])
def test_prose_and_code_are_not_cut(name):
    text = (Path(__file__).parents[2] / name).read_text("utf-8")[:3000]
    assert length_at_cut(json.dumps(text, ensure_ascii=False)) is None


def test_a_short_series_is_not_cut():
    assert length_at_cut(json.dumps("\n".join(map(str, range(1, 101))))) is None
