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
