"""Renders a report as Markdown. Outside text goes into code spans and blocks, where nothing is markup."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from deskhand.automation.job_log import JobRecord
from deskhand.cli.output import printable
from deskhand.cli.reports.content import RunReport, TimelineEntry, code_in_words, counts_in_words, duration
from deskhand.gate.undo import summary
from deskhand.i18n import msg, t, translate


def render(report: RunReport) -> str:
    """Return the report as a Markdown document."""
    return "\n\n".join(translate(block) for block in _blocks(report) if block) + "\n"


def _blocks(report: RunReport) -> Iterator[str]:
    yield (
        "# " + msg("Run {run}: {ending}", run=report.run, ending=report.ending)
        if report.run
        else "# " + msg("Not started: {outcome}", outcome=report.outcome)
    )
    yield from ("## " + msg("Goal"), _block(report.goal))
    yield _list(
        msg("{subject}: {detail}", subject=name, detail=_span(value)) for name, value in report.facts.items()
    )
    yield _list(
        msg(
            "{name}: {calls:,} call(s), {input_tokens:,} tokens in ({cached_tokens:,} cached) and "
            "{output_tokens:,} out",
            name=_span(name),
            calls=it.calls,
            input_tokens=it.input_tokens,
            cached_tokens=it.cached_tokens,
            output_tokens=it.output_tokens,
        )
        for name, it in report.models.items()
    )
    for job in report.jobs:
        yield from _job_blocks(job)
    yield from ("## " + msg("Produced"), _list(map(_span, report.produced)) or msg("No file was changed."))
    yield from (
        "## " + msg("Left open"),
        _list(map(_span, report.left_open)) or msg("Nothing that the record shows."),
    )
    yield "## " + msg("Interventions")
    texts = (
        (it.time, msg("{subject}: {detail}", subject=it.label, detail=it.text) if it.text else it.label)
        for it in report.interventions
    )
    yield _list(f"{time} {_span(text)}" for time, text in texts) or msg("None.")
    if report.answer:
        yield from (
            "## " + msg("The model's answer"),
            msg("Its own words, which nothing has checked."),
            _block(report.answer),
        )
    yield "## " + msg("Timeline")
    for entry in report.timeline:
        yield from _entry_blocks(entry)
    yield "" if report.timeline else msg("No steps.")
    if report.omitted:
        yield from ("## " + msg("Left out of this report"), _list(report.omitted))


def _entry_blocks(entry: TimelineEntry) -> Iterator[str]:
    if entry.step is None:
        yield from (f"### {entry.time} {_span(entry.label)}", _block(entry.text))
        return
    outcome = code_in_words(entry.outcome)
    if entry.seconds is not None:
        outcome = msg("{outcome}, {time}", outcome=outcome, time=duration(entry.seconds))
    yield "### " + msg(
        "{time} step {step}: {label} ({outcome})",
        time=entry.time,
        step=entry.step,
        label=_span(entry.label),
        outcome=outcome,
    )
    yield from (_block(entry.args, "json"), _block(entry.result))
    for change in entry.changes:
        yield from (_span(summary.format_line(change)), _block(change.get("diff", ""), "diff"))
    yield _picture(entry.image)
    yield _list(map(_span, entry.notes))


def _job_blocks(job: JobRecord) -> Iterator[str]:
    yield "## " + msg("Rows of {table}", table=_span(job.table))
    sheet = " " + msg("The results are in {results}.", results=_span(job.results)) if job.results else ""
    counts = counts_in_words(job.counts) or msg("None")
    yield (
        msg("{counts}. Step {step} saved {entered:,}.", counts=counts, step=job.step, entered=job.entered)
        + sheet
    )
    for fault in job.faults:
        yield "### " + msg(
            "Row {row}, {label}: {status}",
            row=fault.row,
            label=_span(fault.label),
            status=code_in_words(fault.status),
        )
        yield from (_block(fault.reason), _picture(fault.image))


def _picture(image: str | None) -> str:
    if not image:
        return ""
    path = Path(image).absolute()
    return (
        f"![{t('Screenshot')}]({quote(path.as_posix())})"
        if path.is_file()
        else msg("Its screenshot is no longer kept.")
    )


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {translate(item)}" for item in items)


def _span(text: str) -> str:
    line = printable(text).replace("\n", "\\n")
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if len(fence) > 1 or not line else f"`{line}`"


def _block(text: str, language: str = "text") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{printable(text)}\n{fence}" if text else ""


def _fence(text: str, least: int) -> str:
    """Return a run of backticks that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
