"""Renders a report as one HTML page, which runs no script and loads nothing."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from deskhand.cli.output import printable
from deskhand.cli.reports.content import RunReport, code_in_words, duration
from deskhand.i18n import Translatable, translate_template
from deskhand.language import language_tag

MAX_PICTURE_BYTES = 30_000_000  # of all together

_PNG = b"\x89PNG\r\n\x1a\n"


def render(report: RunReport) -> str:
    """Fill in `page.html` with the report. Every value is escaped."""
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) in (str, Translatable) else value,
    )
    environment.filters |= {"duration": duration, "in_words": code_in_words, "printable": printable}
    environment.globals |= {"t": _sentence, "language": language_tag()}
    template = environment.from_string(files("deskhand.cli.reports").joinpath("page.html").read_text("utf-8"))
    return template.render(report=report, answer=_answer(report), pictures=_pictures(report))


def _sentence(template: str, **values: object) -> Markup:
    """Translate one of the page's own sentences. A text among its values cannot reorder the rest."""
    shown = {
        name: Markup("<bdi>{}</bdi>").format(printable(value)) if isinstance(value, str) else value
        for name, value in values.items()
    }
    return escape(translate_template(template)).format(**shown)


def _answer(report: RunReport) -> Markup:
    """Render the model's Markdown, without anything that could load a resource or hide where it leads."""
    parser = MarkdownIt("js-default", {"breaks": True})
    parser.disable(["link", "image", "autolink", "reference", "entity"])
    return Markup(parser.render(printable(report.answer)))


def _pictures(report: RunReport) -> dict[str, Markup]:
    """Return screenshots as data URLs by path, as far as there is room: refusals, and then the newest."""
    pictures, room = {}, MAX_PICTURE_BYTES
    refusals = (fault.image for job in report.jobs for fault in job.faults)
    for name in filter(None, (*refusals, *(entry.image for entry in reversed(report.timeline)))):
        path = Path(name)
        if path.is_file() and path.stat().st_size <= room and (data := path.read_bytes()).startswith(_PNG):
            room -= len(data)
            pictures[name] = Markup(f"data:image/png;base64,{b64encode(data).decode()}")
    return pictures
