"""The form of the contract suite, in Qt. win32/contract.c is the same in classic controls."""

import json
import sys
import time

if sys.platform == "linux":
    from PyQt5 import QtCore, QtWidgets
else:
    from PySide6 import QtCore, QtWidgets


def report(*texts):
    print(json.dumps(texts), flush=True)


def save():
    report("saved", name.text(), secret.text(), "yes" if urgent.isChecked() else "no", country.currentText())


def ask():
    answer = QtWidgets.QMessageBox(QtWidgets.QMessageBox.NoIcon, "Question", "Go on?", parent=form)
    answer.setStandardButtons(QtWidgets.QMessageBox.Yes | QtWidgets.QMessageBox.No)
    report("answered", "yes" if answer.exec() == QtWidgets.QMessageBox.Yes else "no")


def freeze():
    report("frozen")
    time.sleep(3600)


app = QtWidgets.QApplication(["contract"])  # xa11y passes over a program with no name
form = QtWidgets.QWidget(windowTitle=sys.argv[1])
rows = QtWidgets.QFormLayout(form)
rows.addRow("&Name:", name := QtWidgets.QLineEdit())
rows.addRow("Secret:", secret := QtWidgets.QLineEdit(echoMode=QtWidgets.QLineEdit.Password))
rows.addRow("Notes:", QtWidgets.QPlainTextEdit())
rows.addRow(urgent := QtWidgets.QCheckBox("Urgent"))
rows.addRow("Country:", country := QtWidgets.QComboBox())
country.addItems(["France", "Japan", "Sweden"])
rows.addRow(QtWidgets.QPushButton("&Save", clicked=save))
rows.addRow(QtWidgets.QPushButton("Ask", clicked=ask))
rows.addRow(QtWidgets.QPushButton("Freeze", clicked=lambda: QtCore.QTimer.singleShot(300, freeze)))
rows.addRow(QtWidgets.QPushButton("Locked", enabled=False))
form.show()
app.exec()
