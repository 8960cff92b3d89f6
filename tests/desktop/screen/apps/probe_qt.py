"""A Qt window with a field, and a small button far from its origin. Usage: probe_qt.py TITLE"""

import json
import sys

from PyQt5.QtWidgets import QApplication, QLineEdit, QPushButton, QWidget

app = QApplication(["probe"])
window = QWidget(windowTitle=sys.argv[1])
window.resize(420, 320)
notes = QLineEdit(window, accessibleName="Notes")
notes.textChanged.connect(lambda text: print(json.dumps({"event": "text", "text": text})))
tiny = QPushButton(window, accessibleName="Tiny")
tiny.setGeometry(390, 290, 12, 12)
tiny.clicked.connect(lambda: print(json.dumps({"event": "clicked"})))
window.show()
app.exec()
