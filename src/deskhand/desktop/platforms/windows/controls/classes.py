"""Tells a control's kind by the name of its class: Windows' own, Delphi's, Visual Basic's or WinForms'."""

import re
from functools import cache

from deskhand.desktop.platforms.windows import handles
from deskhand.desktop.platforms.windows.controls import (
    bars,
    buttons,
    fields,
    lists,
    menus,
    nodes,
    pickers,
    views,
)

_WS_EX_MDICHILD = 0x40
_WINFORMS = re.compile(r"WindowsForms\d+\.(.+?)\.(?:\d+\.)?app.*")
# Delphi's begin with T and end in the kind, as do those built on them: TEdit, TDBEdit, TcxMaskEdit.
# Visual Basic's begin with Thunder, and its common controls end in WndClass.
_KINDS: dict[str, type[nodes.Control]] = {
    r"T\w*CheckBox": buttons.CheckBox,
    r"T\w*(RadioButton|GroupButton|OptionButton)": buttons.RadioButton,
    r"Button|T\w*(Button|BitBtn)": buttons.Button,
    r"T\w*(GroupBox|RadioGroup|TabSheet)|Thunder\w*Frame": nodes.Group,
    r"Static|T\w*StaticText": nodes.Label,
    r"Edit|Rich(Edit\w*|TextWndClass)|MSMaskWndClass|T\w*(Edit|Memo|TextBox)": fields.Edit,
    r"SysDateTimePick32|TDateTimePicker|DTPicker\d*WndClass": pickers.Picker,
    r"msctls_trackbar32|TTrackBar|Slider\d*WndClass": fields.Slider,
    r"ComboBox|T\w*(?<!Lookup)ComboBox": lists.ComboBox,
    r"ListBox|T\w*(?<!Lookup)ListBox": lists.ListBox,
    r"SysListView32|TListView|ListView\d*WndClass": views.ListView,
    r"SysTreeView32|TTreeView|TreeView\d*WndClass": views.TreeView,
    r"SysTabControl32|TPageControl|TTabControl|TabStrip\d*WndClass": bars.Tabs,
    r"msctls_statusbar32|TStatusBar|StatusBar\d*WndClass": bars.StatusBar,
    r"ToolbarWindow32|TToolBar|msvb_lib_toolbar": bars.ToolBar,
    r"#32768": menus.OpenMenu,
}
# These draw their own controls, or some of them, and tell of those through UI Automation alone.
_MODERN = re.compile(
    r"WindowsForms.*|HwndWrapper.*|Chrome_.*|Mozilla.*|Qt\d.*|ApplicationFrameWindow|Windows\.UI\..*"
    r"|Microsoft\.UI\..*|WinUIDesktop.*|DirectUIHWND|NetUIHWND|UIRibbon.*|CASCADIA_.*"
    r"|Internet Explorer_Server"
)


def control(hwnd: int) -> nodes.Control:
    if handles.extended_style(hwnd) & _WS_EX_MDICHILD:
        return nodes.Document(hwnd)
    kind = kind_of(handles.class_name(hwnd)) or kind_of(handles.base_class_name(hwnd)) or nodes.Control
    return kind(hwnd)


@cache
def kind_of(name: str) -> type[nodes.Control] | None:
    name = wrapped[1] if (wrapped := _WINFORMS.fullmatch(name)) else name
    return next(
        (kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, name, re.IGNORECASE)), None
    )


def is_modern(hwnd: int) -> bool:
    return any(_MODERN.fullmatch(handles.class_name(each)) for each in (hwnd, *handles.descendants(hwnd)))
