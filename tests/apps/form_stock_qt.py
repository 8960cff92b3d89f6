"""A Qt form with old habits: it freezes to save, keeps its values, and gives warnings its own title."""

import json
import sys
import time

from PyQt5 import QtWidgets as Qt


class Stock(Qt.QMainWindow):
    def __init__(self, out):
        super().__init__(windowTitle="Stock")
        self.out = out
        self.item, self.reason, self.source, self.target = (Qt.QLineEdit() for _ in range(4))
        self.weight = Qt.QSpinBox(minimum=1, maximum=500, suffix=" kg")
        self.day = Qt.QDateEdit(displayFormat="dd.MM.yyyy")
        self.damaged = Qt.QCheckBox("&Damaged", toggled=self.reason.setEnabled)
        self.reason.setEnabled(False)
        self.moves = Qt.QTableWidget(0, 1)
        rows = Qt.QFormLayout()
        rows.addRow("&Item *", self.item)
        rows.addRow("Weight", self.weight)
        rows.addRow("Day", self.day)
        rows.addRow(self.damaged)
        rows.addRow("Reason", self.reason)
        for title, field in (("From", self.source), ("To", self.target)):
            group = Qt.QGroupBox(title)
            Qt.QFormLayout(group).addRow("Shelf:", field)
            rows.addRow(group)
        rows.addRow(Qt.QPushButton("&Book", clicked=self.book))
        rows.addRow(self.moves)
        self.setCentralWidget(Qt.QWidget())
        self.centralWidget().setLayout(rows)
        self.statusBar().showMessage("Connected")

    def book(self):
        time.sleep(0.3)
        if self.item.text() == "Anvil":
            Qt.QMessageBox.warning(self, "Stock", "Anvil is out of stock.")
            return
        texts = [field.text() for field in (self.item, self.weight, self.day, self.source, self.target)]
        with open(self.out, "a", encoding="utf-8") as file:
            print(json.dumps([*texts, self.damaged.isChecked() and self.reason.text()]), file=file)
        self.moves.insertRow(0)
        self.statusBar().showMessage("Booked")


app = Qt.QApplication(["stock"])
window = Stock(sys.argv[1])
window.show()
app.exec()
