import pytest

from fixtures.errors import fails

COLUMNS = [{"header": "Item"}, {"header": "Count"}, {"header": "Price"}]


def test_a_row_takes_the_styles_and_formulas_of_the_row_above(sales):
    money = sales.book.add_format({"num_format": "0.00", "italic": True})
    sales.sheet.write("D1", "Sum")
    sales.sheet.write_formula("D2", "=B2*C2", money, 10)
    sales.sheet.write_formula("D3", "=B3*C3", money, 4.5)
    sales.sheet.write_blank("A40", None, money)
    sales.append([2, "=Screw", 1.5], columns=["count", "Item", "Price"])
    assert [cell.value for cell in sales.values()[4]] == ["=Screw", 2, 1.5, 3]
    item, *_, total = sales.formulas()[4]
    assert (item.data_type, total.value, total.number_format, total.font.i) == ("s", "=B4*C4", "0.00", True)


def test_the_filter_and_the_rules_grow_with_the_rows(sales):
    sales.sheet.autofilter("A1:C3")
    sales.sheet.data_validation("B2:B3", {"validate": "integer", "criteria": ">", "value": 0})
    sales.sheet.conditional_format("C2:C3", {"type": "data_bar"})
    sales.append(["Screw", 2, 1.5], ["Pin", 1, 1])
    sheet = sales.formulas()
    assert sheet.auto_filter.ref == "A1:C5"
    assert [str(each.sqref) for each in sheet.data_validations.dataValidation] == ["B2:B5"]
    assert [str(each.sqref) for each in sheet.conditional_formatting] == ["C2:C5"]


def test_a_table_grows_and_moves_its_totals_down(sales):
    count = {"header": "Count", "total_function": "sum", "total_value": 13}
    sales.sheet.add_table(
        "A1:C4", {"name": "Parts", "total_row": True, "columns": [COLUMNS[0], count, COLUMNS[2]]}
    )
    sales.book.add_worksheet("Summary").write_formula("A1", "=Sales!B4*2", None, 26)
    sales.append(["Screw", 2, 1.5])
    table = sales.formulas().tables["Parts"]
    assert (table.ref, table.autoFilter.ref) == ("A1:C5", "A1:C4")
    assert [cell.value for cell in sales.values()["B"]] == ["Count", 4, 9, 2, 15]
    assert sales.values("Summary")["A1"].value == 30


@pytest.mark.parametrize(
    ("area", "has_totals", "end"), [("A1:C3", False, 5), ("A1:C4", True, 5), ("", False, 3)]
)
def test_a_chart_grows_with_a_table_but_not_with_a_plain_range(sales, area, has_totals, end):
    if area:
        sales.sheet.add_table(area, {"columns": COLUMNS, "total_row": has_totals})
    chart = sales.book.add_chart({"type": "bar"})
    chart.add_series({"name": "=Sales!$B$1", "categories": "=Sales!$A$2:$A$3", "values": "=Sales!$B$2:$B$3"})
    chart.add_series({"values": "=Sales!$C$3:$C$3"})
    sales.sheet.insert_chart("F2", chart)
    sales.append(["Screw", 2, 1.5], ["Pin", 1, 1])
    whole, part = sales.formulas()._charts[0].series
    assert (whole.cat.strRef.f, whole.val.numRef.f) == (f"Sales!$A$2:$A${end}", f"Sales!$B$2:$B${end}")
    assert (whole.tx.strRef.f, part.val.numRef.f) == ("Sales!$B$1", "Sales!$C$3:$C$3")


def test_a_table_does_not_grow_over_other_cells(sales):
    sales.sheet.add_table("A1:C3", {"columns": COLUMNS})
    sales.sheet.write("A4", "Signed: Ann")
    with fails("CONFLICT", "A4"):
        sales.append(["Screw", 2, 1.5])


def test_rows_go_to_the_sheet_that_has_their_columns(sales):
    people = sales.book.add_worksheet("People")
    people.write("B1", "Our staff")
    people.write_row("B3", ["Name", "Town"])
    assert sales.append(["Ulm", "Ann"], columns=["Town", "Name"])["sheet"] == "People"
    assert [cell.value for cell in sales.values("People")[4]] == [None, "Ann", "Ulm"]
    with fails("INVALID_ARGS", "Item, Count, Price"):
        sales.append([1], columns=["Weight"])


def test_a_value_for_a_column_beside_the_table_is_refused(sales):
    sales.sheet.add_table("A1:C3", {"columns": COLUMNS})
    sales.sheet.write("D1", "Note")
    with fails("INVALID_ARGS", "column D is not in the table"):
        sales.append(["Screw", "new"], columns=["Item", "Note"])


def test_an_empty_sheet_keeps_its_rules_when_it_gets_a_table(sales):
    sales.book.add_worksheet("New").data_validation("B2:B9", {"validate": "list", "source": ["a", "b"]})
    sales.append(["10115", "a"], columns=["Zip", "Kind"], sheet="New")
    sheet = sales.formulas("New")
    assert list(sheet.values) == [("Zip", "Kind"), ("10115", "a")]
    assert (sheet["A1"].font.b, sheet["A2"].font.b, sheet.data_validations.count) == (True, False, 1)


def test_rows_go_above_a_sum_which_moves_down_with_all_that_follows_it(sales):
    bold = sales.book.add_format({"bold": True})
    sales.sheet.merge_range("A5:B5", "Total", bold)
    sales.sheet.write_formula("C5", "=SUM(C2:C3)", bold, 3)
    sales.sheet.write_row("A6", ["VAT", 0.2])
    sales.sheet.write_formula("C6", "=C5*B6", None, 0.6)
    sales.sheet.write("A7", "Thank you")
    sales.sheet.set_row(4, 30)
    sales.sheet.print_area("A1:F7")
    sales.sheet.conditional_format("C5", {"type": "formula", "criteria": "=C5>9", "format": bold})
    sales.book.add_worksheet("Summary").write_formula("A1", "=Sales!$C$5*2", None, 6)
    sales.append(["Screw", 2, 1.5], ["Pin", 1, 5.5])
    assert list(sales.values().values)[3:] == [
        ("Screw", 2, 1.5),
        ("Pin", 1, 5.5),
        (None, None, None),
        ("Total", None, 10),
        ("VAT", 0.2, 2),
        ("Thank you", None, None),
    ]
    sheet = sales.formulas()
    assert (sheet["C7"].value, sheet["C7"].font.b, sheet["C5"].font.b) == ("=SUM(C2:C5)", True, False)
    assert (str(sheet.merged_cells), sheet.print_area) == ("A7:B7", "'Sales'!$A$1:$F$9")
    assert (sheet.row_dimensions[5].height, sheet.row_dimensions[7].height) == (None, 30)
    assert [(str(it.sqref), it.rules[0].formula) for it in sheet.conditional_formatting] == [("C7", ["C7>9"])]
    assert sales.values("Summary")["A1"].value == 20


def test_spare_rows_that_a_sum_counts_are_filled_before_it_moves(sales):
    sales.sheet.write_formula("B5", "=SUM(B2:B4)", None, 13)
    sales.sheet.write("E5", "beside")
    sales.append(["Screw", 2, 1.5])
    assert [cell.value for cell in sales.values()["B"]] == ["Count", 4, 9, 2, 15]
    sales.append(["Pin", 1, 1])
    assert [cell.value for cell in sales.values()["B"]] == ["Count", 4, 9, 2, 1, 16]
    assert sales.values()["E5"].value == "beside"


def test_a_subtotal_stays_and_a_note_says_so(sales):
    for row, cells in enumerate([["Subtotal"], ["Pin", 1, 1], ["Rod", 2, 1], ["Subtotal"]], 3):
        sales.sheet.write_row(row, 0, cells)
    sales.sheet.write_formula("B4", "=SUM(B2:B3)", None, 13)
    sales.sheet.write_formula("B7", "=SUM(B5:B6)", None, 3)
    assert "row 7 looks like a total" in sales.append(["Screw", 2, 1.5])["notes"][0]
    assert [cell.value for cell in sales.formulas()["B"]][-2:] == ["=SUM(B5:B6)", 2]


def test_a_running_sum_is_no_total(sales):
    sales.sheet.write("D1", "So far")
    sales.sheet.write_formula("D2", "=SUM(B$2:B2)", None, 4)
    sales.sheet.write_formula("D3", "=SUM(B$2:B3)", None, 13)
    assert "notes" not in sales.append(["Screw", 2, 1.5])
    assert sales.values()["D4"].value == 15


def test_a_range_elsewhere_that_misses_the_new_rows_is_named(sales):
    sales.book.add_worksheet("Summary").write_formula("A1", "=SUM(Sales!B2:B3)", None, 13)
    assert "Summary!A1 ends at row 3" in sales.append(["Screw", 2, 1.5])["notes"][0]


def test_a_column_that_numbers_the_rows_is_no_total(sales):
    sheet = sales.book.add_worksheet("People")
    for row, cells in enumerate([["No", "Name"], [1, "Ann"], [None, "Bob"]]):
        sheet.write_row(row, 0, cells)
    sheet.write_formula("A3", "=MAX(A$2:A2)+1", None, 2)
    sales.append(["Eve"], columns=["Name"])
    assert list(sales.values("People").values)[2:] == [(2, "Bob"), (3, "Eve")]
