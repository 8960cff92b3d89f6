"""Selectors, labels and outlines, on trees built by hand for cases that real programs seldom show."""

import pytest

from deskhand.automation import control_search
from deskhand.automation.dialogs import Dialog
from deskhand.automation.form.record_opener import edit_buttons
from deskhand.desktop import labels, layout, selectors, snapshot
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window
from deskhand.desktop.geometry import Rect
from deskhand.tools.desktop.targets import open_sight
from fixtures.errors import fails

WINDOW = Window("w1", "Form", "form", 1)


def make(role, name="", *children, box=None, value=None):
    element = Element(WINDOW, f"{role}{name}{box}", role, name, value, box=box and Rect(*box))
    for child in children:
        element.adopt(child)
    return element


def only(root, selector):
    (found,) = selectors.matching(root, *selectors.Selector.parse(selector))
    return found


@pytest.mark.parametrize(
    ("name", "selector"),
    [
        ("Save", "Button:SAVE"),
        ("Save", "button:_Save"),
        ("Save", "button:&Save:"),
        ("Save As…", "button:Save As..."),
        ("保存(_S)", "button:保存"),
        ("关闭(C)", "button:关闭"),
        ("另存为(A)…", "button:另存为"),
        ("キャンセル(C)", "button:キャンセル"),
        ("Time: now", "button:time: now"),
    ],
)
def test_a_selector_sets_decoration_aside(name, selector):
    root = make("window", "", make("button", name), make("button", f"{name} all"))
    assert only(root, selector).name == name


def test_a_name_as_written_beats_one_that_only_resembles_it():
    root = make("window", "", make("button", "Save…"), make("button", "Save"), make("cell", "report_1.txt"))
    assert only(root, "button:Save").name == "Save"
    assert not selectors.matching(root, "cell", "report1.txt")


def test_a_letter_in_brackets_still_tells_names_apart():
    root = make("window", "", make("radio", "方案(A)"), make("radio", "方案(B)"), make("radio", "Plan (A)"))
    assert only(root, "radio:方案(B)").name == "方案(B)"
    assert not selectors.matching(root, "radio", "方案(C)")
    assert not selectors.matching(root, "radio", "Plan")


@pytest.mark.parametrize("selector", ["Save", "", "knob:Save"])
def test_what_is_no_selector_is_refused(selector):
    with fails("INVALID_ARGS"):
        only(make("window", "", make("button", "Save")), selector)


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
    text, _ = snapshot.render(snapshot.lines(root), lambda elements: ["@1"] * len(elements), 1000)
    assert len(text.splitlines()) == 2


def named_fields(root):
    layout.arrange(root, lambda _: None)
    labels.name_the_rest(root, lambda _: None)
    return [field.name for field in selectors.matching(root, "textbox")]


def test_the_lines_below_a_labelled_one_are_numbered():
    lines = [make("textbox", box=(80, y, 200, 30)) for y in (0, 34, 68, 200)]
    root = make("window", "", make("label", "Address", box=(0, 5, 70, 16)), *lines)
    assert named_fields(root) == ["Address", "Address 2", "Address 3", ""]


def test_a_group_names_its_field_only_if_it_has_no_other():
    pair = make("group", "Size", make("textbox", box=(0, 0, 50, 30)), make("textbox", box=(60, 0, 50, 30)))
    root = make("window", "", pair, make("group", "Notes", make("textbox")))
    assert named_fields(root) == ["", "", "Notes"]


def test_a_name_for_screen_readers_also_matches_without_its_role():
    root = make("window", "", make("textbox", "Notes field"))
    assert named_fields(root) == ["Notes field"]
    assert only(root, "textbox:Notes").name == "Notes field"


def test_a_word_in_the_text_stays_when_a_field_has_it_as_its_name():
    words = [make("label", text) for text in ("Enter the", "city", "below.", "City")]
    root = make("window", "", *words, make("textbox", "City"))
    assert [line.element.name for line in snapshot.lines(root).below] == [
        "Enter the",
        "city",
        "below.",
        "City",
    ]
    assert snapshot.lines(root).below[-1].element.role == "textbox"


def test_a_chrome_with_no_tree_is_told_how_to_turn_it_on():
    root = Element(Window("w2", "News", "google-chrome", 2), "w2", "window")
    assert "ACCESSIBILITY_ENABLED=1" in Desktop(None, None, open_sight).why_empty(root)


def test_an_edit_session_reports_each_of_its_notes_once():
    with Desktop(None, None, open_sight).editing.session() as editing:
        for hint in ("", "pass foreground=true", ""):
            editing.note_not_left(hint)
    plain, hinted = editing.notes()
    assert (editing.not_left, hinted) == (plain, f"{plain}; pass foreground=true")


def orders():
    """A window with two groups of equal fields, and a table with a button in each row."""

    def row(customer, month, total):
        button = make("button", "Edit", value=f"{customer} {month}")
        cells = [make("cell", text) for text in (customer, month, total)]
        return make("row", "", *cells, make("cell", "", button))

    titles = make("row", "", *(make("columnheader", title) for title in ("Customer", "Month", "Total", "")))
    hidden = make("textbox", "City", value="hidden")
    hidden.states = frozenset({"hidden"})
    return make(
        "window",
        "",
        hidden,
        make("group", "Billing", make("generic", "", make("textbox", "City", value="Bern"))),
        make("group", "Shipping", make("textbox", "City", value="Oslo")),
        make(
            "table",
            "",
            titles,
            row("Acme", "May", "10"),
            row("Acme Ltd", "May", "20"),
            row("Acme", "June", "30"),
        ),
        make("link", "Home >> Form", value="crumb"),
        make("button", "Next >>", value="next"),
        make(
            "list", "", make("listitem", "", make("label", "a >> nth=1"), make("button", "Drop", value="odd"))
        ),
    )


@pytest.mark.parametrize(
    ("selector", "found"),
    [
        ("group:Shipping >> textbox:City", ["Oslo"]),
        ("group:billing >> :City", ["Bern"]),
        ("group >> nth=2 >> textbox", ["Oslo"]),
        ("textbox:City >> nth=1", ["Bern"]),
        ("textbox:City >> nth=-1", ["Oslo"]),
        ("textbox:City >> nth=3", []),
        ("textbox:City >> nth=-3", []),
        ("row:Acme Ltd >> button:Edit", ["Acme Ltd May"]),
        ("row:Acme >> button:Edit", ["Acme May", "Acme June"]),
        ("row:Acme >> row:June >> button", ["Acme June"]),
        ("row:Acm >> button", []),
        ("row:June >> column=total", ["30"]),
        ("table >> row >> nth=1 >> column=Total", ["10"]),
        ("table >> column=Month >> nth=-1", ["June"]),
        ("link:Home >> Form", ["crumb"]),
        ("button:Next >>", ["next"]),
        (f"row:{selectors.escaped('a >> nth=1')} >> button", ["odd"]),
    ],
)
def test_each_part_of_a_selector_narrows_the_one_before(selector, found):
    matches = selectors.matching(orders(), *selectors.Selector.parse(selector))
    assert [each.value or each.name for each in matches] == found


@pytest.mark.parametrize(
    "selector", ["button >> nth=0", "button >> nth=two", "row >> column=", "Save >> nth=1"]
)
def test_a_chain_with_a_wrong_part_is_refused(selector):
    with fails("INVALID_ARGS"):
        selectors.Selector.parse(selector)


@pytest.mark.parametrize(
    ("selector", "part", "hint"),
    [
        ("row:Zed >> button", "row:Zed", "whole text"),
        ("row:Acme >> column=Sum", "column=Sum", "Customer, Month, Total"),
        ("group:Billing >> textbox:Cty", "textbox:Cty", "textbox:City"),
        ("button:Edit >> nth=4", "nth=4", "3 show"),
    ],
)
def test_a_chain_with_no_match_names_the_part_that_fails(selector, part, hint):
    error = selectors.not_found(orders(), selectors.Selector.parse(selector))
    assert error.message.endswith(f'nothing fits "{part}"')
    assert hint in error.hint


def test_a_step_of_a_form_takes_a_chain():
    found = control_search.find(orders(), control_search.BUTTONS, "row:June >> button:Edit")
    assert [each.value for each in found] == ["Acme June"]


def test_the_edit_button_is_known_with_its_access_key():
    root = make("window", "", make("button", "编辑(E)"), make("button", "删除(D)"))
    assert [each.name for each in edit_buttons(root)] == ["编辑(E)"]


def test_a_dialogs_buttons_are_known_with_their_access_keys():
    confirm, cancel, close = (make("button", name) for name in ("确定(O)", "取消(C)", "关闭(X)"))
    question = Dialog(WINDOW, "", [confirm, cancel], has_fields=False)
    assert (question.button("确定"), question.button("取消(C)"), question.closer) == (confirm, cancel, None)
    assert Dialog(WINDOW, "", [confirm, close], has_fields=False).closer is confirm
