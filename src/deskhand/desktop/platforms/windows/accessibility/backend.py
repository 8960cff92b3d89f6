"""Reads and operates classic controls by window message, and uses UI Automation where that tells more."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import cache
from typing import Any

from deskhand.desktop.element import CONTROLS, Element, Window
from deskhand.desktop.platforms.windows import hwnds, windows
from deskhand.desktop.platforms.windows.accessibility import form_controls, lists, menus_and_bars, nodes
from deskhand.desktop.platforms.windows.accessibility.form_controls import DateTimePicker
from deskhand.desktop.platforms.windows.accessibility.nodes import (
    RemoteAccess,
    StaticControl,
    TopLevelWindow,
    Win32Control,
    Win32Node,
)
from deskhand.desktop.platforms.windows.api import user32
from deskhand.desktop.platforms.xa11y.backend import Xa11yBackend, window_of
from deskhand.desktop.protocols import Action, ActionOutcome, FieldEdit, Grid, ValueRange
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_WS_EX_MDICHILD = 0x40
_WINFORMS = re.compile(r"WindowsForms\d+\.(.+?)\.(?:\d+\.)?app.*")
# Delphi's class names begin with T and end in the kind, as do derived ones: TEdit, TDBEdit, TcxMaskEdit.
# Visual Basic's begin with Thunder, and its common controls end in WndClass.
_KINDS: dict[str, type[Win32Control]] = {
    r"T\w*CheckBox": form_controls.CheckBox,
    r"T\w*(RadioButton|GroupButton|OptionButton)": form_controls.RadioButton,
    r"Button|T\w*(Button|BitBtn)": form_controls.ButtonControl,
    r"T\w*(GroupBox|RadioGroup|TabSheet)|Thunder\w*Frame": nodes.GroupBox,
    r"Static|T\w*StaticText": StaticControl,
    r"Edit|Rich(Edit\w*|TextWndClass)|MSMaskWndClass|T\w*(Edit|Memo|TextBox)": form_controls.EditControl,
    r"SysDateTimePick32|TDateTimePicker|DTPicker\d*WndClass": form_controls.DateTimePicker,
    r"msctls_trackbar32|TTrackBar|Slider\d*WndClass": form_controls.Trackbar,
    r"ComboBox|T\w*(?<!Lookup)ComboBox": lists.ComboBox,
    r"ListBox|T\w*(?<!Lookup)ListBox": lists.ListBox,
    r"SysListView32|TListView|ListView\d*WndClass": lists.ListView,
    r"SysTreeView32|TTreeView|TreeView\d*WndClass": lists.TreeView,
    r"SysTabControl32|TPageControl|TTabControl|TabStrip\d*WndClass": menus_and_bars.TabControl,
    r"msctls_statusbar32|TStatusBar|StatusBar\d*WndClass": menus_and_bars.StatusBar,
    r"ToolbarWindow32|TToolBar|msvb_lib_toolbar": menus_and_bars.ToolBar,
    r"#32768": menus_and_bars.PopupMenu,
}
# These window classes draw their own controls, or some of them, which only UI Automation reports.
_UIA_CLASSES = re.compile(
    r"WindowsForms.*|HwndWrapper.*|Chrome_.*|Mozilla.*|Qt\d.*|ApplicationFrameWindow|Windows\.UI\..*"
    r"|Microsoft\.UI\..*|WinUIDesktop.*|DirectUIHWND|NetUIHWND|UIRibbon.*|CASCADIA_.*"
    r"|Internet Explorer_Server"
)

_PROMPT_SECONDS = 0.5  # how long a listing waits for a program before it lists the others
_POLL_SECONDS = 0.05


def _control_for(hwnd: int) -> Win32Control:
    """Wrap a window in the class for its kind of control, which the name of its window class tells."""
    if hwnds.extended_style(hwnd) & _WS_EX_MDICHILD:
        return nodes.MdiChild(hwnd)
    kind = _kind_of(hwnds.class_name(hwnd)) or _kind_of(hwnds.base_class_name(hwnd)) or Win32Control
    return kind(hwnd)


@cache
def _kind_of(name: str) -> type[Win32Control] | None:
    name = wrapped[1] if (wrapped := _WINFORMS.fullmatch(name)) else name
    return next(
        (kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, name, re.IGNORECASE)), None
    )


def _needs_ui_automation(hwnd: int) -> bool:
    return any(_UIA_CLASSES.fullmatch(hwnds.class_name(each)) for each in (hwnd, *hwnds.descendants(hwnd)))


class Win32Backend(Xa11yBackend):
    """Implements `AccessibilityBackend` on Windows. Its base class serves controls that are not classic."""

    def windows(self, beside: Window | None = None) -> list[Window]:
        """List the windows, or those beside one, asking each thread once whether it responds."""
        candidates = [
            hwnd for hwnd in hwnds.top_windows() if not beside or hwnds.creator(hwnd).pid == beside.pid
        ]
        listed: list[Window] = []
        answering: dict[int, bool] = {}
        for native in windows.describe_windows(candidates):
            hwnd = native.number
            if beside:
                hwnds.send_message(hwnd, hwnds.WM_NULL)
            elif (thread := hwnds.creator(hwnd).thread) not in answering:
                answering[thread] = hwnds.is_responding(hwnd, _PROMPT_SECONDS)
            listed.append(window_of(native, "win32", responding=bool(beside) or answering[thread]))
        return listed

    def read(self, window: Window, under: Element | None, *, hidden: bool) -> Element:
        """Read a fresh tree by message, or by UI Automation where that finds at least as many controls."""
        if under and not _is_classic(under):
            return super().read(window, under, hidden=hidden)
        hwnd = int(window.handle, 16)
        hwnds.check_reachable(hwnd)
        hwnds.send_message(hwnd, hwnds.WM_NULL)
        with closing(RemoteAccess()) as remote:
            classic = _read_tree(remote, window, under, hidden=hidden)
        if under or "gone" in classic.states or (_count_controls(classic) and not _needs_ui_automation(hwnd)):
            return classic
        with suppress(DeskhandError):
            modern = super().read(window, None, hidden=hidden)
            if _count_controls(modern) >= max(1, _count_controls(classic)):
                return modern
        return classic

    def refresh(self, elements: Sequence[Element]) -> None:
        """Update each element through the API that found it."""
        with closing(RemoteAccess()) as remote:
            for element in filter(_is_classic, elements):
                _update(remote, element)
        if modern := [element for element in elements if not _is_classic(element)]:
            super().refresh(modern)

    def describe(self, fields: Sequence[Element]) -> None:
        """Say which form a date picker takes, as one that is empty does not show it."""
        for field in fields:
            if isinstance(field.native, DateTimePicker) and field.native.holds_a_date():
                field.placeholder = "YYYY-MM-DD"

    def locate(self, elements: Sequence[Element]) -> None:
        """Fill in each element's `box`, in physical pixels."""
        if _is_classic(elements[0]):
            with closing(RemoteAccess()) as remote:
                for element in elements:
                    element.box = element.native.box(remote)
        else:
            super().locate(elements)

    def act(self, element: Element, action: Action, value: str | float = "") -> ActionOutcome:
        """Perform an action through the API that found the element."""
        if _is_classic(element):
            return _act_and_wait(element.native, action, value)
        return super().act(element, action, value)

    def put(self, steps: Sequence[FieldEdit]) -> None:
        """Make the edits in order, and stop if one of them makes the program open a dialog."""
        for element, action, value in steps:
            if _is_classic(element) and _is_blocked(element.native):
                return
            self.act(element, action, value)

    def range(self, element: Element) -> ValueRange | None:
        """Return a slider's position and limits."""
        return element.native.range() if _is_classic(element) else super().range(element)

    def scroll_bars(self, element: Element) -> Iterator[Element]:
        """Yield UI Automation's scroll bars. A classic control scrolls by pages instead."""
        return iter(()) if _is_classic(element) else super().scroll_bars(element)

    def grid(self, table: Element, start: int, limit: int) -> Grid | None:
        """Read the rows of a classic list box or list view, including those out of view."""
        with closing(RemoteAccess()) as remote:
            return table.native.grid(remote, start, limit) if _is_classic(table) else None


def _is_classic(element: Element) -> bool:
    return isinstance(element.native, Win32Node)


def _count_controls(root: Element) -> int:
    return sum(each.role in CONTROLS and each.showing and not each.inside("menubar") for each in root.walk())


def _act_and_wait(node: Win32Node, action: Action, value: Any) -> ActionOutcome:
    """Act on a classic control, and return once its handler has finished or has opened a dialog."""
    if _is_blocked(node):
        window = hwnds.root_window(node.hwnd)
        message = msg(
            '"{title}" takes no input while its dialog is open{words}',
            title=hwnds.title(window),
            words=_dialog_text(window),
        )
        raise DeskhandError(Code.FAILED, message, msg("answer the dialog first; ui_list_windows shows it"))
    hwnds.send_message(node.hwnd, hwnds.WM_NULL)  # A program that is stuck already is sent nothing.
    thread = hwnds.creator(node.hwnd).thread
    before = _shown_windows(thread)
    done: Future[ActionOutcome] = Future()
    # A message is not answered until the dialog that it opened is closed, so another thread waits for that.
    threading.Thread(target=_deliver, args=(node, action, value, done), daemon=True).start()
    while True:
        try:
            return done.result(_POLL_SECONDS)
        except TimeoutError:
            if _shown_windows(thread) - before and hwnds.is_responding(node.hwnd):
                return ActionOutcome.DONE


def _is_blocked(node: Win32Node) -> bool:
    """Tell whether a modal dialog has disabled the window, so that its program expects no messages."""
    return bool(user32.IsWindow(node.hwnd)) and not user32.IsWindowEnabled(hwnds.root_window(node.hwnd))


def _dialog_text(window: int) -> str:
    """Return what a window's dialog says, if that is a message box, as the end of an error message."""
    dialogs = [each for each in _shown_windows(hwnds.creator(window).thread) if user32.IsWindowEnabled(each)]
    labels = (each for dialog in dialogs for each in map(_control_for, hwnds.descendants(dialog)))
    words = " ".join(
        label.properties(RemoteAccess()).name for label in labels if isinstance(label, StaticControl)
    ).strip()
    return f': "{words[:300]}"' if words else ""


def _deliver(node: Win32Node, action: Action, value: Any, done: Future[ActionOutcome]) -> None:
    try:
        with closing(RemoteAccess()) as remote:
            supported = node.act(remote, action, value)
        done.set_result(ActionOutcome.DONE if supported else ActionOutcome.UNAVAILABLE)
    except Exception as error:
        if isinstance(error, DeskhandError) and error.code == Code.TIMEOUT:
            done.set_result(ActionOutcome.SILENT)
        else:
            done.set_exception(error)


def _shown_windows(thread: int) -> set[int]:
    return set(filter(windows.is_shown, hwnds.thread_windows(thread)))


def _read_tree(remote: RemoteAccess, window: Window, under: Element | None, *, hidden: bool) -> Element:
    """Build the tree of a window's classic controls, or of those under one element."""
    hwnd = int(window.handle, 16)
    if under:
        node: Win32Node = under.native
    else:
        node = _control_for(hwnd) if window.is_popup else TopLevelWindow(hwnd)
    if under and under.role == "group":  # What a group box holds is beside it, not inside it.
        whole = _read_tree(remote, window, None, hidden=hidden)
        if found := next((each for each in whole.walk() if each.handle == under.handle), None):
            return found
    children: dict[int, list[int]] = defaultdict(list)
    for each in hwnds.descendants(node.hwnd) if isinstance(node, Win32Control) else ():
        if hidden or user32.IsWindowVisible(each):
            children[hwnds.parent(each)].append(each)

    def build(node: Win32Node, role: str = "") -> Element:
        element = Element(window, node.handle, role, native=node)
        _update(remote, element)
        if "gone" in element.states:
            return element
        for child in map(build, _child_nodes(remote, node, children[node.hwnd], hidden)):
            # A tree's item may be out of view while its children show.
            if "gone" not in child.states and (hidden or child.showing or child.children):
                element.adopt(child)
        _fill_group_boxes(remote, element)
        return element

    root = build(node, under.role if under else window.role)
    if under:
        root.parent = under.parent
        if under.labelled:
            root.name, root.labelled = under.name, True
    return root


def _child_nodes(
    remote: RemoteAccess, node: Win32Node, controls: list[int], hidden: bool
) -> Iterator[Win32Node]:
    yield from node.parts(remote, hidden=hidden)
    if isinstance(node, Win32Control) and node.holds_controls:
        yield from map(_control_for, controls)
    if isinstance(node, TopLevelWindow):
        yield from menus_and_bars.menus_of(node.hwnd)


def _update(remote: RemoteAccess, element: Element) -> None:
    """Read an element's role, name, value and states from its node."""
    node: Win32Node = element.native
    properties = node.properties(remote)
    element.states = properties.states | remote.once(nodes.shared_states, node.hwnd)
    if "gone" in element.states:
        return
    has_focus = remote.once(hwnds.focused_control, int(element.window.handle, 16)) == node.hwnd
    if has_focus and (isinstance(node, Win32Control) or "selected" in properties.states):
        element.states |= {"focused"}
    element.role = element.role or properties.role
    element.name = element.name if element.labelled else properties.name
    element.value, element.number = properties.value, properties.number


def _fill_group_boxes(remote: RemoteAccess, holder: Element) -> None:
    """Move each control into the smallest group box around it. To Windows, a group box is only a sibling."""
    groups = [child for child in holder.children if child.role == "group" and not child.children]
    if not groups:
        return
    controls = [child for child in holder.children if isinstance(child.native, Win32Control)]
    for child in controls:
        child.box = child.native.box(remote)
    for child in controls:
        around = [
            (group.box.width * group.box.height, group)
            for group in groups
            if group.box and child.box and group.box != child.box and group.showing == child.showing
            if group.box.overlap(child.box) == child.box
        ]
        if around:
            min(around, key=lambda each: each[0])[1].adopt(child)
