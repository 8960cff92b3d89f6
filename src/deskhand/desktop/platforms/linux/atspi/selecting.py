"""Selects one row, item or tab, and no other."""

from deskhand.desktop.element import Element
from deskhand.desktop.platforms.linux.atspi import refreshing
from deskhand.desktop.platforms.linux.atspi import vocabulary as atspi
from deskhand.desktop.platforms.linux.atspi.bus import Method, getter
from deskhand.desktop.platforms.linux.atspi.calls import action_names, perform, state, tell
from deskhand.desktop.platforms.linux.atspi.program import Program
from deskhand.desktop.platforms.linux.atspi.vocabulary import COMPONENT, SELECTION, TABLE, State
from deskhand.desktop.protocols import ActionOutcome

_SELECTS = ("select", "switch", "press", "toggle", "click", "dodefault")
_CLEAR = Method(SELECTION, "ClearSelection")
_MOST_CORRECTIONS = 50


def select(program: Program, element: Element) -> ActionOutcome:
    node = element.native
    if node.in_sheet:
        return tell(program, node.path, Method(COMPONENT, "GrabFocus"))
    if program.toolkit == "swing":
        return _select_in_swing(program, element)
    if node.cell and node.cell[1] >= 0:
        outcome = _select_row(program, *node.cell[:2])
        if outcome is not ActionOutcome.UNAVAILABLE or program.toolkit != "qt":
            return outcome
    if program.toolkit in ("gtk3", "gtk4") and element.parent:
        outcome = _select_child(program, element.parent, element)
        if outcome is not ActionOutcome.UNAVAILABLE:
            return outcome
    if (
        element.role != "tab"
        and not element.inside("combobox")
        and state(program, node.path) & State.SELECTED
    ):
        return ActionOutcome.DONE  # in Qt and Chromium the action would take the selection away again
    return perform(program, element, _SELECTS)


def open_row(program: Program, cell: Element) -> ActionOutcome:
    """Does what a double click does in GTK 3. Many programs open the selected row, whichever is activated."""
    if program.toolkit != "gtk3" or not cell.native.cell or "activate" not in action_names(program, cell):
        return ActionOutcome.UNAVAILABLE
    name = cell.name
    outcome = select(program, cell)
    if outcome is not ActionOutcome.DONE:
        return outcome
    refreshing.refresh(program, [cell])  # the program may have filled its list anew
    if "selected" not in cell.states or cell.name != name:
        return ActionOutcome.UNAVAILABLE
    return perform(program, cell, ("activate",))


def _select_row(program: Program, table: str, row: int) -> ActionOutcome:
    def selected() -> set[int]:
        return set(program.ask_one(table, Method(TABLE, "GetSelectedRows")) or ())

    # GTK 3 refuses to select a row that is selected already.
    if row not in selected():
        outcome = tell(program, table, Method(TABLE, "AddRowSelection", "i", (row,)))
        if outcome is not ActionOutcome.DONE:
            return outcome
    for other in selected() - {row}:
        tell(program, table, Method(TABLE, "RemoveRowSelection", "i", (other,)))
    return ActionOutcome.DONE


def _select_in_swing(program: Program, item: Element) -> ActionOutcome:
    """Swing adds to the selection, and takes out a table's cell that is in it already."""
    holder = program.ask_one(item.native.path, getter(atspi.ACCESSIBLE, "Parent"))
    index = program.ask_one(item.native.path, atspi.INDEX)
    if item.native.cell:
        table, row, column = item.native.cell
        holder, index = ("", table), program.ask_one(table, Method(TABLE, "GetIndexAt", "ii", (row, column)))
    if not holder or index is None:
        return ActionOutcome.UNAVAILABLE
    if item.role != "tab":
        view = item.inside("tree")
        tell(program, view.native.path if view else holder[1], _CLEAR)
    return tell(program, holder[1], _select_at(index))


def _select_child(program: Program, holder: Element, item: Element) -> ActionOutcome:
    """GTK 4 counts the rows of its model, while its tree has headers too and lacks the hidden rows."""
    path = holder.native.path
    children = [child for _, child in program.ask_one(path, atspi.CHILDREN) or ()]
    if program.toolkit == "gtk4":
        roles = program.ask([(child, atspi.ROLE) for child in children])
        children = [child for child, role in zip(children, roles, strict=True) if role == item.native.role]
    if item.native.path not in children:
        return ActionOutcome.UNAVAILABLE

    def selected() -> set[int]:
        states = program.ask([(child, atspi.STATE) for child in children])
        return {place for place, found in enumerate(states) if atspi.bits(found) & State.SELECTED}

    index = wanted = children.index(item.native.path)
    before = selected()
    if before == {wanted}:
        return ActionOutcome.DONE
    for _ in range(_MOST_CORRECTIONS):
        if (outcome := tell(program, path, _select_at(index))) is ActionOutcome.SILENT:
            return outcome
        now = selected()
        if wanted in now and len(now) > 1:
            tell(program, path, _CLEAR)
        elif wanted in now or (
            outcome is ActionOutcome.DONE and state(program, item.native.path) & State.DEFUNCT
        ):
            return ActionOutcome.DONE
        elif now - before:
            index += wanted - min(now - before)
        elif outcome is ActionOutcome.DONE and program.toolkit == "gtk4":
            index += 1  # that was a hidden row, or one before it that was selected already
        else:
            break
        before = now
    return ActionOutcome.UNAVAILABLE


def _select_at(index: int) -> Method:
    return Method(SELECTION, "SelectChild", "i", (index,))
