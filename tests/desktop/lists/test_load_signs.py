"""Words, states and bars that say that rows are loading are told from those that do not."""

import pytest

from deskhand.desktop.element import Element, Window
from deskhand.desktop.lists.load_signs import is_loading, signs_among
from deskhand.desktop.protocols import ValueRange


@pytest.mark.parametrize(
    "row", [["Loading…"], ["Loading", "", ""], ["Loading more orders"], ["Please wait..."] * 3, ["加载中"]]
)
def test_a_row_that_stands_in_for_others_is_known(row):
    assert is_loading(row)


@pytest.mark.parametrize("row", [["Loading"], ["Truck 7", "Loading"], ["Loading dock", ""], ["", ""]])
def test_a_record_about_loading_is_a_record(row):
    assert not is_loading(row)


@pytest.mark.parametrize(
    ("role", "name", "states", "limits", "certain"),
    [
        ("table", "", {"busy"}, None, [True]),
        ("progressbar", "", {"mixed"}, (0, 0, 100), [True]),
        ("progressbar", "", set(), (0, 0, 0), [True]),
        ("progressbar", "", set(), (0, 0, 100), [False]),
        ("progressbar", "", set(), (100, 0, 100), []),
        ("generic", "", {"animated"}, None, [False]),
        ("label", "Loading more…", set(), None, [True]),
        ("label", "Loading", set(), None, [False]),
        ("label", "Loading dock 4", set(), None, []),
        ("textbox", "Loading…", set(), None, []),
    ],
)
def test_only_a_sign_with_no_other_meaning_is_certain(role, name, states, limits, certain):
    part = Element(Window("w1", "Stock", "stock", 1), "1", role, name, states=frozenset(states))
    signs = signs_among([part], lambda _: limits and ValueRange(*limits, 1))
    assert [sign.is_certain for sign in signs] == certain
