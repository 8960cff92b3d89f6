"""Buttons, menus and lists on wxWidgets. It prints what its handlers see, a line each."""

import os

import wx
import wx.dataview

app = wx.App()
frame = wx.Frame(None, title="Verbs wx", size=(300, 600))
panel = wx.Panel(frame)


def button(label, handler=None, kind=wx.Button, event=wx.EVT_BUTTON):
    made = kind(panel, label=label)
    made.Bind(event, handler or (lambda _: print("clicked", label)))
    return made


def menu(*labels):
    made = wx.Menu()
    for label in labels:
        item = made.Append(wx.ID_ANY, label)
        item.Enable(label != "Locked")
        frame.Bind(wx.EVT_MENU, lambda _, label=label: print("chose", label), item)
    return made


def people():
    view = wx.dataview.DataViewListCtrl(panel, size=(200, 150))
    view.AppendTextColumn("Name")
    for name in ("Ada", "Bo", "Cy"):
        view.AppendItem([name])

    def tell(verb):
        if view.HasSelection():
            print(verb, view.GetTextValue(view.GetSelectedRow(), 0))

    view.Bind(wx.dataview.EVT_DATAVIEW_SELECTION_CHANGED, lambda _: tell("selected"))
    view.Bind(wx.dataview.EVT_DATAVIEW_ITEM_ACTIVATED, lambda _: tell("opened"))
    return view


def colours():
    view = wx.ListBox(panel, choices=["Red", "Green"])
    view.Bind(wx.EVT_LISTBOX, lambda event: print("selected", event.GetString()))
    return view


def tabs():
    book = wx.Notebook(panel)
    for title in ("First", "Second"):
        book.AddPage(wx.StaticText(book, label=f"{title} page"), title)
    book.Bind(wx.EVT_NOTEBOOK_PAGE_CHANGED, lambda event: print("tab", book.GetPageText(event.Selection)))
    return book


file_menu = menu("Save", "Locked")
file_menu.AppendSubMenu(menu("As text"), "Export")
frame.SetMenuBar(wx.MenuBar())
frame.MenuBar.Append(file_menu, "&File")
panel.SetSizer(wx.BoxSizer(wx.VERTICAL))
for widget in (
    button("Plain"),
    button("Key", kind=wx.ToggleButton, event=wx.EVT_TOGGLEBUTTON),
    button("Urgent", kind=wx.CheckBox, event=wx.EVT_CHECKBOX),
    button("Crash", lambda _: os.abort()),
    button("Quit", lambda _: frame.Close()),
    people(),
    colours(),
    tabs(),
):
    panel.Sizer.Add(widget, flag=wx.EXPAND)
frame.Show()
app.MainLoop()
