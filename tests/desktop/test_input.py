import pytest

from deskhand.desktop import input
from deskhand.desktop.platforms.linux.keysyms import keysym
from deskhand.desktop.windows import is_terminal
from fixtures.errors import fails


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("ctrl+s", [["ctrl", "s"]]),
        ("Ctrl+S", [["ctrl", "s"]]),
        ("Control + Shift + Page_Down", [["ctrl", "shift", "pagedown"]]),
        ("ctrl+a Delete", [["ctrl", "a"], ["delete"]]),
        ("ctrl++", [["ctrl", "+"]]),
        ("1 + 2 Return", [["1"], ["+"], ["2"], ["enter"]]),
        ("A space é F12 ArrowLeft", [["A"], [" "], ["é"], ["f12"], ["left"]]),
    ],
)
def test_keys_are_read_as_people_write_them(written, meant):
    assert input.parse_chords(written) == meant


@pytest.mark.parametrize("written", ["", " ", "ctrl+", "hello", "ctrl-s", "f25", "\x07", "\ud800"])
def test_what_is_not_a_key_is_refused(written):
    with fails("INVALID_ARGS", "ctrl+s"):
        input.parse_chords(written)


def test_a_misspelled_key_gets_a_suggestion():
    with fails("INVALID_ARGS", "did you mean escape"):
        input.parse_chords("escpe")


def test_each_named_key_has_a_keysym_of_its_own():
    assert len({keysym(key) for key in input.NAMED}) == len(input.NAMED)


def test_every_kind_of_line_end_is_one_enter():
    assert input.typable_text("a\r\nb\rc\n") == "a\nb\nc\n"


def test_a_control_code_is_refused_without_quoting_the_text():
    with fails("INVALID_ARGS", "character 7") as caught:
        input.typable_text("secret\x1b")
    assert "secret" not in str(caught.value)


def test_too_much_input_is_refused():
    with fails("LIMIT", "paste"):
        input.typable_text("a" * (input.MAX_TEXT + 1))
    with fails("LIMIT"):
        input.parse_chords("a " * (input.MAX_CHORDS + 1))


def test_terminals_are_told_from_other_programs():
    terminals = "XTerm gnome-terminal-server org.kde.konsole URxvt foot st-256color Alacritty iTerm2 kitty"
    assert all(map(is_terminal, terminals.split()))
    assert not any(map(is_terminal, ["mousepad", "steam", "determinant", "football", "soffice", "chromium"]))
