"""How toolkits differ from what their accessibility API promises. Shared code asks here, not for a name."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from deskhand.desktop.element import Window


class Focusing(Enum):
    """What it takes to make a field gain and lose the focus."""

    QUIET = auto()  # the tree does it, once the window is told that it is active; the keyboard stays put
    BORROWED = auto()  # the tree does it, but only in a window that really has the keyboard focus
    REAL_INPUT = auto()  # only a click or a key does it
    UNKNOWN = auto()  # no way is known, so fields are set without it


class Choosing(Enum):
    """How a combo box takes a choice."""

    BY_INDEX = auto()  # the combo box is told the option's index
    BY_OPTION = auto()  # the option is told to select itself
    BY_ARROWS = auto()  # the tree cannot do it, but arrow keys that are sent to its window can
    BY_REAL_KEYS = auto()  # its list must be opened, and takes real keys only


@dataclass(frozen=True)
class Quirks:
    focusing: Focusing = Focusing.UNKNOWN
    # Most of its fields can be told that they gain and lose the focus, which then takes nothing else.
    takes_focus_messages: bool = False
    # It answers a request before it has carried it out, so each step must be seen to take effect.
    acts_later: bool = False
    # A text box gives the focus to an inner part that is not in the tree, and never says that it has it.
    hides_focus: bool = False
    # Its fields are a web page's: a number field is text that can be empty, and a table may be mere layout.
    web_fields: bool = False
    # A text box cannot be set through the tree, even where it says that it was.
    takes_only_keys: bool = False
    # Text that the tree sets passes no validator, and the program is not told that it was edited.
    tree_text_is_no_edit: bool = False
    # Text that the tree sets takes the place of a mask, as in wxWidgets, whose tree is GTK's.
    tree_overwrites_masks: bool = False
    # Its programs often read a text box when a key is released in it, and a sent key will do.
    may_wait_for_keys: bool = False
    # A click through the tree holds a button down for a while, which the space bar does not.
    clicks_slowly: bool = False
    choosing: Choosing = Choosing.BY_INDEX
    # The index of a combo box's option counts the separators before it.
    counts_separators: bool = False
    # A closed combo box does not list its options.
    hides_options: bool = False
    # An editable combo box does not choose the option whose text it is given, not even when it is left.
    combo_text_is_no_choice: bool = False
    # The roles for which the tree does only part of a click: the state changes, but a handler that waits
    # for the click itself does not run.
    partly_clicked: frozenset[str] = frozenset()
    # A password field may not say that it is one, and then seems to ignore the text that it has taken.
    hides_passwords: bool = False
    # The menu that a button opens may be nowhere in the tree, even while it is open.
    hides_button_menus: bool = False
    # A toggle button that is up looks like a plain button.
    hides_toggles: bool = False
    # An element says that it is showing even when it is scrolled out of view.
    shows_out_of_view: bool = False
    # A view scrolls by a request for a page, and has no scroll bars to move.
    scrolls_by_page: bool = False
    # On a busy machine, the first keys after a page has loaded may never reach the field that has the focus.
    drops_first_keys: bool = False
    # How long it takes to lay a view out after it was scrolled.
    layout_seconds: float = 0


BROWSERS = frozenset({"chromium", "gecko"})  # the toolkits that show web pages

_BROWSER = Quirks(
    focusing=Focusing.QUIET,
    acts_later=True,
    web_fields=True,
    takes_only_keys=True,
    choosing=Choosing.BY_OPTION,
)
_BY_TOOLKIT = {
    "gtk3": Quirks(
        focusing=Focusing.BORROWED,
        tree_overwrites_masks=True,
        may_wait_for_keys=True,
        counts_separators=True,
        hides_button_menus=True,
        combo_text_is_no_choice=True,
        partly_clicked=frozenset({"option"}),
    ),
    "gtk4": Quirks(
        focusing=Focusing.REAL_INPUT,
        hides_focus=True,
        hides_options=True,
        combo_text_is_no_choice=True,
        partly_clicked=frozenset({"option"}),
        hides_toggles=True,
        shows_out_of_view=True,
        layout_seconds=0.05,
    ),
    "qt": Quirks(
        focusing=Focusing.QUIET,
        tree_text_is_no_edit=True,
        clicks_slowly=True,
        choosing=Choosing.BY_ARROWS,
        partly_clicked=frozenset({"checkbox", "radio", "option", "cell", "treeitem"}),
        shows_out_of_view=True,
    ),
    "swing": Quirks(focusing=Focusing.BORROWED, acts_later=True),
    "gecko": replace(_BROWSER, choosing=Choosing.BY_REAL_KEYS, drops_first_keys=True),
    "chromium": replace(_BROWSER, scrolls_by_page=True),
    "win32": Quirks(
        focusing=Focusing.BORROWED,
        takes_focus_messages=True,
        combo_text_is_no_choice=True,
        scrolls_by_page=True,
    ),
    "portable": Quirks(focusing=Focusing.BORROWED, acts_later=True, hides_passwords=True),
}
_NONE = Quirks()


def quirks_of(window: Window) -> Quirks:
    return _BY_TOOLKIT.get(window.toolkit, _NONE)
