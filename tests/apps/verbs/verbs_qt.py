"""Buttons, menus and lists on Qt. It prints what its handlers see, a line each.

Usage: verbs_qt.py 5|6
"""

import importlib
import os
import sys

Qt = importlib.import_module(f"PyQt{sys.argv[1]}.QtWidgets")
PopupMode = Qt.QToolButton.ToolButtonPopupMode


def button(label, handler=None, kind=Qt.QPushButton, **properties):
    made = kind(text=label, **properties)
    made.clicked.connect(handler or (lambda: print("clicked", label)))
    return made


def fill(menu, *labels):
    for label in labels:
        menu.addAction(label, lambda label=label: print("chose", label))
    return menu


def with_menu(made, *labels):
    made.setMenu(fill(Qt.QMenu(made), *labels))
    return made


def people():
    table = Qt.QTableWidget(3, 1)
    table.setEditTriggers(Qt.QAbstractItemView.EditTrigger.NoEditTriggers)
    for row, name in enumerate(("Ada", "Bo", "Cy")):
        table.setItem(row, 0, Qt.QTableWidgetItem(name))
    table.itemSelectionChanged.connect(lambda: print("selected", *(i.text() for i in table.selectedItems())))
    table.itemDoubleClicked.connect(lambda item: print("opened", item.text()))
    return table


def colours():
    view = Qt.QListWidget()
    view.addItems(["Red", "Green"])
    view.itemSelectionChanged.connect(lambda: print("selected", *(i.text() for i in view.selectedItems())))
    return view


def tabs():
    book = Qt.QTabWidget()
    for title in ("First", "Second"):
        book.addTab(Qt.QLabel(f"{title} page"), title)
    book.currentChanged.connect(lambda index: print("tab", book.tabText(index)))
    return book


app = Qt.QApplication(["verbs"])
window = Qt.QMainWindow(windowTitle=f"Verbs qt{sys.argv[1]}")
file_menu = fill(window.menuBar().addMenu("&File"), "Save")
fill(file_menu.addMenu("Export"), "As text")
file_menu.addAction("Locked").setEnabled(False)
recent = file_menu.addMenu("Recent")
recent.aboutToShow.connect(lambda: recent.actions() or fill(recent, "notes.txt"))
bold = window.addToolBar("Format").addAction("Bold", lambda: print("chose Bold"))
bold.setCheckable(True)
window.setCentralWidget(Qt.QWidget())
layout = Qt.QVBoxLayout(window.centralWidget())
for widget in (
    button("Plain"),
    button("Key", checkable=True),
    button("Urgent", kind=Qt.QCheckBox),
    button("Small", kind=Qt.QRadioButton),
    button("Large", kind=Qt.QRadioButton),
    with_menu(button("Send", kind=Qt.QToolButton, popupMode=PopupMode.MenuButtonPopup), "Later"),
    with_menu(button("Tools", kind=Qt.QToolButton, popupMode=PopupMode.InstantPopup), "Sort"),
    with_menu(button("More"), "About"),
    button("Crash", lambda _checked: os.abort()),
    button("Quit", app.quit),
    people(),
    colours(),
    tabs(),
):
    layout.addWidget(widget)
window.show()
app.exec()
