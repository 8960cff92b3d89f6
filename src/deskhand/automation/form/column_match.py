"""Matches a table's columns to a form's fields. Each column has one match, or the job is refused."""

import dataclasses
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from deskhand.automation import control_search
from deskhand.automation.fields import Field
from deskhand.automation.input_table import Column, InputTable, TableCell, name_key, occurrences, parse_switch
from deskhand.automation.row_loop import TableRow
from deskhand.desktop.element import Element
from deskhand.desktop.fields.text_entry import OUTSIDE_THE_TREE
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

WAIT_SECONDS = 10.0

_ENOUGH_VISIBLE = 3  # A long form is open if this many fields show, though others are scrolled away.
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|（[^（）]*）")  # As in "Date (DD.MM.YYYY)".
_DATE = re.compile(r"dat[aeu]|fecha|day|日期|日付", re.IGNORECASE)
_PROMPT = re.compile(r"^(add|enter|type|select|choose) (an? |the |your )?|…|\.\.\.", re.IGNORECASE)


@dataclass(eq=False)
class ValueSource:
    """Holds what goes under one label: the cells of a column, or one constant."""

    label: str
    column: Column
    is_constant: bool = False
    replacements: Mapping[str, str] = dataclasses.field(
        default_factory=dict
    )  # What to enter for a cell, from `values`.

    @cached_property
    def entered(self) -> Column:
        """Return the column as it is entered, with its replacements made."""
        if not self.replacements:
            return self.column
        lenient = {cell.strip().casefold(): option for cell, option in self.replacements.items()}
        cells = [
            self.replacements.get(text, lenient.get(text.strip().casefold(), text))
            for text in self.column.cells
        ]
        return Column(self.column.name, cells, self.column.date_format)

    def cell(self, row: TableRow) -> TableCell:
        """Return what is to be entered for a row."""
        return TableCell(self.entered.cells[0 if self.is_constant else row.number - 1], self.entered)

    def __str__(self) -> str:
        return (
            msg("the constant for {label!r}", label=self.label)
            if self.is_constant
            else msg("column {name!r}", name=self.column.name)
        )


class Binding(NamedTuple):
    """Pairs a source with the field that it goes into."""

    source: ValueSource
    field: Field


class MissingField(DeskhandError):
    """Reports that a window lacks a field, and so may not be the form."""

    def __init__(self, title: str, missing: Sequence[ValueSource], fields: Sequence[Field]) -> None:
        visible = visible_names(fields)
        first = json.dumps(missing[0].column.name, ensure_ascii=False)
        hint = msg(
            'pass fields={{{column}: "its label"}}, or leave it out with ignore=[{column}]', column=first
        )
        if fields and _shows_label(fields[0].control.root, missing[0].label):
            hint += msg(
                ". The window shows that label, but no field to type into: {advice}", advice=OUTSIDE_THE_TREE
            )
        if fields and (in_grid := _column_titles(fields[0].control.root, missing)):
            named = json.dumps(in_grid, ensure_ascii=False)
            hint += msg(
                ". If a record's rows go into the form's grid, pass `key` and lines={columns}", columns=named
            )
        super().__init__(
            Code.NOT_FOUND,
            msg(
                '"{title}" has no field for {missing}. {fields}',
                title=title,
                missing=joined(", ", map(str, missing)),
                fields=_listed(visible),
            ),
            hint,
            {"fields": visible, "columns": [source.column.name for source in missing]},
        )
        self.missing = missing


def _shows_label(root: Element, text: str) -> bool:
    """Return whether a window shows a label with this text."""
    labels = (part for part in root.walk() if part.role == "label" and part.showing)
    return any(name_key(label.name) == name_key(text) for label in labels)


def _column_titles(root: Element, sources: Sequence[ValueSource]) -> list[str]:
    """Name the sources that go by the title of a column in one of a window's tables."""
    titles = {name_key(part.name) for part in root.walk() if part.role == "columnheader"}
    return [each.column.name for each in sources if name_key(each.label) in titles]


def sources_of(
    table: InputTable,
    labels: Mapping[str, str],
    ignore: Sequence[str],
    constants: Mapping[str, str],
    values: Mapping[str, Mapping[str, str]],
) -> list[ValueSource]:
    """Work out what a job enters, from its table and its arguments."""
    find = table.column_named
    ignored = {find(name) for name in ignore}
    renamed = {find(name): label for name, label in labels.items()}
    replaced = {find(name): replacements for name, replacements in values.items()}
    sources = [
        ValueSource(renamed.get(name, name), column, replacements=replaced.get(name, {}))
        for name, column in table.columns.items()
        if name not in ignored
    ]
    sources += [
        ValueSource(label, Column(label, [value], table.date_format), is_constant=True)
        for label, value in constants.items()
    ]
    if not sources:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("there is no column to enter"), msg("check the table and `ignore`")
        )
    return sources


def bind_fields(sources: Sequence[ValueSource], fields: Sequence[Field], title: str) -> list[Binding]:
    """Find each source's field. They come in the form's own order, as one field may enable the next."""
    found = {source: _candidates(source.label, fields) for source in sources}
    claimed = {each for candidates in found.values() for each in candidates}
    for source in sources:
        free = [each for each in fields if each.is_showing and each not in claimed]
        found[source] = found[source] or _by_options(source, free) or _by_content(source, free)
    if missing := [source for source in sources if not found[source]]:
        raise MissingField(title, missing, fields)
    taken: dict[Field, ValueSource] = {}
    for source in sources:
        first, *others = found[source]
        if others:
            raise _ambiguous(
                msg(
                    '{source} fits {count} fields of "{title}"',
                    source=source,
                    count=len(others) + 1,
                    title=title,
                ),
                fields,
            )
        if first in taken:
            raise _ambiguous(
                msg(
                    '{taken} and {source} fit one field of "{title}"',
                    taken=taken[first],
                    source=source,
                    title=title,
                ),
                fields,
            )
        taken[first] = source
    bindings = [Binding(taken[each], each) for each in fields if each in taken]
    showing = sum(field.is_visible for field in taken)
    if showing < _ENOUGH_VISIBLE and showing * 2 < len(taken):  # A hidden page merely has all the fields.
        raise MissingField(title, [source for source, field in bindings if not field.is_visible], fields)
    return bindings


def fields_around_submit(
    root: Element, fields: list[Field], sources: Sequence[ValueSource], submit: str
) -> list[Field]:
    """Leave out fields of the same name outside the form, such as a list's filters.

    The form is the smallest part of the window that has the submit button and a field for every source.
    """
    buttons = control_search.find(root, control_search.BUTTONS, submit)
    if len(buttons) != 1 or all(len(_candidates(source.label, fields)) < 2 for source in sources):
        return fields
    for holder in buttons[0].ancestors():
        inside = [each for each in fields if holder in each.control.ancestors()]
        if all(_candidates(source.label, inside) for source in sources):
            return inside
    return fields


def shows_most(sources: Sequence[ValueSource], fields: Sequence[Field]) -> bool:
    """Return whether more than half of the sources have a field that shows."""
    showing = [each for each in fields if each.is_showing]
    return sum(bool(_candidates(source.label, showing)) for source in sources) * 2 > len(sources)


def ledger_cells(
    bindings: Sequence[Binding], spelled: Mapping[str, Column] | None = None
) -> dict[str, list[str]]:
    """Return the cells that the ledger knows a row by: those that are entered, by their fields' labels.

    `spelled` has the same table's columns in another spelling, to take the cells from.
    """
    columns = [each for each in bindings if not each.source.is_constant]
    columns = [each for each in columns if not each.field.has("password")] or columns
    labels = occurrences(name_key(field.label) for _, field in columns)
    cells = {}
    for (label, nth), (source, field) in zip(labels, columns, strict=True):
        texts = (spelled[source.column.name] if spelled else source.column).identities()
        if field.kind == "check":
            texts = [text if (is_on := parse_switch(text)) is None else str(is_on) for text in texts]
        # Fields of one name, as in two addresses, are told apart by their order.
        cells[label + "'" * (nth - 1)] = texts
    return cells


def visible_names(fields: Sequence[Field]) -> list[str]:
    """Name each field that a person can see, in a way that `fields` takes for it and for no other."""
    return [
        next(name for name in _names(each, fields) if name and _candidates(name, fields) == [each])
        for each in fields
        if each.is_showing or (each.is_visible and each.label)
    ]


def _candidates(label: str, fields: Sequence[Field]) -> list[Field]:
    """Find the fields that go by a label. Those that show come first, then those on other tabs."""
    key = name_key(label)
    showing = [each for each in fields if each.is_showing]
    on_tabs = [each for each in fields if each.is_visible and not each.is_showing]
    hidden = [each for each in fields if not each.is_visible]
    searches = (
        (showing, lambda each: [each.label]),
        (on_tabs, lambda each: [each.label]),
        (showing + on_tabs, lambda each: _names(each, fields)),
        (showing, _other_names),
        (on_tabs, _other_names),
        # One that is scrolled away, or that another field will reveal, is hidden too.
        (hidden, lambda each: [each.label, *_placed_names(each)]),
    )
    for group, names_of in searches if key else ():
        if found := [each for each in group if key in map(name_key, names_of(each))]:
            spelled_so = [each for each in found if label.strip() in names_of(each)]
            return spelled_so or found
    return []


def _names(field: Field, fields: Sequence[Field]) -> list[str]:
    place = [each for each in fields if each.is_visible].index(field) + 1
    return [field.label, *_placed_names(field), f"{field.label or 'field'} #{place}"]


def _placed_names(field: Field) -> list[str]:
    return [f"{place} > {field.label}" for place in field.places if field.label]


def _other_names(field: Field) -> list[str]:
    element = field.elements[0]
    radios = [radio.name for radio in field.elements if field.kind == "radio"]
    names = [field.label, *element.aliases, element.placeholder]
    return [*names, *(_PROMPT.sub("", _ASIDE.sub("", name)) for name in names), *radios]


def _by_options(source: ValueSource, fields: Sequence[Field]) -> list[Field]:
    """Find the radio buttons with no caption that offer every cell of a column, as Expense and Income do."""
    wanted = {name_key(text) for text in source.entered.cells} - {""}
    return [
        each
        for each in fields
        if each.kind == "radio" and not each.has_caption
        if wanted and wanted <= {name_key(radio.name) for radio in each.elements}
    ]


def likely_fields(source: ValueSource, fields: Sequence[Field]) -> list[Field]:
    """Find the fields that a column may be meant for, though it fits none. A person has to confirm one.

    Its name may have a remark, as "Amount (£)" does, most of its cells may be the options of radio
    buttons, or it may hold dates and the field show one.
    """
    if named := _candidates(_ASIDE.sub("", source.label), fields):
        return named
    cells = [text for text in source.column.cells if text.strip()]

    def takes(field: Field, text: str) -> bool:
        if field.kind == "radio":
            return name_key(text) in {name_key(radio.name) for radio in field.elements}
        return field.is_typed and bool(source.column.dates(text)) and _shows_date(field)

    return [each for each in fields if sum(takes(each, text) for text in cells) * 2 > len(cells)]


def _shows_date(field: Field) -> bool:
    return TableCell.alone(field.value).column.has_dates


def _by_content(source: ValueSource, fields: Sequence[Field]) -> list[Field]:
    """Find the field with no label whose text is the column's name, or a date for a column of dates."""
    nameless = [each for each in fields if each.is_typed and not each.label]
    prompting = [each for each in nameless if name_key(each.value) == name_key(source.label)]
    dated = [each for each in nameless if _shows_date(each)]
    found = prompting or (dated if source.entered.has_dates and _DATE.search(source.label) else [])
    if len(found) == 1:
        found[0].label = source.label
        found[0].prompt = found[0].value if prompting else ""
    return found


def _ambiguous(fault: str, fields: Sequence[Field]) -> DeskhandError:
    visible = visible_names(fields)
    return DeskhandError(
        Code.AMBIGUOUS_TARGET,
        msg("{fault}. {fields}", fault=fault, fields=_listed(visible)),
        msg('pass fields={{"column": "Group > Label"}}, or ignore=["column"]'),
        {"fields": visible},
    )


def _listed(names: Sequence[str]) -> str:
    return msg("Its fields: {fields}", fields=joined(", ", names) or msg("none"))


@dataclass(frozen=True)
class FormPlan:
    """Holds the arguments of `fill_form` that say what to enter and what to press."""

    sources: Sequence[ValueSource]
    submit: str
    before: Sequence[str] = ()
    after: Sequence[str] = ()
    finish: Sequence[str] = ()
    expect: str | None = None
    accept_unverified: bool = False
    timeout_ms: int | None = None
    lines: Sequence[ValueSource] = ()  # These go into the grid, and `sources` into the header.
    key: Sequence[str] = ()  # The columns that name a record with lines.
    add_line: str | None = None
    keys: Sequence[ValueSource] = ()  # In an update, these find the record, and `sources` change it.

    def with_keys(self, columns: Sequence[str]) -> "FormPlan":
        """Return the plan of an update, with the sources of these columns moved to its keys."""
        by_name = {each.column.name: each for each in self.sources if not each.is_constant}
        keys = [by_name[name] for name in columns]
        if not (changes := [each for each in self.sources if each not in keys]):
            hint = msg("add a column with the new values, or pass `constants`")
            raise DeskhandError(
                Code.INVALID_ARGS, msg("the table has only its key, so nothing would change"), hint
            )
        return dataclasses.replace(self, sources=changes, keys=keys)

    def with_timeout(self, most_ms: int) -> "FormPlan":
        """Return the plan with a wait that is no longer than this."""
        return dataclasses.replace(self, timeout_ms=min(most_ms, int(self.seconds * 1000)))

    def with_lines(self, columns: Collection[str], key: Sequence[str], add_line: str | None) -> "FormPlan":
        """Return the plan with the sources of these columns moved to the lines."""
        lines = [each for each in self.sources if not each.is_constant and each.column.name in columns]
        header = [each for each in self.sources if each not in lines]
        return dataclasses.replace(self, sources=header, lines=lines, key=key, add_line=add_line)

    @property
    def seconds(self) -> float:
        """Return how long to wait for evidence or for a window."""
        return self.timeout_ms / 1000 if self.timeout_ms else WAIT_SECONDS
