"""Fills in the text that a flow writes to a CSV file, so that each value stays one cell of plain text."""

import re
from collections.abc import Mapping

from deskhand.automation.columns import name_key
from deskhand.automation.flow import placeholders

SUFFIXES = (".csv", ".tsv")

_MARK = "\0"  # stands for a value while the text is split into cells
_FORMULA = re.compile(r"[=@]|[-+](?![\d\s().,/%-]*$)")


def filled(template: str, path: str, values: Mapping[str, str]) -> str:
    """Put the values in. A template that is only one placeholder stands for whole lines."""
    marked = placeholders.filled(template, dict.fromkeys(values, _MARK))
    if marked == _MARK or _MARK in template:
        return str(placeholders.filled(template, values))
    unquoted = re.sub(r'"[^"]*"', "", marked)
    separator = max("\t,;|" if path.lower().endswith(".tsv") else ",;\t|", key=unquoted.count)
    waiting = (values[name_key(name)] for name in placeholders.names_in(template))

    def cell(found: re.Match[str]) -> str:
        if _MARK not in found[0]:
            return found[0]
        was_quoted = found[2] is not None
        written = found[2].replace('""', '"') if was_quoted else found[3]
        text = re.sub(_MARK, lambda _: next(waiting), written)
        if written.startswith(_MARK) and _FORMULA.match(text):
            text = f"'{text}"  # or a spreadsheet would run it
        if was_quoted or any(special in text for special in (separator, '"', "\r", "\n")):
            text = '"' + text.replace('"', '""') + '"'
        return found[1] + text

    return re.sub(rf'( *)(?:"((?:[^"]|"")*)"|([^{separator}\r\n]+))', cell, marked)
