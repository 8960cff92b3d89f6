"""What is called saved is in the program's list and in its file, and no record is overwritten."""

import json

import pytest

from fixtures.desktop import ROOT
from fixtures.errors import fails

APP = ROOT / "fixtures/apps/address_book_gtk.py"
OLD = [["Old & Co", "Bath", "1.00"], ["Older", "York", "2.00"]]
ROWS = [["Acme", "Leeds", "12.50"], ["North", "Hull", "3"], ["North", "Hull", "3"], ["South", "Ryde", "7"]]
JOB = {"window": "Address book", "data": "rows.csv", "submit": "Apply"}
SAVING = JOB | {"finish": ["File > Save"]}
slow = pytest.mark.full


@pytest.fixture
def book(box, launch, table, tmp_path):
    """Starts the program, in place of the one that is running. Returns what reads its file."""
    table(*ROWS, columns=["Name", "Town", "Amount"])
    running = []

    def start(*options, name="a.book"):
        path = tmp_path / name
        if not path.exists():
            path.write_text(json.dumps(OLD))
        if running:
            running.pop().end()
        running.append(launch(str(APP), path, *options, title=f"^{path.name} - Address book"))
        box.invoke("ui_wait", {"window": path.name, "target": "button:Apply"})
        return lambda: json.loads(path.read_text())

    return start


def test_rows_are_unsaved_until_finish_saves_the_document(box, book):
    records = book()
    data = box.invoke("fill_form", JOB)
    assert (data["saved"], data["checked"], data["unsaved"], records()) == (4, "list", 4, OLD)
    assert "still unsaved" in data["notes"][-1]

    data = box.invoke("fill_form", SAVING)
    assert (data["skipped"], data["checked"], "unsaved" in data) == (4, "list", False)
    assert records() == OLD + ROWS


def test_rows_lost_with_an_unsaved_document_are_entered_again(box, book):
    book()
    box.invoke("fill_form", JOB)
    records = book()
    assert box.invoke("fill_form", SAVING)["saved"] == 4
    assert records() == OLD + ROWS


@slow
def test_rows_that_the_user_saved_by_hand_stay_saved(box, book):
    book()
    box.invoke("fill_form", JOB)
    box.invoke("ui_menu", {"window": "Address book", "path": "File > Save"})
    book()
    data = box.invoke("fill_form", JOB)
    assert (data["skipped"], "unsaved" in data) == (4, False)


@slow
def test_another_document_is_a_new_job_unless_it_is_a_copy(box, book, tmp_path):
    first = book()
    box.invoke("fill_form", SAVING)
    second = book(name="b.book")
    box.invoke("fill_form", SAVING)
    assert first() == second() == OLD + ROWS

    (tmp_path / "copy.book").write_text(json.dumps(first()))
    book(name="copy.book")
    with fails("CONFLICT", "row 1 (Acme)"):
        box.invoke("fill_form", SAVING)


@slow
def test_a_saved_row_that_has_left_the_list_is_not_called_saved_before(box, book, tmp_path):
    book()
    box.invoke("fill_form", SAVING)
    (tmp_path / "a.book").write_text(json.dumps(OLD + ROWS[:3]))
    records = book()
    with fails("NOT_VERIFIED", "row 4 (South) was saved earlier, but no longer"):
        box.invoke("fill_form", SAVING)
    box.invoke("fill_form", SAVING | {"unknown": "retry"})
    assert records() == OLD + ROWS


@pytest.mark.parametrize(
    ("fault", "saying", "saved"),
    [
        ("--zero Acme", "row 1 (Acme): the program's list shows '0.00' for Amount", 0),
        pytest.param("--zero South", "row 4 (South): the program's list shows '0.00'", 3, marks=slow),
        pytest.param("--drop Acme", "row 1 (Acme): it seemed saved, but is not in", 3, marks=slow),
        pytest.param("--drop South", "row 4 (South): it seemed saved, but is not in", 3, marks=slow),
    ],
)
def test_the_list_outweighs_a_message_of_success(box, book, fault, saying, saved):
    book(*fault.split())
    with fails("NOT_VERIFIED", saying) as caught:
        box.invoke("fill_form", JOB)
    assert caught.value.details["saved"] == saved


def test_a_record_that_the_form_is_showing_is_never_overwritten(box, book):
    records = book("--browse")
    with fails("CONFLICT", "'Old & Co'"):
        box.invoke("fill_form", SAVING)
    box.invoke("fill_form", SAVING | {"before": ["New"], "limit": 1})
    assert "New was pressed between rows" in box.invoke("fill_form", SAVING)["notes"][0]
    assert records() == OLD + ROWS


@slow
def test_a_file_of_the_same_name_in_another_folder_is_another_document(box, book, tmp_path):
    (tmp_path / "next year").mkdir()
    for name in ("a.book", "next year/a.book"):
        records = book(name=name)
        box.invoke("fill_form", SAVING)
        assert records() == OLD + ROWS


@slow
def test_a_flow_is_held_to_the_list_and_the_document_too(box, book, workspace):
    steps = [
        {
            "ui_set_value": {
                "window": "Address book",
                "target": f"textbox:{name}",
                "value": f"{{{{ {name} }}}}",
            }
        }
        for name in ("Name", "Town", "Amount")
    ]
    apply = {"ui_click": {"window": "Address book", "target": "button:Apply"}, "expect": {"text": "Stored"}}
    (workspace / "flow.yaml").write_text(json.dumps({"steps": [*steps, apply]}))
    job = {"flow": "flow.yaml", "data": "rows.csv"}

    book("--browse")
    with fails("CONFLICT", "'Old & Co'"):
        box.invoke("run_flow", job)
    book("--drop", "South")
    with fails("NOT_VERIFIED", "row 4 (South): it seemed saved"):
        box.invoke("run_flow", job)
    book()
    data = box.invoke("run_flow", job | {"unknown": "retry"})
    assert (data["saved"], data["checked"], data["unsaved"]) == (4, "list", 4)


def test_submit_is_never_pressed_as_a_step_before_a_row(box, form, table):
    app = form()
    table("Acme", "North")
    box.invoke("fill_form", app.args(before=["Save"]))
    assert app.customers == ["Acme", "North"]
