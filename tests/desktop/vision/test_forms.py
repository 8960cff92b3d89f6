"""`fill_form` on a form that has no tree, checked by the rows that the form saved."""

import pytest

from fixtures.errors import fails

COLUMNS = ["Customer", "Product name", "Quantity", "Reference"]
# What OCR confuses or cannot see, and what does not fit in its field.
AWKWARD = [
    "O0 Il1|",
    "0O lI|1",
    "l",
    "",
    " two  spaces ",
    "Café Müller 北京",
    "a value that is far too long to show in its field all at once, by a wide margin",
    ".",
    '=1+1; "quoted" $HOME `x` \\',
    "Error: not saved",
]
full = pytest.mark.full


def rows_of(count):
    return [[f"Customer {n}", AWKWARD[n % len(AWKWARD)], str(n * 7), f"R-{n:04}"] for n in range(count)]


def saved(ui):
    return [list(row.values()) for row in ui.said("saved")]


@pytest.mark.parametrize(
    ("count", "looks"),
    [
        (10, ""),
        pytest.param(50, "--scale 1", marks=full),
        pytest.param(50, "--scale 2", marks=full),
        pytest.param(20, "--scale 1.5 --theme clam", marks=full),
        pytest.param(10, "--above --dialog", marks=full),
    ],
)
@pytest.mark.timeout(1800)
def test_rows_arrive_exactly(tk, workspace, count, looks):
    ui, rows = tk(*looks.split()), rows_of(count)
    done = ui.fill(workspace / "rows.csv", [COLUMNS, *rows])
    assert saved(ui) == rows
    assert (done["saved"], done["found_by"]) == (count, "ocr")
    assert ui.fill(workspace / "rows.csv", [COLUMNS, *rows])["skipped"] == count


def test_a_refused_row_is_reported_in_the_programs_words(tk, workspace):
    ui, rows = tk("--fields", "customer", "--refuse", "Nobody"), [["Customer"], ["Nobody"], ["Acme"]]
    with fails("NEEDS_FOREGROUND"):
        ui.fill(workspace / "rows.csv", rows, foreground=False)
    done = ui.fill(workspace / "rows.csv", rows, on_error="skip")
    assert saved(ui) == [["Acme"]]
    assert "That customer is not known" in done["rows"][0]["detail"]


@full
@pytest.mark.parametrize("scale", [1, 2])
def test_every_kind_of_field_is_filled_under_chinese_labels(tk, workspace, scale):
    ui = tk("--chinese", "--scale", scale, "--fields", "customer,urgent,shipping,country,count,pin,notes")
    rows = [
        ["北京公司", "yes", "Express", "China", "3", "4711", "一\n二"],
        ["Acme", "no", "Standard", "Peru", "0", "12", ""],
        ["上海", "yes", "Pickup", "Austria", "120", "", "x"],
    ]
    ui.fill(
        workspace / "rows.csv",
        [["客户", "加急", "运输", "国家", "箱数", "密码", "备注"], *rows],
        submit="保存",
    )
    assert saved(ui) == rows
