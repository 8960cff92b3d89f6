"""A report as Markdown. Text from outside goes into code spans and blocks, where nothing is markup."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

from deskhand.cli.output import printable
from deskhand.cli.reports.content import RunReport, TimelineEntry, duration
from deskhand.gate.undo import summary


def render(report: RunReport) -> str:
    return "\n\n".join(filter(None, _blocks(report))) + "\n"


def _blocks(report: RunReport) -> Iterator[str]:
    yield f"# Run {report.run}: {report.ending}" if report.run else f"# Not started: {report.outcome}"
    yield from ("## Goal", _block(report.goal))
    yield _list(f"{name}: {_span(value)}" for name, value in report.facts.items())
    yield _list(
        f"{_span(name)}: {it.calls:,} call(s), {it.input_tokens:,} tokens in ({it.cached_tokens:,} cached) "
        f"and {it.output_tokens:,} out"
        for name, it in report.models.items()
    )
    yield from ("## Produced", _list(map(_span, report.produced)) or "No file was changed.")
    yield from ("## Left open", _list(map(_span, report.left_open)) or "Nothing that the record shows.")
    yield "## Interventions"
    yield (
        _list(
            f"{it.time} {_span(': '.join(filter(None, (it.label, it.text))))}" for it in report.interventions
        )
        or "None."
    )
    if report.answer:
        yield from (
            "## The model's answer",
            "Its own words, which nothing has checked.",
            _block(report.answer),
        )
    yield "## Timeline"
    for moment in report.timeline:
        yield from _moment(moment)
    yield "" if report.timeline else "No steps."
    if report.omitted:
        yield from ("## Left out of this report", _list(report.omitted))


def _moment(moment: TimelineEntry) -> Iterator[str]:
    if moment.step is None:
        yield from (f"### {moment.time} {_span(moment.label)}", _block(moment.text))
        return
    took = "" if moment.seconds is None else f", {duration(moment.seconds)}"
    yield f"### {moment.time} step {moment.step}: {_span(moment.label)} ({moment.outcome}{took})"
    yield from (_block(moment.args, "json"), _block(moment.result))
    for told in moment.changes:
        yield from (_span(summary.format_line(told)), _block(told.get("diff", ""), "diff"))
    if moment.image:
        path = Path(moment.image).absolute()
        yield (
            f"![Screenshot]({quote(path.as_posix())})"
            if path.is_file()
            else "Its screenshot is no longer kept."
        )
    yield _list(map(_span, moment.notes))


def _list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _span(text: str) -> str:
    line = printable(text).replace("\n", "\\n")
    fence = _fence(line, 1)
    return f"{fence} {line} {fence}" if len(fence) > 1 or not line else f"`{line}`"


def _block(text: str, language: str = "text") -> str:
    fence = _fence(text, 3)
    return f"{fence}{language}\n{printable(text)}\n{fence}" if text else ""


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
