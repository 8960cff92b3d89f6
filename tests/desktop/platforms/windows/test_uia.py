"""The direct calls into UI Automation. Wine has no toggles and no children there, so these read a window."""

import pytest

from deskhand.desktop.platforms.windows import hwnds, windows
from deskhand.desktop.platforms.xa11y import uia
from fixtures.marks import FOR_WINDOWS

pytestmark = FOR_WINDOWS

IS_ENABLED, PROCESS_ID = 30010, 30002


def test_a_property_is_read_with_the_place_of_its_element(start):
    start("orders", "unicode64")
    (window,) = (each for each in windows.describe_windows(hwnds.top_windows()) if each.title == "Orders")
    assert uia.window_class(window.number) == hwnds.class_name(window.number)
    first, *_ = uia.numbers_where(window.number, IS_ENABLED, PROCESS_ID)
    assert first.number == window.pid
    assert first.box == pytest.approx(tuple(window.frame), abs=30)  # with or without its borders


def test_a_window_that_has_gone_has_no_toggles():
    assert uia.toggle_states(0x7FFF0) == {}
