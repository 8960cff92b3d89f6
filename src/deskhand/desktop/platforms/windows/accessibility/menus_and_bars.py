"""Menu bars, and the menus that are open."""

from collections.abc import Iterable, Iterator
from ctypes import addressof, create_string_buffer
from typing import Any

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import hwnds, windows
from deskhand.desktop.platforms.windows.accessibility.lists import told_box
from deskhand.desktop.platforms.windows.accessibility.nodes import (
    GONE,
    TEXT_LENGTH,
    WM_COMMAND,
    NodeProperties,
    Win32Control,
    Win32Node,
    caption,
    memory,
    states,
)
from deskhand.desktop.platforms.windows.api import CStruct, from_wide, physical_pixels, user32
from deskhand.desktop.protocols import Action

_MN_GETHMENU, _WM_INITMENUPOPUP = 0x1E1, 0x117
_MENUITEMINFO = (
    "IIIIIPPPPPIP"  # size, mask, type, state, command, submenu, three more, text, its room, picture
)
_MIIM_WANTED = 0x147  # state, command, submenu, text and type
_MFT_RADIOCHECK, _MFT_SEPARATOR, _MFS_DISABLED, _MFS_CHECKED = 0x200, 0x800, 3, 8
_LONGEST = 512
_TCM_GETITEMCOUNT, _TCM_GETITEMRECT, _TCM_GETCURSEL = 0x1304, 0x130A, 0x130B
_TCM_SETCURFOCUS, _TCM_GETITEMW, _TCIF_TEXT, _TCS_BUTTONS = 0x1330, 0x133C, 1, 0x100
_TCITEM = "IIIPi"  # mask, state, state mask, text, its room
_SB_GETPARTS, _SB_GETTEXTLENGTHW, _SB_GETTEXTW, _SBT_OWNERDRAW = 0x406, 0x40C, 0x40D, 0x1000
_TB_GETBUTTON, _TB_BUTTONCOUNT, _TB_GETITEMRECT, _TB_GETBUTTONTEXTW = 0x417, 0x418, 0x41D, 0x44B
_TBSTATE_CHECKED, _TBSTATE_ENABLED, _TBSTATE_HIDDEN = 1, 4, 8
_BTNS_SEP, _BTNS_CHECK, _BTNS_DROPDOWNS = 1, 2, 0x88


class MenuBar(Win32Node):
    """Its place is its menu."""

    def facts(self) -> NodeProperties:
        return NodeProperties("menubar")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return _items(MenuBarItem, self.hwnd, self.place[0])

    def box(self) -> Rect | None:
        return MenuBarItem(self.hwnd, self.place[0], 0).box()


class PopupMenu(Win32Control):
    def facts(self) -> NodeProperties:
        return NodeProperties("menu")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return _items(PopupMenuItem, self.hwnd, self.send(_MN_GETHMENU))


class PopupMenuItem(Win32Node):
    """Its place is its menu and its position. It takes only a real click: its program waits for one."""

    def facts(self) -> NodeProperties:
        if not (info := self._info()):
            return GONE
        text, kind, state, _, _ = info
        role = "menuitemradio" if kind & _MFT_RADIOCHECK else "menuitem"
        marks = states(disabled=state & _MFS_DISABLED, checked=state & _MFS_CHECKED)
        return (
            NodeProperties("separator")
            if kind & _MFT_SEPARATOR
            else NodeProperties(role, caption(text), states=marks)
        )

    @physical_pixels()
    def box(self) -> Rect | None:
        edges = CStruct("4i")
        return hwnds.rect(*edges.values) if user32.GetMenuItemRect(self.hwnd, *self.place, edges) else None

    def _info(self) -> tuple[str, int, int, int, int] | None:
        text = create_string_buffer(2 * _LONGEST)
        size = CStruct(_MENUITEMINFO).size
        info = CStruct(_MENUITEMINFO, size, _MIIM_WANTED, *[0] * 7, addressof(text), _LONGEST, 0)
        if not user32.GetMenuItemInfoW(*self.place, True, info):
            return None
        kind, state, command, submenu = info.values[2:6]
        return from_wide(text.raw), kind, state, command, submenu


class MenuBarItem(PopupMenuItem):
    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        if not (hidden and (info := self._info()) and (submenu := info[4])):
            return ()
        # Programs fill a menu, and decide what is enabled in it, just before it shows.
        self.send(_WM_INITMENUPOPUP, submenu, self.place[1])
        return _items(ClosedMenuItem, self.hwnd, submenu)

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.CLICK or not (info := self._info()) or info[4]:
            return False
        hwnds.post_message(self.hwnd, WM_COMMAND, info[3] & 0xFFFF)
        hwnds.await_posted(self.hwnd)
        return True


class ClosedMenuItem(MenuBarItem):
    def facts(self) -> NodeProperties:
        facts = super().facts()
        return facts._replace(states=facts.states | {"hidden"})


def menus_of(hwnd: int) -> Iterator[Win32Node]:
    """Its bar, and the menus that its thread has open."""
    if (menu := user32.GetMenu(hwnd)) and user32.GetMenuItemCount(menu) > 0:
        yield MenuBar(hwnd, menu)
    shown = filter(user32.IsWindowVisible, hwnds.thread_windows(hwnds.creator(hwnd).thread))
    yield from (PopupMenu(popup) for popup in shown if hwnds.class_name(popup) == windows.MENU_CLASS)


def _items(kind: type[Win32Node], hwnd: int, menu: int) -> list[Win32Node]:
    return [kind(hwnd, menu, position) for position in range(user32.GetMenuItemCount(menu))]


class TabControl(Win32Control):
    def facts(self) -> NodeProperties:
        return NodeProperties("tablist")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return [TabItem(self.hwnd, index) for index in range(self.send(_TCM_GETITEMCOUNT))]


class TabItem(Win32Node):
    def facts(self) -> NodeProperties:
        there, index = memory(self.hwnd), self.place[0]
        asked = (_TCIF_TEXT, 0, 0, there.text_address, TEXT_LENGTH)
        if not there.send(self.hwnd, _TCM_GETITEMW, index, _TCITEM, *asked):
            return GONE
        return NodeProperties(
            "tab", caption(there.text()), states=states(selected=self.send(_TCM_GETCURSEL) == index)
        )

    def box(self) -> Rect | None:
        return told_box(self, _TCM_GETITEMRECT, self.place[0])

    def act(self, action: Action, value: Any) -> bool:
        if action is not Action.SELECT or hwnds.style(self.hwnd) & _TCS_BUTTONS:
            return False
        self.send(_TCM_SETCURFOCUS, self.place[0])  # TCM_SETCURSEL would not tell the program
        return True


class StatusBar(Win32Control):
    def facts(self) -> NodeProperties:
        texts = map(self._part_text, range(self.send(_SB_GETPARTS)))
        return NodeProperties("status", " | ".join(filter(None, texts)) or self.text())

    def _part_text(self, index: int) -> str:
        kind, length = divmod(self.send(_SB_GETTEXTLENGTHW, index), 0x10000)
        if not length or kind & _SBT_OWNERDRAW:
            return ""
        there = memory(self.hwnd)
        there.send(self.hwnd, _SB_GETTEXTW, index)
        return there.text(length, there.address).strip()


class ToolBar(Win32Control):
    def facts(self) -> NodeProperties:
        return NodeProperties("toolbar")

    def parts(self, *, hidden: bool) -> Iterable[Win32Node]:
        return [ToolBarButton(self.hwnd, index) for index in range(self.send(_TB_BUTTONCOUNT))]


class ToolBarButton(Win32Node):
    def facts(self) -> NodeProperties:
        command, state, style = self._button()
        if style & _BTNS_SEP:
            return NodeProperties("separator")
        there = memory(self.hwnd)
        length = there.send(self.hwnd, _TB_GETBUTTONTEXTW, command)
        marks = states(
            checked=state & _TBSTATE_CHECKED,
            checkable=style & _BTNS_CHECK,
            disabled=not state & _TBSTATE_ENABLED,
            hidden=state & _TBSTATE_HIDDEN,
        )
        return NodeProperties("button", caption(there.text(length, there.address)), states=marks)

    def box(self) -> Rect | None:
        return told_box(self, _TB_GETITEMRECT, self.place[0])

    def act(self, action: Action, value: Any) -> bool:
        command, _, style = self._button()
        # Only the system's own class is sure to work by command: Delphi's and VB's follow the mouse.
        is_plain = hwnds.class_name(self.hwnd) == "ToolbarWindow32" and not style & (
            _BTNS_CHECK | _BTNS_DROPDOWNS
        )
        if action is not Action.CLICK or not is_plain:
            return False
        hwnds.post_message(hwnds.parent(self.hwnd), WM_COMMAND, command & 0xFFFF, self.hwnd)
        hwnds.await_posted(self.hwnd)
        return True

    def _button(self) -> tuple[int, ...]:
        there = memory(self.hwnd)
        there.send(self.hwnd, _TB_GETBUTTON, self.place[0])
        return there.structure("4xiBB")
