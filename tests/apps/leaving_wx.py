"""A wxWidgets form that takes each value only when its field is left. Save prints the record as JSON."""

import json

import wx
from wx.lib import masked

app = wx.App()
window = wx.Frame(None, title="Leaving", size=(400, 420))
panel = wx.Panel(window)
grid = wx.FlexGridSizer(2, 4, 8)
record = {}


def add(name, make):
    grid.Add(wx.StaticText(panel, label=name))
    field = make()
    grid.Add(field)
    return field


def entry(name, make=lambda: wx.TextCtrl(panel), tidy=lambda text: text):
    field = add(name, make)

    def commit(event):
        record[name] = tidy(field.GetValue())
        if record[name] != field.GetValue():
            field.ChangeValue(record[name])
        event.Skip()

    field.Bind(wx.EVT_KILL_FOCUS, commit)


entry("Name")
entry("Amount", tidy=lambda text: text and f"{float(text):.2f}")
entry("Product", tidy=lambda text: "Widget" if text and "Widget".startswith(text) else text)
entry("Phone", lambda: masked.TextCtrl(panel, mask="(###) ###-####"))
entry("Notes", lambda: wx.TextCtrl(panel, style=wx.TE_MULTILINE))
account = add("Account", lambda: wx.ComboBox(panel, choices=["Cash", "Bank", "Card"]))
account.SetSelection(0)
country = add("Country", lambda: wx.Choice(panel, choices=["China", "France", "Norway"]))
save = wx.Button(panel, label="Save")
grid.Add(save)


def report(_):
    chosen = {"Account": account.GetSelection(), "Country": country.GetStringSelection()}
    print(json.dumps(record | chosen), flush=True)


save.Bind(wx.EVT_BUTTON, report)
panel.SetSizer(grid)
window.Show()
app.MainLoop()
