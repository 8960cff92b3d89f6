"""Lists how toolkits differ from what their accessibility API promises.

Other code asks this table for a behaviour, and never tests a toolkit's name.
"""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from deskhand.desktop.element import Element, Window
from deskhand.i18n import msg


class Focusing(Enum):
    """Says what it takes to make a field gain and lose the focus."""

    QUIET = auto()  # the tree does it, once the window is told that it is active; the keyboard stays put
    BORROWED = auto()  # the tree does it, but only in a window that really has the keyboard focus
    REAL_INPUT = auto()  # only a click or a key does it
    UNKNOWN = auto()  # no way is known, so fields are set without it


class Choosing(Enum):
    """Says how a combo box takes a choice."""

    BY_INDEX = auto()  # the combo box is told the option's index
    BY_OPTION = auto()  # the option is told to select itself
    BY_ARROWS = auto()  # the tree cannot do it, but arrow keys that are sent to its window can
    BY_REAL_KEYS = auto()  # its list must be opened, and takes real keys only


class CellCursor(Enum):
    """Says what puts a table's cursor on a cell."""

    BY_FOCUS = auto()  # the cell takes the focus
    BY_SELECTION = auto()  # the table takes the focus, and the cell is selected
    BY_KEYS = auto()  # only keys and clicks move it


class CellCommit(Enum):
    """Says how a cell's editor hands over its value."""

    BY_ACTION = auto()  # it has an action that does what Enter does
    BY_LEAVING = auto()  # it loses the focus
    BY_ENTER = auto()


class ComboValue(Enum):
    """Says where AT-SPI tells which option a combo box shows."""

    SELECTION = auto()  # The combo box's own Selection interface has it.
    LIST_SELECTION = auto()  # The Selection interface of the list inside it has it.
    OPTION_STATE = auto()  # Each option must be asked for its state.
    NAME = auto()  # The combo box is named for it.
    LABEL = auto()  # A label inside it shows it, and is made anew for each choice.


@dataclass(frozen=True, eq=False, slots=True)
class AtspiQuirks:
    """Holds how one toolkit's bridge departs from AT-SPI. Only the AT-SPI backend reads these."""

    # The shape of the tree.
    is_browser: bool = False  # It shows web pages, and names every field by itself.
    text_between_children: bool = False  # A page's plain text has no accessibles of its own.
    time_fields_are_panels: bool = False  # A field for a time of day is a panel that can be edited.
    labels_have_children: bool = False  # A label can hold its field.
    buttons_have_children: bool = False  # A button keeps its text in a label inside it.
    buttons_hold_menus: bool = False  # A button's menu is its first child, but may not be counted.
    spinners_hold_text_boxes: bool = False  # A text box inside a spin button takes its input.
    items_are_leaves: bool = False  # Cells, tabs and options hold nothing; only a focused menu item does.
    boxes_in_order: bool = False  # A plain box lists its children in reading order.
    list_boxes_lay_out_forms: bool = False  # A list box may hold a form's fields, rather than choices.
    tabs_control_pages: bool = False  # Only a CONTROLLER_FOR relation ties a tab to its page.
    switches_are_toggle_buttons: bool = False  # Only the name of its action tells a switch apart.

    # Names, text and values.
    garbles_label_names: bool = False  # A name that comes from a label is wrong, so read the label's text.
    names_by_class: bool = False  # What has no name is named for its widget class.
    names_from_labels: bool = False  # Fields other than combo boxes are named for their labels already.
    placeholder_is_description: bool = False  # The placeholder stands in for a missing description.
    end_of_text: int = -1  # The offset that makes GetText return all of the text.
    offsets_in_utf16: bool = False  # Text is measured in UTF-16 units when it is edited.
    caret_follows_text: bool = False  # Setting the text leaves the caret at its end.
    reveals_passwords: bool = False  # It hands out a masked entry's text, and does not mark the entry.
    tells_password_length: bool = False  # A password field that reports no characters is empty.
    password_length_in_utf16: bool = False  # A password is measured in UTF-16 units.
    combo_value: ComboValue = ComboValue.SELECTION

    # States and places.
    showing_only_on_windows: bool = False  # Extents and ancestors must tell whether a widget is shown.
    disabled_not_inherited: bool = False  # What is inside a disabled box does not say that it is disabled.
    hides_covered_windows: bool = False  # Nothing in a window that is behind others says that it shows.
    combo_lists_always_show: bool = False  # A page's closed combo box says that its options show.
    focus_marks_tab: bool = False  # The current tab is FOCUSED, rather than SELECTED.
    unmarked_checkable_role: str = ""  # Elements of this role do not say whether they can be checked.
    window_coordinates: bool = False  # It knows places only within the window, and not on the screen.
    windows_lack_extents: bool = False  # A window does not say where it is, but its first child fills it.
    wraps_scroll_bars: bool = False  # Each scroll bar is in a box, and does not say which way it lies.
    scroll_value_in_child: bool = False  # A scroll bar's value is in its only child.

    # Actions.
    fetches_actions_late: bool = False  # A page's actions arrive some time after they are first asked for.
    queues_actions: bool = False  # DoAction returns once the action is queued.
    shows_press: bool = False  # A button is PRESSED for a while, and its handler runs after that.
    press_seconds: float = 0  # A button is held down this long before its handler runs, with no state.
    actions_differ_from_clicks: bool = False  # Some actions of items and buttons are not what a click does.
    accepts_any_focus: bool = False  # GrabFocus reports success on what cannot take the focus.
    ignores_combo_selection: bool = False  # A combo box does not notice a selection in its list.

    # Menus.
    merges_submenus: bool = False  # An item and its submenu are one accessible.
    selection_opens_submenus: bool = False  # A submenu shows while its item is SELECTED.
    action_toggles_menus: bool = False  # The action that opens a menu also closes it.
    deselection_closes_menus: bool = False  # ClearSelection on the menu bar closes its menus.
    menus_keep_keyboard: bool = False  # A menu that the tree closes keeps its grab of the keyboard.
    nests_menu_buttons: bool = False  # A menu button holds the toggle button that opens it.
    items_control_submenus: bool = False  # Only a CONTROLLER_FOR relation shows that an item has a submenu.
    popovers_by_relation: bool = False  # A popover is its window's child, with a POPUP_FOR relation.

    # Lists and tables.
    draws_with_renderers: bool = (
        False  # Cells, options and titles have the role of the label that draws them.
    )
    headers_are_fillers: bool = False  # A column's header has the role of a plain box.
    rows_are_widgets: bool = False  # A list's rows are children, which the list selects by index.
    recycles_rows: bool = False  # Only rows near the view are children, but indexes count the whole model.
    cell_actions_open_row: bool = False  # "activate" opens a cell's row, and only "toggle" clicks the cell.
    lists_all_cells: bool = False  # A table gives its cells as children, far faster than one by one.
    columns_are_uniform: bool = False  # All cells of a column have the same parts and the same actions.
    caches_cell_text: bool = False  # A cell keeps its old text unless the program announces the change.
    adds_to_selection: bool = False  # SelectChild adds to the selection, or takes a selected cell out of it.
    headers_need_rows: bool = False  # An empty table gives no header, and only describes its columns.
    may_refuse_rows: bool = False  # A table may refuse AddRowSelection, yet take its cell's own action.


@dataclass(frozen=True)
class Quirks:
    """Holds how one toolkit behaves. In the comments below, "it" is the toolkit."""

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
    cell_cursor: CellCursor = CellCursor.BY_SELECTION
    cell_commit: CellCommit = CellCommit.BY_ENTER
    # The key that opens the editor of the cell under a table's cursor.
    edit_key: str = "f2"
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
    # A radio button may say that it is a check box.
    radios_are_checkboxes: bool = False
    # An open menu is on the screen, but a read of its window leaves it out.
    hides_open_menus: bool = False
    # An element says that it is showing even when it is scrolled out of view.
    shows_out_of_view: bool = False
    # A view scrolls by a request for a page, and has no scroll bars to move.
    scrolls_by_page: bool = False
    # A list's scroll bars are not in the tree, but their slider jumps to where the middle button is pressed.
    hides_list_scroll_bars: bool = False
    # Selecting a row through the tree does not make it the current one, but a click sent as a message does.
    takes_sent_clicks: bool = False
    # On a busy machine, the first keys after a page has loaded may never reach the field that has the focus.
    drops_first_keys: bool = False
    # How long it takes to lay a view out after it was scrolled.
    layout_seconds: float = 0
    # It measures a web page in physical pixels, and the rest of its window in logical ones.
    pages_in_physical_pixels: bool = False
    # It lists untitled windows that are nowhere on the screen.
    has_phantom_windows: bool = False
    # It leaves web pages out of its tree unless it was started with accessibility on.
    pages_need_a_flag: bool = False
    atspi: AtspiQuirks = field(default_factory=AtspiQuirks)

    # The rest describe how elements were found, so ask `element_quirks` for them.
    # Its elements are a flat list, with no page, table or menu around them and nothing inside them.
    is_flat: bool = False
    # A read may miss what is there, such as an empty label or an icon.
    misses_elements: bool = False
    # An element seems to be gone for a moment while it is drawn anew.
    vanishes_on_redraw: bool = False
    # Reading an element again is too slow to do it as a precaution, or after each of many trials.
    reads_slowly: bool = False
    # It takes no request at all, so every action needs the real mouse or keyboard.
    takes_only_real_input: bool = False
    # What a snapshot must warn its reader of.
    caveat: str = ""


_BROWSER = Quirks(
    focusing=Focusing.QUIET,
    acts_later=True,
    web_fields=True,
    takes_only_keys=True,
    choosing=Choosing.BY_OPTION,
)
_BY_TOOLKIT = {
    "gtk3": Quirks(
        atspi=AtspiQuirks(
            boxes_in_order=True,
            list_boxes_lay_out_forms=True,
            switches_are_toggle_buttons=True,
            tells_password_length=True,
            unmarked_checkable_role="cell",
            merges_submenus=True,
            selection_opens_submenus=True,
            menus_keep_keyboard=True,
            popovers_by_relation=True,
            rows_are_widgets=True,
            cell_actions_open_row=True,
            caches_cell_text=True,
            columns_are_uniform=True,
            lists_all_cells=True,
        ),
        focusing=Focusing.BORROWED,
        cell_cursor=CellCursor.BY_FOCUS,
        cell_commit=CellCommit.BY_ACTION,
        edit_key=" ",
        tree_overwrites_masks=True,
        may_wait_for_keys=True,
        counts_separators=True,
        hides_button_menus=True,
        combo_text_is_no_choice=True,
        partly_clicked=frozenset({"option"}),
    ),
    "gtk4": Quirks(
        atspi=AtspiQuirks(
            buttons_have_children=True,
            list_boxes_lay_out_forms=True,
            tabs_control_pages=True,
            garbles_label_names=True,
            names_by_class=True,
            end_of_text=2**31 - 1,  # It clamps -1 to 0, while the others refuse an end past the text.
            reveals_passwords=True,
            tells_password_length=True,
            combo_value=ComboValue.LABEL,
            showing_only_on_windows=True,
            disabled_not_inherited=True,
            unmarked_checkable_role="button",
            window_coordinates=True,
            scroll_value_in_child=True,
            press_seconds=0.25,
            nests_menu_buttons=True,
            items_control_submenus=True,
            headers_are_fillers=True,
            rows_are_widgets=True,
            recycles_rows=True,
        ),
        focusing=Focusing.REAL_INPUT,
        hides_focus=True,
        hides_options=True,
        combo_text_is_no_choice=True,
        partly_clicked=frozenset({"option"}),
        hides_toggles=True,
        radios_are_checkboxes=True,
        shows_out_of_view=True,
        layout_seconds=0.05,
    ),
    "qt": Quirks(
        atspi=AtspiQuirks(
            buttons_hold_menus=True,
            items_are_leaves=True,
            names_from_labels=True,
            placeholder_is_description=True,
            offsets_in_utf16=True,
            caret_follows_text=True,
            password_length_in_utf16=True,
            combo_value=ComboValue.NAME,
            focus_marks_tab=True,
            wraps_scroll_bars=True,
            shows_press=True,
            actions_differ_from_clicks=True,
            ignores_combo_selection=True,
            action_toggles_menus=True,
            headers_need_rows=True,
            may_refuse_rows=True,
            lists_all_cells=True,
        ),
        focusing=Focusing.QUIET,
        cell_cursor=CellCursor.BY_KEYS,
        cell_commit=CellCommit.BY_LEAVING,
        tree_text_is_no_edit=True,
        clicks_slowly=True,
        hides_open_menus=True,
        hides_list_scroll_bars=True,
        takes_sent_clicks=True,
        choosing=Choosing.BY_ARROWS,
        partly_clicked=frozenset({"checkbox", "radio", "option", "cell", "treeitem"}),
        shows_out_of_view=True,
    ),
    "swing": Quirks(
        atspi=AtspiQuirks(
            spinners_hold_text_boxes=True,
            password_length_in_utf16=True,
            windows_lack_extents=True,
            queues_actions=True,
            accepts_any_focus=True,
            merges_submenus=True,
            deselection_closes_menus=True,
            draws_with_renderers=True,
            adds_to_selection=True,
        ),
        focusing=Focusing.BORROWED,
        acts_later=True,
    ),
    "gecko": replace(
        _BROWSER,
        atspi=AtspiQuirks(
            is_browser=True,
            text_between_children=True,
            time_fields_are_panels=True,
            combo_value=ComboValue.OPTION_STATE,
            hides_covered_windows=True,
            combo_lists_always_show=True,
            fetches_actions_late=True,
        ),
        choosing=Choosing.BY_REAL_KEYS,
        drops_first_keys=True,
    ),
    "chromium": replace(
        _BROWSER,
        atspi=AtspiQuirks(is_browser=True, labels_have_children=True, combo_value=ComboValue.LIST_SELECTION),
        scrolls_by_page=True,
        pages_in_physical_pixels=True,
        has_phantom_windows=True,
        pages_need_a_flag=True,
    ),
    "win32": Quirks(
        focusing=Focusing.BORROWED,
        takes_focus_messages=True,
        combo_text_is_no_choice=True,
        scrolls_by_page=True,
    ),
    "portable": Quirks(focusing=Focusing.BORROWED, acts_later=True, hides_passwords=True),
}
_NONE = Quirks()
# Whichever toolkit drew them, elements that were found in a window's pixels behave like this.
_PIXELS = Quirks(
    is_flat=True,
    misses_elements=True,
    vanishes_on_redraw=True,
    reads_slowly=True,
    takes_only_real_input=True,
    caveat=msg("seen by OCR, with no accessibility tree: text may be misread, and actions need foreground"),
)


def quirks_of(window: Window) -> Quirks:
    """Return the quirks of the toolkit that draws a window. An unknown toolkit has none."""
    return _BY_TOOLKIT.get(window.toolkit, _NONE)


def element_quirks(element: Element) -> Quirks:
    """Return the quirks of what reported an element: its window's toolkit, or its pixels."""
    return _PIXELS if element.is_seen else quirks_of(element.window)


def may_need_a_flag(window: Window) -> bool:
    """Return whether a window may be empty for want of a flag. With no tree, only its app's name tells."""
    return quirks_of(window).pages_need_a_flag or "chrom" in window.app.lower()


def is_browser(window: Window) -> bool:
    """Return whether a window's toolkit is one that shows web pages."""
    return quirks_of(window).web_fields


def atspi_quirks(toolkit: str) -> AtspiQuirks:
    """Return the quirks of a toolkit's AT-SPI bridge."""
    return _BY_TOOLKIT.get(toolkit, _NONE).atspi
