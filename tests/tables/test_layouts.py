"""Each layout is read from a CSV file and from a workbook, which must give the same table."""

import csv

import openpyxl
import pytest

from deskhand.tables.reader import open_table

ORDERS = "Name|Qty\nAcme|4\nNorth|9"
CONTACTS = "Name|City|Phone\nAnn|Leeds|x12\nBob|Hull|x14"


def cells(text):
    return [line.split("|") for line in text.split("\n")]


@pytest.fixture(params=["t.csv", "t.xlsx"])
def read(request, tmp_path):
    def read(text, **args):
        path, rows = tmp_path / request.param, cells(text)
        if path.suffix == ".csv":
            width = max(map(len, rows))
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(row + [""] * (width - len(row)) for row in rows)
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append([cell or None for cell in row])
            book.save(path)
        with open_table(path, path.name, **args) as table:
            found = table.read()
        return [found.columns, *found.rows], "\n".join(found.notes)

    return read


@pytest.mark.parametrize(
    ("above", "table"),
    [
        ("Report date:|2024-03-01\n\n", ORDERS),
        ("Report date:|2024-03-01\nCurrency:|EUR\n", ORDERS),
        ("Orders|2024-03-01\n\n", ORDERS),
        ("Orders|Printed 3 May\n\n", ORDERS),
        ("Acme Ltd\nOrders\nAccount|Main\nOpening|100.00\n\n", CONTACTS),
        ("Contacts||2024-03-01\n", CONTACTS),
        ("Sales report|Q1\n", "Name|City|Qty\nAcme|Leeds|4"),
        ("Acme Ltd||Page 1\n", "Wer|Wo|Wieviel\nAcme|4|1\nWest|5|2"),
        ("Account|12345\nCurrency|EUR\n", "Date|Text|Amount\n2024-01-01|Tea|-2.00"),
        ("Orders|March 2024\n", ORDERS),
        ("Staff list\n\n", "Name\nAnn\nBob"),
        ("订单明细\n单位：元|日期：2024年3月\n", "客户|数量\n星河|3\n明远|12"),
    ],
)
def test_the_header_is_found_under_titles_and_remarks(read, above, table):
    found, notes = read(above + table)
    assert found == cells(table)
    assert "left out above the header" in notes


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Customer|Billing||Shipping|\n|Street|City|Street|City", "Customer|Billing Street|Billing City"),
        ("|Billing||Shipping|\nCustomer|Street|City|Street|City", "Customer|Billing Street|Billing City"),
        ("Customer|Billing|Billing|Shipping|Shipping\n|Street|City|Street|City", "Customer|Billing Street"),
    ],
)
def test_a_header_of_two_rows_is_joined_without_merged_cells(read, header, names):
    (columns, *rows), _ = read(f"{header}\nAcme|1 High St|Leeds|2 Low St|Hull")
    assert "|".join(columns).startswith(names)
    assert (columns[-1], len(rows)) == ("Shipping City", 1)


@pytest.mark.parametrize(
    "below",
    [
        "\n\nSource: the sales ledger",
        "\nNote: prices exclude VAT\nand shipping",
        "\n\nAll figures are provisional until audited.",
        "\n\n* estimated\nPage 1 of 1",
        "\n注：以上数据未经审计",
        "\n\nAlle Angaben ohne Gewähr",
        "\n(2 rows affected)",
        "\n```",
    ],
)
@pytest.mark.parametrize("table", [ORDERS, CONTACTS])
def test_notes_below_the_table_are_left_out_and_quoted(read, table, below):
    found, notes = read(table + below)
    assert found == cells(table)
    assert below.split("\n")[-1] in notes


@pytest.mark.parametrize(
    "table",
    [
        f"{ORDERS}\nSouth|",
        f"{ORDERS}\n\nSouth|",
        f"{ORDERS}\n\nSouth|n/a\nWest|3",
        f"{ORDERS}\nThe Old Mill Trading Company|",
        f"{CONTACTS}\n\nCy|York|x15\nDi|Bath|x16",
        f"{CONTACTS}\n\nCy||x15\nDi|Bath|x16",
        "Name|Qty\n\nAcme|4\n\nNorth|many\n\nWest|3",
        "Name|Qty\nNorth|\nAcme|4\n\nSouth|\nWest|3",
        "Name|Note|Qty\nAcme||4\n* Star Ltd||5\nWest||3",
        "Name|Name|Qty\nAnn|Lee|4\nBob|Day|5",
        "Time: start|Qty\n08:00|4\n09:00|5",
        "Region|1|2|3\nNorth|14|9|12\nSouth|3|8|5",
        "Region|2023|2024\nNorth|14.50|9.25\nSouth|3.00|8.10",
        "Name|Size\nAnn|38\nBob|40\n\nCy|XL\nDi|42",
        "Name|Room\nAnn|A1\nBob|B2\n\nCy|C3\nDi|4",
        "Name|Qty\n\nAnn|many\nBob|4\nCy|5",
        "Name:|Age\nAnn|unknown\nBob|12\nCy|45",
        "Key|Value\nColour|red\nSize|L\n\nShape|round\nWeight|5",
        "Size|10|20\nA|1|2\nB|3|4",
        "Question|Answer\nQ: why?|Because\nQ: when?|Now",
    ],
)
def test_records_that_look_odd_stay_records(read, table):
    assert read(table)[0] == cells(table.replace("\n\n", "\n"))


def test_a_header_that_each_page_repeats_is_left_out_with_the_pages_title(read):
    found, notes = read(f"Orders\n{ORDERS}\nPage 1 of 2\n\nOrders\nName|Qty\nWest|3")
    assert found == cells(f"{ORDERS}\nWest|3")
    assert "1 rows that repeat the header" in notes


@pytest.mark.parametrize(
    ("first", "between", "second"),
    [
        (ORDERS, "\n\n", "Region|Sales\nEast|12\nWest|30"),
        (ORDERS, "\n\nOur contacts\n", CONTACTS),
        (ORDERS, "\n\n\nOur contacts\n\n", "Who|Where\nAnn|Leeds"),
        (CONTACTS, "\n\n", "Item|Count\nBolt|4"),
        ("Day|Item|Price\n2024-01-02|Tea|2.00", "\n\n", ORDERS),
        ("Who|Where\nAnn|Leeds\nBob|Hull", "\n\n", "Item|Colour|Size\nBolt|red|big\nNut|red|small"),
    ],
)
def test_of_stacked_tables_the_first_is_read_and_the_note_leads_to_the_next(read, first, between, second):
    row = (first + between).count("\n") + 1
    found, notes = read(first + between + second)
    assert found == cells(first)
    assert f"header={row}" in notes
    assert read(first + between + second, header=row)[0] == cells(second)


def test_of_tables_side_by_side_the_first_is_read_and_a_range_gives_another(read):
    sheet = "Name|Qty||Region|Rate\nAcme|4||East|7\nNorth|9"
    found, notes = read(sheet)
    assert found == cells(ORDERS)
    assert 'D:E"' in notes
    assert read(sheet, sheet="D:E")[0] == cells("Region|Rate\nEast|7")
    assert read(sheet, sheet="A:E")[0] == cells("Name|Qty|Region|Rate\nAcme|4|East|7\nNorth|9||")


def test_an_empty_column_alone_does_not_split_a_table(read):
    found, notes = read("Name|Qty||City|Zip\nAcme|4||Leeds|LS1")
    assert found == cells("Name|Qty|City|Zip\nAcme|4|Leeds|LS1")
    assert 'A:B"' in notes


def test_a_range_with_rows_is_taken_as_it_is(read):
    found, _ = read(f"x\n{ORDERS}\n\nSource: us|\nmore|1", sheet="A2:B6")
    assert found == cells(f"{ORDERS}\nSource: us|")


@pytest.mark.parametrize(
    "table",
    [
        "Acme|4\nNorth|9\nWest|3",
        "Ann|1985|Leeds\nBob|1990|Hull",
        "A-100|Bolt|red\nA-101|Nut|blue",
        "Ann|10%\nBob|20%",
        "2024-01-02|Stamps|-3.50",
        "Bolt|4|||\nNut|9|big|a|b\nPin|1|small|c|d",
    ],
)
def test_a_table_that_starts_with_a_record_keeps_it(read, table):
    (columns, *rows), notes = read(table)
    assert (columns[0], rows) == ("column 1", cells(table))
    assert "header=1" in notes


def test_a_header_that_names_only_some_columns_is_no_title(read):
    (columns, *rows), _ = read("Name|City\nAnn|Leeds|a|b|c\nBob|Hull|d|e|f")
    assert (columns[:3], len(rows)) == (["Name", "City", "column 3"], 2)


@pytest.mark.parametrize(
    ("table", "argument"), [("Ann|Leeds\nBob|Leeds", "header=0"), (f"{ORDERS}\n\nCy|XL\nDi|42", "header=5")]
)
def test_where_a_row_may_be_a_header_or_a_record_a_note_says_what_settles_it(read, table, argument):
    assert argument in read(table)[1]
