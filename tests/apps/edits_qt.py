"""A Qt form that hears only of a person's edits. Save prints what it has heard. Usage: edits_qt.py 5|6"""

import importlib
import json
import sys

core, gui, widgets = (
    importlib.import_module(f"PyQt{sys.argv[1]}.Qt{name}") for name in ("Core", "Gui", "Widgets")
)

app = widgets.QApplication([])
window = widgets.QWidget(windowTitle="Edits")
form = widgets.QFormLayout(window)
status = widgets.QLabel("Ready")
heard = {}
saves = []


def add(label, signal, **properties):
    edit = widgets.QLineEdit(**properties)
    getattr(edit, signal).connect(lambda *_: heard.update({label: edit.text()}))
    form.addRow(label, edit)
    return edit


def save():
    saves.append(heard | {"Meeting": meeting.dateTime().toString("yyyy-MM-dd HH:mm")})
    print(json.dumps(saves[-1]), flush=True)
    status.setText(f"Saved record {len(saves)}")


add("Name", "textEdited")
add("Short", "textEdited", maxLength=4)
add("City", "editingFinished").setCompleter(widgets.QCompleter(["Paris", "Parma"]))
inline = widgets.QCompleter(["Widget"])
inline.setCompletionMode(widgets.QCompleter.CompletionMode.InlineCompletion)
item = add("Item", "editingFinished")
item.setCompleter(inline)
item.setValidator(gui.QRegularExpressionValidator(core.QRegularExpression(r"[\p{L} ]*")))
amounts = gui.QDoubleValidator(0, 1e6, 2, notation=gui.QDoubleValidator.Notation.StandardNotation)
amounts.setLocale(core.QLocale("de_DE"))
add("Amount", "textEdited").setValidator(amounts)
add("Age", "editingFinished").setValidator(gui.QIntValidator(0, 99))
meeting = widgets.QDateTimeEdit(core.QDateTime(2021, 3, 3, 9, 30), displayFormat="M/d/yyyy h:mm AP")
form.addRow("Meeting", meeting)
form.addRow(widgets.QPushButton("Save", clicked=lambda _: save()))
form.addRow(status)
window.show()
app.exec()
