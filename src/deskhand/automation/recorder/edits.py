"""Tells the values that a person entered from those that the program put in by itself."""

import re

from deskhand.automation.fields import Field
from deskhand.automation.recorder.deeds import Command, Deed, Edit
from deskhand.automation.recorder.views import Key, View, key_of

_SECRET_LABEL = re.compile(r"pass(word|phrase|code|wort)|secret|\bpin\b|token|api.?key|密码", re.IGNORECASE)


class Edits:
    def __init__(self, deeds: list[Deed]) -> None:
        self._deeds = deeds
        self._values: dict[Key, str] = {}
        self._secrets: set[Key] = set()  # a password stays one when its program is told to show it
        self._touched: set[Key] = set()
        self._open: dict[Key, Edit] = {}  # since the last command
        self.typing = False  # keys went to whichever field has the focus

    def touch(self, field: Field) -> None:
        self._touched.add(key_of(field.elements[0]))

    def doubt(self, view: View) -> None:
        """Keys went to a field, and the program got the next input before the field could be read."""
        if view.active:
            self._deeds.append(Command("unknown", view.active.window, view))

    def let_go(self) -> None:
        """What changes from here on is the program's doing, until a field is touched again."""
        self._touched, self.typing = set(), False

    def commit(self, command: Command) -> None:
        self._deeds.append(command)
        self._open = {}
        self.let_go()

    def see(self, view: View) -> bool:
        """Returns whether the person has entered something."""
        focused = view.field_of(view.focused)
        # GTK 4 does not say which field has the focus, and some forms move it on by themselves.
        anywhere = self.typing and view.focused is None
        if self.typing and focused:
            self.touch(focused)
        entered = False
        for key, field in view.fields.items():
            hidden = field.has("password")
            if hidden or (field.kind == "text" and _SECRET_LABEL.search(field.label)):
                self._secrets.add(key)
            was = self._values.get(key, "" if self.typing and field is focused else field.value)
            self._values[key] = field.value
            changed = self.typing and field is focused if hidden else field.value != was
            if changed and (anywhere or key in self._touched):
                entered = True
                if key not in self._open:
                    self._open[key] = Edit(field, was, secret=False)
                    self._deeds.append(self._open[key])
                self._open[key].field, self._open[key].secret = field, key in self._secrets
        return entered
