"""Finds the controls that turn a list's pages, and what the window says of how many rows it has.

A button called Next may also send a wizard on, so it counts only beside other signs of a pager.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from deskhand.desktop.element import Element, plain, without_access_key

_ARROWS = " <>‹›«»←→|⟨⟩❮❯◀▶"
_ITEMS = ("listitem", "option", "treeitem")
_NUMBER = r"(\d[\d,.]*)"


def _named(words: str) -> re.Pattern[str]:
    return re.compile(rf"(go to (the )?)?({words})(?P<page> (page|seite|\d+( \w+)?|results|rows))?")


_NEXT = _named("next|older|weiter|nächste|suivante?|page suivante|siguiente|下一页|下页")
_PREVIOUS = _named("prev(ious)?|newer|vorherige|précédente?|page précédente|anterior|上一页|上页")
_FIRST = _named("first|erste|première page|primera|首页|第一页")
_MORE = re.compile(
    r"(load|show|view) (\d+ )?more( (rows|results|items|entries|records))?|mehr laden|加载更多"
)
_NEXT_ARROWS, _PREVIOUS_ARROWS = (
    ("›", ">", "→", "❯", "⟩", "▶", "»", ">>"),
    ("‹", "<", "←", "❮", "⟨", "◀", "«", "<<"),
)
_RANGE = re.compile(
    rf"{_NUMBER} ?(?:[-–]|to|bis|à|a) ?{_NUMBER}(?: \w+)?,? ?(?:of|out of|/|von|sur|de|total:?) ?{_NUMBER}",
    re.I,
)
_PAGES = re.compile(r"(?:page|seite|página|第) ?(\d+) ?页? ?(?:of|/|von|sur|de|，?共) ?(\d+)", re.I)
_WIZARD = re.compile(r"\bstep \d|\bschritt \d|^(cancel|finish)$", re.I | re.M)


@dataclass
class Pager:
    """Holds a list's paging controls that are enabled, and the counts that stand beside it."""

    next: Element | None = None
    back: Element | None = None  # It goes to the first page, or else to the one before.
    more: Element | None = None  # It adds rows to this page.
    doubtful: Element | None = None  # It may be the pager's, but nothing else says that there is one.
    total: int = 0  # The rows on all pages, if it is stated.
    pages_left: bool | None = None  # Whether the counts say that more pages follow.
    is_first: bool = False  # The counts say that this is the first page.

    @property
    def has_counts(self) -> bool:
        """Return whether the window states the list's rows or pages."""
        return bool(self.total) or self.pages_left is not None

    @classmethod
    def find(cls, root: Element, table: Element, rows: int, page: int, named: str | None) -> "Pager":
        """Find the pager of a table with this many rows. `named` is the name of its control for next."""
        parts = beside(root, table)
        controls = [part for part in parts if part.role in ("button", "link")]
        words = [part.value or part.name for part in parts if not part.inside("button", "link", "combobox")]
        text = " ".join(" ".join(filter(None, words)).split())
        pager = cls()
        pager._read_counts(text, rows)
        onward = _called(controls, _NEXT, _NEXT_ARROWS)
        back = _called(controls, _FIRST, ()) + _called(controls, _PREVIOUS, _PREVIOUS_ARROWS)
        numbers = _page_numbers(parts, with_buttons=pager.has_counts or bool(onward))
        is_wizard = bool(_WIZARD.search("\n".join(plain(part.name) for part in parts)))
        is_pager = (
            pager.has_counts
            or any(control.role == "link" or _says_page(control) for control in onward + back)
            or bool(numbers and not is_wizard)
            or bool(onward and back and not is_wizard and table.inside("document"))
        )
        if named:
            onward, is_pager = [each for each in controls if plain(each.name) == plain(named)], True
        if not onward and not back:
            onward, back = numbers.get(page + 1, []), numbers.get(1, [])
        if is_pager:
            pager.next, pager.back = _nearest(onward, table), _nearest(back, table)
        elif not any(_numbers(found)[2] == rows for found in _RANGE.finditer(text)):  # It then only scrolls.
            pager.doubtful = _nearest(onward, table)
        pager.more = _nearest(
            [each for each in controls if _MORE.fullmatch(without_access_key(each.name))], table
        )
        return pager

    def _read_counts(self, text: str, rows: int) -> None:
        for found in _RANGE.finditer(text):
            first, last, total = _numbers(found)
            # Counts that do not fit this page, with a footer, are of another list or of the rows in view.
            if 0 <= rows - (last - first + 1) <= 1 and last <= total:
                self.total, self.is_first = total, first <= 1
                # Some programs count from 0, so one short of the total may be the end.
                self.pages_left = None if last == total - 1 else last < total
                return
        if found_pages := _PAGES.search(text):
            page, pages = map(int, found_pages.groups())
            self.pages_left, self.is_first = page < pages, page == 1


def _numbers(found: re.Match[str]) -> list[int]:
    return [int(re.sub(r"\D", "", each)) for each in found.groups()]


def beside(root: Element, table: Element) -> list[Element]:
    """List what is around a table's records in reading order. A grid may hold its own pager."""
    stack, parts = [(root, False)], []
    while stack:
        part, is_within = stack.pop()
        is_record = is_within and (part.role in _ITEMS or (part.role == "row" and len(part.children) > 1))
        if not is_record and part.role not in ("menubar", "menu"):
            if not (part.children and part.role in ("document", "cell", "row")):  # Its name repeats its text.
                parts.append(part)
            stack += [(child, is_within or part.handle == table.handle) for child in reversed(part.children)]
    return parts


def _called(controls: Sequence[Element], words: re.Pattern[str], arrows: Sequence[str]) -> list[Element]:
    """List the controls with one of these words, or else with the likeliest of these arrows."""
    found = [
        each for each in controls if words.fullmatch(without_access_key(plain(each.name).strip(_ARROWS)))
    ]
    by_arrow = ([each for each in controls if each.name == arrow] for arrow in arrows)
    return found or next(filter(None, by_arrow), [])


def _says_page(control: Element) -> bool:
    return bool(re.search(r"page|seite|页", control.name, re.I))


def _page_numbers(parts: Sequence[Element], *, with_buttons: bool) -> dict[int, list[Element]]:
    """Return the links to pages by their number, if such links stand in a row with the current page."""
    named = [part for part in parts if part.name and not part.inside("button", "link", "combobox")]
    numbers = [(part, re.fullmatch(r"(?:go to )?(?:page )?(\d{1,6})", part.name, re.I)) for part in named]
    roles = ("link", "button") if with_buttons else ("link",)
    found: dict[int, list[Element]] = {}
    for (one, first), (other, second) in pairwise(numbers):
        if first and second and int(second[1]) == int(first[1]) + 1:
            found |= {int(n[1]): [part] for part, n in ((one, first), (other, second)) if part.role in roles}
    ones = [part for part, number in numbers if number and number[1] == "1" and part.role in roles]
    return {1: ones, **found} if found else {}


def _nearest(controls: Sequence[Element], table: Element) -> Element | None:
    """Return the control that shares the smallest container with the table, unless it is disabled."""
    around = [above.handle for above in (table, *table.ancestors())]

    def distance(control: Element) -> int:
        shared = (around.index(above.handle) for above in control.ancestors() if above.handle in around)
        return next(shared, len(around))

    nearest = min(controls, key=distance, default=None)
    return nearest if nearest and "disabled" not in nearest.states else None
