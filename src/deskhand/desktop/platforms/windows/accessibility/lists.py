"""Reads and operates list boxes, combo boxes, list views and tree views."""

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


def _item_text(
    node: Win32Node, ask_length: int, ask_text: int, owner_draw: int, has_strings: int
) -> str | None:
    """Return an item's text, or None if there is no such item.

    A list that its program paints may hold pointers, so its items have no text. The last two arguments
    are the style bits that tell.
    """
    if (length := node.send(ask_length, node.position[0])) < 0:
        return None
    style = hwnds.style(node.hwnd)
    if style & owner_draw and not style & has_strings:
        return ""
    return text_from(lambda into, _: node.send(ask_text, node.position[0], into), length + _ROOM_TO_GROW)


class ListBox(Win32Control):
    """Stands for a list box."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the selected items as the list's value."""
        items = (ListBoxItem(self.hwnd, index) for index in self._chosen())
        return NodeProperties("listbox", value=", ".join(item.text() or "" for item in items) or None)

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Yield the items in view, or all of them with `hidden`."""
        first = 0 if hidden else self.send(_LB_GETTOPINDEX)
        for index in range(first, self.send(_LB_GETCOUNT))[:MAX_PARTS]:
            item = ListBoxItem(self.hwnd, index)
            if not (hidden or item.in_view(remote)):
                break
            yield item

    def grid(self, remote: RemoteAccess, start: int, limit: int) -> Grid:
        """Read items as the rows of a table with one column."""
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
    """Stands for a list box's item, whose position is its index."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the item's text, and whether it is selected and in view."""
        if (text := self.text()) is None:
            return GONE
        flags = states(selected=self.send(_LB_GETSEL, self.position[0]) > 0, hidden=not self.in_view(remote))
        return NodeProperties("option", text, states=flags)

    def text(self) -> str | None:
        """Return the item's text, or None if it has gone."""
        return _item_text(self, _LB_GETTEXTLEN, _LB_GETTEXT, _LBS_OWNERDRAW, _LBS_HASSTRINGS)

    def box(self, remote: RemoteAccess) -> Rect:
        """Return the item's rectangle, even if it is scrolled out of view."""
        edges = CStruct("4i")
        self.send(_LB_GETITEMRECT, self.position[0], edges)
        return hwnds.on_screen(self.hwnd, hwnds.rect(*edges.values))

    def in_view(self, remote: RemoteAccess) -> bool:
        """Tell whether the item's middle lies within the list."""
        return hwnds.client_area(self.hwnd).holds(*self.box(remote).center)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Reveal, select or double-click the item, and notify the list's parent."""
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
    """Stands for a combo box, which may be editable."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the chosen or typed text, and whether the list is open."""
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
        """Return the options while the list is open, or always with `hidden`."""
        count = self.send(_CB_GETCOUNT) if hidden or self.send(_CB_GETDROPPEDSTATE) else 0
        return [ComboBoxItem(self.hwnd, index) for index in range(min(count, MAX_PARTS))]

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Choose an option by its index, or open or close the list."""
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
    """Stands for a combo box's option, whose position is its index."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the option's text, and whether it is the chosen one."""
        if (text := self.text()) is None:
            return GONE
        chosen = self.send(_CB_GETCURSEL) == self.position[0]
        return NodeProperties(
            "option", text.strip(), states=states(selected=chosen, hidden=not self.send(_CB_GETDROPPEDSTATE))
        )

    def text(self) -> str | None:
        """Return the option's text, or None if it has gone."""
        return _item_text(self, _CB_GETLBTEXTLEN, _CB_GETLBTEXT, _CBS_OWNERDRAW, _CBS_HASSTRINGS)


class ListView(Win32Control):
    """Stands for a list view, which is a table where it shows details, and otherwise a list."""

    holds_controls = False

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Choose the role by whether the view has column headers."""
        return NodeProperties("table" if remote.once(_headers, self.hwnd) else "listbox")

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the header and the rows in view, with the first rows too if `hidden`, or else the icons."""
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), remote.once(_headers, self.hwnd)
        if not headers:
            return [ListViewIcon(self.hwnd, index, 0) for index in indices[:MAX_PARTS]]
        # What is in view is always among them, however far down that is.
        page, most = remote.once(_page, self.hwnd), MAX_PARTS // len(headers)
        wanted = sorted({*indices[: most if hidden else 0], *indices[page.start : page.stop]})
        return [HeaderRow(self.hwnd, -1), *(ListViewRow(self.hwnd, index) for index in wanted)]

    def grid(self, remote: RemoteAccess, start: int, limit: int) -> Grid:
        """Read the text of each cell in a range of rows."""
        indices, headers = range(self.send(_LVM_GETITEMCOUNT)), remote.once(_headers, self.hwnd)
        columns = range(len(headers) or 1)
        rows = [
            [ListViewCell(self.hwnd, row, c).text(remote) for c in columns]
            for row in indices[start : start + limit]
        ]
        return Grid([header.properties(remote).name for header in headers], rows, len(indices))


class HeaderRow(Win32Node):
    """Stands for the row of a list view's column headers."""

    role = "row"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the column headers."""
        return remote.once(_headers, self.hwnd)


class ColumnHeader(Win32Node):
    """Stands for one item of a header control."""

    box_message = _HDM_GETITEMRECT

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the column's title."""
        buffer = remote.buffer(self.hwnd)
        asked = (_HDI_TEXT, 0, buffer.text_address, 0, TEXT_LENGTH)
        found = buffer.send(self.hwnd, _HDM_GETITEMW, self.position[0], _HDITEM, *asked)
        return NodeProperties("columnheader", buffer.text()) if found else GONE


class ListViewRow(Win32Node):
    """Stands for a list view's row, whose position is its index."""

    box_message = _LVM_GETITEMRECT

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read whether the row is selected and in view."""
        row = self.position[0]
        if row >= remote.once(hwnds.send_message, self.hwnd, _LVM_GETITEMCOUNT):
            return GONE
        selected = remote.once(hwnds.send_message, self.hwnd, _LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        return NodeProperties("row", states=states(selected=selected, hidden=not self.in_view(remote)))

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return a cell for each column."""
        return [
            ListViewCell(self.hwnd, self.position[0], header.position[0])
            for header in remote.once(_headers, self.hwnd)
        ]

    def in_view(self, remote: RemoteAccess) -> bool:
        """Tell whether the row is on the page that the list shows."""
        return self.position[0] in remote.once(_page, self.hwnd)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Scroll to the row, and select it alone or double-click it if that is asked."""
        if action in (Action.SELECT, Action.OPEN):
            both, buffer = _LVIS_SELECTED | _LVIS_FOCUSED, remote.buffer(self.hwnd)
            buffer.send(self.hwnd, _LVM_SETITEMSTATE, -1, _LVITEM, 0, 0, 0, 0, _LVIS_SELECTED, 0, 0)
            buffer.send(self.hwnd, _LVM_SETITEMSTATE, self.position[0], _LVITEM, 0, 0, 0, both, both, 0, 0)
        elif action is not Action.REVEAL:
            return False
        self.send(_LVM_ENSUREVISIBLE, self.position[0])
        return self._double_click(remote) if action is Action.OPEN else True

    def _double_click(self, remote: RemoteAccess) -> bool:
        """Post the second click of a double click, since only the list can tell its program of one."""
        buffer, row = remote.buffer(self.hwnd), self.position[0]
        is_selected = self.send(_LVM_GETITEMSTATE, row, _LVIS_SELECTED)
        if not (is_selected and buffer.send(self.hwnd, _LVM_GETITEMRECT, row, "i", _LVIR_LABEL)):
            return False
        left, top, _, bottom = buffer.structure("4i")
        point = (top + bottom) // 2 << 16 | max(0, left) + _INTO_THE_TEXT
        hwnds.post_message(self.hwnd, _WM_LBUTTONDBLCLK, _MK_LBUTTON, point)
        hwnds.post_and_wait(self.hwnd, _WM_LBUTTONUP, 0, point)
        return True


class ListViewCell(ListViewRow):
    """Stands for a list view's cell, whose position is its row and its column."""

    role = "cell"

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the cell's text, with its row's states."""
        properties = super().properties(remote)
        return (
            properties if properties is GONE else properties._replace(role=self.role, name=self.text(remote))
        )

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return nothing, unlike a row."""
        return ()

    def text(self, remote: RemoteAccess) -> str:
        """Read the cell's text through the remote buffer."""
        row, column = self.position
        buffer = remote.buffer(self.hwnd)
        asked = (0, row, column, 0, 0, buffer.text_address, TEXT_LENGTH)
        return buffer.text(min(TEXT_LENGTH, buffer.send(self.hwnd, _LVM_GETITEMTEXTW, row, _LVITEM, *asked)))

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the rectangle of the cell's text."""
        return self.reported_box(
            remote, _LVM_GETSUBITEMRECT, self.position[0], "2i", _LVIR_LABEL, self.position[1]
        )


class ListViewIcon(ListViewCell):
    """Stands for an item of a list view that shows no columns."""

    role = "option"

    def in_view(self, remote: RemoteAccess) -> bool:
        """Tell whether the item overlaps the list's client area."""
        return _is_in_view(remote, self)

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the rectangle of the item's label."""
        return self.reported_box(remote, _LVM_GETITEMRECT, self.position[0], "i", _LVIR_LABEL)


class TreeView(Win32Control):
    """Stands for a tree view."""

    role = "tree"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the items at the top level."""
        return islice(_siblings(self, self.send(_TVM_GETNEXTITEM, _TVGN_ROOT)), MAX_PARTS)


class TreeItem(Win32Node):
    """Stands for a tree view's item.

    Its position is an HTREEITEM, a pointer in the program, which the tree view checks before it uses it.
    """

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the item's text, and whether it is selected, expanded and in view."""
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
        """Return the item's children if it is expanded, or always with `hidden`."""
        first = self.send(_TVM_GETNEXTITEM, _TVGN_CHILD, self._item)
        is_wanted = first and (hidden or "expanded" in self.properties(remote).states)
        return islice(_siblings(self, first), MAX_PARTS if is_wanted else 0)

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the rectangle of the item's text."""
        return self.reported_box(remote, _TVM_GETITEMRECT, True, "P", self._item)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Select the item, expand or collapse it, or scroll to it."""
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
        """Return the HTREEITEM. A 32-bit program's upper addresses arrive as negative numbers."""
        return self.position[0] & 0xFFFFFFFF if self.position[0] < 0 else self.position[0]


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
