"""Computes formulas with IronCalc. It runs as a process of its own, so that it can be stopped, or crash.

It reads a request as JSON from its standard input, and writes the answer to its standard output.
"""

import json
import sys
import time
from typing import Any

import ironcalc

EnginePlace = tuple[int, int, int]  # a sheet's index, a row and a column


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """Return the values of `cells`, the `functions` that are unknown, and how `arrays` would spill."""
    zone = f"Etc/GMT{-round(time.localtime().tm_gmtoff / 3600):+d}"  # these names have the opposite sign
    model = ironcalc.load_from_xlsx(request["path"], "en", zone, "en")
    model.evaluate()
    values = [_value(model, place) for place in request["cells"]]
    return {
        "values": values,
        "unknown": [name for name in request["functions"] if not _knows(name)],
        "shapes": _shapes(model, request["arrays"]) if request["arrays"] else [],
    }


def _value(model: ironcalc.Model, place: EnginePlace) -> object:
    """Return a cell's value. An error comes as a list of its code."""
    value = model.get_cell_value(*place)
    return [value] if model.get_cell_type(*place) == ironcalc.CellType.ErrorValue else value


def _knows(function: str) -> bool:
    model = ironcalc.create("probe")
    model.update_cell_with_formula(0, 1, 1, f"={function}()")
    model.evaluate()
    return model.get_cell_value(0, 1, 1) != "#NAME?"


def _shapes(
    model: ironcalc.Model, arrays: list[tuple[EnginePlace, str]]
) -> list[tuple[object, object, bool]]:
    """Compute formulas as today's Excel does when they are typed, with whole ranges as operands.

    Returns for each its height and width, and whether its value differs from that of a plain formula.
    """
    plain = [(_value(model, place), "@" in (model.get_cell_formula(*place) or "")) for place, _ in arrays]
    names = [sheet["name"] for sheet in model.get_worksheets_properties()]
    model.new_sheet()
    for number, ((sheet, row, column), text) in enumerate(arrays, 1):
        model.update_cell_with_formula(sheet, row, column, f"={text}")
        spill = f"{ironcalc.quote_name(names[sheet])}!{ironcalc.column_name_from_number(column)}{row}#"
        model.update_cell_with_formula(len(names), number, 1, f"=IFERROR(ROWS({spill}),1)")
        model.update_cell_with_formula(len(names), number, 2, f"=IFERROR(COLUMNS({spill}),1)")
    model.evaluate()
    shapes: list[tuple[object, object, bool]] = []
    for number, ((place, _), (before, takes_one_cell)) in enumerate(zip(arrays, plain, strict=True), 1):
        height, width = (model.get_cell_value(len(names), number, column) for column in (1, 2))
        if (value := _value(model, place)) == ["#SPILL!"]:
            height = width = 0
        shapes.append((height, width, takes_one_cell and value != before))
    return shapes


if __name__ == "__main__":
    json.dump(answer(json.load(sys.stdin)), sys.stdout)
