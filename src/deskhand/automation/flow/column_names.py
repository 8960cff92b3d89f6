"""Suggests a table's column for each parameter of a flow, and renames the parameters in its file."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher

import yaml

from deskhand.automation.flow import placeholders
from deskhand.automation.flow.steps import Flow
from deskhand.automation.flow.writer import inline
from deskhand.automation.input_table import Column, TableCell, name_key
from deskhand.desktop.fields.values import same_value
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import joined, msg

_ALIKE = 0.8
_WORD = re.compile(r"[^\W_]+")


def suggest_columns(flow: Flow, columns: Sequence[Column]) -> dict[str, str]:
    """Return a column for each parameter that has one by its name, or that plainly fits one alone."""
    found: dict[str, str] = {}
    for fits in _CLUES:
        names = [name for name in flow.parameters if name not in found]
        free = [each for each in columns if each.name not in found.values() and _can_be_a_name(each.name)]
        pairs = [
            (name, it.name)
            for name in names
            for it in free
            if fits(name, flow.defaults.get(name_key(name), ""), it)
        ]
        found |= {
            name: column
            for name, column in pairs
            if sum(name == other or column == its for other, its in pairs) == 1
        }
    return {name: found[name] for name in flow.parameters if name in found}


def _has_the_name(name: str, _value: str, column: Column) -> bool:
    return name_key(name) == name_key(column.name)


def _holds_the_value(_name: str, value: str, column: Column) -> bool:
    return bool(value.strip()) and any(same_value(value, cell) for cell in set(column.cells))


def _has_a_like_name(name: str, _value: str, column: Column) -> bool:
    ours, theirs = (set(_WORD.findall(each.casefold())) for each in (name, column.name))
    is_spelled_alike = SequenceMatcher(None, name_key(name), name_key(column.name)).ratio() >= _ALIKE
    return is_spelled_alike or bool(ours and theirs and (ours <= theirs or theirs <= ours))


def _holds_dates_too(_name: str, value: str, column: Column) -> bool:
    return column.has_dates and TableCell.alone(value).column.has_dates


# The surest first.
_CLUES: tuple[Callable[[str, str, Column], bool], ...] = (
    _has_the_name,
    _has_a_like_name,
    _holds_the_value,
    _holds_dates_too,
)


def _can_be_a_name(column: str) -> bool:
    return list(placeholders.names_in(f"{{{{ {column} }}}}")) == [column]


def with_columns(flow: Flow, columns: Mapping[str, str], key: Sequence[str] = ()) -> str:
    """Return a flow's text with its parameters named for these columns. An empty one fixes the default."""
    chosen = {name_key(name): column for name, column in columns.items()}
    _check(flow, chosen)
    written = {
        name: f"{{{{ {column} }}}}" if column else placeholders.literal(flow.defaults[name])
        for name, column in chosen.items()
    }
    root = yaml.compose(flow.text, yaml.SafeLoader)
    top = {name.value: (name, value) for name, value in (root.value if root else ())}
    changes = {
        node: text
        for node in _scalars(top["steps"][1])
        if (text := placeholders.rewritten(node.value, written)) != node.value
    }
    named = [name for name, _ in top["defaults"][1].value] if "defaults" in top else []
    named += top["secrets"][1].value if "secrets" in top else []
    changes |= {node: column for node in named if (column := chosen.get(name_key(node.value)))}
    edits = [
        (node.start_mark.index, node.end_mark.index, inline(text) + "\n" * (node.style in ("|", ">")))
        for node, text in changes.items()
    ]
    if key:
        first, last = top.get("key", (top["steps"][0], None))
        line = f"key: {inline(key[0] if len(key) == 1 else list(key))}"
        start = first.start_mark.index
        after = "\n" + " " * first.start_mark.column
        is_block_list = isinstance(last, yaml.SequenceNode) and not last.flow_style
        edits.append(
            (start, last.end_mark.index if last else start, line + after * (not last or is_block_list))
        )
    text = flow.text
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _check(flow: Flow, chosen: Mapping[str, str]) -> None:
    """Refuse names that would join two parameters, and values that cannot stand in the file."""
    names = {name_key(name): name for name in flow.parameters}
    # A command or a CSV file quotes a value as it is put in, which it cannot do for fixed text.
    quoted = (step for step in flow.steps if not step.tool.name.startswith("ui_"))
    in_code = {name_key(name) for step in quoted for name in step.names}
    for name, column in chosen.items():
        if name not in names:
            raise _refusal(
                msg("{name} has no {{{{ {parameter} }}}}", name=flow.name, parameter=name),
                msg("it takes: {parameters}", parameters=joined(", ", names.values())),
            )
        if column and not _can_be_a_name(column):
            raise _refusal(
                msg("the column {column!r} cannot name a parameter", column=column),
                msg("take its quotes or braces away"),
            )
        if not column and (name not in flow.defaults or name in in_code):
            raise _refusal(
                msg("{name} cannot be fixed in the file", name=names[name]),
                msg("run it with --set {name}=VALUE", name=names[name]),
            )
        if column and name_key(column) in names.keys() - chosen.keys():
            raise _refusal(
                msg("the column {column!r} is another parameter's", column=column),
                msg("choose a column for that one too"),
            )
    taken = [name_key(column) for column in chosen.values() if column]
    if twice := next((column for column in chosen.values() if taken.count(name_key(column)) > 1), None):
        raise _refusal(
            msg("the column {column!r} was chosen for two parameters", column=twice),
            msg("choose another for one of them"),
        )


def _refusal(message: str, hint: str) -> DeskhandError:
    return DeskhandError(Code.INVALID_ARGS, message, hint)


def _scalars(node: yaml.Node) -> Iterator[yaml.ScalarNode]:
    if isinstance(node, yaml.ScalarNode):
        yield node
    else:
        for item in node.value:
            yield from _scalars(item[1] if isinstance(node, yaml.MappingNode) else item)
