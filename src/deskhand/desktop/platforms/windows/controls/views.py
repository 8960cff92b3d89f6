"""List views and tree views."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import handles, messages
from deskhand.desktop.platforms.windows.controls.nodes import GONE, MOST_PARTS, Control, Facts, Node, states
from deskhand.desktop.platforms.windows.controls.remote import TEXT_LENGTH, memory, once
from deskhand.desktop.protocols import Action, Grid

_LVM_GETITEMCOUNT, _LVM_GETITEMRECT, _LVM_ENSUREVISIBLE, _LVM_GETHEADER = 0x1004, 0x100E, 0x1013, 0x101F
_LVM_GETTOPINDEX, _LVM_GETCOUNTPERPAGE, _LVM_SETITEMSTATE = 0x1027, 0x1028, 0x102B
_LVM_GETITEMSTATE, _LVM_GETSUBITEMRECT, _LVM_GETITEMTEXTW = 0x102C, 0x1038, 0x1073
_LVIS_FOCUSED, _LVIS_SELECTED, _LVIR_LABEL, _LVS_REPORT = 1, 2, 2, 1
_WM_LBUTTONUP, _WM_LBUTTONDBLCLK, _MK_LBUTTON = 0x202, 0x203, 1
_INTO_THE_TEXT = 4  # pixels
_LVITEM = "IiiIIPi"  # mask, item, column, state, state mask, text, its room
_HDM_GETITEMCOUNT, _HDM_GETITEMRECT, _HDM_GETITEMW, _HDI_TEXT = 0x1200, 0x1207, 0x120B, 2
_HDITEM = "IiPPi"  # mask, width, text, bitmap, the text's room
_TVM_EXPAND, _TVM_GETITEMRECT, _TVM_GETNEXTITEM, _TVM_SELECTITEM = 0x1102, 0x1104, 0x110A, 0x110B
_TVM_ENSUREVISIBLE, _TVM_GETITEMW = 0x1114, 0x113E
_TVGN_ROOT, _TVGN_NEXT, _TVGN_CHILD, _TVGN_CARET, _TVE_TOGGLE = 0, 1, 4, 9, 3
_TVIF_TEXT_STATE_CHILDREN, _TVIS_SELECTED, _TVIS_EXPANDED = 0x49, 0x2, 0x20
_TVITEM = "IPIIPiiii"  # mask, item, state, state mask, text, its room, two images, children


class ListView(Control):
    """A table where it shows details, and otherwise a list."""

    holds_controls = False

    def facts(self) -> Facts:
        return Facts("table" if once(_headers, self.hwnd) else "listbox")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), once(_headers, self.hwnd)
        if not headers:
            return [Icon(self.hwnd, index, 0) for index in indices[:MOST_PARTS]]
        # What is in view is always among them, however far down that is.
        page, most = once(_page, self.hwnd), MOST_PARTS // len(headers)
        wanted = sorted({*indices[: most if hidden else 0], *indices[page.start : page.stop]})
        return [HeaderRow(self.hwnd, -1), *(Row(self.hwnd, index) for index in wanted)]

    def grid(self, start: int, limit: int) -> Grid:
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), once(_headers, self.hwnd)
        columns = range(len(headers) or 1)
        rows = [[Cell(self.hwnd, row, c).text() for c in columns] for row in indices[start : start + limit]]
        return Grid([header.facts().name for header in headers], rows, len(indices))


class HeaderRow(Node):
    def facts(self) -> Facts:
        return Facts("row")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return once(_headers, self.hwnd)


class Header(Node):
    def facts(self) -> Facts:
        there = memory(self.hwnd)
        asked = (_HDI_TEXT, 0, there.text_address, 0, TEXT_LENGTH)
        found = there.send(self.hwnd, _HDM_GETITEMW, self.place[0], _HDITEM, *asked)
        return Facts("columnheader", there.text()) if found else GONE

    def box(self) -> Rect | None:
        return told_box(self, _HDM_GETITEMRECT, self.place[0])


class Row(Node):
    def facts(self) -> Facts:
        row = self.place[0]
        if row >= once(messages.send, self.hwnd, _LVM_GETITEMCOUNT):
            return GONE
        selected = once(messages.send, self.hwnd, _LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        return Facts("row", states=states(selected=selected, hidden=not self.in_view()))

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return [Cell(self.hwnd, self.place[0], header.place[0]) for header in once(_headers, self.hwnd)]

    def in_view(self) -> bool:
        return self.place[0] in once(_page, self.hwnd)

    def box(self) -> Rect | None:
        return told_box(self, _LVM_GETITEMRECT, self.place[0])

    def act(self, action: Action, value: Any) -> bool:
        if action in (Action.SELECT, Action.OPEN):
            both, there = _LVIS_SELECTED | _LVIS_FOCUSED, memory(self.hwnd)
            there.send(self.hwnd, _LVM_SETITEMSTATE, -1, _LVITEM, 0, 0, 0, 0, _LVIS_SELECTED, 0, 0)
            there.send(self.hwnd, _LVM_SETITEMSTATE, self.place[0], _LVITEM, 0, 0, 0, both, both, 0, 0)
        elif action is not Action.REVEAL:
            return False
        self.send(_LVM_ENSUREVISIBLE, self.place[0])
        return self._double_click() if action is Action.OPEN else True

    def _double_click(self) -> bool:
        """Only the list itself can tell its program of a double click, so it is sent the second click."""
        there, row = memory(self.hwnd), self.place[0]
        is_selected = self.send(_LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        if not (is_selected and there.send(self.hwnd, _LVM_GETITEMRECT, row, "i", _LVIR_LABEL)):
            return False
        left, top, _, bottom = there.structure("4i")
        point = (top + bottom) // 2 << 16 | max(0, left) + _INTO_THE_TEXT
        messages.post(self.hwnd, _WM_LBUTTONDBLCLK, _MK_LBUTTON, point)
        messages.post(self.hwnd, _WM_LBUTTONUP, 0, point)
        messages.await_posted(self.hwnd)
        return True


class Cell(Row):
    role = "cell"

    def facts(self) -> Facts:
        facts = super().facts()
        return facts if facts is GONE else facts._replace(role=self.role, name=self.text())

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return ()

    def text(self) -> str:
        row, column = self.place
        there = memory(self.hwnd)
        asked = (0, row, column, 0, 0, there.text_address, TEXT_LENGTH)
        return there.text(min(TEXT_LENGTH, there.send(self.hwnd, _LVM_GETITEMTEXTW, row, _LVITEM, *asked)))

    def box(self) -> Rect | None:
        return told_box(self, _LVM_GETSUBITEMRECT, self.place[0], "2i", _LVIR_LABEL, self.place[1])


class Icon(Cell):
    role = "option"

    def in_view(self) -> bool:
        return _shows(self)

    def box(self) -> Rect | None:
        return told_box(self, _LVM_GETITEMRECT, self.place[0], "i", _LVIR_LABEL)


class TreeView(Control):
    def facts(self) -> Facts:
        return Facts("tree")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return islice(_siblings(self, self.send(_TVM_GETNEXTITEM, _TVGN_ROOT)), MOST_PARTS)


class TreeItem(Node):
    """Its place is a pointer in the program. Windows' tree view checks such a pointer before it uses it."""

    def facts(self) -> Facts:
        there = memory(self.hwnd)
        asked = (_TVIF_TEXT_STATE_CHILDREN, self._item, 0, 0xFF, there.text_address, TEXT_LENGTH, 0, 0, 0)
        if not there.send(self.hwnd, _TVM_GETITEMW, 0, _TVITEM, *asked):
            return GONE
        _, _, state, _, text_address, *_, has_children = there.structure(_TVITEM)
        name, is_open = there.text(address=text_address), state & _TVIS_EXPANDED
        marks = states(
            selected=state & _TVIS_SELECTED,
            expanded=has_children and is_open,
            collapsed=has_children and not is_open,
            hidden=not _shows(self),
        )
        return Facts("treeitem", name, states=marks)

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        first = self.send(_TVM_GETNEXTITEM, _TVGN_CHILD, self._item)
        is_wanted = first and (hidden or "expanded" in self.facts().states)
        return islice(_siblings(self, first), MOST_PARTS if is_wanted else 0)

    def box(self) -> Rect | None:
        return told_box(self, _TVM_GETITEMRECT, True, "P", self._item)

    def act(self, action: Action, value: Any) -> bool:
        ways = {
            Action.SELECT: (_TVM_SELECTITEM, _TVGN_CARET),
            Action.DISCLOSE: (_TVM_EXPAND, _TVE_TOGGLE),
            Action.REVEAL: (_TVM_ENSUREVISIBLE, 0),
        }
        if action in ways:
            self.send(*ways[action], self._item)
        return action in ways

    @property
    def _item(self) -> int:
        """A 32-bit program's upper addresses arrive as negative numbers."""
        return self.place[0] & 0xFFFFFFFF if self.place[0] < 0 else self.place[0]


def told_box(node: Node, message: int, first: int, layout: str = "", *values: int) -> Rect | None:
    there = memory(node.hwnd)
    if not there.send(node.hwnd, message, first, layout, *values):
        return None
    return handles.on_screen(node.hwnd, handles.rect(*there.structure("4i")))


def _shows(node: Node) -> bool:
    return bool((box := node.box()) and box.overlap(handles.client_area(node.hwnd)))


def _headers(hwnd: int) -> list[Header]:
    header = messages.send(hwnd, _LVM_GETHEADER) if handles.style(hwnd) & 3 == _LVS_REPORT else 0
    return [Header(header, column) for column in range(messages.send(header, _HDM_GETITEMCOUNT))]


def _page(hwnd: int) -> range:
    first = messages.send(hwnd, _LVM_GETTOPINDEX)
    return range(first, first + messages.send(hwnd, _LVM_GETCOUNTPERPAGE))


def _siblings(node: Node, item: int) -> Iterator[Node]:
    while item:
        yield TreeItem(node.hwnd, item)
        item = node.send(_TVM_GETNEXTITEM, _TVGN_NEXT, item)
