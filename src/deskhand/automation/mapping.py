"""Which column goes into which field. Nothing is guessed: a column has one match, or the job is refused."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from deskhand.automation.fields import Field, name_key
from deskhand.automation.rows import Row
from deskhand.errors import Code, DeskhandError


@dataclass(frozen=True)
class Source:
    """What goes under a label: a column's cells, or one constant."""

    label: str
    column: str | None = None
    constant: str = ""

    def cell(self, row: Row) -> str:
        return self.constant if self.column is None else row[self.column]

    def __str__(self) -> str:
        return f"the constant for {self.label!r}" if self.column is None else f"column {self.column!r}"


class Entry(NamedTuple):
    source: Source
    field: Field


class Unmatched(DeskhandError):
    """The window lacks a field, and so may not be the form."""


def sources_of(
    columns: Sequence[str], labels: Mapping[str, str], ignore: Sequence[str], constants: Mapping[str, str]
) -> list[Source]:
    def column(name: str) -> str:
        for candidate in sorted(columns, key=lambda each: each != name):
            if name_key(candidate) == name_key(name):
                return candidate
        hint = f"its columns are: {', '.join(columns)}"
        raise DeskhandError(Code.INVALID_ARGS, f"the table has no column {name!r}", hint)

    ignored = {column(name) for name in ignore}
    renamed = {column(name): label for name, label in labels.items()}
    sources = [Source(renamed.get(name, name), name) for name in columns if name not in ignored]
    sources += [Source(label, constant=value) for label, value in constants.items()]
    if not sources:
        raise DeskhandError(Code.INVALID_ARGS, "there is no column to enter", "check the table and `ignore`")
    return sources


def match(sources: Sequence[Source], fields: Sequence[Field], title: str) -> list[Entry]:
    """In the form's own order, as one field may enable the next."""
    found = {source: _candidates(source.label, fields) for source in sources}
    seen = [describe(field, fields) for field in fields]
    listed = f"Its fields: {', '.join(seen) or 'none'}"
    if missing := [source for source in sources if not found[source]]:
        raise Unmatched(
            Code.NOT_FOUND,
            f'"{title}" has no field for {", ".join(map(str, missing))}. {listed}',
            'pass fields={"column": "Label"}, or leave a column out with ignore=["column"]',
            {"fields": seen, "columns": [source.column or source.label for source in missing]},
        )
    taken: dict[Field, Source] = {}
    for source in sources:
        field, *others = found[source]
        if others or field in taken:
            fault = (
                f"{source} fits {len(others) + 1} fields"
                if others
                else f"{taken[field]} and {source} fit one field"
            )
            hint = 'pass fields={"column": "Group > Label"}, or ignore=["column"]'
            raise DeskhandError(
                Code.AMBIGUOUS_TARGET, f'{fault} of "{title}". {listed}', hint, {"fields": seen}
            )
        taken[field] = source
    return [Entry(taken[field], field) for field in fields if field in taken]


def describe(field: Field, fields: Sequence[Field]) -> str:
    """A name that `fields` takes for this field and no other."""
    return next(name for name in _names(field, fields) if name and _candidates(name, fields) == [field])


def _candidates(label: str, fields: Sequence[Field]) -> list[Field]:
    key = name_key(label)
    if labelled := [field for field in fields if key and name_key(field.label) == key]:
        return [field for field in labelled if not _is_unreachable(field)] or labelled
    return [field for field in fields if key and key in map(name_key, _names(field, fields))]


def _names(field: Field, fields: Sequence[Field]) -> list[str]:
    placed = [f"{place} > {field.label}" for place in field.places if field.label]
    return [field.label, *placed, f"{field.label or 'field'} #{fields.index(field) + 1}"]


def _is_unreachable(field: Field) -> bool:
    return field.has("hidden") and not field.tabs
