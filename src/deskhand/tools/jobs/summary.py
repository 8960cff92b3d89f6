"""Puts a job's result into words, for a model or a person."""

from deskhand.gate.tool import Data

MAX_ROWS_SHOWN = 5


def summary(data: Data) -> str:
    """Render a job's result as a sentence of counts, followed by the reasons for the first refusals."""
    if "missing" in data:
        return _dry_run(data)
    refused = [f"row {row['row']}: {row['detail']}" for row in data["rows"] if row["status"] == "refused"]
    unverified = [row for row in data["rows"] if row["status"] == "unverified"]
    never_proven = data.get("skipped_unverified", 0)
    counts = {
        "of them unverified": len(unverified),
        "were saved before": data["skipped"] - never_proven - data.get("skipped_by_flow", 0),
        "were skipped by the flow": data.get("skipped_by_flow", 0),
        "were entered before, unverified": never_proven,
        "refused": data["refused"],
    }
    said = [
        f"Saved {_rows(data['saved'], data)}",
        *(f"{count} {what}" for what, count in counts.items() if count),
    ]
    why = [f"row {row['row']}: {row['detail']}" for row in unverified[:1]]
    checked = " The program's own list shows them." if data.get("checked") == "list" else ""
    sheet = [f"{data['results']} says what became of each row."] if "results" in data else []
    return "\n".join([f"{', '.join(said)}.{checked}", *why, *refused[:MAX_ROWS_SHOWN], *sheet])


def _dry_run(data: Data) -> str:
    """Render a line for each column: its field, the format that it goes in, and the first record's value."""
    lines = [f"Dry run: {_rows(data['missing'], data)} to enter, {data['skipped']} saved before."]
    formats, first = data["formats"], dict(data["first_record"])
    for column, label in data["mapping"].items():
        how = f" ({formats[column]})" if column in formats else ""
        value = f": {first.pop(label)!r}" if label in first else ""
        lines.append(f"{column} -> {label}{how}{value}")
    lines += [f"{label}: {value!r}" for label, value in first.items()]
    if count := data.get("unmatched_rows"):
        lines.append(f"{_rows(count, data)} would be refused:")
        lines += [f"row {row['row']}: {row['detail']}" for row in data["unmatched"][:MAX_ROWS_SHOWN]]
    for number, cells in enumerate(data.get("first_lines", [])[:MAX_ROWS_SHOWN], 1):
        lines.append(f"Line {number}: {', '.join(f'{title} {text!r}' for title, text in cells.items())}")
    return "\n".join(lines)


def _rows(count: int, data: Data) -> str:
    unit = "record" if data.get("counted") == "records" else "row"
    return f"{count} {unit}{'' if count == 1 else 's'}"
