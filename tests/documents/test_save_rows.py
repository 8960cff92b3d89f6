"""`save_rows`, judged by what python-docx and openpyxl read of its files."""

import docx
import openpyxl
import pytest

from fixtures.errors import fails

SALES = "region,item,code,price\nNorth,*Tea*,007,4\n../South,=Rice,008,3\nNorth,Salt,009,2.5\n"


@pytest.fixture
def save(box, workspace):
    (workspace / "sales.csv").write_text(SALES)
    return lambda sql, output: box.invoke(
        "save_rows", {"sql": sql, "tables": {"t": "sales.csv"}, "output": output}
    )


@pytest.mark.parametrize(
    ("sql", "lines"),
    [
        ("SELECT item FROM t", ["*Tea*", "=Rice", "Salt"]),
        ("SELECT code, price FROM t LIMIT 2", ["code, price", "007, 4", "008, 3"]),
        ("SELECT COUNT(*) AS items, MAX(price) AS top FROM t", ["items: 3", "top: 4"]),
    ],
)
def test_narrow_rows_become_the_same_lines_in_a_document_and_in_a_text(save, workspace, sql, lines):
    save(sql, "a.docx")
    save(sql, "a.txt")
    assert [it.text for it in docx.Document(workspace / "a.docx").paragraphs] == lines
    assert (workspace / "a.txt").read_text().splitlines() == lines


def test_wide_rows_become_a_table(save, workspace):
    save("SELECT * FROM t", "a.docx")
    [table] = docx.Document(workspace / "a.docx").tables
    assert [cell.text for cell in table.rows[1].cells] == ["North", "*Tea*", "007", "4"]


def test_each_value_gets_a_file_inside_the_folder_and_one_undo_takes_them_back(save, box, workspace):
    written = save("SELECT * FROM t", "by/{{ region }}.xlsx")["written"]
    assert sorted(workspace.glob("by/*")) == sorted(workspace / it for it in written)
    north, south = (openpyxl.load_workbook(workspace / it).active for it in written)
    assert list(north.values)[1:] == [("North", "*Tea*", "007", 4), ("North", "Salt", "009", 2.5)]
    assert (south["B2"].value, south["B2"].data_type) == ("=Rice", "s")
    box.invoke("undo", {})
    assert [path.name for path in workspace.iterdir()] == ["sales.csv"]


@pytest.mark.parametrize(
    ("sql", "output", "code"),
    [
        ("SELECT SUM(price) FROM t WHERE price > 9", "a.txt", "NOT_FOUND"),
        ("SELECT * FROM t", "{{ town }}.txt", "INVALID_ARGS"),
        ("SELECT * FROM t", "a.odt", "UNSUPPORTED"),
        ("SELECT 'new' AS name UNION ALL SELECT 'sales'", "{{ name }}.csv", "CONFLICT"),
    ],
)
def test_a_refusal_writes_nothing(save, workspace, sql, output, code):
    with fails(code):
        save(sql, output)
    assert {path.name: path.read_text() for path in workspace.iterdir()} == {"sales.csv": SALES}


@pytest.mark.parametrize("suffix", ["csv", "txt", "docx"])
def test_a_failure_midway_leaves_nothing_and_the_call_can_be_made_again(save, box, workspace, suffix):
    (workspace / "Salt").write_text("a file where a folder is needed")
    with fails("INVALID_ARGS"):
        save("SELECT * FROM t", "{{ item }}/a." + suffix)
    assert {path.name for path in workspace.iterdir()} == {"Salt", "sales.csv"}
    (workspace / "Salt").unlink()
    assert len(save("SELECT * FROM t", "{{ item }}/a." + suffix)["written"]) == 3
    box.invoke("undo", {})
    assert [path.name for path in workspace.iterdir()] == ["sales.csv"]


def test_a_password_is_not_shown_and_a_secret_file_is_not_read(box, workspace):
    (workspace / "logins.csv").write_text("user,password\nann,hunter2\n")
    args = {"sql": "SELECT password AS p FROM t", "tables": {"t": "logins.csv"}, "output": "p.txt"}
    assert "hunter2" not in str(box.invoke("save_rows", args))
    (workspace / ".env").write_text("a,b\n1,2\n")
    with fails("DENIED"):
        box.invoke("save_rows", {"sql": "SELECT * FROM t", "tables": {"t": ".env"}, "output": "e.txt"})
