"""The windows of the program that a form belongs to: its dialogs, and the buttons on any of them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from deskhand.automation import wording
from deskhand.automation.fields import find_fields, name_key
from deskhand.automation.steps import Presser, Step, no_such_button
from deskhand.automation.watching import speakers, text_of
from deskhand.desktop.element import Element, Window
from deskhand.desktop.waiting import until
from deskhand.errors import Code, DeskhandError

_CLOSERS = ("ok", "close", "dismiss", "schliessen", "fermer", "aceptar", "确定", "关闭")
_ASIDES = ("help", "details", "showdetails", "minimize", "maximize")
# What reading a window gives while its program is busy, or as the window closes.
PASSING = (Code.TIMEOUT, Code.STALE_REF, Code.NOT_FOUND)


def is_modal(window: Window) -> bool:
    """Tk does not say which of its dialogs is, and its message boxes all are."""
    is_silent_dialog = window.role == "dialog" and not window.handle
    return "modal" in window.states or window.role == "alertdialog" or is_silent_dialog


def has_ended(pid: int | None) -> bool:
    import psutil

    try:
        return pid is not None and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def ended(window: Window) -> DeskhandError:
    """What a call into a dying program reports says nothing, not even that it was not carried out."""
    return DeskhandError(Code.NOT_VERIFIED, f"the program {window.app} has ended", "start it again")


@dataclass(frozen=True)
class Dialog:
    window: Window
    words: str
    buttons: list[Element]
    has_fields: bool

    @classmethod
    def of(cls, root: Element) -> "Dialog":
        icons = [each.name for each in root.walk() if each.role in ("img", "image")]
        said = [root.window.title, root.name, *icons, *map(text_of, speakers(root, set()))]
        buttons = [each for each in root.walk() if each.role == "button" and each.name]
        return cls(
            root.window,
            words=": ".join(dict.fromkeys(filter(None, (text.strip() for text in said)))),
            buttons=[each for each in buttons if name_key(each.name) not in _ASIDES],
            has_fields=any(field.kind != "check" for field in find_fields(root)),
        )

    def button(self, *names: str) -> Element | None:
        """The first of these that it has. The last of a name, as a title bar may hold a Close too."""
        by_name = {name_key(button.name): button for button in self.buttons}
        return next((by_name[key] for key in map(name_key, names) if key in by_name), None)

    @property
    def closer(self) -> Element | None:
        """The button of a mere notice. A dialog that offers a choice has none."""
        choices = [button for button in self.buttons if name_key(button.name) not in _CLOSERS]
        if self.has_fields or (choices and len(self.buttons) > 1):
            return None
        return choices[0] if choices else self.button(*_CLOSERS)


class Program:
    def __init__(self, presser: Presser, window: Window, seconds: float) -> None:
        self.presser = presser
        self.window = window  # the one that the caller named
        self.seconds = seconds
        self.background = {each.id for each in self.windows() if not is_modal(each)}  # no answer to a row

    def windows(self) -> list[Window]:
        return [window for window in self.presser.desktop.app_windows(self.window) if not window.is_popup]

    def accept(self, form: Window) -> None:
        """The form is no dialog to be answered, and neither are the dialogs that it was opened from."""
        self.background.add(form.id)
        if is_modal(form):
            older = itertools.takewhile(lambda window: window.id != form.id, self.windows())
            self.background.update(window.id for window in older)

    def dialogs(self, windows: Sequence[Window], *, form_closed: bool = False) -> list[Dialog]:
        new = [window for window in windows if window.id not in self.background and not window.is_popup]
        dialogs = [Dialog.of(self._read_dialog(window)) for window in new]
        if form_closed:  # leave out the next form, and the window that the program returns to
            dialogs = [d for d in dialogs if not d.has_fields and (d.window.role != "window" or d.closer)]
        return [dialog for dialog in dialogs if dialog.buttons or dialog.window.role != "window"]

    def _read_dialog(self, window: Window) -> Element:
        """A tree that is still empty will be filled in a moment, so it is no case for sight."""
        return self.presser.desktop.read(window) if window.handle else self.presser.read(window)

    def dismiss_notices(self, dialogs: Sequence[Dialog]) -> list[str]:
        """Close what an earlier row left open, and return its words. A question is the user's to answer."""
        dialogs = [d for d in dialogs if is_modal(d.window) or not d.has_fields]
        for dialog in dialogs:
            failed = wording.tone(dialog.words) in (
                wording.Tone.FAILURE,
                wording.Tone.DOUBT,
            ) and not wording.asks(dialog.words)
            button = dialog.closer or (dialog.button("cancel", "close") if failed else None)
            if button is None:
                raise DeskhandError(
                    Code.CONFLICT, f'a dialog is in the way: "{dialog.words}"', "answer it first"
                )
            self.close(dialog, button)
        return [dialog.words for dialog in dialogs]

    def close(self, dialog: Dialog, button: Element) -> None:
        self.presser.permit("ui_click")
        self.presser.act.click(button)
        if not until(lambda: all(window.id != dialog.window.id for window in self.windows()), self.seconds):
            raise DeskhandError(
                Code.TIMEOUT, f'the dialog "{dialog.words}" does not close', "close it by hand"
            )

    def find(self, name: str, form: Window) -> Step | None:
        """A step's button, on a dialog if it is there, else on the form, else on any other window."""
        for window in sorted(
            self.windows(), key=lambda each: (each.id in self.background, each.id != form.id)
        ):
            try:
                if step := self.presser.find(name, self.presser.read(window)):
                    return step
            except DeskhandError as error:
                if error.code not in PASSING:
                    raise
        return None

    def press(self, name: str, form: Window) -> None:
        step = until(lambda: self.find(name, form), self.seconds)
        if step is None:
            likeliest = min(self.windows(), key=lambda window: window.id != form.id, default=form)
            raise no_such_button(name, self.presser.read(likeliest))
        self.presser.press(step)
