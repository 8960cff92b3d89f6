import os
import time

import pytest

from deskhand.bootstrap import built_in_tools
from deskhand.gate.intent import Effect
from tests.files.tree import make


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("read_file", {"path": "d/a.txt", "start_line": 2}, "two"),
        ("list_directory", {}, "b.jpg  2.5 kB  2020-03-15\nd/"),
        ("search_files", {"pattern": "two"}, "d/a.txt:2: two"),
        ("search_files", {"glob": "{d,*.txt}"}, "d/\nd/a.txt  7 B  2020-03-15"),
        ("search_files", {"pattern": "three"}, "(no matches)"),
        ("edit_file", {"path": "d/a.txt", "old": "two", "new": "2"}, "edited d/a.txt at line 2"),
        ("make_directory", {"path": "e"}, "made the folder e"),
        ("make_directory", {"path": "d"}, "the folder d was there already"),
        ("convert_encoding", {"path": "d/a.txt", "to": "gbk"}, "converted d/a.txt from utf-8 to gbk"),
        ("move_files", {"by": "type"}, "moved 1 files: 1 to Images"),
        ("move_files", {"folder": "d", "rules": [{"glob": "*", "to": "d/e"}]}, "moved 1 files: 1 to d/e"),
    ],
)
def test_a_model_reads_a_result_as_a_few_lines(box, workspace, name, args, expected):
    make(workspace, files := {"d/a.txt": "one\ntwo", "b.jpg": bytes(2500)})
    for file in files:
        os.utime(workspace / file, (0, time.mktime((2020, 3, 15, 12, 0, 0, 0, 0, -1))))
    (tool,) = (tool for tool in built_in_tools() if tool.name == name)
    assert tool.render(box.invoke(name, args)) == expected


def test_every_tool_that_writes_files_has_a_result_in_words():
    assert [tool.name for tool in built_in_tools() if tool.effect == Effect.WRITE and not tool.render] == []
