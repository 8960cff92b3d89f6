"""List boxes and combo boxes."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.accessibility import nodes
from deskhand.desktop.platforms.windows.accessibility.nodes import (
    GONE,
    MOST_PARTS,
    TEXT_LENGTH,
    NodeProperties,
    Win32Control,
    Win32Node,
    memory,
    once,
    states,
)
from deskhand.desktop.platforms.windows.api import CStruct, text_from
from deskhand.desktop.protocols import Action, Grid

_LB_SETSEL, _LB_SETCURSEL, _LB_GETSEL, _LB_GETTEXT, _LB_GETTEXTLEN = 0x185, 0x186, 0x187, 0x189, 0x18A
_LB_GETCOUNT, _LB_GETTOPINDEX, _LB_SETTOPINDEX, _LB_GETITEMRECT = 0x18B, 0x18E, 0x197, 0x198
_LB_GETCURSEL, _LB_GETSELITEMS = 0x188, 0x191
_LBS_SEVERAL, _LBS_OWNERDRAW, _LBS_HASSTRINGS = 0x808, 0x30, 0x40
_CB_GETCOUNT, _CB_GETCURSEL, _CB_GETLBTEXT, _CB_GETLBTEXTLEN = 0x146, 0x147, 0x148, 0x149
_CB_SETCURSEL, _CB_SHOWDROPDOWN, _CB_GETDROPPEDSTATE = 0x14E, 0x14F, 0x157
_CBS_DROPDOWNLIST, _CBS_OWNERDRAW, _CBS_HASSTRINGS = 3, 0x30, 0x200
_SELCHANGE, _LBN_DBLCLK, _CBN_CLOSEUP, _CBN_SELENDOK = 1, 2, 8, 9
_MOST_NAMED = 20
_ROOM_TO_GROW = 1024  # the request for an item's text cannot say how much fits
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


def _item_text(node: Win32Node, ask_length: int, ask_text: int, *, painted: bool) -> str | None:
    """None if there is no such item. A list that its program paints may hold pointers, not text."""
    if (length := node.send(ask_length, node.place[0])) < 0:
        return None
    if painted:
        return ""
    return text_from(lambda into, _: node.send(ask_text, node.place[0], into), length + _ROOM_TO_GROW)


class ListBox(Win32Control):
    def facts(self) -> NodeProperties:
        items = (ListBoxItem(self.hwnd, index) for index in self._chosen())
        return NodeProperties("listbox", value=", ".join(item.text() or "" for item in items) or None)

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        first = 0 if hidden else self.send(_LB_GETTOPINDEX)
        for index in range(first, self.send(_LB_GETCOUNT))[:MOST_PARTS]:
            item = ListBoxItem(self.hwnd, index)
            if not (hidden or item.in_view()):
                break
            yield item

    def grid(self, start: int, limit: int) -> Grid:
        indices = range(self.send(_LB_GETCOUNT))
        rows = [[ListBoxItem(self.hwnd, index).text() or ""] for index in indices[start : start + limit]]
        return Grid([], rows, len(indices))

    def _chosen(self) -> list[int]:
        if not self.style & _LBS_SEVERAL:
            return [index] if (index := self.send(_LB_GETCURSEL)) >= 0 else []
        indices = CStruct(f"{_MOST_NAMED}i")
        count = self.send(_LB_GETSELITEMS, _MOST_NAMED, indices)
        return list(indices.values[: max(0, count)])


class ListBoxItem(Win32Node):
    def facts(self) -> NodeProperties:
        if (text := self.text()) is None:
            return GONE
        marks = states(selected=self.send(_LB_GETSEL, self.place[0]) > 0, hidden=not self.in_view())
        return NodeProperties("option", text, states=marks)

    def text(self) -> str | None:
        style = hwnds.style(self.hwnd)
        painted = bool(style & _LBS_OWNERDRAW) and not style & _LBS_HASSTRINGS
        return _item_text(self, _LB_GETTEXTLEN, _LB_GETTEXT, painted=painted)

    def box(self) -> Rect:
        edges = CStruct("4i")
        self.send(_LB_GETITEMRECT, self.place[0], edges)
        return hwnds.on_screen(self.hwnd, hwnds.rect(*edges.values))

    def in_view(self) -> bool:
        return hwnds.client_area(self.hwnd).holds(*self.box().center)

    def act(self, action: Action, value: Any) -> bool:
        if action is Action.REVEAL:
            self.send(_LB_SETTOPINDEX, self.place[0])
        elif action in (Action.SELECT, Action.OPEN):
            if hwnds.style(self.hwnd) & _LBS_SEVERAL:
                self.send(_LB_SETSEL, False, -1)
                self.send(_LB_SETSEL, True, self.place[0])
            else:
                self.send(_LB_SETCURSEL, self.place[0])
            self.notify(_SELCHANGE)
        if action is Action.OPEN:
            self.notify(_LBN_DBLCLK)
        return action in (Action.REVEAL, Action.SELECT, Action.OPEN)


class ComboBox(Win32Control):
    def facts(self) -> NodeProperties:
        if self.style & 3 == _CBS_DROPDOWNLIST:
            index = self.send(_CB_GETCURSEL)
            value = ComboBoxItem(self.hwnd, index).text() if index >= 0 else ""
        else:
            value = self.text()
        is_open = self.send(_CB_GETDROPPEDSTATE)
        return NodeProperties(
            "combobox", value=value or "", states=states(expanded=is_open, collapsed=not is_open)
        )

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        count = self.send(_CB_GETCOUNT) if hidden or self.send(_CB_GETDROPPEDSTATE) else 0
        return [ComboBoxItem(self.hwnd, index) for index in range(min(count, MOST_PARTS))]

    def act(self, action: Action, value: Any) -> bool:
        if action is Action.CHOOSE:
            with nodes.simulated_focus(self.hwnd):
                self.send(_CB_SETCURSEL, value)
                for code in (_CBN_SELENDOK, _SELCHANGE, _CBN_CLOSEUP):
                    self.notify(code)
        elif action in (Action.CLICK, Action.DISCLOSE):
            self.send(_CB_SHOWDROPDOWN, not self.send(_CB_GETDROPPEDSTATE))
        else:
            return super().act(action, value)
        return True


class ComboBoxItem(Win32Node):
    def facts(self) -> NodeProperties:
        if (text := self.text()) is None:
            return GONE
        chosen = self.send(_CB_GETCURSEL) == self.place[0]
        return NodeProperties(
            "option", text.strip(), states=states(selected=chosen, hidden=not self.send(_CB_GETDROPPEDSTATE))
        )

    def text(self) -> str | None:
        style = hwnds.style(self.hwnd)
        painted = bool(style & _CBS_OWNERDRAW) and not style & _CBS_HASSTRINGS
        return _item_text(self, _CB_GETLBTEXTLEN, _CB_GETLBTEXT, painted=painted)


class ListView(Win32Control):
    """A table where it shows details, and otherwise a list."""

    holds_controls = False

    def facts(self) -> NodeProperties:
        return NodeProperties("table" if once(_headers, self.hwnd) else "listbox")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), once(_headers, self.hwnd)
        if not headers:
            return [ListViewIcon(self.hwnd, index, 0) for index in indices[:MOST_PARTS]]
        # What is in view is always among them, however far down that is.
        page, most = once(_page, self.hwnd), MOST_PARTS // len(headers)
        wanted = sorted({*indices[: most if hidden else 0], *indices[page.start : page.stop]})
        return [HeaderRow(self.hwnd, -1), *(ListViewRow(self.hwnd, index) for index in wanted)]

    def grid(self, start: int, limit: int) -> Grid:
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), once(_headers, self.hwnd)
        columns = range(len(headers) or 1)
        rows = [
            [ListViewCell(self.hwnd, row, c).text() for c in columns]
            for row in indices[start : start + limit]
        ]
        return Grid([header.facts().name for header in headers], rows, len(indices))


class HeaderRow(Win32Node):
    def facts(self) -> NodeProperties:
        return NodeProperties("row")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return once(_headers, self.hwnd)


class ColumnHeader(Win32Node):
    def facts(self) -> NodeProperties:
        there = memory(self.hwnd)
        asked = (_HDI_TEXT, 0, there.text_address, 0, TEXT_LENGTH)
        found = there.send(self.hwnd, _HDM_GETITEMW, self.place[0], _HDITEM, *asked)
        return NodeProperties("columnheader", there.text()) if found else GONE

    def box(self) -> Rect | None:
        return told_box(self, _HDM_GETITEMRECT, self.place[0])


class ListViewRow(Win32Node):
    def facts(self) -> NodeProperties:
        row = self.place[0]
        if row >= once(hwnds.send_message, self.hwnd, _LVM_GETITEMCOUNT):
            return GONE
        selected = once(hwnds.send_message, self.hwnd, _LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        return NodeProperties("row", states=states(selected=selected, hidden=not self.in_view()))

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return [
            ListViewCell(self.hwnd, self.place[0], header.place[0]) for header in once(_headers, self.hwnd)
        ]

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
        hwnds.post_message(self.hwnd, _WM_LBUTTONDBLCLK, _MK_LBUTTON, point)
        hwnds.post_message(self.hwnd, _WM_LBUTTONUP, 0, point)
        hwnds.await_posted(self.hwnd)
        return True


class ListViewCell(ListViewRow):
    role = "cell"

    def facts(self) -> NodeProperties:
        facts = super().facts()
        return facts if facts is GONE else facts._replace(role=self.role, name=self.text())

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return ()

    def text(self) -> str:
        row, column = self.place
        there = memory(self.hwnd)
        asked = (0, row, column, 0, 0, there.text_address, TEXT_LENGTH)
        return there.text(min(TEXT_LENGTH, there.send(self.hwnd, _LVM_GETITEMTEXTW, row, _LVITEM, *asked)))

    def box(self) -> Rect | None:
        return told_box(self, _LVM_GETSUBITEMRECT, self.place[0], "2i", _LVIR_LABEL, self.place[1])


class ListViewIcon(ListViewCell):
    role = "option"

    def in_view(self) -> bool:
        return _shows(self)

    def box(self) -> Rect | None:
        return told_box(self, _LVM_GETITEMRECT, self.place[0], "i", _LVIR_LABEL)


class TreeView(Win32Control):
    def facts(self) -> NodeProperties:
        return NodeProperties("tree")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return islice(_siblings(self, self.send(_TVM_GETNEXTITEM, _TVGN_ROOT)), MOST_PARTS)


class TreeItem(Win32Node):
    """Its place is a pointer in the program. Windows' tree view checks such a pointer before it uses it."""

    def facts(self) -> NodeProperties:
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
        return NodeProperties("treeitem", name, states=marks)

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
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


def told_box(node: Win32Node, message: int, first: int, layout: str = "", *values: int) -> Rect | None:
    there = memory(node.hwnd)
    if not there.send(node.hwnd, message, first, layout, *values):
        return None
    return hwnds.on_screen(node.hwnd, hwnds.rect(*there.structure("4i")))


def _shows(node: Win32Node) -> bool:
    return bool((box := node.box()) and box.overlap(hwnds.client_area(node.hwnd)))


def _headers(hwnd: int) -> list[ColumnHeader]:
    header = hwnds.send_message(hwnd, _LVM_GETHEADER) if hwnds.style(hwnd) & 3 == _LVS_REPORT else 0
    return [ColumnHeader(header, column) for column in range(hwnds.send_message(header, _HDM_GETITEMCOUNT))]


def _page(hwnd: int) -> range:
    first = hwnds.send_message(hwnd, _LVM_GETTOPINDEX)
    return range(first, first + hwnds.send_message(hwnd, _LVM_GETCOUNTPERPAGE))


def _siblings(node: Win32Node, item: int) -> Iterator[Win32Node]:
    while item:
        yield TreeItem(node.hwnd, item)
        item = node.send(_TVM_GETNEXTITEM, _TVGN_NEXT, item)
