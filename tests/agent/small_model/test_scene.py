"""What a small model's decoder is allowed to say."""

import pytest

from deskhand.agent.small_model.scene import MAX_FILES, narrowed_specs, read_scene
from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from fixtures.desktop import ROOT


@pytest.fixture
def allowed(workspace):
    """The forms that a tool's arguments may take, on a task's first step."""

    def forms(tool, task, error=""):
        with open_gate(workspace) as gate, Run(gate, "run") as run:
            specs = narrowed_specs(gate.tools[tool], read_scene(run, task).only_named(), error)
            return [spec.schema["properties"] for spec in specs]

    return forms


@pytest.fixture
def files(workspace):
    for name in ("sales.csv", "old-sales.csv", "2023/stock list.xlsx", "订单.csv", "notes.txt"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).touch()


@pytest.mark.parametrize(
    ("task", "tables"),
    [
        ("Total it up", {"sales.csv", "old-sales.csv", "2023/stock list.xlsx", "订单.csv"}),
        ("Total SALES.CSV.", {"sales.csv"}),
        ("Total old-sales.csv", {"old-sales.csv"}),
        ("Compare stock list.xlsx with 'sales.csv'", {"2023/stock list.xlsx", "sales.csv"}),
        ("Total the stock list", {"2023/stock list.xlsx"}),
        ("Total sails.csv", {"sails.csv"}),
        ("Total ../elsewhere/sales.csv", {"../elsewhere/sales.csv"}),
    ],
)
def test_a_table_is_the_one_named_even_if_missing_or_else_any_there_is(allowed, files, task, tables):
    assert set(allowed("read_table", task)[0]["path"]["enum"]) == tables


@pytest.mark.parametrize(
    ("task", "limit"),
    [
        ("Show the first 1,200 rows of sales.csv", {"enum": [1200]}),
        ("Show rows 1-7 of sales.csv", {"enum": [7]}),
        ("Show the top twenty in sales.csv", {"type": "integer"}),
        ("Show sales.csv, skipping the first 3 rows", None),
        ("Show the first 3 columns of sales.csv", None),
        ("Show the first 10% of sales.csv", None),
        ("Show the top priority rows of sales.csv", None),
    ],
)
def test_a_count_of_first_rows_cannot_be_left_out(workspace, files, task, limit):
    with open_gate(workspace) as gate, Run(gate, "run") as run:
        [spec] = narrowed_specs(gate.tools["read_table"], read_scene(run, task), "")
    assert (spec.schema["properties"]["limit"] if "limit" in spec.schema["required"] else None) == limit


def test_a_file_to_read_exists_and_one_to_write_need_not(allowed, files):
    assert "notes.txt" in allowed("read_file", "Look around")[0]["path"]["enum"]
    assert "enum" not in allowed("write_file", "Look around")[0]["path"]


def test_among_too_many_files_a_path_is_free(allowed, workspace):
    for number in range(MAX_FILES + 1):
        (workspace / f"{number}.txt").touch()
    assert "enum" not in allowed("read_file", "Look around")[0]["path"]


def test_a_tool_with_nothing_to_act_on_is_not_offered(allowed):
    assert [allowed(tool, "Go") for tool in ("read_file", "ui_click", "fill_form")] == [[], [], []]


def test_a_later_argument_is_offered_once_an_error_names_it(allowed):
    assert "include_ignored" not in allowed("search_files", "Go")[0]
    assert "include_ignored" in allowed("search_files", "Go", "hint: pass include_ignored")[0]


def test_each_window_goes_with_its_own_buttons(allowed, files, launch, tmp_path):
    launch(ROOT / "examples/orders/orders_app.py", tmp_path / "saved.csv", title="^Orders$")
    launch(
        ROOT / "fixtures/apps/form.py", "gtk3", "--title", "Sales", "--out", tmp_path / "out", title="^Sales$"
    )

    def buttons(task):
        return {form["window"]["enum"][0]: set(form["submit"]["enum"]) for form in allowed("fill_form", task)}

    assert buttons("Key it in").items() >= {"Orders": {"Clear", "Save"}, "Sales": {"New", "Save"}}.items()
    assert list(buttons("Key sales.csv into Orders")) == ["Orders"]
    assert list(buttons("The sales window wants these orders")) == ["Sales"]
    assert len(buttons("How many orders are in sales.csv?")) == 2


@pytest.mark.parametrize(
    ("dialog", "windows"), [("form", {"New loan"}), ("message", {"New loan", "2024.book - Library"})]
)
def test_a_program_that_waits_on_a_modal_form_means_that_form(dialog, windows, allowed, files, launch):
    launch(ROOT / "fixtures/apps/modal_form_gtk.py", dialog, title="^New loan$")
    forms = allowed("fill_form", "Key sales.csv into Library")
    assert {form["window"]["enum"][0] for form in forms} == windows
