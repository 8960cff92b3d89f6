"""A wxWidgets form, whose labels are never tied to its fields, above lists of 300 rows."""

import wx
import wx.dataview

app = wx.App()
frame = wx.Frame(None, title="Members wx", size=(520, 900))
panel = wx.Panel(frame)
form = wx.FlexGridSizer(2, 4, 4)
form.AddGrowableCol(1)
fields = {
    "Name:": wx.TextCtrl(panel, value="Ada"),
    "Fee:": wx.SpinCtrlDouble(panel, initial=12.5, inc=0.01),
    "Age:": wx.SpinCtrl(panel, initial=36),
    "Level:": wx.Choice(panel, choices=["Gold", "Silver"]),
    "City:": wx.ComboBox(panel, value="Lyon", choices=["Lyon", "Wien"]),
    "PIN:": wx.TextCtrl(panel, value="1234", style=wx.TE_PASSWORD),
    "Remarks:": wx.TextCtrl(panel, value="None", style=wx.TE_MULTILINE),
}
fields["Level:"].SetSelection(0)
for label, field in fields.items():
    form.Add(wx.StaticText(panel, label=label))
    form.Add(field, flag=wx.EXPAND)
active = wx.CheckBox(panel, label="Active")
rename = wx.Button(panel, label="Rename")
form.AddMany([active, rename])

tabs = wx.Notebook(panel)
first, second = wx.Panel(tabs), wx.Panel(tabs)
tabs.AddPage(first, "First")
tabs.AddPage(second, "Second")
notes = wx.StaticBoxSizer(wx.VERTICAL, first, "Notes")
notes.Add(wx.TextCtrl(notes.GetStaticBox(), style=wx.TE_MULTILINE), 1, wx.EXPAND)
first.SetSizer(notes)
more = wx.BoxSizer()
more.AddMany([wx.StaticText(second, label="Nickname:"), wx.TextCtrl(second)])
second.SetSizer(more)

table = wx.dataview.DataViewListCtrl(panel)
drawn = wx.ListCtrl(panel, style=wx.LC_REPORT)
for title in ("Member", "Town"):
    table.AppendTextColumn(title)
    drawn.AppendColumn(title)
for number in range(1, 301):
    table.AppendItem([f"Member {number}", f"Town {number}"])
    drawn.Append([f"Member {number}", f"Town {number}"])
rename.Bind(wx.EVT_BUTTON, lambda _: table.SetTextValue("Renamed", 0, 0))

column = wx.BoxSizer(wx.VERTICAL)
column.Add(form, 0, wx.EXPAND)
for part in (tabs, table, drawn):
    column.Add(part, 1, wx.EXPAND)
panel.SetSizer(column)
frame.Show()
app.MainLoop()
