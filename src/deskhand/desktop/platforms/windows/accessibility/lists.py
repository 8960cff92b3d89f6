"""List boxes and combo boxes."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import hwnds
from deskhand.desktop.platforms.windows.accessibility import nodes
from deskhand.desktop.platforms.windows.accessibility.nodes import (
    GONE,
    MAX_PARTS,
    TEXT_LENGTH,
    NodeProperties,
    RemoteAccess,
    Win32Control,
    Win32Node,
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
_MAX_NAMED = 20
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
    if (length := node.send(ask_length, node.position[0])) < 0:
        return None
    if painted:
        return ""
    return text_from(lambda into, _: node.send(ask_text, node.position[0], into), length + _ROOM_TO_GROW)


class ListBox(Win32Control):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        items = (ListBoxItem(self.hwnd, index) for index in self._chosen())
        return NodeProperties("listbox", value=", ".join(item.text() or "" for item in items) or None)

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        first = 0 if hidden else self.send(_LB_GETTOPINDEX)
        for index in range(first, self.send(_LB_GETCOUNT))[:MAX_PARTS]:
            item = ListBoxItem(self.hwnd, index)
            if not (hidden or item.in_view(remote)):
                break
            yield item

    def grid(self, remote: RemoteAccess, start: int, limit: int) -> Grid:
        indices = range(self.send(_LB_GETCOUNT))
        rows = [[ListBoxItem(self.hwnd, index).text() or ""] for index in indices[start : start + limit]]
        return Grid([], rows, len(indices))

    def _chosen(self) -> list[int]:
        if not self.style & _LBS_SEVERAL:
            return [index] if (index := self.send(_LB_GETCURSEL)) >= 0 else []
        indices = CStruct(f"{_MAX_NAMED}i")
        count = self.send(_LB_GETSELITEMS, _MAX_NAMED, indices)
        return list(indices.values[: max(0, count)])


class ListBoxItem(Win32Node):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        if (text := self.text()) is None:
            return GONE
        flags = states(selected=self.send(_LB_GETSEL, self.position[0]) > 0, hidden=not self.in_view(remote))
        return NodeProperties("option", text, states=flags)

    def text(self) -> str | None:
        style = hwnds.style(self.hwnd)
        painted = bool(style & _LBS_OWNERDRAW) and not style & _LBS_HASSTRINGS
        return _item_text(self, _LB_GETTEXTLEN, _LB_GETTEXT, painted=painted)

    def box(self, remote: RemoteAccess) -> Rect:
        edges = CStruct("4i")
        self.send(_LB_GETITEMRECT, self.position[0], edges)
        return hwnds.on_screen(self.hwnd, hwnds.rect(*edges.values))

    def in_view(self, remote: RemoteAccess) -> bool:
        return hwnds.client_area(self.hwnd).holds(*self.box(remote).center)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        if action is Action.REVEAL:
            self.send(_LB_SETTOPINDEX, self.position[0])
        elif action in (Action.SELECT, Action.OPEN):
            if hwnds.style(self.hwnd) & _LBS_SEVERAL:
                self.send(_LB_SETSEL, False, -1)
                self.send(_LB_SETSEL, True, self.position[0])
            else:
                self.send(_LB_SETCURSEL, self.position[0])
            self.notify(_SELCHANGE)
        if action is Action.OPEN:
            self.notify(_LBN_DBLCLK)
        return action in (Action.REVEAL, Action.SELECT, Action.OPEN)


class ComboBox(Win32Control):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        if self.style & 3 == _CBS_DROPDOWNLIST:
            index = self.send(_CB_GETCURSEL)
            value = ComboBoxItem(self.hwnd, index).text() if index >= 0 else ""
        else:
            value = self.text()
        is_open = self.send(_CB_GETDROPPEDSTATE)
        return NodeProperties(
            "combobox", value=value or "", states=states(expanded=is_open, collapsed=not is_open)
        )

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        count = self.send(_CB_GETCOUNT) if hidden or self.send(_CB_GETDROPPEDSTATE) else 0
        return [ComboBoxItem(self.hwnd, index) for index in range(min(count, MAX_PARTS))]

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        if action is Action.CHOOSE:
            with nodes.simulated_focus(self.hwnd):
                self.send(_CB_SETCURSEL, value)
                for code in (_CBN_SELENDOK, _SELCHANGE, _CBN_CLOSEUP):
                    self.notify(code)
        elif action in (Action.CLICK, Action.DISCLOSE):
            self.send(_CB_SHOWDROPDOWN, not self.send(_CB_GETDROPPEDSTATE))
        else:
            return super().act(remote, action, value)
        return True


class ComboBoxItem(Win32Node):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        if (text := self.text()) is None:
            return GONE
        chosen = self.send(_CB_GETCURSEL) == self.position[0]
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

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        return NodeProperties("table" if remote.once(_headers, self.hwnd) else "listbox")

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), remote.once(_headers, self.hwnd)
        if not headers:
            return [ListViewIcon(self.hwnd, index, 0) for index in indices[:MAX_PARTS]]
        # What is in view is always among them, however far down that is.
        page, most = remote.once(_page, self.hwnd), MAX_PARTS // len(headers)
        wanted = sorted({*indices[: most if hidden else 0], *indices[page.start : page.stop]})
        return [HeaderRow(self.hwnd, -1), *(ListViewRow(self.hwnd, index) for index in wanted)]

    def grid(self, remote: RemoteAccess, start: int, limit: int) -> Grid:
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), remote.once(_headers, self.hwnd)
        columns = range(len(headers) or 1)
        rows = [
            [ListViewCell(self.hwnd, row, c).text(remote) for c in columns]
            for row in indices[start : start + limit]
        ]
        return Grid([header.properties(remote).name for header in headers], rows, len(indices))


class HeaderRow(Win32Node):
    role = "row"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        return remote.once(_headers, self.hwnd)


class ColumnHeader(Win32Node):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        buffer = remote.buffer(self.hwnd)
        asked = (_HDI_TEXT, 0, buffer.text_address, 0, TEXT_LENGTH)
        found = buffer.send(self.hwnd, _HDM_GETITEMW, self.position[0], _HDITEM, *asked)
        return NodeProperties("columnheader", buffer.text()) if found else GONE

    def box(self, remote: RemoteAccess) -> Rect | None:
        return reported_box(remote, self, _HDM_GETITEMRECT, self.position[0])


class ListViewRow(Win32Node):
    def properties(self, remote: RemoteAccess) -> NodeProperties:
        row = self.position[0]
        if row >= remote.once(hwnds.send_message, self.hwnd, _LVM_GETITEMCOUNT):
            return GONE
        selected = remote.once(hwnds.send_message, self.hwnd, _LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        return NodeProperties("row", states=states(selected=selected, hidden=not self.in_view(remote)))

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        return [
            ListViewCell(self.hwnd, self.position[0], header.position[0])
            for header in remote.once(_headers, self.hwnd)
        ]

    def in_view(self, remote: RemoteAccess) -> bool:
        return self.position[0] in remote.once(_page, self.hwnd)

    def box(self, remote: RemoteAccess) -> Rect | None:
        return reported_box(remote, self, _LVM_GETITEMRECT, self.position[0])

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        if action in (Action.SELECT, Action.OPEN):
            both, buffer = _LVIS_SELECTED | _LVIS_FOCUSED, remote.buffer(self.hwnd)
            buffer.send(self.hwnd, _LVM_SETITEMSTATE, -1, _LVITEM, 0, 0, 0, 0, _LVIS_SELECTED, 0, 0)
            buffer.send(self.hwnd, _LVM_SETITEMSTATE, self.position[0], _LVITEM, 0, 0, 0, both, both, 0, 0)
        elif action is not Action.REVEAL:
            return False
        self.send(_LVM_ENSUREVISIBLE, self.position[0])
        return self._double_click(remote) if action is Action.OPEN else True

    def _double_click(self, remote: RemoteAccess) -> bool:
        """Only the list itself can tell its program of a double click, so it is sent the second click."""
        buffer, row = remote.buffer(self.hwnd), self.position[0]
        is_selected = self.send(_LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        if not (is_selected and buffer.send(self.hwnd, _LVM_GETITEMRECT, row, "i", _LVIR_LABEL)):
            return False
        left, top, _, bottom = buffer.structure("4i")
        point = (top + bottom) // 2 << 16 | max(0, left) + _INTO_THE_TEXT
        hwnds.post_message(self.hwnd, _WM_LBUTTONDBLCLK, _MK_LBUTTON, point)
        hwnds.post_message(self.hwnd, _WM_LBUTTONUP, 0, point)
        hwnds.await_posted(self.hwnd)
        return True


class ListViewCell(ListViewRow):
    role = "cell"

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        properties = super().properties(remote)
        return (
            properties if properties is GONE else properties._replace(role=self.role, name=self.text(remote))
        )

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        return ()

    def text(self, remote: RemoteAccess) -> str:
        row, column = self.position
        buffer = remote.buffer(self.hwnd)
        asked = (0, row, column, 0, 0, buffer.text_address, TEXT_LENGTH)
        return buffer.text(min(TEXT_LENGTH, buffer.send(self.hwnd, _LVM_GETITEMTEXTW, row, _LVITEM, *asked)))

    def box(self, remote: RemoteAccess) -> Rect | None:
        return reported_box(
            remote, self, _LVM_GETSUBITEMRECT, self.position[0], "2i", _LVIR_LABEL, self.position[1]
        )


class ListViewIcon(ListViewCell):
    role = "option"

    def in_view(self, remote: RemoteAccess) -> bool:
        return _is_in_view(remote, self)

    def box(self, remote: RemoteAccess) -> Rect | None:
        return reported_box(remote, self, _LVM_GETITEMRECT, self.position[0], "i", _LVIR_LABEL)


class TreeView(Win32Control):
    role = "tree"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        return islice(_siblings(self, self.send(_TVM_GETNEXTITEM, _TVGN_ROOT)), MAX_PARTS)


class TreeItem(Win32Node):
    """Its place is a pointer in the program. Windows' tree view checks such a pointer before it uses it."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        buffer = remote.buffer(self.hwnd)
        asked = (_TVIF_TEXT_STATE_CHILDREN, self._item, 0, 0xFF, buffer.text_address, TEXT_LENGTH, 0, 0, 0)
        if not buffer.send(self.hwnd, _TVM_GETITEMW, 0, _TVITEM, *asked):
            return GONE
        _, _, state, _, text_address, *_, has_children = buffer.structure(_TVITEM)
        name, is_open = buffer.text(address=text_address), state & _TVIS_EXPANDED
        flags = states(
            selected=state & _TVIS_SELECTED,
            expanded=has_children and is_open,
            collapsed=has_children and not is_open,
            hidden=not _is_in_view(remote, self),
        )
        return NodeProperties("treeitem", name, states=flags)

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        first = self.send(_TVM_GETNEXTITEM, _TVGN_CHILD, self._item)
        is_wanted = first and (hidden or "expanded" in self.properties(remote).states)
        return islice(_siblings(self, first), MAX_PARTS if is_wanted else 0)

    def box(self, remote: RemoteAccess) -> Rect | None:
        return reported_box(remote, self, _TVM_GETITEMRECT, True, "P", self._item)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        messages = {
            Action.SELECT: (_TVM_SELECTITEM, _TVGN_CARET),
            Action.DISCLOSE: (_TVM_EXPAND, _TVE_TOGGLE),
            Action.REVEAL: (_TVM_ENSUREVISIBLE, 0),
        }
        if action in messages:
            self.send(*messages[action], self._item)
        return action in messages

    @property
    def _item(self) -> int:
        """A 32-bit program's upper addresses arrive as negative numbers."""
        return self.position[0] & 0xFFFFFFFF if self.position[0] < 0 else self.position[0]


def reported_box(
    remote: RemoteAccess, node: Win32Node, message: int, first: int, layout: str = "", *values: int
) -> Rect | None:
    buffer = remote.buffer(node.hwnd)
    if not buffer.send(node.hwnd, message, first, layout, *values):
        return None
    return hwnds.on_screen(node.hwnd, hwnds.rect(*buffer.structure("4i")))


def _is_in_view(remote: RemoteAccess, node: Win32Node) -> bool:
    return bool((box := node.box(remote)) and box.overlap(hwnds.client_area(node.hwnd)))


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
