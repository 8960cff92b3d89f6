import random

import openpyxl
import pytest

from deskhand.tables.workbooks import open_sheets
from deskhand.tables.workbooks.speller import CellSpeller
from fixtures.libreoffice import convert

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'
SHOWN = [
    (23.7881, "#,##0.00", "23.79"),
    (1234567.5, "#,##0", "1234568"),
    (2.5, "0.00", "2.50"),
    (2.675, "0.00", "2.68"),
    (1.005, "0.00", "1.01"),
    (-2.5, "0", "-3"),
    (-0.001, "0.00", "0.00"),
    (123456789012345, "0.00", "123456789012345.00"),
    (1.5, "0.0##", "1.5"),
    (1.23456, "0.0##", "1.235"),
    (0.5, "#.00", "0.50"),
    (0.0756, "0%", "8%"),
    (-0.0756, "0.0%", "-7.6%"),
    (0.125, "0.00\\ %", "12.50%"),
    (12, '0"%"', "12%"),
    (1234.5, ACCOUNTING, "1234.50"),
    (-1234.5, ACCOUNTING, "-1234.50"),
    (0, ACCOUNTING, "0.00"),
    (-9, "0.00;[Red]0.00", "-9.00"),
    (-9, "#,##0.00\\ [$€-407];[Red]\\-#,##0.00\\ [$€-407]", "-9.00"),
    (-9, '"€"\\ #,##0.00;"€"\\ \\-#,##0.00', "-9.00"),
    (-9, '#,##0.00\\ "zł";\\-#,##0.00\\ "zł"', "-9.00"),
    (-9, '"¥"#,##0;"▲"#,##0', "-9"),
    (-9, "0.00;0.00\\-", "-9.00"),
    (-9, "\\$0.00;\\(\\$0.00\\)", "-9.00"),
    (9, '"CHF "0.00', "9.00"),
    (9, '0.00"元"', "9.00"),
    (9, "\\+0;\\-0", "+9"),
    (1234567, "#\\ ###\\ ##0", "1234567"),
    (12345678, "[>=10000000]##\\,##\\,##\\,##0;[>=100000]##\\,##\\,##0;##,##0", "12345678"),
    (5.25, '0.0" kg"', "5.3 kg"),
    (-5.25, '0.0" kg"', "-5.3 kg"),
    (1234567, '#,##0,"K"', "1235K"),
    (1234567, '0.0,,"M"', "1.2M"),
    (7, "000", "007"),
    (7.5, "000.00", "007.50"),
    (42, '"INV-"0000', "INV-0042"),
    (123456789, "000\\-00\\-0000", "123-45-6789"),
    (1234567890, '000"."000"."000"-"00', "012.345.678-90"),
    (5551234, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "555-1234"),
    (2125551234, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(212) 555-1234"),
    (1234.5, '"R"\\ #,##0.00', "1234.50"),
    (42, '"R"0000', "R0042"),
    (-0.05, '0.0%;"▼"0.0%', "-5.0%"),
    (12345, "0.00E+00", "1.23E+04"),
    (0.00099999, "0.00E+00", "1.00E-03"),
    (12345, "##0.0E+0", "12.3E+3"),
    (1.5, "# ?/?", "1 1/2"),
    (0.3, "# ?/8", "2/8"),
    (1, '"Yes";"Yes";"No"', "Yes"),
    (0, '"Yes";"Yes";"No"', "No"),
    (1e21, "General", "1000000000000000000000"),
    (45231.6, "dd.mm.yyyy", "2023-11-01"),
    (45231.6, "m/d/yy h:mm AM/PM", "2023-11-01T14:24:00"),
    (45231.6, "h:mm", "14:24:00"),
    (45231, "[$-409]mmm\\-yy;@", "2023-11-01"),
    (45231, "[Red]mmmm", "2023-11-01"),
    (1.5, "[h]:mm", "36:00:00"),
    (61.25 / 86400, "mm:ss.00", "00:01:01.25"),
    ("A7", '"No. "@', "No. A7"),
]


# Calc does not know these formats, or changes them as it saves.
NOT_IN_CALC = [
    (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
    (0, "0.00;-0.00;N/A", "N/A"),
    (1.5, "G/通用格式", "1.5"),
    (1200, '#,##0.\\-\\ "Kč"', "1200"),
]


@pytest.mark.parametrize(("value", "code", "shown"), [*SHOWN, *NOT_IN_CALC])
def test_a_value_is_as_shown_less_grouping_and_currency(value, code, shown):
    speller = CellSpeller()
    assert (speller.text(value, code) if isinstance(value, str) else speller.numbers(code)(value)) == shown


@pytest.mark.parametrize(
    ("value", "code", "stored", "amount"),
    [
        (23.7881, "#,##0.00", "23.7881", "23.7881"),
        (0.15, "0%", "0.15", "0.15"),
        (5, '0" kg"', "5", "5"),
        (7, "000", "7", "007"),
        (42, '"INV-"0000', "42", "INV-0042"),
        (45231.5, "dd.mm.yyyy", "2023-11-01T12:00:00", "2023-11-01T12:00:00"),
    ],
)
def test_raw_gives_what_is_stored_and_a_query_keeps_codes(value, code, stored, amount):
    assert CellSpeller(raw=True).numbers(code)(value) == stored
    assert CellSpeller(raw="amounts").numbers(code)(value) == amount


def test_no_format_makes_a_number_unreadable():
    chance = random.Random(1)
    marks = [*'0#?.,%/;@ -()E+dhs\\_*[]"', "General", '"kg"', "[<5]", "[Red]", "16"]
    for _ in range(3000):
        code = "".join(chance.choices(marks, k=chance.randint(1, 8)))
        for value in (0.0, -0.25, 45231.678, 1e300):
            assert CellSpeller().numbers(code)(value), code


def test_dates_count_from_the_workbooks_own_start():
    assert CellSpeller().numbers("d/m/yy", is_1904=True)(43769) == "2023-11-01"
    assert CellSpeller().numbers("d/m/yy")(1) == "1900-01-01"
    assert CellSpeller().numbers("d/m/yy")(1e9) == "1000000000"


@pytest.mark.full
@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods", "fods"])
def test_a_sheet_reads_the_same_in_each_format_that_calc_saves(tmp_path, suffix):
    sheet = (book := openpyxl.Workbook()).active
    for row, (value, code, _) in enumerate(SHOWN, 1):
        sheet.cell(row, 1, value).number_format = code
    sheet["C1"], sheet["D1"], sheet["E1"] = "=1/0", True, "two  spaces\nand a line"
    sheet.merge_cells("E1:F3")
    sheet.row_dimensions[2].hidden = sheet.column_dimensions["B"].hidden = True
    book.create_sheet("Secret").sheet_state = "hidden"
    book.save(tmp_path / "book.xlsx")
    with open_sheets(convert([tmp_path / "book.xlsx"], suffix)[0], "book") as sheets:
        grid = sheets[0].read()
        rows = [cells for _, cells in grid.rows]
    assert [cells[0] for cells in rows] == [shown for *_, shown in SHOWN]
    assert rows[0][2:5] == ["#DIV/0!", "TRUE", "two  spaces\nand a line"]
    assert (grid.merges, grid.hidden_rows, grid.hidden_columns) == ([(1, 3, 4, 5)], {2}, {1})
    assert [sheet.visible for sheet in sheets] == [True, False]
