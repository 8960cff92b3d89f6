"""Puts a job's result into words, for a model or a person."""

from collections.abc import Iterator

from deskhand.gate.tool import Data
from deskhand.i18n import joined, msg, plural

MAX_ROWS_SHOWN = 5


def summary(data: Data) -> str:
    """Render a job's result as a sentence of counts, followed by the reasons for the first refusals."""
    if "missing" in data:
        return _dry_run(data)
    refused = [row for row in data["rows"] if row["status"] == "refused"]
    unverified = [row for row in data["rows"] if row["status"] == "unverified"]
    counts = joined("; ", _counts(data, len(unverified)))
    if data.get("checked") == "list":
        heading = msg("{counts}. The program's own list shows them.", counts=counts)
    else:
        heading = msg("{counts}.", counts=counts)
    sheet = (
        [msg("{results} says what became of each row.", results=data["results"])] if "results" in data else []
    )
    return joined("\n", [heading, *map(_row_line, unverified[:1] + refused[:MAX_ROWS_SHOWN]), *sheet])


def _counts(data: Data, unverified: int) -> Iterator[str]:
    """Yield a clause for the rows that were saved, and one for each other outcome that any row had."""
    never_proven, left_out = data.get("skipped_unverified", 0), data.get("skipped_by_flow", 0)
    yield msg("Saved {rows}", rows=_rows(data["saved"], data))
    if unverified:
        yield plural("{count} of them is unverified", "{count} of them are unverified", unverified)
    if earlier := data["skipped"] - never_proven - left_out:
        yield plural("{count} was saved before", "{count} were saved before", earlier)
    if left_out:
        yield plural("{count} was skipped by the flow", "{count} were skipped by the flow", left_out)
    if never_proven:
        yield plural(
            "{count} was entered before, unverified", "{count} were entered before, unverified", never_proven
        )
    if data["refused"]:
        yield plural("{count} was refused", "{count} were refused", data["refused"])


def _dry_run(data: Data) -> str:
    """Render a line for each column: its field, the format that it goes in, and the first record's value."""
    lines = [
        msg(
            "Dry run: {rows} to enter, {skipped} saved before.",
            rows=_rows(data["missing"], data),
            skipped=data["skipped"],
        )
    ]
    formats, first = data["formats"], dict(data["first_record"])
    for column, label in data["mapping"].items():
        how = " (" + formats[column] + ")" if column in formats else ""
        value = f": {first.pop(label)!r}" if label in first else ""
        lines.append(f"{column} -> {label}" + how + value)
    lines += [f"{label}: {value!r}" for label, value in first.items()]
    if count := data.get("unmatched_rows"):
        lines.append(msg("{rows} would be refused:", rows=_rows(count, data)))
        lines += map(_row_line, data["unmatched"][:MAX_ROWS_SHOWN])
    for number, line in enumerate(data.get("first_lines", [])[:MAX_ROWS_SHOWN], 1):
        cells = joined(", ", (f"{title} {text!r}" for title, text in line.items()))
        lines.append(msg("Line {number}: {cells}", number=number, cells=cells))
    return joined("\n", lines)


def _row_line(row: Data) -> str:
    return msg("row {row}: {detail}", row=row["row"], detail=row["detail"])


def _rows(count: int, data: Data) -> str:
    if data.get("counted") == "records":
        return plural("{count} record", "{count} records", count)
    return plural("{count} row", "{count} rows", count)
