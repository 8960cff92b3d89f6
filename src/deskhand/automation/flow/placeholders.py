"""Fills in the `{{ name }}` placeholders of a step's arguments, in plain text, commands and cells.

A value is put in once, as text, and is never read as code, an option or a formula.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import count, pairwise, takewhile
from typing import Any

from deskhand.automation.input_table import name_key
from deskhand.desktop.selectors import escaped
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.shell.bash_syntax import RUNS_INPUT, CommandPart
from deskhand.shell.command_parts import parts
from deskhand.tables.csv_writer import quoted
from deskhand.tables.formula_guard import guard

CSV_SUFFIXES = (".csv", ".tsv")

_PLACEHOLDER = re.compile(r'\{\{\s*+(?:"\{\{"|([^{}"\n]*[^{}"\s]))\s*+\}\}')
_BRACES = '{{ "{{" }}'

_MARK = "deskhandvalue"
_PROBE = "a  'b' \"c\" $(d) `e`; f # g \\"
# Programs that would run an argument, or the one after a certain option, as code of their own.
_EVALUATES = re.compile(
    r"ssh|[gm]?awk|sed|sqlite3|let|declare|typeset|local|read|unset|mapfile|readarray|pwsh|powershell"
)
_INTERPRETS = re.compile(r"(python|perl|ruby|php|node|lua|Rscript|osascript|psql|mysql)[\d.]*")
_CODE_OPTION = re.compile(r"-\w*[ceEpr]|--(eval|print|command|execute)")
_OPTION = re.compile(r"-\S")
_NEGATIVE_NUMBER = re.compile(r"-[\d.,]*\d")
_CELL_MARK = "\0"  # Stands for a value while the text is split into cells.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_SQL_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_SQL_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\0""", re.DOTALL)

Quoting = Callable[[str], str]


def _quoted(value: str) -> str:
    return "'" + value.replace("'", "'\"'\"'") + "'"


# For a place outside quotes, inside single ones, and inside double ones.
_QUOTINGS: tuple[Quoting, ...] = (_quoted, lambda v: f"'{_quoted(v)}'", lambda v: f'"{_quoted(v)}"')


def names_in(value: Any) -> Iterator[str]:
    """Yield the name of each placeholder in a text, or in the texts of a list or a mapping."""
    if isinstance(value, str):
        yield from filter(None, _PLACEHOLDER.findall(value))
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from names_in(item)


def filled(value: Any, values: Mapping[str, str]) -> Any:
    """Return a value with its placeholders filled in. `values` is keyed by `name_key`."""
    return each_text(value, lambda text: _replaced(text, lambda _, name: values[name_key(name)]))


def filled_selector(selector: Any, values: Mapping[str, str]) -> Any:
    """Fill in a selector, in which a value stays a name. A lone placeholder stands for a whole selector."""
    if _PLACEHOLDER.fullmatch(selector):
        return filled(selector, values)
    return _replaced(selector, lambda _, name: escaped(values[name_key(name)]))


def filled_sql(sql: str, values: Mapping[str, str]) -> str:
    """Fill in a query, in which a value stays a number, a text or a quoted name. A lone one is the query."""
    if _PLACEHOLDER.fullmatch(sql):
        return str(filled(sql, values))
    marked = filled(sql.replace(_CELL_MARK, ""), dict.fromkeys(values, _CELL_MARK))
    waiting = (values[name_key(name)] for name in names_in(sql))

    def token(found: re.Match[str]) -> str:
        if found[0] == _CELL_MARK:
            value = next(waiting)
            return f" {value}" if _SQL_NUMBER.fullmatch(value) else "'" + value.replace("'", "''") + "'"
        quote = found[0][0]
        if quote not in "'\"`":  # A comment.
            return re.sub(_CELL_MARK, lambda _: next(waiting)[:0], found[0])
        return re.sub(_CELL_MARK, lambda _: next(waiting).replace(quote, quote * 2), found[0])

    return _SQL_TOKEN.sub(token, marked)


def filled_command(command: str, values: Mapping[str, str]) -> str:
    """Fill in a shell command, quoting each value to suit the place where it stands."""
    quotings = command_quotings(command)
    return _replaced(command, lambda index, name: quotings[index](values[name_key(name)]))


def taken_for_option(command: str, values: Mapping[str, str]) -> str | None:
    """Name a parameter whose value a program in the command would read as an option."""
    for name in names_in(command):
        value = values[name_key(name)]
        if _OPTION.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
            marked = filled_command(command, {**values, name_key(name): _MARK})
            if any(_takes_mark_for_option(part.words, value) for part in parts(marked)):
                return name
    return None


def _takes_mark_for_option(words: tuple[str, ...], value: str) -> bool:
    arguments = list(takewhile(lambda word: word != "--", words[1:]))
    if words[:1] in (("test",), ("[",)) or (words[:1] == ("echo",) and not re.fullmatch("-[neE]+", value)):
        return False
    if words[:1] == ("printf",):  # What follows its format is text.
        arguments = arguments[:1]
    return any(word.startswith(_MARK) for word in arguments)


def literal(value: Any) -> Any:
    """Escape a value so that no part of it is taken for a placeholder."""
    return each_text(value, lambda text: text.replace("{{", _BRACES))


def literal_parts(text: str) -> str:
    """Return the text around the placeholders."""
    return _PLACEHOLDER.sub(" ", text)


def rewritten(text: str, new: Mapping[str, str]) -> str:
    """Put other text in the place of some placeholders, by `name_key`, and leave the rest as they are."""
    return _PLACEHOLDER.sub(lambda match: new.get(name_key(match[1] or ""), match[0]), text)


def between(text: str) -> list[str]:
    """List the texts before, between and after the placeholders."""
    return _replaced(text.replace(_CELL_MARK, ""), lambda *_: _CELL_MARK).split(_CELL_MARK)


@cache
def command_quotings(command: str) -> list[Quoting]:
    """Find for each placeholder the quoting under which the worst value parses as a plain word."""

    def words(index: int, text: str) -> list[tuple[str, ...]]:
        script = _replaced(command, lambda at, _: text if at == index else "other")
        return [
            (*part.words, *(path for path in part.paths if path not in part.words)) for part in parts(script)
        ]

    def keeps(index: int, quoting: Quoting) -> bool:
        plain, probed = words(index, _MARK), words(index, quoting(_PROBE))
        holders = [part for part in plain if any(_MARK in word for word in part)]
        meant = [tuple(word.replace(_MARK, _PROBE) for word in part) for part in plain]
        return bool(holders) and probed == meant and not any(map(_runs_mark, holders))

    is_piped_in = any(map(_runs_input, parts(_replaced(command, lambda *_: _MARK))))
    quotings = []
    for index, name in enumerate(names_in(command)):
        quoting = next((each for each in _QUOTINGS if keeps(index, each)), None)
        if quoting is None or is_piped_in:
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("{{{{ {name} }}}} stands where its value could be run as code", name=name),
                msg("make it a plain argument, as in: python3 script.py {{{{ {name} }}}}", name=name),
            )
        quotings.append(quoting)
    return quotings


def _runs_input(part: CommandPart) -> bool:
    has_no_script = part.words[1:2] in ((), ("-",))
    return part.danger == RUNS_INPUT or (has_no_script and any(map(_INTERPRETS.fullmatch, part.words[:1])))


def _runs_mark(words: tuple[str, ...]) -> bool:
    if _MARK in words[0] or _EVALUATES.fullmatch(words[0]):
        return True
    if words[:2] == ("printf", "-v"):
        return any(_MARK in word for word in words[2:3])
    if words[0] == "test":  # [[ ]] evaluates the operands of these
        return bool({"-v", "-eq", "-ne", "-lt", "-le", "-gt", "-ge"}.intersection(words))
    code = (word for option, word in pairwise(words) if _CODE_OPTION.fullmatch(option))
    attached = (word for word in words if word.startswith("-"))
    return bool(_INTERPRETS.fullmatch(words[0])) and any(_MARK in word for word in (*code, *attached))


def _replaced(text: str, value_of: Callable[[int, str], str]) -> str:
    indexes = count()
    return _PLACEHOLDER.sub(lambda match: value_of(next(indexes), match[1]) if match[1] else "{{", text)


def each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Return a value with every text in it changed, however deep in lists and mappings."""
    if isinstance(value, dict):
        return {key: each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def filled_csv(template: str, path: str, values: Mapping[str, str]) -> str:
    """Fill in CSV text so that each value stays one cell. A lone placeholder stands for whole lines."""
    marked = filled(template, dict.fromkeys(values, _CELL_MARK))
    if marked == _CELL_MARK or _CELL_MARK in template:
        return str(filled(template, values))
    unquoted = re.sub(r'"[^"]*"', "", marked)
    separator = max("\t,;|" if path.lower().endswith(".tsv") else ",;\t|", key=unquoted.count)
    waiting = (values[name_key(name)] for name in names_in(template))

    def cell(found: re.Match[str]) -> str:
        if _CELL_MARK not in found[0]:
            return found[0]
        was_quoted = found[2] is not None
        written = found[2].replace('""', '"') if was_quoted else found[3]
        if written.lstrip().startswith("="):
            text = _filled_formula(written, waiting)
        else:
            text = guard(re.sub(_CELL_MARK, lambda _: next(waiting), written))
        return found[1] + quoted(text, separator, always=was_quoted)

    return re.sub(rf'( *)(?:"((?:[^"]|"")*)"|([^{separator}\r\n]+))', cell, marked)


def filled_cell(template: Any, values: Mapping[str, str]) -> Any:
    """Fill in a cell for `edit_table`. A value never starts a formula, and in one it is a number or text."""
    if not (isinstance(template, str) and template.lstrip("'").startswith("=")):
        text = filled(template, values)
        return f"'{text}" if isinstance(text, str) and text.lstrip("'").startswith("=") else text
    if template.startswith("'"):
        return filled(template, values)
    marked = filled(template.replace(_CELL_MARK, ""), dict.fromkeys(values, _CELL_MARK))
    return _filled_formula(marked, (values[name_key(name)] for name in names_in(template)))


def _filled_formula(marked: str, values: Iterator[str]) -> str:
    """Put a value in the place of each mark in a formula, as a number or as text."""

    def operand(mark: re.Match[str]) -> str:
        value = next(values)
        if marked.count('"', 0, mark.start()) % 2:
            return value.replace('"', '""')
        return value if _PLAIN_NUMBER.fullmatch(value) else '"' + value.replace('"', '""') + '"'

    return re.sub(_CELL_MARK, operand, marked)
