"""Qt's fields for dates, amounts and masks. Save prints what they hold. Usage: formats_qt.py 5|6 LOCALE"""

import importlib
import json
import sys

core = importlib.import_module(f"PyQt{sys.argv[1]}.QtCore")
widgets = importlib.import_module(f"PyQt{sys.argv[1]}.QtWidgets")

app = widgets.QApplication([])
core.QLocale.setDefault(core.QLocale(sys.argv[2]))
window = widgets.QWidget(windowTitle="Formats")
form = widgets.QFormLayout(window)
readers = {}


def add(label, widget, read):
    form.addRow(label, widget)
    readers[label] = lambda: read(widget)
    return widget


def add_date(label, pattern=None, **properties):
    edit = widgets.QDateEdit(**properties)
    if pattern:
        edit.setDisplayFormat(pattern)
    edit.setDate(core.QDate(2021, 3, 3))
    add(label, edit, lambda edit: edit.date().toString("yyyy-MM-dd"))


def add_text(label, **properties):
    add(label, widgets.QLineEdit(**properties), lambda edit: edit.text())


def add_amount(label, **properties):
    spin = widgets.QDoubleSpinBox(minimum=-1e6, maximum=1e6, **properties)
    spin.setGroupSeparatorShown(True)
    add(label, spin, lambda spin: spin.value())


add_text("Note")
add_date("Due")
add_date("Shipped", calendarPopup=True)
add_date("Born", "dd/MM/yyyy")
add_date("Paid", "d MMM yyyy")
moment = widgets.QDateTimeEdit(core.QDateTime(2021, 3, 3, 9, 30))
add("Meeting", moment, lambda edit: edit.dateTime().toString("yyyy-MM-dd HH:mm"))
add("Start", widgets.QTimeEdit(), lambda edit: edit.time().toString("HH:mm"))
add_text("Hinted", placeholderText="TT.MM.JJJJ")
add_text("Until (MM/DD/YYYY)")
add_text("Masked date", inputMask="99/99/9999;_")
add_text("Phone", inputMask="(999) 999-9999;_")
add_text("Mobile", inputMask="+1 999-999-9999")
add_amount("Price", prefix="$ ")
add_amount("Load", suffix=" crates")
rate = widgets.QLineEdit()
rate.setValidator(importlib.import_module(f"PyQt{sys.argv[1]}.QtGui").QDoubleValidator())
add("Rate", rate, lambda edit: core.QLocale().toDouble(edit.text())[0])

save = widgets.QPushButton("Save")
save.clicked.connect(lambda: print(json.dumps({label: read() for label, read in readers.items()})))
form.addRow(save)
window.show()
app.exec()
