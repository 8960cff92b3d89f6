"""Computes the formulas that a change reaches, and stores their values. No stale value stays in the file.

The engine gets a bare workbook with only those formulas, and the values that they read. So every other
formula keeps the value that Excel gave it, also where the engine lacks one of its functions.
"""

import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from deskhand import text
from deskhand.errors import Code, DeskhandError
from deskhand.i18n import msg
from deskhand.tables.addresses import CellArea, address
from deskhand.tables.cell_types import as_text
from deskhand.tables.xlsx_editor import markup, references
from deskhand.tables.xlsx_editor.dependencies import CellFormula, FormulaGraph, Place
from deskhand.tables.xlsx_editor.engine_input import (
    TAKES_ARRAYS,
    bare_workbook,
    computes_with_ranges,
    engine_text,
)
from deskhand.tables.xlsx_editor.sheet import SheetCell
from deskhand.tables.xlsx_editor.workbook import (
    EditableWorkbook,
    FormulaError,
    StoredValue,
    with_value,
)

MAX_SECONDS = 60
MAX_ARRAY_CELLS = 1_000_000

_EXCEL_ERRORS = frozenset(("#DIV/0!", "#N/A", "#NUM!", "#REF!", "#VALUE!", "#NULL!"))
_FAULTS = {
    "#CIRC!": msg("refers to itself"),
    "#ERROR!": msg("is not understood, or has too few or too many arguments"),
}
# These look at more than values, which is all that the engine gets.
_NEEDS_WHOLE_FILE = frozenset(("CELL", "FORMULATEXT", "INFO", "ISFORMULA", "SHEET", "SHEETS"))
_VOLATILE = frozenset(("NOW", "TODAY", "RAND", "RANDBETWEEN", "RANDARRAY"))
# A formula with any other function is first tried on the old cells, for which its value is known.
_PROVEN = frozenset(("SUM", "AVERAGE", "MIN", "MAX", "COUNT", "COUNTA", "IF", "ROUND", "ABS"))
_LONG_DECIMAL = re.compile(r"(?<![\d.])(?=[\d.]{17,22}(?![\d.]))[1-9]?\d{1,14}\.\d+")
_COUNTS_FROM_1900 = re.compile(
    r"\w*DATE\w*|\w*DAY[\w.]*|\w*MONTH|YEAR\w*|\w*WEEKNUM|NOW|TEXT|VALUE|COUP\w+|ACCRINT\w*|PRICE\w*|YIELD\w*"
)
_AFTER_CALCULATION = (  # the elements that follow `calcPr`, in the order that Excel demands
    "oleSize|customWorkbookViews|pivotCaches|smartTagPr|smartTagTypes|webPublishing|fileRecoveryPr"
    "|webPublishObjects|extLst"
)


@dataclass
class Calculation:
    """Holds the values of formulas' cells, and why the other formulas have none."""

    values: dict[Place, StoredValue] = field(default_factory=dict)
    faults: dict[CellFormula, str] = field(default_factory=dict)
    # The typed formulas that must become array formulas, with the cells that they fill.
    arrays: dict[CellFormula, CellArea] = field(default_factory=dict)


def compute_missing(book: EditableWorkbook, zeros: bool = False) -> Calculation:
    """Compute the formulas that have no value or a placeholder, and with `zeros` all that store 0."""
    graph = FormulaGraph(book)
    doubted = {formula for formula in graph.formulas if zeros and formula.cell.stored in ("0", "0.0")}
    return _compute(book, graph, _lacking_values(book, graph) | doubted, ())


def recalculate(book: EditableWorkbook, changed: Collection[Place], typed: Collection[Place] = ()) -> None:
    """Bring the formulas up to date after a change. Refuses if one that was `typed` gets no value."""
    graph = FormulaGraph(book)
    stale = graph.reached_from(changed) | {each for each in graph.formulas if each.place in changed}
    if not stale:
        return
    new = [formula for formula in graph.formulas if formula.place in typed]
    wanted = stale | _lacking_values(book, graph)
    _mark_misjudged(book, stale - set(new))
    result = _compute(book, graph, wanted, [each for each in new if each.kind != "array"])
    if result.arrays:
        filled = [
            place for formula, area in result.arrays.items() for place in _make_array(book, formula, area)
        ]
        recalculate(book, {*changed, *filled}, typed)
        return
    if failed := [formula for formula in result.faults if formula.place in typed]:
        raise references.refused_formula(address(*failed[0].place[1:]), result.faults[failed[0]])
    for formula in stale | (wanted - result.faults.keys()):
        for place in formula.places() if formula.area.size <= MAX_ARRAY_CELLS else [formula.place]:
            _store(book, place, result.values.get(place))
    left = [formula for formula in result.faults if formula in stale]
    _ask_for_calculation(book, is_needed=bool(left))
    if left:
        names = [f"{each.sheet}!{each.area}" for each in left]
        book.notes.append(
            msg(
                "{cells} will have no value until a spreadsheet program saves the file: {first} {fault}",
                cells=text.name_some(names),
                first=names[0],
                fault=result.faults[left[0]],
            )
        )


def _mark_misjudged(book: EditableWorkbook, formulas: set[CellFormula]) -> None:
    """Give a fault to each formula for which the engine does not find the value it had before the change."""
    doubted = {
        each.place: each for each in formulas if each.functions - _PROVEN and not each.functions & _VOLATILE
    }
    if not doubted:
        return
    old = EditableWorkbook(book.package.original())
    graph = FormulaGraph(old)
    lacking = _lacking_values(old, graph)
    known = {each for each in graph.formulas if each.place in doubted}
    known -= lacking | graph.reached_from(each.place for each in lacking)
    values = _compute(old, graph, known, ()).values
    for formula in known:
        stored, computed = old.value(formula.cell), values.get(formula.place)
        if isinstance(stored, float) and isinstance(computed, float):
            agrees = math.isclose(stored, computed, rel_tol=1e-7, abs_tol=1e-9)
        else:
            agrees = computed in (stored, None)
        if not agrees:
            doubted[formula.place].fault = msg("had another value than deskhand computes from the same cells")


def _lacking_values(book: EditableWorkbook, graph: FormulaGraph) -> set[CellFormula]:
    # A library that cannot compute stores 0, and asks for a calculation when the file is opened.
    has_placeholders = markup.is_true(markup.find(book.xml, "calcPr").get("fullCalcOnLoad"))

    def lacks_value(cell: SheetCell) -> bool:
        if has_placeholders and cell.stored in ("0", ""):
            return True
        return book.value(cell) is None and cell.attributes.get("t") != "inlineStr"

    return {formula for formula in graph.formulas if lacks_value(formula.cell)}


def _compute(
    book: EditableWorkbook, graph: FormulaGraph, wanted: set[CellFormula], typed: Collection[CellFormula]
) -> Calculation:
    """Compute some formulas from the stored values of all other cells."""
    if any("SUBTOTAL" in formula.functions for formula in wanted):  # it leaves out the cells of its own kind
        wanted = wanted | {each for each in graph.formulas if "SUBTOTAL" in each.functions}
    ordered = [formula for formula in graph.formulas if formula in wanted]
    result = Calculation(faults={each: fault for each in ordered if (fault := _fault(book, each))})
    if formulas := [formula for formula in ordered if formula not in result.faults]:
        spilling = [each for each in formulas if each in typed or "cm" in each.cell.attributes]
        try:
            _read_answer(result, _run_engine(book, formulas, spilling), formulas, spilling)
        except DeskhandError as error:
            result.faults |= dict.fromkeys(formulas, error.message)
    reached = graph.reached_from(formula.place for formula in result.faults)
    reached |= graph.reached_from(
        place for each in result.faults if 1 < each.area.size <= MAX_ARRAY_CELLS for place in each.places()
    )
    for formula in ordered:
        if formula in reached:
            result.faults.setdefault(formula, msg("reads a cell that cannot be computed"))
        if formula in result.faults and formula.area.size <= MAX_ARRAY_CELLS:
            result.values |= dict.fromkeys(formula.places())
    return result


def _fault(book: EditableWorkbook, formula: CellFormula) -> str:
    """Say why a formula is not given to the engine, if it is not."""
    if lacking := formula.functions & _NEEDS_WHOLE_FILE:
        return _lacks(lacking)
    if book.day_offset and any(map(_COUNTS_FROM_1900.fullmatch, formula.functions)):
        return msg("works on dates in a workbook that counts them from 1904")
    if book.rounds_as_shown:
        return msg("is in a workbook that rounds its numbers as they are shown")
    if formula.area.size > MAX_ARRAY_CELLS:
        return msg("fills more than {limit:,} cells", limit=MAX_ARRAY_CELLS)
    return formula.fault


def _lacks(functions: Collection[str]) -> str:
    return msg("uses {function}, which is not a function that deskhand can compute", function=min(functions))


def _read_answer(
    result: Calculation, answer: dict[str, Any], formulas: list[CellFormula], spilling: list[CellFormula]
) -> None:
    values, unknown = iter(answer["values"]), set(answer["unknown"])
    unclear = {}
    for formula in formulas:
        if lacking := formula.functions & unknown:
            result.faults[formula] = _lacks(lacking)
        for place in formula.places():
            result.values[place] = value = _engine_value(formula, next(values))
            if isinstance(value, FormulaError) and not _is_believed(formula, value):
                unclear[formula] = _FAULTS.get(
                    value.code, msg("gives {code} here, where Excel may not", code=value.code)
                )
    for formula, (height, width, differs) in zip(spilling, answer["shapes"], strict=True):
        top, left = formula.area.top, formula.area.left
        area = CellArea(top, left, top + int(height) - 1, left + int(width) - 1)
        if not height or (formula.kind == "array" and area != formula.area):
            unclear[formula] = msg("spills over other cells than before, or over cells that are not empty")
        elif formula.kind != "array" and (differs or area.size > 1 or computes_with_ranges(formula)):
            result.arrays[formula] = area
    result.faults |= {formula: fault for formula, fault in unclear.items() if formula not in result.faults}


def _engine_value(formula: CellFormula, value: list[str] | str | float | None) -> StoredValue:
    if isinstance(value, list):
        return FormulaError(value[0])
    if isinstance(value, str):
        # The engine joins a number to text with 17 digits, and Excel with 15.
        joins = "&" in formula.plain_text or formula.functions & {"CONCAT", "CONCATENATE", "TEXTJOIN"}
        return _LONG_DECIMAL.sub(lambda number: as_text(float(number[0])), value) if joins else value
    if value is None:
        return 0.0
    return value if math.isfinite(value) else FormulaError("#NUM!")


def _is_believed(formula: CellFormula, error: FormulaError) -> bool:
    """Tell whether an error is the formula's own. The engine fails on some arrays and computed ranges."""
    if error.code not in _EXCEL_ERRORS or formula.reads_anywhere:
        return False
    if error.code == "#REF!":
        return "INDEX" not in formula.functions
    return error.code == "#N/A" or not (formula.kind == "array" or formula.functions & TAKES_ARRAYS)


def _run_engine(book: EditableWorkbook, formulas: list[CellFormula], spilling: list[CellFormula]) -> Any:
    index = {name: at for at, name in enumerate(book.sheet_names)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "formulas.xlsx")
        with path.open("wb") as file:
            bare_workbook(book, formulas).save(file)
        request = {
            "path": str(path),
            "cells": [(index[each.sheet], *at) for each in formulas for at in each.area.positions()],
            "functions": list({name for formula in formulas for name in formula.functions}),
            "arrays": [
                ((index[each.sheet], *each.place[1:]), engine_text(book, each, is_array=True))
                for each in spilling
            ],
        }
        command = [sys.executable, "-P", "-m", f"{__package__}.engine"]
        try:
            done = subprocess.run(
                command, input=json.dumps(request).encode(), capture_output=True, timeout=MAX_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise DeskhandError(
                Code.TIMEOUT, msg("was not computed within {limit} s", limit=MAX_SECONDS)
            ) from None
    with suppress(ValueError):
        return json.loads(done.stdout)
    reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
    raise DeskhandError(
        Code.FAILED, msg("was not computed, as the formula engine failed: {reason}", reason=reason)
    )


def _store(book: EditableWorkbook, place: Place, value: StoredValue) -> None:
    name, row, column = place
    sheet = book.sheet(name)
    cell = sheet.cell(row, column)
    old = book.value(cell)
    if old != value or type(old) is not type(value):
        sheet.put(row, column, with_value(cell, value))


def _make_array(book: EditableWorkbook, formula: CellFormula, area: CellArea) -> list[Place]:
    """Turn a typed formula into an array formula over the cells that it fills, and return those."""
    sheet = book.sheet(formula.sheet)
    if area.size > MAX_ARRAY_CELLS or not all(
        book.is_empty(sheet.cell(*position)) for position in list(area.positions())[1:]
    ):
        raise references.refused_formula(
            str(formula.area), msg("would fill {area}, which is not empty or too large", area=area)
        )
    content = f'<f t="array" ref="{area}">{markup.escape(formula.text)}</f>'
    sheet.put(area.top, area.left, SheetCell(formula.cell.attributes, content))
    return [(sheet.name, row, column) for row, column in area.positions()]


def _ask_for_calculation(book: EditableWorkbook, *, is_needed: bool) -> None:
    """Mark the values as those of another program, so that Excel computes its own when it opens the file."""
    if not markup.element("calcPr").search(book.xml):
        element = markup.prefixed("<calcPr/>", markup.prefix_of(book.xml))
        following = markup.element(_AFTER_CALCULATION).search(book.xml, book.xml.index("sheets>"))
        at = following.start() if following else book.xml.rindex("</")
        book.xml = book.xml[:at] + element + book.xml[at:]
    marks = {"calcId": 0, "fullCalcOnLoad": 1} if is_needed else {"calcId": 0}
    book.xml = markup.change_each(book.xml, "calcPr", lambda xml: markup.with_attributes(xml, **marks))
