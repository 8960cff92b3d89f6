"""Text is measured and wrapped by the terminal's columns."""

from deskhand.cli.columns import fitted, padded, wrapped


def test_a_chinese_character_takes_two_columns():
    assert padded("策略a", 7) == "策略a  "
    assert fitted("策略a", 3) == "策"


def test_chinese_breaks_anywhere_but_before_a_comma_or_after_a_bracket():
    assert wrapped("一二三四，五（六七）用 --mode 八", 8) == [
        "一二三",
        "四，五",
        "（六七）",
        "用",
        "--mode",
        "八",
    ]


def test_english_breaks_at_spaces_only():
    assert wrapped("allow a-very-long-word to go", 8) == ["allow", "a-very-long-word", "to go"]
