"""How toolkits differ from what their accessibility API promises. Shared code asks here, not for a name."""

from dataclasses import dataclass
from enum import Enum, auto

from deskhand.desktop.element import Window


class Focusing(Enum):
    """What it takes to make a field gain and lose the focus."""

    QUIET = auto()  # the tree does it, once the window is told that it is active; the keyboard stays put
    BORROWED = auto()  # the tree does it, but only in a window that really has the keyboard focus
    REAL_INPUT = auto()  # only a click or a key does it
    UNKNOWN = auto()  # no way is known, so fields are set without it


@dataclass(frozen=True)
class Quirks:
    focusing: Focusing = Focusing.UNKNOWN
    # It answers a request before it has carried it out, so each step must be seen to take effect.
    acts_later: bool = False
    # A text box gives the focus to an inner part that is not in the tree, and never says that it has it.
    hides_focus: bool = False
    # Its fields are a web page's: a number field is text that can be empty, and a table may be mere layout.
    web_fields: bool = False
    # A combo box takes a choice from the option itself, and not as an index.
    options_select_themselves: bool = False
    # The index of a combo box's option counts the separators before it.
    counts_separators: bool = False
    # An editable combo box takes a choice through the tree. Others look their text up when they are left.
    editable_combo_chooses: bool = False


_BY_TOOLKIT = {
    "gtk3": Quirks(focusing=Focusing.BORROWED, counts_separators=True, editable_combo_chooses=True),
    "gtk4": Quirks(focusing=Focusing.REAL_INPUT, hides_focus=True),
    "qt": Quirks(focusing=Focusing.QUIET),
    "swing": Quirks(focusing=Focusing.BORROWED, acts_later=True),
    "gecko": Quirks(
        focusing=Focusing.QUIET, acts_later=True, web_fields=True, options_select_themselves=True
    ),
    "chromium": Quirks(
        focusing=Focusing.QUIET, acts_later=True, web_fields=True, options_select_themselves=True
    ),
    "win32": Quirks(),
}
_NONE = Quirks()


def quirks_of(window: Window) -> Quirks:
    return _BY_TOOLKIT.get(window.toolkit, _NONE)
