"""compare_tables, across formats and spellings."""

from datetime import date

import openpyxl
import pytest

from fixtures.errors import fails


@pytest.fixture
def compare(box, workspace):
    def run(left, right, key="id", **options):
        (workspace / "a.csv").write_text(left, encoding="utf-8")
        (workspace / "b.csv").write_text(right, encoding="utf-8")
        return box.invoke("compare_tables", {"left": "a.csv", "right": "b.csv", "key": key, **options})

    return run


def test_a_csv_file_and_a_workbook_differ_only_where_their_values_do(box, workspace):
    (workspace / "a.csv").write_text(
        "ID;Price;Day;Memo\n1;9,00;31.01.2024;x\n2;1.234,50 €;01.02.2024;y\n007;5;01.02.2024;z\n"
        "4;2;02.02.2024;w\n",
        encoding="utf-8",
    )
    book = openpyxl.Workbook()
    first = date(2024, 2, 1)
    for row in (
        ["day", "id", "price"],
        [date(2024, 1, 31), 1, 9],
        [first, 2, 1234.5],
        [first, 7, 5],
        [first, 4, 2],
    ):
        book.active.append(row)
    book.save(workspace / "b.xlsx")
    data = box.invoke("compare_tables", {"left": "a.csv", "right": "b.xlsx", "key": "id", "output": "c.csv"})
    assert data["same"] == 2
    assert [row["ID"] for row in data["missing"]] == ["007"]
    assert data["extra"] == [{"day": "2024-02-01", "id": "7", "price": "5"}]
    assert data["different"] == [
        {"key": {"ID": "4"}, "columns": {"Day": {"left": "02.02.2024", "right": "2024-02-01"}}}
    ]
    assert "Memo" in data["notes"][0]
    report = box.invoke("read_table", {"path": "c.csv"})["rows"]
    assert [row[:3] for row in report] == [
        ["missing", "007", ""],
        ["extra", "7", ""],
        ["different", "4", "Day"],
    ]


@pytest.mark.parametrize(
    ("left", "right", "is_same"),
    [
        ("15%", "0.15", True),
        ("0.30000000000000004", "0.3", True),
        ("Jan 5, 2024", "2024-01-05T00:00:00", True),
        ("TRUE", "true", True),
        ("1.234", "1.234", True),
        ("1.234", "5.678", False),
        ("$5", "€5", False),
        ("", "0", False),
        ("ann", "Ann", False),
        ("12345678901234567890", "12345678901234567891", False),
    ],
)
def test_cells_are_equal_by_their_meaning(compare, left, right, is_same):
    data = compare(f"id\tx\na\t{left}\n", f"id\tx\na\t{right}\n")
    assert (data["same"], len(data["different"])) == (is_same, not is_same)


def test_the_same_text_can_mean_two_dates(compare):
    data = compare("id,x\na,01/02/2024\nb,31/01/2024\n", "id,x\na,01/02/2024\nb,01/31/2024\n")
    assert [row["key"] for row in data["different"]] == [{"id": "a"}]


def test_an_ambiguous_cell_that_decides_the_outcome_is_refused(compare):
    tables = "id,x\na,01/02/2024\n", "id,x\na,2024-02-01\n"
    with fails("INVALID_ARGS", "day_first"):
        compare(*tables)
    assert compare(*tables, day_first=True)["same"] == 1


def test_duplicate_keys_are_named_and_their_order_does_not_count(compare):
    tables = "id,line,x\na,1,5\na,2,6\na,3,7\n", "id,line,x\na,2,6\na,1,5\n"
    data = compare(*tables)
    assert (data["same"], data["missing"]) == (2, [{"id": "a", "line": "3", "x": "7"}])
    assert data["duplicates"] == [{"key": {"id": "a"}, "left": 3, "right": 2}]
    for key in (["id", "line"], "id, line"):
        assert "duplicates" not in compare(*tables, key)


def test_a_wrong_key_names_the_real_columns(compare):
    with fails("INVALID_ARGS", "number, x"):
        compare("id,x\na,1\n", "number,x\na,1\n")


def test_many_differences_are_cut_but_counted(compare):
    data = compare("id,x\n" + "".join(f"k{number},a\n" for number in range(500)), "id,x\nk0,a\n")
    assert (len(data["missing"]), data["total_missing"], data["truncated"]) == (200, 499, True)
