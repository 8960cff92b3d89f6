"""The Qt side of controls.py."""

import itertools
import time

from PyQt5 import QtWidgets as Qt
from PyQt5.QtCore import Qt as Flags
from PyQt5.QtCore import QTimer


def box(layout, children):
    made = Qt.QWidget()
    made.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)
    return made


def column(*children):
    return box(Qt.QVBoxLayout(), children)


def row(*children):
    return box(Qt.QHBoxLayout(), children)


def button(label, handler=None):
    made = Qt.QPushButton(label)
    made.clicked.connect(lambda: handler(made) if handler else print("clicked", label))
    return made


def field(label, **properties):
    entry = Qt.QLineEdit(**properties)
    entry.textChanged.connect(lambda text: print(label, "is", ascii(text)))
    return row(Qt.QLabel(f"{label}:"), entry)


def ask(window):
    Qt.QMessageBox.question(window, "Question", "Are you sure?", Qt.QMessageBox.Yes)
    print("answered")


def people():
    table = Qt.QTableWidget(1000, 2, selectionBehavior=Qt.QAbstractItemView.SelectRows)
    table.setHorizontalHeaderLabels(["Name", "City"])
    for index in range(1000):
        table.setItem(index, 0, Qt.QTableWidgetItem(f"Person {index + 1}"))
        table.setItem(index, 1, Qt.QTableWidgetItem("Wien" if index % 2 else "Lyon"))
    table.itemSelectionChanged.connect(
        lambda: print("selected", [item.text() for item in table.selectedItems() if item.column() == 0])
    )
    table.cellDoubleClicked.connect(lambda index, _: print("opened", table.item(index, 0).text()))
    table.setEditTriggers(Qt.QAbstractItemView.NoEditTriggers)
    return column(table, button("Replace first", lambda _: table.item(0, 0).setText("Somebody else")))


def run(toolkit):
    app = Qt.QApplication([f"controls-{toolkit}"])
    count, counter = itertools.count(1), Qt.QLabel("Count 0")
    guarded = row(button("Late"))
    guarded.setEnabled(False)

    def add_one(_):
        counter.setText(f"Count {(number := next(count))}")
        print("count", number)

    switch = Qt.QCheckBox("Lights")
    switch.toggled.connect(lambda on: print("switch", on))
    slider = Qt.QSlider(Flags.Horizontal, maximum=100)
    slider.valueChanged.connect(lambda value: print("volume", value))
    far = Qt.QScrollArea(maximumHeight=120)
    far.setWidget(column(*(button(f"Item {number}") for number in range(1, 41))))
    window = column(
        row(button("Add one", add_one), counter),
        row(
            button("Ask", lambda _: ask(window)), button("Hang", lambda _: (print("hanging"), time.sleep(4)))
        ),
        row(
            button("Enable soon", lambda _: QTimer.singleShot(700, lambda: guarded.setEnabled(True))), guarded
        ),
        row(button("Start", lambda it: it.setText("Stop")), button("Vanish", lambda it: it.hide())),
        row(button("Twin", lambda _: print("left twin")), button("Twin", lambda _: print("right twin"))),
        field("Name"),
        field("Code", maxLength=3),
        field("Password", echoMode=Qt.QLineEdit.Password),
        field("Fixed", readOnly=True, text="as is"),
        switch,
        row(Qt.QLabel("Volume"), slider),
        far,
        people(),
    )
    window.setWindowTitle(f"Controls {toolkit}")
    window.show()
    app.exec()
