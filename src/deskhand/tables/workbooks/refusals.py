"""Builds the errors that the readers of several workbook formats share."""

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import address


def has_password(name: str) -> DeskhandError:
    """Build the error for an encrypted workbook."""
    return DeskhandError(
        Code.UNREADABLE,
        msg("{name} is protected by a password", name=name),
        msg("open it in a spreadsheet program, and save a copy with no password and no workbook protection"),
    )


def never_calculated(name: str, row: int, column: int) -> DeskhandError:
    """Build the error for a formula with no stored result. Rows count from 1, and columns from 0."""
    return DeskhandError(
        Code.UNREADABLE,
        msg(
            "{name}: the formula in {cell} has never been calculated",
            name=name,
            cell=address(row, column + 1),
        ),
        msg("open it in a spreadsheet program, recalculate (Ctrl+Shift+F9 in Calc), and save it"),
    )
