"""Menu bars, and the menus that are open."""

from collections.abc import Iterable, Iterator
from ctypes import addressof, create_string_buffer
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import handles, messages, windows
from deskhand.desktop.platforms.windows.api import Record, from_wide, physical_pixels, user32
from deskhand.desktop.platforms.windows.controls.nodes import (
    GONE,
    WM_COMMAND,
    Control,
    Facts,
    Node,
    caption,
    states,
)
from deskhand.desktop.protocols import Action

_MN_GETHMENU, _WM_INITMENUPOPUP = 0x1E1, 0x117
_MENUITEMINFO = (
    "IIIIIPPPPPIP"  # size, mask, type, state, command, submenu, three more, text, its room, picture
)
_MIIM_WANTED = 0x147  # state, command, submenu, text and type
_MFT_RADIOCHECK, _MFT_SEPARATOR, _MFS_DISABLED, _MFS_CHECKED = 0x200, 0x800, 3, 8
_LONGEST = 512


class MenuBar(Node):
    """Its place is its menu."""

    def facts(self) -> Facts:
        return Facts("menubar")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return _items(BarItem, self.hwnd, self.place[0])

    def box(self) -> Rect | None:
        return BarItem(self.hwnd, self.place[0], 0).box()


class OpenMenu(Control):
    def facts(self) -> Facts:
        return Facts("menu")

    def parts(self, *, hidden: bool) -> Iterable[Node]:
        return _items(OpenItem, self.hwnd, self.send(_MN_GETHMENU))


class OpenItem(Node):
    """Its place is its menu and its position. It takes only a real click: its program waits for one."""

    def facts(self) -> Facts:
        if not (info := self._info()):
            return GONE
        text, kind, state, _, _ = info
        role = "menuitemradio" if kind & _MFT_RADIOCHECK else "menuitem"
        marks = states(disabled=state & _MFS_DISABLED, checked=state & _MFS_CHECKED)
        return Facts("separator") if kind & _MFT_SEPARATOR else Facts(role, caption(text), states=marks)

    @physical_pixels()
    def box(self) -> Rect | None:
        edges = Record("4i")
        return handles.rect(*edges.values) if user32.GetMenuItemRect(self.hwnd, *self.place, edges) else None

    def _info(self) -> tuple[str, int, int, int, int] | None:
        text = create_string_buffer(2 * _LONGEST)
        size = Record(_MENUITEMINFO).size
        info = Record(_MENUITEMINFO, size, _MIIM_WANTED, *[0] * 7, addressof(text), _LONGEST, 0)
        if not user32.GetMenuItemInfoW(*self.place, True, info):
            return None
        kind, state, command, submenu = info.values[2:6]
        return from_wide(text.raw), kind, state, command, submenu


class BarItem(OpenItem):
    def parts(self, *, hidden: bool) -> Iterable[Node]:
        if not (hidden and (info := self._info()) and (submenu := info[4])):
            return ()
        # Programs fill a menu, and decide what is enabled in it, just before it shows.
        self.send(_WM_INITMENUPOPUP, submenu, self.place[1])
        return _items(ClosedItem, self.hwnd, submenu)

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.CLICK or not (info := self._info()) or info[4]:
            return False
        messages.post(self.hwnd, WM_COMMAND, info[3] & 0xFFFF)
        messages.await_posted(self.hwnd)
        return True


class ClosedItem(BarItem):
    def facts(self) -> Facts:
        facts = super().facts()
        return facts._replace(states=facts.states | {"hidden"})


def of_window(hwnd: int) -> Iterator[Node]:
    """Its bar, and the menus that its thread has open."""
    if (menu := user32.GetMenu(hwnd)) and user32.GetMenuItemCount(menu) > 0:
        yield MenuBar(hwnd, menu)
    shown = filter(user32.IsWindowVisible, handles.thread_windows(handles.owner(hwnd).thread))
    yield from (OpenMenu(popup) for popup in shown if handles.class_name(popup) == windows.MENU_CLASS)


def _items(kind: type[Node], hwnd: int, menu: int) -> list[Node]:
    return [kind(hwnd, menu, position) for position in range(user32.GetMenuItemCount(menu))]
