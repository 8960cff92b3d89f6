"""A Qt form in which Tab goes from the text box through a date field to the combo box between them."""

import json
import sys

from PyQt5 import QtWidgets as Qt


def save():
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        print(json.dumps([item.text(), category.currentText(), day.date().toString("yyyy-MM-dd")]), file=file)
    status.setText(f"Saved {item.text()}")
    item.clear()


app = Qt.QApplication([])
window, status, button = Qt.QWidget(windowTitle="Costs"), Qt.QLabel(), Qt.QPushButton("Save")
item, category, day = Qt.QLineEdit(), Qt.QComboBox(), Qt.QDateEdit(displayFormat="dd.MM.yyyy")
category.addItems(["Food", "Leisure", "Travel"])
button.clicked.connect(save)
layout = Qt.QFormLayout(window)
for label, field in (("Item", item), ("Category", category), ("Date", day), ("", button), ("", status)):
    layout.addRow(label, field)
for first, second in ((item, day), (day, button), (button, category)):
    window.setTabOrder(first, second)
window.show()
app.exec()
