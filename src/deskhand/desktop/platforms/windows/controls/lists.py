"""List boxes and combo boxes."""

from collections.abc import Iterable
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import handles
from deskhand.desktop.platforms.windows.api import Record, text_from
from deskhand.desktop.platforms.windows.controls import focus
from deskhand.desktop.platforms.windows.controls.nodes import GONE, MOST_PARTS, Control, Facts, Node, states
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


def _item_text(node: Node, ask_length: int, ask_text: int, *, painted: bool) -> str | None:
    """None if there is no such item. A list that its program paints may hold pointers, not text."""
    if (length := node.send(ask_length, node.place[0])) < 0:
        return None
    if painted:
        return ""
    return text_from(lambda into, _: node.send(ask_text, node.place[0], into), length + _ROOM_TO_GROW)


class ListBox(Control):
    def facts(self) -> Facts:
        items = (ListItem(self.hwnd, index) for index in self._chosen())
        return Facts("listbox", value=", ".join(item.text() or "" for item in items) or None)

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        first = 0 if hidden else self.send(_LB_GETTOPINDEX)
        for index in range(first, self.send(_LB_GETCOUNT))[:MOST_PARTS]:
            item = ListItem(self.hwnd, index)
            if not (hidden or item.in_view()):
                break
            yield item

    def grid(self, start: int, limit: int) -> Grid:
        indices = range(self.send(_LB_GETCOUNT))
        rows = [[ListItem(self.hwnd, index).text() or ""] for index in indices[start : start + limit]]
        return Grid([], rows, len(indices))

    def _chosen(self) -> list[int]:
        if not self.style & _LBS_SEVERAL:
            return [index] if (index := self.send(_LB_GETCURSEL)) >= 0 else []
        indices = Record(f"{_MOST_NAMED}i")
        count = self.send(_LB_GETSELITEMS, _MOST_NAMED, indices)
        return list(indices.values[: max(0, count)])


class ListItem(Node):
    def facts(self) -> Facts:
        if (text := self.text()) is None:
            return GONE
        marks = states(selected=self.send(_LB_GETSEL, self.place[0]) > 0, hidden=not self.in_view())
        return Facts("option", text, states=marks)

    def text(self) -> str | None:
        style = handles.style(self.hwnd)
        painted = bool(style & _LBS_OWNERDRAW) and not style & _LBS_HASSTRINGS
        return _item_text(self, _LB_GETTEXTLEN, _LB_GETTEXT, painted=painted)

    def box(self) -> Rect:
        edges = Record("4i")
        self.send(_LB_GETITEMRECT, self.place[0], edges)
        return handles.on_screen(self.hwnd, handles.rect(*edges.values))

    def in_view(self) -> bool:
        return handles.client_area(self.hwnd).holds(*self.box().center)

    def act(self, action: Action, value: Any) -> bool:
        if action is Action.REVEAL:
            self.send(_LB_SETTOPINDEX, self.place[0])
        elif action in (Action.SELECT, Action.OPEN):
            if handles.style(self.hwnd) & _LBS_SEVERAL:
                self.send(_LB_SETSEL, False, -1)
                self.send(_LB_SETSEL, True, self.place[0])
            else:
                self.send(_LB_SETCURSEL, self.place[0])
            self.notify(_SELCHANGE)
        if action is Action.OPEN:
            self.notify(_LBN_DBLCLK)
        return action in (Action.REVEAL, Action.SELECT, Action.OPEN)


class ComboBox(Control):
    def facts(self) -> Facts:
        if self.style & 3 == _CBS_DROPDOWNLIST:
            index = self.send(_CB_GETCURSEL)
            value = Choice(self.hwnd, index).text() if index >= 0 else ""
        else:
            value = self.text()
        is_open = self.send(_CB_GETDROPPEDSTATE)
        return Facts("combobox", value=value or "", states=states(expanded=is_open, collapsed=not is_open))

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        count = self.send(_CB_GETCOUNT) if hidden or self.send(_CB_GETDROPPEDSTATE) else 0
        return [Choice(self.hwnd, index) for index in range(min(count, MOST_PARTS))]

    def act(self, action: Action, value: Any) -> bool:
        if action is Action.CHOOSE:
            with focus.visiting(self.hwnd):
                self.send(_CB_SETCURSEL, value)
                for code in (_CBN_SELENDOK, _SELCHANGE, _CBN_CLOSEUP):
                    self.notify(code)
        elif action in (Action.CLICK, Action.DISCLOSE):
            self.send(_CB_SHOWDROPDOWN, not self.send(_CB_GETDROPPEDSTATE))
        else:
            return super().act(action, value)
        return True


class Choice(Node):
    def facts(self) -> Facts:
        if (text := self.text()) is None:
            return GONE
        chosen = self.send(_CB_GETCURSEL) == self.place[0]
        return Facts(
            "option", text.strip(), states=states(selected=chosen, hidden=not self.send(_CB_GETDROPPEDSTATE))
        )

    def text(self) -> str | None:
        style = handles.style(self.hwnd)
        painted = bool(style & _CBS_OWNERDRAW) and not style & _CBS_HASSTRINGS
        return _item_text(self, _CB_GETLBTEXTLEN, _CB_GETLBTEXT, painted=painted)
