"""Amounts and dates as text: what they mean, and when two spellings hold the same value."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deskhand.desktop.fields.dates import ISO, DateFormat, column_formats
from deskhand.desktop.fields.values import parse_number, same_value
from deskhand.errors import DeskhandError

seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)
days = st.dates(date(1950, 1, 1), date(2049, 12, 31))
amounts = st.decimals(-(10**9), 10**9, places=2)
PATTERNS = ["YYYY-MM-DD", "DD.MM.YYYY", "D.M.YY", "MM/DD/YY", "M/D/YYYY", "YYYY/M/D", "YYYY年M月D日"]
PATTERNS += ["D MMM YYYY", "MMMM D, YYYY", "DD-MMM-YY"]


@pytest.mark.parametrize(
    ("number", "spellings"),
    [
        (
            "1234.5",
            ["1.234,50", "1,234.50", "1 234,5", "1\u202f234,5", "1'234.50", "CHF 1’234.50", "Fr. 1234.5"],
        ),
        ("-12.5", ["$-12.50", "-$12.50", "(12.50)", "($12.50)", "−12,5", "12.50-", "-12,50 €"]),
        ("5", ["5 kg", "5 %", "+5", " 5 ", "5.", "R$ 5", "５"]),
        ("0.125", ["0.125", "0,125", ".125", "$.125"]),
        ("1234567", ["1,234,567", "1.234.567", "12,34,567"]),
    ],
)
def test_an_amount_is_read_however_it_is_written(number, spellings):
    assert {text: parse_number(text) for text in spellings} == dict.fromkeys(spellings, Decimal(number))


def test_what_is_no_number_or_either_of_two_is_not_read():
    texts = [
        "",
        "-",
        "1,200",
        "1.200",
        "$1,200",
        "1.2.3",
        "1,23,4",
        "5k",
        "INV-12",
        "1e5",
        "--5",
        "(-5)",
        "1-2",
    ]
    assert [text for text in [*texts, "2024-01-05", "5 Jan", "(5"] if parse_number(text) is not None] == []


def test_the_field_settles_three_decimals_and_its_own_unit():
    assert parse_number("1.200", "0.000") == Decimal("1.2")
    assert parse_number("1.200", "1.234,50") is None
    assert parse_number("3 crates", "0 crates") == 3
    assert parse_number("3 boxes", "0 crates") is None


KEPT = [
    ("12.5", "1.25E+01"), ("2024-01-25", "Do 25.01.2024"), ("2024-01-25", "Thu 01/25/24"),
    ("12.5", "12.50"), ("12.5", "$12.50"), ("1234.5", "1,234.50"), ("1234.5", "1.234,50 €"),
    ("1200", "1,200"), ("-3", "($3.00)"), ("$12.50", "12.5"), ("15", "15 %"), ("01/05/2024", "01/05/24"),
    ("5 Jan", "05 Jan"), ("2024-01-05", "Jan 5, 2024"), ("2024-01-25", "01/25/24"),
    ("2024-03-03", "3.3.2024"), ("2024-01-05", "2024年1月5日"), ("2024-03-05", "5. März 2024"),
    ("5551234567", "(555) 123-4567"), ("555.123.4567", "(555) 123-4567"),
    ("+49 30 123456", "+4930123456"), ("12345", "12345-____"), ("AB1234", "AB-1234"),
    ("", "(___) ___-____"), (" Ann ", "Ann"), ("a\r\nb", "a\nb"), ("e\u0301", "é"), ("9:05", "09:05:00"),
    ("2024-01-25T14:30:00", "1/25/24 2:30 PM"), ("0301234567", "030 1234567"),
]  # fmt: skip
CHANGED = [
    ("Monitor 25.01.2024", "25.01.2024"), ("123456789", "1.23E+08"),
    ("007", "7"), ("1.5", "2"), ("12.345", "12.35"), ("-5", "5"), ("5", "-5"), ("5", "(5)"),
    ("12,50", "1250"), ("1250", "12.50"), ("Wid", "Widget"), ("Widget", "Widg"), ("ann", "Ann"),
    ("01/05/2024", "05/01/2024"), ("2024-01-05", "05/01/2024"), ("2024-01-05", "01/05/2024"),
    ("1924-01-25", "01/25/24"), ("01/05/1924", "01/05/24"), ("2024-01-05", "20/24/0105"),
    ("1/11/2024", "11/1/2024"), ("5 kg", "5 lb"), ("5 kg", "5"), ("$5", "5 €"), ("12", "12 Main Street"),
    ("12", "12A"), ("1.234", "1,234.00"), ("1-12", "11-2"), ("192.168.1.11", "192.168.11.1"),
    ("+4930123456", "4930123456"), ("55512345678", "(555) 123-4567"), ("", "0"), ("0", ""),
    ("a b", "ab"), ("a\nb", "a b"), ("2024-01-25 14:30", "2024-01-25"), ("9:05", "9:05 PM"),
    ("12345678901234567890", "12345678901234567000"), ("12345.67", "123-4567"), ("5 Jan", "5 Jun"),
]  # fmt: skip


def test_reformatting_keeps_a_value():
    assert [pair for pair in KEPT if not same_value(*pair)] == []


def test_a_changed_value_is_not_the_same():
    assert [pair for pair in CHANGED if same_value(*pair)] == []


@seeded
@given(amounts, amounts, st.sampled_from([",.", ".,", " ,", "'."]), st.sampled_from(["{}", "${}", "{} €"]))
def test_amounts_are_the_same_only_if_they_are_equal(amount, other, marks, frame):
    shown = frame.format(f"{amount:,}".translate(str.maketrans(",.", marks)))
    assert parse_number(shown) == amount
    assert same_value(str(amount), shown)
    for changed in (other, -amount, amount * 100, amount + Decimal("0.01")):
        assert same_value(str(changed), shown) == (changed == amount)


@seeded
@given(st.text("0123456789.,-+/:() $%_aM²٣\n", max_size=12), st.text("0123456789.,-/ ", max_size=12))
def test_any_text_can_be_compared(one, other):
    assert same_value(one, one)
    assert same_value(one, other) in (True, False)


@seeded
@given(st.lists(days, min_size=1, max_size=5), st.sampled_from(PATTERNS))
def test_a_column_is_never_clearly_read_as_other_dates(column, pattern):
    cells = [DateFormat.parse(pattern).write(day) for day in column]
    assert column in [[found.read(cell) for cell in cells] for found in column_formats(cells)]


@pytest.mark.parametrize(
    ("cells", "formats"),
    [
        (["2024-01-05", "", "2024-02-06T00:00:00"], ["YYYY-MM-DD"]),
        (["5.1.2024", "15.01.2024"], ["D.M.YYYY"]),
        (["01/05/24", "01/13/24"], ["MM/DD/YY"]),
        (["15/01/24", "16/01/24"], ["DD/MM/YY"]),
        (["01/05/2024", "02/06/2024"], ["DD/MM/YYYY", "MM/DD/YYYY"]),
        (["24/01/05", "24/01/13"], ["DD/MM/YY", "YY/MM/DD"]),
        (["03/03/2024"], ["DD/MM/YYYY"]),
        (["Friday, January 5th, 2024", "Feb 6, 2024"], ["MMMM D, YYYY"]),
        (["13/01/2024", "01/13/2024"], []),
        (["2024-01-05", "soon"], []),
        (["2024-02-30"], []),
        (["2024-01-05 10:30"], []),
        (["12.50", "007"], []),
        (["", " "], []),
    ],
)
def test_the_formats_of_a_column(cells, formats):
    assert [str(found) for found in column_formats(cells)] == formats


def test_a_format_is_spelled_out_or_a_strftime_pattern():
    day = date(2024, 1, 5)
    assert DateFormat.parse("dd.mm.yyyy") == DateFormat.parse("%d.%m.%Y")
    for pattern, text in [
        ("%d.%m.%Y %H:%M", "05.01.2024 00:00"),
        ("YYYYMMDD", "20240105"),
        ("%d %b %y", "05 Jan 24"),
    ]:
        assert DateFormat.parse(pattern).write(day) == text
        assert DateFormat.parse(pattern).read(text) == day
    assert DateFormat.parse("MM/YYYY").read("01/2024") is None
    assert ISO.read("2024-01-05") == day
    assert ISO.read("24-01-05") is None
    with pytest.raises(DeskhandError, match="not a date format"):
        DateFormat.parse("soon")
