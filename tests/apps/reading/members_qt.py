"""A Qt form whose accessible names differ from its labels, above a table. Usage: members_qt.py 5|6"""

import sys
from importlib import import_module

widgets = import_module(f"PyQt{sys.argv[1]}.QtWidgets")
app = widgets.QApplication([])
app.setApplicationDisplayName("Club")  # Qt adds it to each title bar, as in KDE's programs
window = widgets.QWidget(windowTitle="Members qt")
column = widgets.QVBoxLayout(window)

form = widgets.QGridLayout()
level = widgets.QComboBox()
level.addItems(["Gold", "Silver"])
fields = {
    "Name:": widgets.QLineEdit("Ada", accessibleName="Name field"),
    "Joined:": widgets.QLineEdit(placeholderText="DD.MM.YYYY"),
    "Age:": widgets.QSpinBox(value=36, accessibleName="Years of age"),
    "Level:": level,
}
for row, (label, field) in enumerate(fields.items()):
    form.addWidget(widgets.QLabel(label), row, 0)
    form.addWidget(field, row, 1)
column.addLayout(form)

notes = widgets.QGroupBox("Notes")
widgets.QVBoxLayout(notes).addWidget(widgets.QPlainTextEdit())
more = widgets.QWidget()
widgets.QFormLayout(more).addRow("Nickname:", widgets.QLineEdit())
pages = widgets.QStackedWidget()
pages.addWidget(notes)
pages.addWidget(more)
column.addWidget(pages)

table = widgets.QTableWidget(300, 2)
table.setHorizontalHeaderLabels(["Member", "Town"])
tree = widgets.QTreeWidget()
tree.setHeaderLabels(["Member", "Town"])
names = widgets.QListWidget()
for row in range(300):
    cells = [f"Member {row + 1}", f"Town {row + 1}"]
    for place, text in enumerate(cells):
        table.setItem(row, place, widgets.QTableWidgetItem(text))
    tree.addTopLevelItem(widgets.QTreeWidgetItem(cells))
    names.addItem(cells[0])
rename = widgets.QPushButton("Rename")
rename.clicked.connect(lambda: table.item(0, 0).setText("Renamed"))
for part in (table, tree, names, rename):
    column.addWidget(part)
window.show()

others = [widgets.QWidget(windowTitle=title) for title in ("Members qt help", "Fees")]
for other in others:
    widgets.QLabel(f"Inside {other.windowTitle()}", other)
    other.show()
app.exec()
