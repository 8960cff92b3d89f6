import pytest

from deskhand.tables.non_records import RecordFilter, find_non_records
from fixtures.errors import fails

RECORDS = [["1", "Acme", "Leeds", "4.25"], ["2", "North", "Hull", "9.10"], ["3", "West", "York", "1.00"]]
LABELS = (
    "Total|TOTAL:|Grand Total|Sub-total|Total (3 orders)|Total for March|Acme Total|Summe|Gesamtsumme"
    "|Zwischensumme|Total général|Sous-total|Total TTC|Totale|Total geral|Suma|Totaal|Razem|Celkem|Итого"
    "|Insgesamt|Toplam|合计|合 计|本页小计|總計|합계|Average|Total 2024|** Total **"
)


def numbers(rows):
    return [each.number for each in find_non_records(rows)]


@pytest.mark.parametrize("label", LABELS.split("|"))
def test_a_total_is_known_by_its_label_in_any_place(label):
    for total in ([label, "", "", "77,00 €"], ["", "", label, "$77"]):
        for at in (0, 2, 3):
            assert numbers([*RECORDS[:at], total, *RECORDS[at:]]) == [at + 1]


@pytest.mark.parametrize(
    "total",
    [
        ["", "", "", "14.35"],
        ["", "Všechno", "", "14.35"],
        ["Total", "3 orders", "", "14.35"],
        ["", "Total North", "", "14.35"],
        ["4", "All customers", "everywhere", "14.35"],
    ],
)
def test_a_total_is_known_by_its_arithmetic(total):
    assert numbers([*RECORDS, total]) == [4]
    assert numbers([*RECORDS, total, *RECORDS, total, [*total[:3], "28.70"]]) == [4, 8, 9]


@pytest.mark.parametrize(
    "rows",
    [
        [*RECORDS, ["4", "Total Care Ltd", "Bath", "7.00"]],
        [*RECORDS, ["4", "Total", "Paris", "7.00"]],
        [*RECORDS, ["4", "South", "Bath", "14.35"]],
        [*RECORDS, ["4", "Summer House", "", "7.00"]],
        [["Bolt", "1"], ["Nut", "2"], ["Pin", "3"], ["Rod", "6"]],
        [["Bolt", "100"], ["Nut", "200"], ["Pin", "300"]],
        [["2024-01-02", "Shell", "40.00"], ["2024-01-09", "Total", "52.10"]],
        [["Ann", "Sum", "30"], ["Bob", "Lee", "41"]],
        [["Colgate Total", "4"], ["Crest", "5"]],
        [["Raj", "5"], ["Suma", "8"], ["Oli", "7"]],
        [["Ann", "Partial", "20"], ["Bob", "Total", "500"], ["Cy", "Partial", "70"]],
        [["Good", "5"], ["Average", "4"], ["Poor", "1"]],
        [["Ann", "125"], ["Bob", "125"], ["Cy", "125"], ["Di", "375"]],
        [["1", "Ann", "hi"], ["2", "Bob", "yo"], ["3", "Cy", "summer job"]],
        [["1", "5", "6"], ["2", "7", "1"], ["3", "", "2"]],
        [["温度计", "3"], ["苹果", "4"], ["血压计", "7"]],
        [["Shirt", "L"], ["Shoe", "42"], ["Boot", "44"]],
        [*RECORDS, ["", "South", "", ""], *RECORDS],
        [["61", "", ""], ["69", "43", "63"], ["", "43", "63"], ["76", "43", "63"]],
        [["Texas", "HB 3080"], ["", "HB 4322"]],
        [["#1", "a"], ["#FF0000", "b"], ["N/A", "c"]],
    ],
)
def test_ordinary_records_pass(rows):
    assert numbers(rows) == []


@pytest.mark.parametrize(
    "error", ["#N/A", "#DIV/0!", "#NV", "#WERT!", "#¡VALOR!", "#ЗНАЧ!", "Err:502", "####"]
)
def test_an_error_is_known_in_the_spreadsheets_language(error):
    assert numbers([*RECORDS, ["4", "South", "Bath", error]]) == [4]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("N,a,4|N,b,5|Total N,,9|S,c,1|S Ergebnis,,1|Total,,10", [3, 5, 6]),
        ("N,a,4|N,b,5|N,Total,9|S,c,1|S,Total,1", [3, 5]),
        ("Bolt,4,10.00|Nut,5,20.00|Subtotal,,30.00|Shipping,,5.00|VAT 20%,,6.00|Total,,41.00", [3, 4, 5, 6]),
        ("Acme,EUR,4.11|West,EUR,5.11|Total,EUR,9.23", [3]),
        ("Acme,4|West,6|Average,5", [3]),
        ("Fruit,,|Pear,kg,4|Tools,,|Saw,each,1", [1, 3]),
        ("Pear,kg,4|TOOLS,,|Saw,each,1", [2]),
    ],
)
def test_the_summaries_and_headings_of_a_report_are_known(text, expected):
    assert numbers([row.split(",") for row in text.split("|")]) == expected


def test_a_row_with_only_the_label_of_a_total_stops_a_job_but_is_computed_on():
    rows = [["Shell", "40"], ["Total", "52"], ["BP", "10"]]
    records = RecordFilter(["station", "amount"])
    assert (numbers(rows), records.records(rows)) == ([2], rows)
    assert "2 (Total)" in records.notes[0]


def test_a_filter_takes_totals_out_of_every_batch_and_names_them():
    records = RecordFilter(["n", "name", "city", "sum"])
    assert records.records([["", "", "", "EUR"], *RECORDS, ["", "", "", "14.35"]]) == RECORDS
    assert records.records([["", "", "ИТОГО", "1"], *RECORDS, ["Summe", "1", "2", "3"]]) == RECORDS
    assert "1 (EUR), 5 (14.35), 6 (ИТОГО), 10 (Summe)" in records.notes[0]


@pytest.fixture
def job(workspace):
    (workspace / "t.csv").write_text("name,n\n,kg\nAcme,4\nSubtotal,4\nWest,#N/A\nNorth,9\nTotal,13\n")
    (workspace / "f.yaml").write_text(
        'steps:\n- write_file: {path: log, content: "{{ name }}|", mode: append}'
    )
    return {"flow": "f.yaml", "data": "t.csv"}


def test_a_job_stops_at_them_and_can_skip_them(box, workspace, job):
    with fails("INVALID_ARGS", "units"):
        box.invoke("run_flow", job)
    done = box.invoke("run_flow", job | {"non_records": "skip"})
    assert [row["row"] for row in done["rows"]] == [2, 5]
    assert box.invoke("run_flow", job | {"non_records": "enter"})["skipped"] == 2
    assert (workspace / "log").read_text() == "Acme|North||Subtotal|West|Total|"


def test_a_job_takes_the_arguments_that_settle_a_table(box, workspace, job):
    (workspace / "t.csv").write_text("item,n\nBolt,4\nNut,9\n\nname,n\nAcme,4\n")
    box.invoke("run_flow", job | {"header": 5})
    assert (workspace / "log").read_text() == "Acme|"
