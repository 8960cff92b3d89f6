"""Only records reach a form, unless the caller asks for more."""

import openpyxl

from fixtures.errors import fails


def test_a_reports_units_totals_errors_and_filtered_rows_stay_out_of_the_form(box, form, workspace):
    book = openpyxl.Workbook()
    for row in (
        ["Orders in May"],
        ["Customer", "Product name"],
        [None, "(pcs)"],
        ["Total Care Ltd", 4],
        ["Hidden", 1],
        ["Subtotal", 4],
        ["West", "#N/A"],
        ["North", 9],
        ["Total", 13],
    ):
        book.active.append(row)
    book.active.row_dimensions[5].hidden = True
    book.save(workspace / "rows.xlsx")
    app = form()
    for limit in (None, 6):
        with fails("INVALID_ARGS", 'non_records="skip"'):
            box.invoke("fill_form", app.args(data="rows.xlsx", limit=limit))
    assert app.rows == []
    job = app.args(data="rows.xlsx", non_records="skip")
    assert [box.invoke("fill_form", job)["saved"] for _ in range(2)] == [2, 0]
    assert app.customers == ["Total Care Ltd", "North"]
