"""Looks at a form before a job is set up, so that a person can see and correct where each column will go."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from deskhand.automation import control_search
from deskhand.automation.driver import Driver
from deskhand.automation.fields import Field, find_form_fields
from deskhand.automation.form.column_match import ValueSource, bind_fields, likely_fields, visible_names
from deskhand.automation.input_table import InputTable
from deskhand.desktop.element import MENU_ITEMS, Element, Window, without_access_key
from deskhand.desktop.quirks import is_browser
from deskhand.errors import DeskhandError

MAX_STEPS = 500

# In the order of preference. A person confirms the choice.
_SAVES = (
    r"add|hinzufügen|ajouter|añadir|添加",
    r"save|speichern|enregistrer|guardar|保存",
    r"submit|insert|create|提交",
    r"ok|确定",
)


@dataclass(frozen=True)
class FormSurvey:
    """Holds what a form offers. Every name is one that `fill_form` takes."""

    fields: dict[str, Field]
    matches: dict[str, str]  # The field of each column that fits exactly one, or is likely to.
    buttons: list[str]
    submit: str | None  # The button that most likely saves a row.
    steps: list[str]  # The buttons and menu items of all the program's windows.


def survey_form(driver: Driver, window: Window, table: InputTable) -> FormSurvey:
    """Read a form and match the table's columns to it as a job would, but go on past those that fit none."""
    root = driver.read(window, hidden=True)
    fields = find_form_fields(root)
    driver.desktop.describe([each.elements[0] for each in fields if each.is_visible and each.is_typed])
    columns: dict[Field, str] = {}
    for name, column in table.columns.items():
        with suppress(DeskhandError):
            columns.setdefault(bind_fields([ValueSource(name, column)], fields, window.title)[0].field, name)
    columns = _likely_columns(table, fields, columns) | columns
    named = {}
    listed = [each for each in fields if each.is_showing or (each.is_visible and each.label)]
    for name, field in zip(visible_names(fields), listed, strict=True):
        named[name] = field
    matches = {columns[field]: name for name, field in named.items() if field in columns}
    driver.conceal_passwords({named[name]: table.columns[column] for column, name in matches.items()})
    buttons = list(dict.fromkeys(_buttons(root)))
    saves = (name for words in _SAVES for name in buttons if re.fullmatch(words, without_access_key(name)))
    submit = next(saves, None)
    steps = list(dict.fromkeys([*buttons, *_program_steps(driver, root)]))
    return FormSurvey(named, matches, buttons, submit, steps[:MAX_STEPS])


def _likely_columns(table: InputTable, fields: list[Field], matched: dict[Field, str]) -> dict[Field, str]:
    """Pair the columns and the fields that are left over, where each is likely for the other alone."""
    free = [each for each in fields if each.is_showing and each not in matched]
    left = (ValueSource(name, it) for name, it in table.columns.items() if name not in matched.values())
    likely = {source.label: likely_fields(source, free) for source in left}
    wanted = Counter(each for found in likely.values() for each in found)
    return {found[0]: name for name, found in likely.items() if len(found) == 1 and wanted[found[0]] == 1}


def _buttons(root: Element) -> Iterator[str]:
    for each in root.walk():
        is_own = bool(each.inside("document")) or not is_browser(root.window)
        is_button = each.role in control_search.BUTTONS and not each.inside("combobox", "spinbutton")
        if is_button and is_own and each.showing and each.name.strip():
            yield each.name


def _program_steps(driver: Driver, form: Element) -> Iterator[str]:
    """Yield the menu paths and buttons of the form's program. A browser's other windows show other sites."""
    if is_browser(form.window):
        return
    for window in driver.desktop.windows():
        if window.pid == form.window.pid and window.handle and window.responding:
            root = form if window.id == form.window.id else driver.read(window, hidden=True)
            yield from _buttons(root)
            for item in root.walk():
                if item.role in MENU_ITEMS and item.name and not item.children and item.inside("menubar"):
                    menus = [
                        it.name for it in item.ancestors() if it.role in ("menu", "menuitem") and it.name
                    ]
                    yield " > ".join([*dict.fromkeys(reversed(menus)), item.name])
