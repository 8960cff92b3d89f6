"""Sets the cells of a table that opens an editor over a cell, and reads them back.

`table_rows` finds a cell by its row and column. `Actions.set_value` takes such a cell too.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from deskhand.desktop import snapshot
from deskhand.desktop.action_context import READ_BACK_SECONDS, ActionContext, unsupported
from deskhand.desktop.element import FIELDS, Delivery, Element
from deskhand.desktop.fields import choices, focus, formats, lookups, text_entry
from deskhand.desktop.fields.values import same_value
from deskhand.desktop.protocols import Action, ActionOutcome
from deskhand.desktop.quirks import CellCommit, CellCursor, quirks_of
from deskhand.desktop.wait import until
from deskhand.errors import Code, DeskhandError, suppress_codes
from deskhand.i18n import msg

_EDITORS = FIELDS | {"checkbox"}
_MOST_TABS = 30  # From a neighbouring control into the table.
_LOOKUP_TRIES = 2  # A late answer of the program's server may drop a suggestion just as it is chosen.
_SLACK = 8  # By which an editor may reach past its cell.
_SETTLE_SECONDS = 0.3  # For a cell to show what its editor was given.


def table_rows(context: ActionContext, table: Element) -> list[list[Element]]:
    """Read a table afresh, and return the cells of each row, in view or not. The titles are no row."""
    rows = (each for each in context.desktop.read_under(table, hidden=True).walk() if each.role == "row")
    cells = ([cell for cell in row.children if cell.role == "cell"] for row in rows)
    return [row for row in cells if row]


def cell_text(cell: Element) -> str:
    """Return what a cell's tree says. Its parts, such as a currency and an amount, are joined."""
    return " ".join(filter(None, [cell.name] if cell.name else (part.name for part in cell.walk())))


def set_cell(context: ActionContext, cell: Element, text: str) -> Delivery:
    """Enter a text into a cell, and read it back. If the program changes it, put the old one back."""
    with context.editing():
        editor = CellEditor(context)
        earlier = editor.write(cell, text)
        shown = now = _read_back(context, editor, cell, text)
        if same_value(text, shown):
            return "verified"
        if earlier and not same_value(earlier, shown) and not context.desktop.blocker(cell.window):
            with suppress_codes(Code.NOT_VERIFIED):
                editor.write(cell, earlier)
                now = _read_back(context, editor, cell, earlier)
    message = msg(
        "it should be {text}, but the cell reads back as {shown}",
        text=snapshot.quoted(text),
        shown=snapshot.quoted(shown),
    )
    if earlier and not same_value(earlier, now):
        message += msg("; it held {earlier}, which could not be put back", earlier=snapshot.quoted(earlier))
    elif now != shown:
        message += msg("; {earlier} was put back", earlier=snapshot.quoted(earlier))
    hint = msg("the program refused it or changed it; look at the window")
    raise DeskhandError(Code.NOT_VERIFIED, message, hint, {"value": now})


def _read_back(context: ActionContext, editor: "CellEditor", cell: Element, text: str) -> str:
    """Return what a cell holds after it was given a text. If it dropped that, it is tried as a lookup."""
    shown = editor.read(cell, partial(same_value, text))
    for _ in range(_LOOKUP_TRIES):
        if shown or not text or context.desktop.blocker(cell.window):
            break
        editor.treat_as_lookup(cell)
        editor.write(cell, text)
        shown = editor.read(cell, partial(same_value, text))
    return shown


class CellEditor:
    """Works the cells of one table as a person does: go to the cell, open its editor, set it and commit.

    Use it inside an edit session. No key is typed unless the editor has been seen to have the focus.
    """

    def __init__(self, context: ActionContext) -> None:
        self._context = context
        self._desktop = context.desktop
        self._is_live = False  # The tree has been seen to follow an edit.
        self._last_editors: dict[int, Element] = {}  # By column.
        self._kept_editors: set[int] = set()  # The columns whose cells each hold a widget of their own.
        self._lookup_columns: set[int] = set()
        self._option_columns: set[int] = set()
        self._has_check_boxes: dict[int, bool] = {}

    def write(self, cell: Element, text: str) -> str:
        """Enter a text into a cell, and return the one that it replaces. Only `read` tells if it went in."""
        text_entry.check_fit(Element(cell.window, "", "textbox"), text)
        before = self._tree_text(cell)
        editor = self._open(cell)
        if editor is None:
            hint = msg("if its row has opened a form, or does on a double click, set the field there")
            raise unsupported(cell, msg("opens no editor"), hint)
        held = editor.text_box("combobox").value or ""
        # An editor may offer a default for an empty cell.
        earlier = held if before or quirks_of(cell.window).atspi.caches_cell_text else ""
        try:
            is_refused = not self._enter(cell, editor, formats.spelled_like(text, held), earlier)
        except DeskhandError as error:
            if error.code != Code.INTERRUPTED:
                with suppress(DeskhandError):
                    self._put_back(cell, editor, earlier)
                with suppress(DeskhandError):
                    self._close(cell, editor)
            raise
        self._commit(cell, editor)
        self._is_live |= self._tree_text(cell) != before
        if is_refused:
            message = msg(
                "the program suggests no single record named {text}, so {earlier} was chosen again",
                text=snapshot.quoted(text),
                earlier=snapshot.quoted(earlier),
            )
            hint = msg("write the whole name; check the row, where the program may have reset a price")
            raise DeskhandError(Code.NOT_VERIFIED, message, hint, {"value": earlier})
        return earlier

    def read(self, cell: Element, is_right: Callable[[str], bool] = lambda _text: False) -> str:
        """Return what a cell holds. Its editor is asked, unless the tree can be trusted and `is_right`."""
        is_stale = quirks_of(cell.window).atspi.caches_cell_text and not self._is_live
        is_in_tree = not is_stale and _column(cell) not in self._kept_editors
        if is_in_tree and until(lambda: is_right(self._tree_text(cell)), _SETTLE_SECONDS):
            return cell_text(cell)
        shown = self._tree_text(cell)
        if (held := self.editor_text(cell)) is None:
            return shown
        # An editor may offer a default for an empty cell. It has the bare value of one that adds a unit.
        return held if not is_in_tree or (held and held in shown) else shown

    def editor_text(self, cell: Element) -> str | None:
        """Open a cell's editor, and return what it shows. Returns None if the cell has none."""
        if self._desktop.blocker(cell.window) or (editor := self._open(cell)) is None:
            return None
        held = editor.text_box("combobox").value or ""
        self._close(cell, editor)
        return held

    def end_open_edit(self, cell: Element) -> None:
        """End an edit that was left open in a cell's table, where moving the cursor does not do that."""
        if quirks_of(cell.window).cell_cursor is CellCursor.BY_SELECTION:
            self.editor_text(cell)  # Opening one editor ends any other.

    def has_check_box(self, cell: Element) -> bool:
        """Return whether a cell's column has check boxes. In GTK, finding that out turns the first over."""
        column = _column(cell)
        if column not in self._has_check_boxes:
            self._has_check_boxes[column] = not self._tree_text(cell) and self._opens_no_field(cell)
        return self._has_check_boxes[column]

    def is_editable(self, cell: Element) -> bool:
        """Return whether a cell opens an editor. It must be no check box, which this would turn over."""
        return not self._opens_no_field(cell)

    def check(self, cell: Element, on: bool) -> None:
        """Tick or clear a cell's check box. Only its state afterwards tells whether that worked."""
        if not self._context.wait_for(cell, lambda: ("checked" in cell.states) == on, 0):
            self.press_in(cell, " ")
            self._context.wait_for(cell, lambda: ("checked" in cell.states) == on)

    def go_to(self, cell: Element) -> None:
        """Put the table's cursor on a cell, with the focus in the table."""
        context, quirks, table = self._context, quirks_of(cell.window), _table(cell)
        self._desktop.editing.hold(cell.window)
        if quirks.cell_cursor is CellCursor.BY_KEYS:
            self._walk_to(cell)
            return
        if quirks.cell_cursor is CellCursor.BY_FOCUS:
            is_sent = context.send(cell, Action.FOCUS) is ActionOutcome.DONE
            is_there = is_sent and focus.await_focus(context, cell, table, lambda: "focused" in table.states)
            until(partial(self._is_in_view, cell), READ_BACK_SECONDS)  # An edit would stop the scrolling.
        else:
            is_sent = (
                focus.can_focus(context, table) and context.send(cell, Action.SELECT) is ActionOutcome.DONE
            )
            is_there = is_sent and context.wait_for(cell, lambda: "selected" in cell.states)
        if not is_there:
            self._click(cell)

    def press(self, cell: Element, key: str, *, shift: bool = False) -> None:
        """Press a key in the cell's window: as a message where that can be done, and else for real."""
        if not self._desktop.editing.send_keys(cell.window, [key], shift=shift):
            with self._context.real_input(cell.window, msg("a table's cells take real keys here")) as session:
                session.press("shift+" * shift + ("space" if key == " " else key))

    def press_in(self, cell: Element, key: str) -> None:
        """Press a key with the table's cursor on a cell."""
        self._desktop.editing.focus_watch(cell.window)
        self.go_to(cell)
        self.press(cell, key)

    def treat_as_lookup(self, cell: Element) -> bool:
        """Have the cell's column take its values from their suggestions. Returns False if it does already."""
        is_new = _column(cell) not in self._lookup_columns
        self._lookup_columns.add(_column(cell))
        return is_new

    def has_options(self, column: int) -> bool:
        """Return whether the editors of a column have been seen to be lists of options."""
        return column in self._option_columns

    def _is_in_view(self, cell: Element) -> bool:
        table = _table(cell)
        self._desktop.backend.locate([cell, table])
        part = cell.box and table.box and cell.box.overlap(table.box)
        return bool(part and cell.box and part.height == cell.box.height)

    def _tree_text(self, cell: Element) -> str:
        self._desktop.refresh(list(cell.walk()))
        return cell_text(cell)

    def _opens_no_field(self, cell: Element) -> bool:
        """Try to edit a cell. In GTK, that turns a check box over."""
        states = cell.states & {"checked"}
        editor = self._open(cell, lambda: not self._tree_text(cell) and cell.states & {"checked"} != states)
        if editor:
            self._close(cell, editor)
        return editor is None or editor.role == "checkbox"

    def _open(self, cell: Element, is_futile: Callable[[], bool] = lambda: False) -> Element | None:
        """Open a cell's editor, and return it once it has the focus."""
        self._desktop.editing.focus_watch(cell.window)
        self.go_to(cell)
        if editor := self._editor_of(cell):
            return editor
        self.press(cell, quirks_of(cell.window).edit_key)
        found = until(
            lambda: self._editor_of(cell) or is_futile(), READ_BACK_SECONDS, self._desktop.editing.check
        )
        return found if isinstance(found, Element) else None

    def _focused(self, cell: Element) -> Element | None:
        if watch := self._desktop.editing.focus_watch(cell.window):
            return watch.latest()
        parts = self._desktop.read(cell.window).walk()
        return next((each for each in parts if each.role in _EDITORS and focus.has_focus(each)), None)

    def _editor_of(self, cell: Element) -> Element | None:
        """Return the field that has the focus, if it lies over this cell."""
        editor = self._focused(cell)
        if not editor or editor.role not in _EDITORS or not editor.showing:
            return None
        if editor.role != "combobox" and not focus.has_focus(editor):  # An open list has it for a combo box.
            return None
        self._desktop.backend.locate([cell, editor])
        if not (_lies_over(editor, cell) or _is_unplaced(editor, cell)):
            return None
        editor.parent = cell
        return editor

    def _enter(self, cell: Element, editor: Element, text: str, earlier: str) -> bool:
        """Set an open editor. Returns False if it is a lookup that had to be given its old record back."""
        context, is_lookup = self._context, _column(cell) in self._lookup_columns
        # A lookup gets its text again with a key, which changes even the text that it has already.
        trial = f"{text} " if is_lookup else text
        has_dropped = bool(text) and lookups.drops_its_record(context, editor, trial)
        if has_dropped:
            self.treat_as_lookup(cell)
        self._set(cell, editor, text)
        if not (text and (is_lookup or has_dropped)) or lookups.pick_suggestion(context, editor, text):
            return True
        if has_dropped:  # Escape would not bring the record back.
            if lookups.pick_suggestion(context, editor, earlier):
                return same_value(text, earlier)
            self._set(cell, editor, text)  # With no suggestions, it may search once it is committed.
        return True

    def _put_back(self, cell: Element, editor: Element, earlier: str) -> None:
        """Give an editor its old text again, since some programs keep what it holds even after Escape."""
        box = editor.text_box("combobox")
        if not earlier or box.role == "combobox" or self._desktop.blocker(cell.window):
            return
        if self._editor_of(cell) and self._context.wait_for(box, lambda: box.value != earlier, 0):
            self._set(cell, editor, earlier)
            if _column(cell) in self._lookup_columns:
                lookups.pick_suggestion(self._context, editor, earlier)

    def _set(self, cell: Element, editor: Element, text: str) -> None:
        context, learned = self._context, self._desktop.editing.learned
        box = editor.text_box("combobox")
        if editor.role == "combobox" and box is editor and "editable" not in editor.states:
            self._option_columns.add(_column(cell))
            self._choose(editor, text)
            return
        # Each cell gets a new editor, which lets through the same keys as the last one in its column.
        last = self._last_editors.get(_column(cell))
        if last and (known := learned.filters.get(learned.key(last))):
            learned.filters[learned.key(box)] = known
        self._last_editors[_column(cell)] = box
        formats.set_value(context, box, text, leave=False)

    def _choose(self, combo: Element, text: str) -> None:
        context = self._context
        listed = choices.options(context, combo)
        option = choices.one_of(listed, text, combo)
        if quirks_of(combo.window).cell_commit is CellCommit.BY_ACTION:
            context.send(option, Action.CLICK)  # Its list is open, and the choice ends the edit.
        elif quirks_of(combo.window).cell_commit is CellCommit.BY_LEAVING:
            choices.step_to_option(context, combo, option, listed)
        else:  # Through the tree, Swing first chooses nothing, and that ends the edit.
            if "expanded" not in combo.states:
                context.send(combo, Action.DISCLOSE)
            if not context.wait_for(combo, lambda: "expanded" in combo.states):
                raise DeskhandError(
                    Code.FAILED, msg("its list of options did not open"), msg("look at the window")
                )
            steps = listed.index(option) - next(
                (at for at, e in enumerate(listed) if e.name == combo.value), -1
            )
            for key in (*["down"] * steps, *["up"] * -steps, "enter"):
                self.press(combo, key)

    def _commit(self, cell: Element, editor: Element) -> None:
        context, how = self._context, quirks_of(cell.window).cell_commit
        box = editor.text_box("combobox")
        if how is CellCommit.BY_LEAVING:
            self._leave(cell, editor)
        elif self._editor_of(cell) and box.role != "combobox":
            outcome = (
                context.send(box, Action.OPEN) if how is CellCommit.BY_ACTION else ActionOutcome.UNAVAILABLE
            )
            if outcome is ActionOutcome.UNAVAILABLE:
                self.press(cell, "enter")
        if not until(
            lambda: not self._editor_of(cell) or self._desktop.blocker(cell.window), READ_BACK_SECONDS
        ):
            self.press(cell, "escape")
            message = msg("the cell's editor stays open, as it does for a wrong value")
            raise DeskhandError(Code.NOT_VERIFIED, message, msg("look at the window"))

    def _close(self, cell: Element, editor: Element) -> None:
        """End an edit that is not wanted."""
        if quirks_of(cell.window).cell_commit is CellCommit.BY_LEAVING:
            self._leave(cell, editor)
        elif self._editor_of(cell):
            self.press(cell, "escape")
            until(lambda: not self._editor_of(cell), READ_BACK_SECONDS)

    def _leave(self, cell: Element, editor: Element) -> None:
        """Take the focus out of the table. Enter might press a dialog's button, and Escape close it."""
        self._context.wait_for(editor, lambda: True, 0)
        if focus.has_focus(editor):
            focus.leave(self._context, editor)
            self._desktop.editing.refocus = None
        if not self._context.wait_for(editor, lambda: not editor.showing, 0) and editor.showing:
            self._kept_editors.add(_column(cell))

    def _click(self, cell: Element) -> None:
        with self._context.real_input(
            cell.window, msg("this table's cursor moves only for a real click")
        ) as session:
            self._context.mouse_click(session, cell)

    def _walk_to(self, cell: Element) -> None:
        """Move the cursor with keys, a cell at a time. Inside a cell's widget, only Tab moves it."""
        self._enter_table(cell)
        rows = table_rows(self._context, _table(cell))
        places = {each.handle: (y, x) for y, row in enumerate(rows) for x, each in enumerate(row)}
        cells = [each for row in rows for each in row]

        def current() -> tuple[int, int] | None:
            self._desktop.refresh(cells)
            return next((places[each.handle] for each in cells if "focused" in each.states), None)

        def has_left(earlier: tuple[int, int] | None) -> tuple[int, int] | None:
            return now if (now := current()) != earlier else None

        goal, place = places[cell.handle], current()
        for _ in cells:
            if place == goal:
                return
            holder = self._focused(cell)
            if holder and holder.role in _EDITORS:
                self.press(cell, "tab", shift=bool(place and place > goal))
            elif place is None or place[0] != goal[0]:
                self.press(cell, "up" if place and place[0] > goal[0] else "down")
            else:
                self.press(cell, "left" if place[1] > goal[1] else "right")
            if not (place := until(partial(has_left, place), READ_BACK_SECONDS)):
                break
        if place != goal:
            self._click(cell)

    def _enter_table(self, cell: Element) -> None:
        """Give the focus to a table that does not take it from the tree, with Tab from a control near it."""
        table = _table(cell)
        outside = {each.handle: each for each in self._desktop.read(cell.window).walk()}
        inside = {each.handle for each in outside.get(table.handle, table).walk()}

        def holder() -> str:
            found = self._focused(cell)
            return found.handle if found else ""

        def next_holder(earlier: str) -> str:
            return now if (now := holder()) != earlier else ""

        def is_inside(handle: str) -> bool:
            return bool(handle) and (handle in inside or handle not in outside)

        if is_inside(holder()):
            return
        order, place = list(outside.values()), list(outside).index(table.handle)
        for side, is_after in ((order[:place][::-1], False), (order[place:], True)):
            start = next(
                (each for each in side if focus.is_exit(each) and "multiline" not in each.states), None
            )
            for _ in range(_MOST_TABS if start and focus.can_focus(self._context, start) else 0):
                earlier = holder()
                if earlier in outside and "multiline" in outside[earlier].states:
                    break  # It would take the Tab as text.
                self.press(cell, "tab", shift=is_after)
                if is_inside(until(partial(next_holder, earlier), READ_BACK_SECONDS) or ""):
                    return
        self._click(cell)


def _lies_over(editor: Element, cell: Element) -> bool:
    if not (cell.box and editor.box):
        return False
    starts_in_it = -_SLACK <= editor.box.x - cell.box.x < cell.box.width - _SLACK
    return starts_in_it and editor.box.holds(editor.box.x, cell.box.center[1])


def _is_unplaced(editor: Element, cell: Element) -> bool:
    """Return whether a field with no place is this cell's editor. Swing's combo box tells none."""
    has_no_place = editor.box is None or editor.box.width < 0
    return has_no_place and focus.has_focus(editor) and "selected" in cell.states & editor.states


def _table(cell: Element) -> Element:
    return cell.inside("table", "tree") or cell


def _column(cell: Element) -> int:
    return cell.parent.children.index(cell) if cell.parent else 0
