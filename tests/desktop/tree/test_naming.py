"""Selectors, labels and outlines, on trees built by hand for cases that real programs seldom show."""

import pytest

from deskhand.desktop import layout, outline, selectors
from deskhand.desktop.element import Element, Window
from deskhand.desktop.screen.shapes import Rect
from tests.errors import fails

WINDOW = Window("w1", "Form", "form", 1)


def make(role, name="", *children, box=None, value=None):
    element = Element(WINDOW, f"{role}{name}{box}", role, name, value, box=box and Rect(*box))
    for child in children:
        element.adopt(child)
    return element


@pytest.mark.parametrize(
    ("name", "selector"),
    [
        ("Save", "Button:SAVE"),
        ("Save", "button:_Save"),
        ("Save", "button:&Save:"),
        ("Save As…", "button:Save As..."),
        ("保存(_S)", "button:保存"),
        ("Time: now", "button:time: now"),
    ],
)
def test_a_selector_sets_decoration_aside(name, selector):
    root = make("window", "", make("button", name), make("button", f"{name} all"))
    assert selectors.only(root, selector).name == name


def test_a_name_as_written_beats_one_that_only_resembles_it():
    root = make("window", "", make("button", "Save…"), make("button", "Save"), make("cell", "report_1.txt"))
    assert selectors.only(root, "button:Save").name == "Save"
    with fails("NOT_FOUND"):
        selectors.only(root, "cell:report1.txt")


@pytest.mark.parametrize("selector", ["Save", "", "knob:Save"])
def test_what_is_no_selector_is_refused(selector):
    with fails("INVALID_ARGS"):
        selectors.only(make("window", "", make("button", "Save")), selector)


def test_labels_above_two_columns_go_to_their_own_fields():
    root = make(
        "window",
        "",
        make("textbox", box=(200, 20, 150, 30), value="right"),
        make("label", "Last name:", box=(200, 0, 80, 16)),
        make("textbox", box=(0, 20, 150, 30), value="left"),
        make("label", "First name:", box=(0, 0, 80, 16)),
    )
    layout.arrange(root, lambda _: None)
    fields = [(field.name, field.value) for field in selectors.matching(root, "textbox")]
    assert fields == [("First name", "left"), ("Last name", "right")]


def test_a_label_names_one_field_and_a_sentence_none():
    root = make(
        "window",
        "",
        make("label", "Phone", box=(0, 5, 50, 16)),
        make("textbox", box=(60, 0, 40, 30)),
        make("textbox", box=(110, 0, 100, 30)),
        make("label", "Your changes were not saved.", box=(0, 40, 200, 16)),
        make("textbox", box=(0, 60, 200, 90)),
    )
    layout.arrange(root, lambda _: None)
    assert [field.name for field in selectors.matching(root, "textbox")] == ["Phone", "", ""]


def test_text_on_the_screen_cannot_forge_a_line():
    root = make("window", "", make("label", 'x"\n  button "Pay" @abc'))
    text, _ = outline.render(outline.lines(root), lambda elements: ["@1"] * len(elements), 1000)
    assert len(text.splitlines()) == 2
