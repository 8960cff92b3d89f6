"""A cell's picture contradicts a text that it does not spell, and never one that it does."""

import pytest
from PIL import Image, ImageDraw, ImageFont

from deskhand.desktop.lists.glyphs import GlyphReader

FONT = ImageFont.load_default(15)
TEXTS = [f"{number * 137 % 9000 / 100:.2f}" for number in range(100)] + ["Open", "Paid", "Ill", "1l0O"] * 3


def drawn(text, ink=0, paper=255, width=100):
    picture = Image.new("L", (width, 44 if "\n" in text else 22), paper)
    if "\n" in text:
        ImageDraw.Draw(picture).text((2, 2), text, ink, FONT)
    for at, character in enumerate(text if "\n" not in text else ""):  # A toolkit puts each at a whole pixel.
        ImageDraw.Draw(picture).text((2 + 12 * at, 2), character, ink, FONT)
    return picture


@pytest.fixture(scope="module")
def reader():
    reader = GlyphReader()
    for text in TEXTS:
        reader.learn(reader.read(drawn(text), text))
    return reader


@pytest.mark.parametrize(
    ("shown", "told"),
    [("17.50", "12.50"), ("12.5", "12.50"), ("12.507", "12.50"), ("Paid", "Open"), ("5", "")],
)
@pytest.mark.parametrize("colours", [(0, 255), (255, 132)], ids=["plain", "selected"])
def test_another_text_is_contradicted(reader, shown, told, colours):
    assert reader.contradicts(reader.read(drawn(shown, *colours), told))


@pytest.mark.parametrize(
    ("picture", "told"),
    [
        *((drawn(text), text) for text in TEXTS[-6:]),
        (drawn("12345678", width=54), "12345678"),
        (drawn("123..."), "1234567"),
        (drawn("123456\n78"), "123456 78"),
        (drawn(""), "hidden"),
        (drawn("Open"), "\N{CYRILLIC CAPITAL LETTER O}pen"),
    ],
)
def test_a_text_that_is_cut_wrapped_hidden_or_ambiguous_is_not_contradicted(reader, picture, told):
    assert not reader.contradicts(reader.read(picture, told))


def test_only_the_first_cell_with_an_unknown_shape_is_new(reader):
    assert [reader.is_new(reader.read(drawn(text), text)) for text in ("55.55", "5x5", "7x7")] == [
        False,
        True,
        False,
    ]
