"""A pager's controls are told from other buttons of the same names."""

import pytest

from deskhand.desktop.element import Element, Window
from deskhand.desktop.lists.pager import Pager


def pager_of(*parts, holder="document", named=None):
    window = Window("w", "Stock", "stock", 1)
    root, table = Element(window, "root", holder), Element(window, "table", "table")
    root.adopt(table)
    for part in parts:
        role, _, name = part.partition(":")
        root.adopt(Element(window, part, role, name))
    return Pager.find(root, table, 20, 1, named)


@pytest.mark.parametrize(
    ("parts", "pressed"),
    [
        (["link:Next »"], "Next »"),
        (["button:Go to next page"], "Go to next page"),
        (["button:»", "button:›", "label:Page 1 of 3"], "›"),
        (["button:下一页"], "下一页"),
        (["button:Previous", "button:Next"], "Next"),
        (["label:1", "link:2", "link:3"], "2"),
        (["button:Back", "button:Next"], None),
        (["button:Previous", "button:Next", "label:Step 2 of 4"], None),
        (["button:1", "button:2", "button:3"], None),
        (["link:Next steps"], None),
    ],
)
def test_only_a_pagers_control_is_taken_for_next(parts, pressed):
    found = pager_of(*parts).next
    assert (found and found.name) == pressed


def test_buttons_that_may_browse_records_count_only_when_named():
    parts = ("button:Previous", "button:Next")
    assert pager_of(*parts, holder="window").next is None
    assert pager_of(*parts, holder="window", named="Next").next.name == "Next"


@pytest.mark.parametrize(
    ("text", "total"),
    [("Showing 1 to 20 of 1,250 entries", 1250), ("rows 0 - 19, Total: 95", 95), ("1 - 5 of 9 comments", 0)],
)
def test_a_total_counts_if_its_range_fits_the_page(text, total):
    assert pager_of(f"label:{text}").total == total


@pytest.mark.parametrize(
    ("text", "is_doubtful"), [("1 - 7 of 20", False), ("1 - 7 of 90", True), ("Ready", True)]
)
def test_an_arrow_beside_a_list_that_holds_all_its_stated_rows_leads_to_no_more(text, is_doubtful):
    assert bool(pager_of("button:>", f"label:{text}", holder="window").doubtful) == is_doubtful
