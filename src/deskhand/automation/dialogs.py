"""Tells a program's error dialogs, notices and questions from its forms, and reads what they say."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from deskhand.automation.fields import find_fields
from deskhand.automation.input_table import name_key
from deskhand.automation.response import Tone, is_question, mask_cells, tone_of
from deskhand.automation.window_cache import Observation, message_elements, text_of
from deskhand.desktop.desktop import Desktop
from deskhand.desktop.element import Element, Window, without_access_key
from deskhand.errors import Code, DeskhandError, suppress_codes

_CLOSERS = ("ok", "close", "dismiss", "schliessen", "fermer", "aceptar", "确定", "关闭")
_ASIDES = ("help", "details", "showdetails", "minimize", "maximize")


def _word_on(button: Element) -> str:
    return name_key(without_access_key(button.name))


@dataclass(frozen=True)
class Dialog:
    """Holds what a window says and offers that has opened in answer to a step."""

    window: Window
    words: str
    buttons: list[Element]
    has_fields: bool

    @classmethod
    def read(cls, desktop: Desktop, window: Window) -> "Dialog":
        """Read a window's words and buttons."""
        # A tree that is still empty will be filled in a moment, so it is no case for sight.
        root = desktop.read(window) if window.handle else desktop.look(window)
        icons = [each.name for each in root.walk() if each.role == "img"]
        said = [window.title, root.name, *icons, *map(text_of, message_elements(root, set()))]
        buttons = [each for each in root.walk() if each.role == "button" and each.name]
        return cls(
            window,
            words=": ".join(dict.fromkeys(filter(None, (text.strip() for text in said)))),
            buttons=[each for each in buttons if name_key(each.name) not in _ASIDES],
            has_fields=any(field.kind != "check" for field in find_fields(root)),
        )

    def button(self, *names: str) -> Element | None:
        """Find the first of these that it has. The last of a name counts, as a title bar has a Close too."""
        by_name = {_word_on(button): button for button in self.buttons}
        by_name |= {name_key(button.name): button for button in self.buttons}
        return next((by_name[key] for key in map(name_key, names) if key in by_name), None)

    @property
    def closer(self) -> Element | None:
        """Return the button of a mere notice. A dialog that offers a choice has none."""
        choices = [button for button in self.buttons if _word_on(button) not in _CLOSERS]
        if self.has_fields or (choices and len(self.buttons) > 1):
            return None
        return choices[0] if choices else self.button(*_CLOSERS)

    @property
    def is_search(self) -> bool:
        """Return whether it offers a list to choose from, as a lookup with no single match does."""
        cancel = self.button("cancel")
        return bool(cancel and any(each.role == "table" for each in cancel.root.walk()))

    @property
    def dismiss_button(self) -> Element | None:
        """Return the button that closes it without deciding anything. An error's Cancel counts too."""
        is_objection = tone_of(self.words) in (Tone.FAILURE, Tone.DOUBT) and not is_question(self.words)
        return self.closer or (self.button("cancel", "close") if is_objection else None)

    def is_error(self, cells: Sequence[str] = ()) -> bool:
        """Return whether it reports a failure and asks nothing. Quotations of `cells` do not count."""
        return tone_of(mask_cells(self.words, cells)) == Tone.FAILURE and not is_question(self.words)


class ProgramWindows:
    """Lists one program's windows, and tells its dialogs from those that were open at the start."""

    def __init__(self, desktop: Desktop, window: Window) -> None:
        self._desktop = desktop
        self.named = window  # The one that the caller named.
        self.background = {each.id for each in self.all() if not is_modal(each)}

    def all(self) -> list[Window]:
        """List the windows that the program has open right now."""
        return self._desktop.app_windows(self.named)

    def accept(self, form: Window) -> None:
        """Note that a window is a form and no message box, and neither are those that it was opened from."""
        self.background.add(form.id)
        if is_modal(form):
            older = itertools.takewhile(lambda window: window.id != form.id, self.all())
            self.background.update(window.id for window in older)

    def dialogs(self, observation: Observation | None = None, *, form_closed: bool = False) -> list[Dialog]:
        """Read the new windows that wait for an answer: those of an observation, or those open right now."""
        windows = observation.others if observation else self.all()
        return awaiting_answer(read_dialogs(self._desktop, windows, self.background), form_closed=form_closed)


def read_dialogs(desktop: Desktop, windows: Sequence[Window], known: Collection[str] = ()) -> list[Dialog]:
    """Read as dialogs the windows whose ids are not `known`, skipping any that closes meanwhile."""
    dialogs = []
    for window in (each for each in windows if each.id not in known):
        with suppress_codes(Code.STALE_REF, Code.NOT_FOUND):
            dialogs.append(Dialog.read(desktop, window))
    return dialogs


def awaiting_answer(dialogs: Sequence[Dialog], *, form_closed: bool = False) -> list[Dialog]:
    """Keep the dialogs that wait for an answer, and drop the program's other new windows."""
    if form_closed:  # Leave out the next form, and the window that the program returns to.
        dialogs = [d for d in dialogs if not d.has_fields and (d.window.role != "window" or d.closer)]
    return [dialog for dialog in dialogs if dialog.buttons or dialog.window.role != "window"]


def is_modal(window: Window) -> bool:
    """Return whether a window blocks others. Tk does not say so, and its message boxes all do."""
    is_silent_dialog = window.role == "dialog" and not window.handle
    return "modal" in window.states or window.role == "alertdialog" or is_silent_dialog


def find_window(
    desktop: Desktop, name: str, *, message_box: bool = False, has_lines: bool = False
) -> Window | None:
    """Find a form's window by name, or its message box, which often has the very same title.

    With `has_lines`, a dialog that belongs to another of the windows is taken for that of a line.
    """
    try:
        return desktop.find_window(name)
    except DeskhandError as error:
        ids = {match.get("id") for match in error.details.get("matches", ())}
        tied = [each for each in desktop.windows() if each.id in ids] if ids else []
        wanted = [each for each in tied if is_modal(each) == message_box]
        if has_lines:
            owners = {each.native.id for each in wanted if each.native}
            wanted = [each for each in wanted if not (each.native and each.native.owner in owners)]
        if error.code != Code.AMBIGUOUS_TARGET or len(wanted) != 1 or len({each.pid for each in tied}) > 1:
            raise
        return wanted[0]
