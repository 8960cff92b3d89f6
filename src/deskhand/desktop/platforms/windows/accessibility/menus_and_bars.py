"""Reads and operates menus, tab bars, tool bars and status bars."""

from collections.abc import Iterable, Iterator
from ctypes import addressof, create_string_buffer
from struct import calcsize
from typing import Any, NamedTuple

from deskhand.desktop.geometry import Rect
from deskhand.desktop.platforms.windows import hwnds, windows
from deskhand.desktop.platforms.windows.accessibility.nodes import (
    GONE,
    TEXT_LENGTH,
    WM_COMMAND,
    NodeProperties,
    RemoteAccess,
    Win32Control,
    Win32Node,
    caption,
    states,
)
from deskhand.desktop.platforms.windows.api import CStruct, from_wide, physical_pixels, user32
from deskhand.desktop.protocols import Action

_MN_GETHMENU, _WM_INITMENUPOPUP = 0x1E1, 0x117
# Its fields are size, mask, type, state, command, submenu, three more, text, the text's room and a picture.
_MENUITEMINFO = "IIIIIPPPPPIP"
_MIIM_WANTED = 0x147  # state, command, submenu, text and type
_MFT_RADIOCHECK, _MFT_SEPARATOR, _MFS_DISABLED, _MFS_CHECKED = 0x200, 0x800, 3, 8
_MAX_TEXT = 512

_TCM_GETITEMCOUNT, _TCM_GETITEMRECT, _TCM_GETCURSEL = 0x1304, 0x130A, 0x130B
_TCM_SETCURFOCUS, _TCM_GETITEMW, _TCIF_TEXT, _TCS_BUTTONS = 0x1330, 0x133C, 1, 0x100
_TCITEM = "IIIPi"  # mask, state, state mask, text, its room

_SB_GETPARTS, _SB_GETTEXTLENGTHW, _SB_GETTEXTW, _SBT_OWNERDRAW = 0x406, 0x40C, 0x40D, 0x1000

_TB_GETBUTTON, _TB_BUTTONCOUNT, _TB_GETITEMRECT, _TB_GETBUTTONTEXTW = 0x417, 0x418, 0x41D, 0x44B
_TBSTATE_CHECKED, _TBSTATE_ENABLED, _TBSTATE_HIDDEN = 1, 4, 8
_BTNS_SEP, _BTNS_CHECK, _BTNS_DROPDOWNS = 1, 2, 0x88


class _MenuItemInfo(NamedTuple):
    """Holds the fields of MENUITEMINFO that are read."""

    text: str
    kind: int
    state: int
    command: int
    submenu: int


class MenuBar(Win32Node):
    """Stands for a window's menu bar, whose position is its HMENU."""

    role = "menubar"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the bar's items."""
        return _menu_items(MenuBarItem, self.hwnd, self.position[0])

    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the first item's rectangle, which places the bar."""
        return MenuBarItem(self.hwnd, self.position[0], 0).box(remote)


class PopupMenu(Win32Control):
    """Stands for the window of a menu that is open."""

    role = "menu"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the menu's items."""
        return _menu_items(PopupMenuItem, self.hwnd, self.send(_MN_GETHMENU))


class PopupMenuItem(Win32Node):
    """Stands for an item of an open menu, whose position is its HMENU and its index.

    It takes only a real click, since its program is waiting for one.
    """

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the item's caption, and whether it is checked or disabled."""
        if not (info := self._info()):
            return GONE
        if info.kind & _MFT_SEPARATOR:
            return NodeProperties("separator")
        role = "menuitemradio" if info.kind & _MFT_RADIOCHECK else "menuitem"
        flags = states(disabled=info.state & _MFS_DISABLED, checked=info.state & _MFS_CHECKED)
        return NodeProperties(role, caption(info.text), states=flags)

    @physical_pixels()
    def box(self, remote: RemoteAccess) -> Rect | None:
        """Return the item's rectangle, if its menu is on the screen."""
        edges = CStruct("4i")
        return hwnds.rect(*edges.values) if user32.GetMenuItemRect(self.hwnd, *self.position, edges) else None

    def _info(self) -> _MenuItemInfo | None:
        text = create_string_buffer(2 * _MAX_TEXT)
        info = CStruct(
            _MENUITEMINFO, calcsize(_MENUITEMINFO), _MIIM_WANTED, *[0] * 7, addressof(text), _MAX_TEXT, 0
        )
        if not user32.GetMenuItemInfoW(*self.position, True, info):
            return None
        return _MenuItemInfo(from_wide(text.raw), *info.values[2:6])


class MenuBarItem(PopupMenuItem):
    """Stands for an item that is reached from the menu bar, without opening a menu."""

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the items of its submenu, but only with `hidden`."""
        info = self._info() if hidden else None
        if not (info and info.submenu):
            return ()
        # Programs fill a menu, and decide what is enabled in it, just before it shows.
        self.send(_WM_INITMENUPOPUP, info.submenu, self.position[1])
        return _menu_items(ClosedMenuItem, self.hwnd, info.submenu)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Post the item's command to its window. An item that has a submenu has no command."""
        if action is not Action.CLICK or not (info := self._info()) or info.submenu:
            return False
        hwnds.post_and_wait(self.hwnd, WM_COMMAND, info.command & 0xFFFF)
        return True


class ClosedMenuItem(MenuBarItem):
    """Stands for an item of a menu that is not open."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the item as any other, and mark it as hidden."""
        properties = super().properties(remote)
        return properties._replace(states=properties.states | {"hidden"})


def menus_of(hwnd: int) -> Iterator[Win32Node]:
    """Yield a window's menu bar, and the menus that its thread has open."""
    if (menu := user32.GetMenu(hwnd)) and user32.GetMenuItemCount(menu) > 0:
        yield MenuBar(hwnd, menu)
    shown = filter(user32.IsWindowVisible, hwnds.thread_windows(hwnds.creator(hwnd).thread))
    yield from (PopupMenu(popup) for popup in shown if hwnds.class_name(popup) == windows.MENU_CLASS)


def _menu_items(kind: type[Win32Node], hwnd: int, menu: int) -> list[Win32Node]:
    return [kind(hwnd, menu, position) for position in range(user32.GetMenuItemCount(menu))]


class TabControl(Win32Control):
    """Stands for a row of tabs."""

    role = "tablist"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the tabs."""
        return [TabItem(self.hwnd, index) for index in range(self.send(_TCM_GETITEMCOUNT))]


class TabItem(Win32Node):
    """Stands for one tab, whose position is its index."""

    box_message = _TCM_GETITEMRECT

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the tab's caption, and whether it is the current one."""
        buffer, index = remote.buffer(self.hwnd), self.position[0]
        asked = (_TCIF_TEXT, 0, 0, buffer.text_address, TEXT_LENGTH)
        if not buffer.send(self.hwnd, _TCM_GETITEMW, index, _TCITEM, *asked):
            return GONE
        return NodeProperties(
            "tab", caption(buffer.text()), states=states(selected=self.send(_TCM_GETCURSEL) == index)
        )

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Select the tab in a way that notifies the program."""
        if action is not Action.SELECT or hwnds.style(self.hwnd) & _TCS_BUTTONS:
            return False
        self.send(_TCM_SETCURFOCUS, self.position[0])  # TCM_SETCURSEL would not tell the program
        return True


class StatusBar(Win32Control):
    """Stands for a status bar."""

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Join the texts of the bar's parts into its name."""
        texts = (self._part_text(remote, index) for index in range(self.send(_SB_GETPARTS)))
        return NodeProperties("status", " | ".join(filter(None, texts)) or self.text())

    def _part_text(self, remote: RemoteAccess, index: int) -> str:
        kind, length = divmod(self.send(_SB_GETTEXTLENGTHW, index), 0x10000)
        if not length or kind & _SBT_OWNERDRAW:
            return ""
        buffer = remote.buffer(self.hwnd)
        buffer.send(self.hwnd, _SB_GETTEXTW, index)
        return buffer.text(length, buffer.address).strip()


class ToolBar(Win32Control):
    """Stands for a tool bar."""

    role = "toolbar"

    def parts(self, remote: RemoteAccess, *, hidden: bool) -> Iterable[Win32Node]:
        """Return the buttons and separators."""
        return [ToolBarButton(self.hwnd, index) for index in range(self.send(_TB_BUTTONCOUNT))]


class ToolBarButton(Win32Node):
    """Stands for a tool bar's button or separator, whose position is its index."""

    box_message = _TB_GETITEMRECT

    def properties(self, remote: RemoteAccess) -> NodeProperties:
        """Read the button's caption, and whether it is checked, disabled or hidden."""
        command, state, style = self._button(remote)
        if style & _BTNS_SEP:
            return NodeProperties("separator")
        buffer = remote.buffer(self.hwnd)
        length = buffer.send(self.hwnd, _TB_GETBUTTONTEXTW, command)
        flags = states(
            checked=state & _TBSTATE_CHECKED,
            checkable=style & _BTNS_CHECK,
            disabled=not state & _TBSTATE_ENABLED,
            hidden=state & _TBSTATE_HIDDEN,
        )
        return NodeProperties("button", caption(buffer.text(length, buffer.address)), states=flags)

    def act(self, remote: RemoteAccess, action: Action, value: Any) -> bool:
        """Post a plain button's command to the tool bar's parent. Other buttons need a real click."""
        command, _, style = self._button(remote)
        # Only the system's own class is sure to work by command: Delphi's and VB's follow the mouse.
        is_system_class = hwnds.class_name(self.hwnd) == "ToolbarWindow32"
        if action is not Action.CLICK or not is_system_class or style & (_BTNS_CHECK | _BTNS_DROPDOWNS):
            return False
        hwnds.post_and_wait(hwnds.parent(self.hwnd), WM_COMMAND, command & 0xFFFF, self.hwnd)
        return True

    def _button(self, remote: RemoteAccess) -> tuple[int, ...]:
        """Return the button's command, state and style."""
        buffer = remote.buffer(self.hwnd)
        buffer.send(self.hwnd, _TB_GETBUTTON, self.position[0])
        return buffer.structure("4xiBB")
