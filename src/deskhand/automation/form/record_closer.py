"""Closes a record's form without saving it, so that the program's list can be used again."""

from dataclasses import dataclass

from deskhand.automation.dialogs import ProgramWindows, is_modal
from deskhand.automation.driver import Driver
from deskhand.automation.form.locator import FormLocator
from deskhand.automation.form.overwrite_guard import FormDraft, filled_fields
from deskhand.automation.input_table import TableCell
from deskhand.automation.record_list import RecordList, find_record
from deskhand.desktop.element import COLLECTIONS, Element
from deskhand.desktop.quirks import is_browser
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg

_DISCARDS = ("Discard", "Don't Save", "Close without Saving", "Verwerfen", "不保存")
_CANCELS = ("Cancel", "Abbrechen", "Annuler", "Cancelar", "取消")


@dataclass
class RecordCloser:
    """Tells a form that opens for each record from one that stays beside the list, and cancels the first."""

    driver: Driver
    locator: FormLocator
    windows: ProgramWindows
    seconds: float

    def is_beside(self, table: Element) -> bool:
        """Return whether the open form stays while another record is selected in this list."""
        form = self.locator.form
        self.driver.desktop.refresh([table])
        if is_modal(form.window) or not table.showing:
            return False
        return form.window.id == table.window.id or not self.can_cancel()

    def can_cancel(self) -> bool:
        """Return whether the form has a button that closes it. Close in a main window is for its document."""
        window = self.locator.form.window
        root = self.driver.read(window, hidden=is_browser(window))
        names = (*_CANCELS, "Close") if window.role != "window" or is_modal(window) else _CANCELS
        return any(self.driver.find_control(name, root, buttons_only=True) for name in names)

    def require_no_edit(self, draft: FormDraft) -> None:
        """Raise if the form may hold what a person has typed: it is neither ours nor a listed record."""
        desktop, form = self.driver.desktop, self.locator.form
        filled = filled_fields(form.fields)
        if not filled or draft.has_trace(field.value for field in filled):
            return
        record = {field.label: TableCell.alone(field.value) for field in filled}
        parts = (part for window in self.windows.all() for part in desktop.read(window, hidden=True).walk())
        lists = (RecordList.read(desktop, part) for part in parts if part.role in COLLECTIONS)
        if not any(whole and find_record(whole, record) for whole in lists):
            message = msg("{window} is open, and may hold changes that are not saved", window=form.window)
            raise DeskhandError(Code.CONFLICT, message, msg("save or cancel it, and run this again"))

    def cancel(self) -> None:
        """Close the form unsaved. If the program asks about the changes, they are discarded."""
        self.locator.cancel(())

        def has_closed() -> bool:
            for dialog in self.windows.dialogs():
                if discard := dialog.button(*_DISCARDS):
                    self.driver.close_dialog(dialog, discard, self.seconds)
            return not self.locator.cache.observe().is_open

        if not until(has_closed, self.seconds):
            hint = msg("close it in the program, and run this again")
            raise DeskhandError(Code.FAILED, msg("the record's form could not be closed unsaved"), hint)
