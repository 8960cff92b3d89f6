import csv
import errno
import os

import docx
import pytest

import deskhand
from deskhand.tools.documents import template
from fixtures.errors import fails
from tests.documents.writer.word_files import DENY_PRIVATE, everywhere, runs, texts, word_file

PEOPLE = [["Name", "Amount Due"], ["Ann", "10.50"], ["王伟", "20.00"]]


@pytest.fixture(autouse=True)
def letter(workspace):
    word_file(workspace / "t.docx", "Dear {{ Name }}")


@pytest.fixture
def fill(box, workspace):
    def call(rows=PEOPLE, output="out/{{ Name }}.docx", box=box, **more):
        with open(workspace / "d.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        return box.invoke("fill_template", {"template": "t.docx", "data": "d.csv", "output": output, **more})

    return call


def test_a_split_placeholder_is_filled_wherever_it_stands(fill, workspace):
    everywhere(workspace / "t.docx", ["To {", "{ Na", "me }}: {{amount_", "due}", "}."])
    assert fill()["written"] == ["out/Ann.docx", "out/王伟.docx"]
    assert texts(workspace / "out/Ann.docx") == ["To Ann: 10.50."] * 5
    assert texts(workspace / "out/王伟.docx") == ["To 王伟: 20.00."] * 5


def test_a_value_takes_the_format_that_its_placeholder_begins_with(fill, workspace):
    word_file(workspace / "t.docx", ["Dear ", "{{ Na", "me }}, hello"])
    fill()
    paragraph = docx.Document(workspace / "out/Ann.docx").paragraphs[0]
    assert runs(paragraph) == [("Dear ", False), ("Ann", True), (", hello", False)]


def test_a_cell_stays_text(fill, workspace):
    values = ["<w:b/> & </w:t>", "{{ id }}", "{% if x %}", "007", "=1+1", "1 High St\nLeeds", r"\1 \g<0>"]
    result = fill([["id", "Name"], *([f"n{at}", it] for at, it in enumerate(values))], "{{ id }}.docx")
    assert [texts(workspace / path) for path in result["written"]] == [[f"Dear {it}"] for it in values]


def test_a_cell_is_one_name_in_the_path(fill):
    names = {"../up": "_._up", "/a/b": "_a_b", "C:\\x": "C__x", "CON": "_CON", "{{ id }}": "{{ id }}"}
    result = fill([["Name", "id"], *([name, "1"] for name in names)])
    assert result["written"] == [f"out/{name}.docx" for name in names.values()]


def test_a_column_can_name_a_folder(fill):
    rows = [["Name", "Town"], ["Ann", "Leeds"], ["Bo", ".."]]
    assert fill(rows, "{{ Town }}/{{ Name }}.docx")["written"] == ["Leeds/Ann.docx", "_/Bo.docx"]


@pytest.mark.parametrize(
    ("rows", "output", "code", "saying"),
    [
        ([*PEOPLE, ["ANN", "3"]], "out/{{ Name }}.docx", "CONFLICT", "rows 1 and 3"),
        (PEOPLE, "out/same.docx", "CONFLICT", "rows 1 and 2"),
        ([*PEOPLE, ["t", "3"]], "{{ Name }}.docx", "CONFLICT", "t.docx"),
        (PEOPLE, "out/{{ Town }}.docx", "INVALID_ARGS", "Name, Amount Due"),
        ([["Who", "Town"], ["Ann", "York"]], "out/{{ Who }}.docx", "INVALID_ARGS", "Who, Town"),
        ([*PEOPLE, ["", "3"]], "out/{{ Name }}.docx", "INVALID_ARGS", "row 3"),
        ([*PEOPLE, ["Cy", "#N/A"]], "out/{{ Name }}.docx", "INVALID_ARGS", "non_records"),
        (PEOPLE, "out/{{ Name }}.pdf", "UNSUPPORTED", ".docx"),
    ],
)
def test_a_fault_is_found_before_anything_is_written(fill, workspace, rows, output, code, saying):
    with fails(code, saying):
        fill(rows, output)
    assert sorted(os.listdir(workspace)) == ["d.csv", "t.docx"]


@pytest.mark.parametrize(
    ("text", "saying"), [("Dear Ann", "no placeholder"), ("{{ Name.upper() }}", "one column's name")]
)
def test_a_template_holds_names_of_columns_and_no_code(fill, workspace, text, saying):
    word_file(workspace / "t.docx", text)
    with fails("INVALID_ARGS", saying):
        fill()


def test_a_total_gets_no_letter_unless_asked(fill):
    rows = [*PEOPLE, ["Total", "30.50"]]
    result = fill(rows)
    assert result["written"] == ["out/Ann.docx", "out/王伟.docx"]
    assert "row 3 (Total 30.50)" in result["notes"][-1]
    assert fill(rows, "all/{{ Name }}.docx", non_records="enter")["written"][-1] == "all/Total.docx"


def test_a_row_with_an_error_can_be_left_out(fill):
    assert len(fill([*PEOPLE, ["Cy", "#N/A"]], non_records="skip")["written"]) == 2


def test_a_full_disk_leaves_no_letters(fill, workspace, monkeypatch):
    write = template.write_atomically

    def write_only_one(path, data, replace):
        if path.stem != "Ann":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data, replace=replace)

    monkeypatch.setattr(template, "write_atomically", write_only_one)
    with pytest.raises(deskhand.DeskhandError, match="space"):
        fill()
    assert not (workspace / "out").exists()


def test_one_denied_path_stops_all_letters(fill, workspace, home):
    (home / "policy.toml").write_text(DENY_PRIVATE)
    with deskhand.Toolbox(workspace) as box, fails("DENIED", "private"):
        fill([*PEOPLE, ["private", "3"]], box=box)
    assert not (workspace / "out").exists()


def test_a_table_over_the_limit_is_refused(fill):
    with fails("LIMIT", "20,000"):
        fill([["Name"], *([f"n{number}"] for number in range(20_001))])


@pytest.mark.full
def test_a_thousand_rows(fill, workspace):
    rows = [[f"id{number}", f"n{number % 7}"] for number in range(1000)]
    written = fill([["id", "Name"], *rows], "out/{{ id }}.docx")["written"]
    assert written == [f"out/{key}.docx" for key, _ in rows]
    assert [docx.Document(workspace / path).paragraphs[0].text for path in written[::9]] == [
        f"Dear {name}" for _, name in rows[::9]
    ]
