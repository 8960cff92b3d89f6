"""Finds the references in a formula's text, moves them, and checks a formula that a caller typed."""

import re
from collections.abc import Callable, Collection, Iterator

from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import MAX_COLUMNS, MAX_ROWS, column_letters, column_number

MAX_FORMULA_CHARACTERS = 8192

_CELL = r"\$?[A-Za-z]{1,3}\$?[0-9]{1,7}"
_AREA = rf"{_CELL}(?::{_CELL})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?[0-9]{{1,7}}:\$?[0-9]{{1,7}}"
_SHEET = rf"'(?:[^']|'')+'|(?:\[\d+])?(?!{_CELL}:)[\w.]+(?::[\w.]+)?|\[\d+]"
# The last group that matches names the token's kind. A reference to another sheet also has `sheet`.
TOKEN = re.compile(
    rf"""(?P<text>"(?:[^"]|"")*")
    |(?:(?P<sheet>{_SHEET})!)?(?:
        (?P<error>\#(?:N/A|DIV/0!|[A-Z]+[!?]))
        |(?P<area>{_AREA})(?![\w.(\[!])
        |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
        |(?P<function>[\w.]+)\(
        |(?P<table>[\w.\\]*)\[(?P<columns>(?:'.|[^\[\]']|\[(?:'.|[^\[\]'])*])*)]
        |(?P<name>[\w.\\?]+))
    |(?P<space>\s+)
    |(?P<sign><>|<=|>=|.)""",
    re.X | re.S,
)

_COORDINATE = re.compile(r"(\$?)([A-Za-z]+|[0-9]+)")
_OPERANDS = ("text", "error", "area", "number", "columns", "name")
COMPARISONS = frozenset(("=", "<", ">", "<>", "<=", ">="))
OPERATORS = COMPARISONS | {"+", "-", "*", "/", "^", "&", ":"}
# Files spell the functions that Excel gained after 2007 with a prefix, without which it shows #NAME?.
_NEWER_FUNCTIONS = re.compile(
    r"(?!ISO\.|ECMA\.|ERROR\.|NETWORKDAYS\.|WORKDAY\.)[A-Z0-9]+\.[A-Z0-9.]+"
    r"|ACOTH?|ARABIC|ARRAYTOTEXT|BASE|BIT(AND|OR|XOR|[LR]SHIFT)|BY(COL|ROW)|CHOOSE(COLS|ROWS)|COMBINA|CONCAT"
    r"|COTH?|CSCH?|DAYS|DECIMAL|DROP|ENCODEURL|EXPAND|FORMULATEXT|GAMMA|GAUSS|GROUPBY|[HV]STACK|IFNA|IFS"
    r"|IM(COSH|COT|CSCH?|SECH?|SINH|TAN)|ISFORMULA|ISOMITTED|ISOWEEKNUM|LAMBDA|LET|MAKEARRAY|MAP|(MAX|MIN)IFS"
    r"|MUNIT|NUMBERVALUE|PDURATION|PERCENTOF|PERMUTATIONA|PHI|PIVOTBY|RANDARRAY|REDUCE|REGEX\w+|RRI|SCAN|SECH?"
    r"|SEQUENCE|SHEETS?|SORTBY|SWITCH|TAKE|TEXT(AFTER|BEFORE|JOIN|SPLIT)|TO(COL|ROW)|TRIMRANGE|UNICHAR|UNICODE"
    r"|UNIQUE|VALUETOTEXT|WRAP(COLS|ROWS)|XLOOKUP|XMATCH|XOR"
)


def sheet_of(token: re.Match[str]) -> str | None:
    """Return the name of the sheet that a token names, if it names one."""
    sheet: str | None = token["sheet"]
    return sheet[1:-1].replace("''", "'") if sheet and sheet.startswith("'") else sheet


def quoted_sheet(name: str) -> str:
    """Spell a sheet's name for a formula, with its `!`."""
    return "'" + name.replace("'", "''") + "'!"


def function_name(token: re.Match[str]) -> str:
    """Return a function's name as people write it."""
    return re.sub(r"^(_XL\w+\.)+", "", token["function"].upper())


def change_areas(formula: str, change: Callable[[str | None, str], str]) -> str:
    """Replace each address with what `change` makes of its sheet, if it names one, and its text."""

    def replace(token: re.Match[str]) -> str:
        if not token["area"]:
            return token[0]
        return token[0].removesuffix(token["area"]) + change(sheet_of(token), token["area"])

    return TOKEN.sub(replace, formula)


def copied(formula: str, down: int, across: int) -> str:
    """Return a formula as it is when copied to another cell. What has a `$` stays."""

    def move(part: re.Match[str]) -> str:
        if part[1]:
            return part[0]
        if part[2].isdigit():
            return str((int(part[2]) + down - 1) % MAX_ROWS + 1)
        return column_letters((column_number(part[2]) + across - 1) % MAX_COLUMNS + 1)

    return change_areas(formula, lambda _, area: _COORDINATE.sub(move, area))


def with_rows(area: str, top: int, bottom: int) -> str:
    """Give an address other first and last rows, and keep its `$` signs."""
    first, _, last = area.partition(":")
    first, last = (corner.rstrip("0123456789") for corner in (first, last or first))
    return f"{first}{top}" if (first, top) == (last, bottom) else f"{first}{top}:{last}{bottom}"


def stored_formula(typed: str, place: str, defined_names: Collection[str], table: str) -> str:
    """Check a formula as it was typed, and spell it as files do. `table` is the one that the cell is in."""
    tokens = list(TOKEN.finditer(typed.removeprefix("=").strip()))
    fault = next(_faults(tokens), None)
    if len(typed) > MAX_FORMULA_CHARACTERS:
        fault = msg("is over Excel's limit of {limit:,} characters", limit=MAX_FORMULA_CHARACTERS)
    if fault:
        raise refused_formula(place, fault)
    has_variables = any(each["function"] and function_name(each) in ("LET", "LAMBDA") for each in tokens)

    def spell(token: re.Match[str]) -> str:
        if token["function"]:
            name = function_name(token)
            newer = "_xlfn." if _NEWER_FUNCTIONS.fullmatch(name) else ""
            return f"_xlfn._xlws.{name}(" if name in ("FILTER", "SORT") else f"{newer}{name}("
        if token["area"]:
            return token[0].removesuffix(token["area"]) + token["area"].upper()
        if token.lastgroup == "columns":
            return _stored_columns(token["table"] or table, token["columns"])
        if (token["name"] or "").upper() in ("TRUE", "FALSE"):
            return token[0].upper()
        is_variable = has_variables and token["name"] and token["name"].casefold() not in defined_names
        return "_xlpm." + token[0].removeprefix("_xlpm.") if is_variable else token[0]

    return "".join(map(spell, tokens))


def refused_formula(place: str, fault: str) -> DeskhandError:
    """Return the error for a formula that is not written."""
    return DeskhandError(
        Code.INVALID_ARGS,
        msg("the formula for {place} {fault}", place=place, fault=fault),
        msg("write it in English with commas, as in =SUM(A1:A9,'Sheet 2'!B1); for text, put ' before the ="),
    )


def _stored_columns(table: str, columns: str) -> str:
    if not columns.startswith("@"):
        return f"{table}[{columns}]"
    names = columns[1:] if columns.startswith("@[") else f"[{columns[1:]}]"
    return f"{table}[[#This Row],{names}]"


def _faults(tokens: list[re.Match[str]]) -> Iterator[str]:
    """Yield what is wrong with a formula's syntax. Excel calls a whole file damaged for one such fault."""
    closers: list[str] = []
    previous = "="
    for token in (each for each in tokens if not each["space"]):
        text = token[0]
        after_operand = previous in ("operand", ")", "}", "%")
        if token.lastgroup in _OPERANDS or token["function"] or text in "({":
            is_right = not after_operand
            closers += {"(": ")", "{": "}"}.get(text[-1], "")
        elif text in (")", "}"):
            is_right = closers[-1:] == [text] and previous not in OPERATORS
            del closers[-1:]
        elif text in (",", ";"):
            is_right = (
                closers[-1:] in ([["}"], [")"]] if text == "," else [["}"]]) and previous not in OPERATORS
            )
        else:
            is_right = text in ("+", "-") or (after_operand and (text in OPERATORS or text == "%"))
        if not is_right:
            yield msg("cannot have {text!r} at character {position}", text=text, position=token.start() + 2)
        previous = "operand" if token.lastgroup in _OPERANDS else text
    if closers or previous in OPERATORS:
        yield msg("lacks a {closer!r}", closer=closers[-1]) if closers else msg("is not finished")
