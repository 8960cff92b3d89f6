"""The widgets of form.py in Qt."""

from PyQt5 import QtCore, QtWidgets
from PyQt5.QtWidgets import QMessageBox


def box(*children, layout=QtWidgets.QVBoxLayout, holder=None):
    holder = holder or QtWidgets.QWidget()
    arranged = layout(holder)
    for child in children:
        arranged.addWidget(child)
    return holder


def button(label, action):
    return QtWidgets.QPushButton(label, clicked=lambda _checked: action())


class Widgets:
    def __init__(self, form):
        self.app = QtWidgets.QApplication(["form-qt"])
        self.app.setQuitOnLastWindowClosed(False)
        self.form = form

    def run(self):
        self.app.exec()

    def later(self, milliseconds, action):
        QtCore.QTimer.singleShot(milliseconds, action)

    def open_launcher(self, title):
        self.launcher = box(button("&New", self.form.open))
        self.launcher.setWindowTitle(title)
        self.launcher.show()

    def open_form(self):
        self.getters, self.setters = {}, {}
        self.status = QtWidgets.QLabel("Ready")
        self.clock = QtWidgets.QLabel()
        self.body = self.pages()
        buttons = [button("&New", self.form.new), button("&Save", self.form.save)]
        parts = [self.body, box(*buttons, layout=QtWidgets.QHBoxLayout), self.status, self.clock]
        if "list" in self.form.evidence:
            self.list = QtWidgets.QListWidget(maximumHeight=70)
            parts.append(self.list)
        self.window = QtWidgets.QMainWindow(windowTitle=self.form.settings.title)
        self.window.setAttribute(QtCore.Qt.WA_DeleteOnClose)
        self.window.menuBar().addMenu("File").addAction("Store record", self.form.save, "Ctrl+S")
        self.window.setCentralWidget(box(*parts))
        self.window.show()

    def pages(self):
        pages = {}
        style = self.form.settings.labels
        for row, (name, (text, kind, choices, page)) in enumerate(self.form.fields.items()):
            if page not in pages:
                pages[page] = box(layout=QtWidgets.QGridLayout)
            grid = pages[page].layout()
            widget, self.getters[name], self.setters[name] = self.field(text, kind, choices)
            if kind not in ("check", "radio"):
                label = QtWidgets.QLabel(f"{text}:")
                if style == "linked":
                    label.setBuddy(widget)
                grid.addWidget(label, *((2 * row, 1) if style == "above" else (2 * row + 1, 0)))
            grid.addWidget(widget, 2 * row + 1, 1)
        if len(pages) == 1:
            return pages[page]
        tabs = QtWidgets.QTabWidget()
        for page, widget in pages.items():
            tabs.addTab(widget, page)
        return tabs

    def field(self, text, kind, choices):
        """A widget, with the functions that read and set it."""
        if kind in ("text", "password"):
            entry = QtWidgets.QLineEdit(maxLength=60)
            if kind == "password":
                entry.setEchoMode(entry.Password)
            return entry, entry.text, entry.setText
        if kind == "lines":
            view = QtWidgets.QPlainTextEdit(maximumHeight=60)
            return view, view.toPlainText, view.setPlainText
        if kind in ("spin", "decimal"):
            spin = (QtWidgets.QSpinBox if kind == "spin" else QtWidgets.QDoubleSpinBox)(maximum=999)
            return spin, spin.value, spin.setValue
        if kind == "check":
            check = QtWidgets.QCheckBox(text)
            return check, check.isChecked, check.setChecked
        if kind == "radio":
            radios = {choice: QtWidgets.QRadioButton(choice) for choice in choices}
            return (
                box(*radios.values(), layout=QtWidgets.QHBoxLayout, holder=QtWidgets.QGroupBox(text)),
                lambda: next(choice for choice, radio in radios.items() if radio.isChecked()),
                lambda choice: radios[choice].setChecked(True),
            )
        combo = QtWidgets.QComboBox(editable=kind != "combo")
        combo.addItems(choices)
        return combo, combo.currentText, combo.setCurrentText

    def dialog(self, kind, title, text, then):
        icons = {"error": QMessageBox.Critical, "info": QMessageBox.Information}
        buttons = QMessageBox.Yes | QMessageBox.No if kind == "question" else QMessageBox.Ok
        dialog = QMessageBox(icons.get(kind, QMessageBox.NoIcon), title, text, buttons, self.window)
        answer = dialog.exec()
        dialog.deleteLater()
        if then and answer != QMessageBox.No:
            then()

    def add_to_list(self, text):
        self.list.addItem(text)

    def close_form(self):
        self.window.close()

    def enable(self, enabled):
        self.body.setEnabled(enabled)

    def set_status(self, text):
        self.status.setText(text)

    def set_clock(self, text):
        self.clock.setText(text)

    def set_title(self, text):
        self.window.setWindowTitle(text)
