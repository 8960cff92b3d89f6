"""What is made of UI Automation's answers about toggles."""

import threading

from deskhand.desktop.platforms.xa11y import uia


def test_two_toggles_in_one_place_that_differ_are_left_out(monkeypatch):
    a, b, c = ((0, y, 10, 10) for y in range(3))
    found = [uia.FoundNumber(*each) for each in ((a, 1), (b, 0), (b, 1), (c, 2), (c, 2))]
    monkeypatch.setattr(uia, "numbers_where", lambda *_: found)
    assert uia.toggle_states(1) == {a: "on", c: "mixed"}


def test_a_window_whose_search_does_not_end_is_given_up_once_and_for_all(monkeypatch):
    ended, searches = threading.Event(), threading.Semaphore(0)
    monkeypatch.setattr(uia, "numbers_where", lambda *_: (searches.release(), ended.wait(), [])[-1])
    monkeypatch.setattr(uia, "SEARCH_SECONDS", 0.01)
    monkeypatch.setattr(uia, "_too_slow", set())
    assert [uia.toggle_states(1), uia.toggle_states(1)] == [{}, {}]
    ended.set()
    assert searches.acquire(timeout=30)
    assert not searches.acquire(blocking=False)
