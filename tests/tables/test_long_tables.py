import csv
import io
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.errors import DeskhandError
from deskhand.tables import delimited, reader, table
from deskhand.tables.reader import open_table
from fixtures.errors import fails

RECORDS = ["1,Acme,4", '2,"Smith, Ann",5', '3,"two\n\nlines",6', '"4","say ""hi""","7"', "5,,8", ",x,"]
ODD_LINES = [
    *("", ",,", '"","",""', " , ,", ",", '6,27" screen,1', '7,"Bob" Smith,2', "8,short", "9,a,1,", "9,a,1,2"),
    *("id,name,n", "Page 1 of 2,,", "Source: us", "item,colour,size", '1,"\n,,\n",2', "\u00a0,,", '"\n",,'),
]


def outcome(path, count):
    try:
        with open_table(path, "t.csv") as opened:
            return count(opened), opened.notes
    except DeskhandError as error:
        return error.message


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(RECORDS * 12 + ODD_LINES), min_size=20, max_size=60),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(30, 120),
)
def test_counting_finds_as_many_rows_as_reading(tmp_path_factory, lines, end, chunk):
    path = tmp_path_factory.getbasetemp() / "counted.csv"
    path.write_bytes(end.join(["id,name,n", *RECORDS[:1] * 70, *lines, ""]).encode())
    whole = outcome(path, lambda opened: len(opened.read().rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_CHARACTERS", chunk)
        patch.setattr(table, "_HEAD_ROWS", 65)
        assert outcome(path, lambda opened: len(opened.read().rows)) == whole
        assert outcome(path, lambda opened: opened.count_rest()[0]) == whole


def long_text(count):
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(["id", "name", "n"])
    for number in range(count):
        writer.writerows(
            [[]] * (number % 700 == 1) + [[number, "two\n\nlines, here" if number % 9 else "x", 1]]
        )
    return out.getvalue()


def test_rows_after_the_page_are_counted_without_being_parsed(box, workspace, monkeypatch):
    (workspace / "t.csv").write_text(long_text(40_000) + "Total,,40000\r\n\r\nSource: us\r\n", newline="")
    parsed = []
    parse = delimited._ChunkReader._parse
    monkeypatch.setattr(delimited._ChunkReader, "_parse", lambda self: parsed.append(1) or parse(self))
    data = box.invoke("read_table", {"path": "t.csv", "limit": 100})
    assert (data["total_rows"], len(data["rows"]), len(parsed)) == (40_001, 100, 2)
    assert "Source: us" in data["notes"][0]
    assert "the last row looks like a total" in data["notes"][1]
    assert box.invoke("read_table", {"path": "t.csv", "offset": 39_999})["rows"][0][0] == "39999"


def test_a_fault_far_down_is_named_by_its_line(box, workspace):
    text = long_text(20_000)
    (workspace / "t.csv").write_text(f"{text}1,a,1,50\r\n" + "2,b,1\r\n" * 20_000, newline="")
    with fails("UNREADABLE", f"line {text.count(chr(10)) + 1}: 4 cells"):
        box.invoke("read_table", {"path": "t.csv", "limit": 1})


def test_an_older_encoding_is_found_though_it_shows_only_far_down(box, workspace, monkeypatch):
    monkeypatch.setattr("deskhand.files.read.DETECTED_BYTES", 1000)
    monkeypatch.setattr(reader, "DETECTED_BYTES", 1000)
    text = "name,n\n" + "Acme,1\n" * 200 + "Müller & Söhne,2\nGroßhandel Weißdorn,3\n"
    (workspace / "t.csv").write_bytes(text.encode("cp1252"))
    assert box.invoke("read_table", {"path": "t.csv", "offset": 200})["rows"][0][0] == "Müller & Söhne"


@pytest.mark.full
def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(rows):
        (tmp_path / "t.csv").write_text("id,name,n\n" + f"1,{'x' * 90},4\n" * rows)
        tracemalloc.start()
        with open_table(tmp_path / "t.csv", "t.csv") as opened:
            assert sum(map(len, opened.batches)) == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1_000_000) < 1.5 * peak(100_000)
