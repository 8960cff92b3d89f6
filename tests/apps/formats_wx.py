"""wxWidgets' fields for dates, amounts and masks. Save prints what they hold."""

import json
import locale

import wx
import wx.adv
from wx.lib import masked

app = wx.App()
locale.setlocale(locale.LC_ALL, "")
frame = wx.Frame(None, title="Formats")
panel = wx.Panel(frame)
grid = wx.FlexGridSizer(2, 4, 4)
readers = {}


def add(label, make, read):
    grid.Add(wx.StaticText(panel, label=label), flag=wx.ALIGN_CENTER_VERTICAL)
    field = make()
    grid.Add(field, flag=wx.EXPAND)
    readers[label] = lambda: read(field)


def date_picker():
    return wx.adv.DatePickerCtrl(panel, dt=wx.DateTime.FromDMY(3, wx.DateTime.Mar, 2021), size=(200, -1))


add("Note", lambda: wx.TextCtrl(panel), wx.TextCtrl.GetValue)
add("Due", date_picker, lambda picker: picker.GetValue().FormatISODate())
add("Phone", lambda: masked.TextCtrl(panel, mask="(###) ###-####"), lambda field: field.GetValue())
add("Zip", lambda: masked.TextCtrl(panel, value="12345-6789", mask="#####-####"), masked.TextCtrl.GetValue)
add("Price", lambda: wx.SpinCtrlDouble(panel, min=-1e6, max=1e6, inc=0.01), lambda spin: spin.GetValue())
save = wx.Button(panel, label="Save")
save.Bind(wx.EVT_BUTTON, lambda _: print(json.dumps({label: read() for label, read in readers.items()})))
grid.Add(save)
panel.SetSizer(grid)
frame.Show()
app.MainLoop()
