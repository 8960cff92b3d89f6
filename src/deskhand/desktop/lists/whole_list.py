"""Reads all rows of a list, on all of its pages, or raises. It never returns a list known to be short.

Where rows may be missing, the view's `end` has a `doubt` afterwards.
"""

from collections.abc import Iterator

from deskhand.desktop.actions import Actions
from deskhand.desktop.element import Element
from deskhand.desktop.lists import list_end
from deskhand.desktop.lists.indexed import read_indexed
from deskhand.desktop.lists.overlap import read_recycled_list, read_web_list
from deskhand.desktop.lists.pager import Pager
from deskhand.desktop.lists.view import ListRows, LiveList, Rows, incomplete
from deskhand.desktop.quirks import is_browser
from deskhand.i18n import msg

TURN_SECONDS = 5.0  # for a page that may not exist
_SETTLE_SECONDS = 0.1
NEXT_PAGE_HINT = msg("pass `next_page`, the name of the button or link that turns the page")


class PagedList:
    """Turns the pages of a list. Most lists have one."""

    def __init__(self, view: LiveList, next_page: str | None = None) -> None:
        self.view, self._next_page = view, next_page
        self._actions = Actions(view.context.desktop, view.context.foreground, view.context.checkpoint)
        self._page = 1
        self._columns: list[str] = []

    def read(self) -> ListRows:
        """Read every page, from the first."""
        view, report = self.view, self.view.progress
        rows: Rows = []
        view.end.doubt, view.end.is_assumed = "", False
        view.progress = lambda count: report(len(rows) + count)
        for page in self.pages():
            rows += filter(any, page.rows)
            view.count(0)
        view.progress = report
        return ListRows(self._columns, rows)

    def pages(self) -> Iterator[ListRows]:
        """Yield each page while it shows, from the first."""
        view, count = self.view, 0
        pager = self._rewind()
        first: Rows | None = None
        while True:
            pager = self._load_more(pager)
            page = view.read() if view.has_plain_pages else self._read_page()
            view.check_page(page.rows)
            page = self._titled(page)
            if page.rows == first:  # Its last page leads to the first.
                break
            if first is None:
                first = page.rows
                view.has_plain_pages = bool(pager.next) and self._titled(view.read()) == page
            view.claimed = max(view.claimed, pager.total)
            count += len(page.rows)
            yield page
            if pager.pages_left is False or count == pager.total or not pager.next:
                break
            size = len(page.rows)
            is_full = size == len(first) and (self._page > 1 or size in list_end.BATCH_SIZES)
            if not self._press(pager.next, is_sure=bool(pager.pages_left), is_likely=is_full):
                if is_full:
                    view.end.doubt = msg(
                        "{control} changed nothing, though the page is full", control=pager.next
                    )
                view.note(
                    msg(
                        "{button} changed nothing on page {page}, which was taken for the last",
                        button=pager.next,
                        page=self._page,
                    )
                )
                break
            self._page += 1
            pager = self._pager()
        self._check_end(pager, count)

    def _load_more(self, pager: Pager) -> Pager:
        """Press the control that adds rows to the page, for as long as it does."""
        while more := pager.more:
            has_grown = self._press(more, is_sure=False, is_likely=True)
            pager = self._pager()
            if not has_grown:
                if pager.more:
                    self.view.end.doubt = msg("{control} is still offered, but brought no rows", control=more)
                break
        return pager

    def _titled(self, page: ListRows) -> ListRows:
        """Take the titles from the first row where a page has them in plain cells, and drop repeated ones."""
        if not self._columns and is_browser(self.view.table.window) and not page.columns:
            self._columns = page.rows[0] if _looks_titled(page.rows) else []
        columns = self._columns = self._columns or page.columns
        return ListRows(columns, [row for row in page.rows if row != columns])

    def _read_page(self) -> ListRows:
        view = self.view
        if is_browser(view.table.window):
            return read_web_list(view)
        if view.context.desktop.backend.grid(view.table, 0, 1):
            return read_indexed(view)
        return read_recycled_list(view)

    def _rewind(self) -> Pager:
        """Go to the first page."""
        self._page = 1
        seen = []
        while (pager := self._pager()).back and not pager.is_first:
            seen.append(self.view.await_rows())
            if not self._press(pager.back, is_sure=pager.has_counts):
                break
            if self.view.await_rows() in seen:
                raise incomplete(self.view.table, msg("its pages go round, so the first one is unknown"))
        return pager

    def _pager(self) -> Pager:
        view = self.view
        root, rows = view.read_around(), view.context.desktop.row_count(view.table)
        pager = Pager.find(root, view.table, rows, self._page, self._next_page)
        view.end.usual_signs = view.signs_in(root)
        view.end.is_paged |= bool(pager.has_counts or pager.next or pager.back or pager.more)
        return pager

    def _press(self, control: Element, *, is_sure: bool, is_likely: bool = False) -> bool:
        """Press a control of the pager. Returns whether the list then shows other rows."""
        view = self.view
        view.permit("ui_click")
        before = view.await_rows()
        self._actions.click(control)
        view.await_more(
            lambda: view.fingerprint() not in (before, None),
            before[0],
            seconds=list_end.LOAD_SECONDS if is_sure else TURN_SECONDS,
            is_promised=is_likely,
        )
        if view.await_rows() == before:
            return False
        # A program may empty its list first, and then fill it bit by bit.
        view.wait(lambda: any(map(any, view.await_rows()[1])), view.quiet_seconds)
        while view.await_change(view.await_rows(), _SETTLE_SECONDS):
            pass
        return True

    def _check_end(self, pager: Pager, count: int) -> None:
        view = self.view
        if count < view.claimed:
            why = msg(
                "the program says that it has {claimed:,} rows, and {count:,} could be reached",
                claimed=view.claimed,
                count=count,
            )
            raise incomplete(view.table, why, NEXT_PAGE_HINT)
        if pager.pages_left:
            raise incomplete(
                view.table, msg("more pages follow page {page}", page=self._page), NEXT_PAGE_HINT
            )
        if pager.doubtful:
            view.end.doubt = view.end.doubt or msg("{control} may lead to more", control=pager.doubtful)
            view.note(
                msg(
                    "{button} was not pressed; if the list has more pages, {advice}",
                    button=pager.doubtful,
                    advice=NEXT_PAGE_HINT,
                )
            )
        if pager.total and count >= pager.total:
            view.end.doubt = ""
        if view.end.doubt:
            view.note(
                msg(
                    "rows may be missing after the {count:,} that were read: {why}",
                    count=count,
                    why=view.end.doubt,
                )
            )
        if self._page > 1:
            view.note(msg("the list has {count} pages, and now shows the last", count=self._page))


def _looks_titled(rows: Rows) -> bool:
    """Return whether some column has digits in every row but the first, which is then a row of titles."""
    has_digits = (
        [any(map(str.isdigit, text)) for text in column if text] for column in zip(*rows, strict=False)
    )
    return len(rows) > 1 and any(len(each) > 1 and not each[0] and all(each[1:]) for each in has_digits)
