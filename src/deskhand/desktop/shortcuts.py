"""Names the keys that do the same thing in nearly every program, as this system has them."""

import sys
from typing import NamedTuple


class Shortcuts(NamedTuple):
    """Holds keys in the form that `InputSession.press` takes."""

    select_all: str = "ctrl+a"
    select_all_in_any_toolkit: str = "ctrl+End ctrl+shift+Home"  # In Tk and Motif, Ctrl+A moves the caret.
    end_of_text: str = "ctrl+End"
    open_list: str = "alt+Down"
    expand: str = "plus"
    collapse: str = "minus"
    paste: str = "ctrl+v"
    save: str = "ctrl+s"
    go_to_folder: str | None = None  # Where file dialogs take a path only in a sheet, this opens that.


# Not run. There Ctrl+A goes to the start of the line, and Option with a letter types a character.
MACOS = Shortcuts(
    select_all="cmd+a",
    select_all_in_any_toolkit="cmd+a",
    end_of_text="cmd+Down",
    open_list="Down",
    expand="Right",
    collapse="Left",
    paste="cmd+v",
    save="cmd+s",
    go_to_folder="cmd+shift+g",
)


def current() -> Shortcuts:
    """Return this system's shortcuts."""
    return MACOS if sys.platform == "darwin" else Shortcuts()
