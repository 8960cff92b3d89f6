"""What a small model's decoder is allowed to say."""

import pytest

from deskhand.agent.small_model.actions import narrowed_specs
from deskhand.agent.small_model.mentions import Mentions
from deskhand.agent.small_model.scene import MAX_FILES, SceneReader
from deskhand.bootstrap import open_gate
from deskhand.gate.run import Run
from fixtures.desktop import ROOT


@pytest.fixture
def allowed(workspace):
    """The forms that a tool's arguments may take, on a task's first step."""

    def forms(tool, task, error=""):
        with open_gate(workspace) as gate, Run(gate, "run") as run:
            specs = narrowed_specs(gate.tools[tool], SceneReader().read(run, task), error)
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
        ("合计订单.csv", {"订单.csv"}),
        ("Total sails.csv", {"sails.csv"}),
        ("Total ../elsewhere/sales.csv", {"../elsewhere/sales.csv"}),
    ],
)
def test_a_table_is_the_one_named_even_if_missing_or_else_any_there_is(allowed, files, task, tables):
    assert set(allowed("read_table", task)[0]["path"]["enum"]) == tables


@pytest.mark.parametrize(
    ("task", "pointed"),
    [
        ("Get rid of the invoice from 2022", {"bills/invoice-2022.txt"}),
        ("2022年的那张不要了", {"bills/invoice-2022.txt"}),
        ("Räume bills auf", {"bills/invoice-2022.txt", "bills/invoice-2023.txt"}),
        ("把PDF都移走", {"draft.pdf", "draft-2.pdf"}),
        ("Rename draft.pdf to final.pdf", {"draft.pdf"}),
        ("删除学生名单", {"学生名单.csv"}),
        ("Sort the students by score", set()),
    ],
)
def test_a_task_points_to_files_by_their_own_names_in_any_language(task, pointed):
    files = ["bills/invoice-2022.txt", "bills/invoice-2023.txt", "draft.pdf", "draft-2.pdf", "学生名单.csv"]
    assert set(filter(Mentions(task, files, "work").points_to, files)) == pointed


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
    assert list(buttons("把订单.csv录入Sales窗口")) == ["Sales"]
    assert len(buttons("What is in sales.csv?")) == 2


@pytest.mark.parametrize(
    ("dialog", "windows"), [("form", {"New loan"}), ("message", {"New loan", "2024.book - Library"})]
)
def test_a_program_that_waits_on_a_modal_form_means_that_form(dialog, windows, allowed, files, launch):
    launch(ROOT / "fixtures/apps/modal_form_gtk.py", dialog, title="^New loan$")
    forms = allowed("fill_form", "Key sales.csv into Library")
    assert {form["window"]["enum"][0] for form in forms} == windows
