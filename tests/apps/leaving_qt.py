"""A Qt form that takes each value only when its field is left. Save prints the record as JSON.

Usage: leaving_qt.py 5|6 [lone]. With `lone`, the window holds one field, which prints when it is left.
"""

import json
import sys
from importlib import import_module

QtCore, QtGui, Qt = (import_module(f"PyQt{sys.argv[1]}.Qt{part}") for part in ("Core", "Gui", "Widgets"))

record = {}


def say(**facts):
    print(json.dumps(facts), flush=True)


def entry(form, name, tidy=lambda text: text):
    field = Qt.QLineEdit()
    form.addRow(name, field)

    def commit():
        record[name] = tidy(field.text())
        field.setText(record[name])

    field.editingFinished.connect(commit)
    field.returnPressed.connect(lambda: say(entered=name))
    return field


def combo(form, name, items, editable):
    box = Qt.QComboBox(editable=editable)
    box.addItems(items)
    form.addRow(name, box)
    return box


def fill(window, form):
    entry(form, "Name")
    entry(form, "Amount", lambda text: text and f"{float(text):.2f}")
    entry(form, "Product", lambda text: "Widget" if text and "Widget".startswith(text) else text)
    entry(form, "Digits").setValidator(QtGui.QIntValidator(window))
    entry(form, "Search")
    entry(form, "Phone").setInputMask("(999) 999-9999;_")
    entry(form, "Code").setMaxLength(3)
    notes, model, mapper = Qt.QPlainTextEdit(), QtGui.QStandardItemModel(1, 1), Qt.QDataWidgetMapper(window)
    form.addRow("Notes", notes)
    mapper.setModel(model)
    mapper.addMapping(notes, 0)
    mapper.toFirst()
    account = combo(form, "Account", ["Cash", "Bank", "Card"], editable=True)
    country = combo(form, "Country", ["China", "France", "Closed", "Norway"], editable=False)
    country.model().item(2).setEnabled(False)
    country.insertSeparator(1)
    form.addRow(save := Qt.QPushButton("Save"))

    def report():
        chosen = {"Account": account.currentIndex(), "Country": country.currentText()}
        say(**record, **chosen, Notes=model.index(0, 0).data())

    save.clicked.connect(report)


def main():
    app = Qt.QApplication(["leaving"])
    window = Qt.QWidget(windowTitle="Leaving")
    form = Qt.QFormLayout(window)
    if "lone" in sys.argv:
        form.addRow("Name", field := Qt.QLineEdit())
        field.editingFinished.connect(lambda: say(Name=field.text()))
    else:
        fill(window, form)
    window.show()
    app.exec()


main()
