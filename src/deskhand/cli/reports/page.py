"""A report as one HTML page, which runs no script and loads nothing."""

from base64 import b64encode
from importlib.resources import files
from pathlib import Path

import jinja2

from deskhand.cli.output import printable
from deskhand.cli.reports.facts import Report, duration

MAX_PICTURE_BYTES = 30_000_000  # of all together

_PNG = b"\x89PNG\r\n\x1a\n"


def render(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
    )
    environment.filters["duration"] = duration
    template = environment.from_string(files("deskhand.cli.reports").joinpath("page.html").read_text("utf-8"))
    return template.render(report=report, pictures=_pictures(report))


def _pictures(report: Report) -> dict[str, "_Picture"]:
    pictures, room = {}, MAX_PICTURE_BYTES
    for name in (moment.image for moment in reversed(report.timeline) if moment.image):
        path = Path(name)
        if path.is_file() and path.stat().st_size <= room and (data := path.read_bytes()).startswith(_PNG):
            room -= len(data)
            pictures[name] = _Picture(data)
    return pictures


class _Picture:
    """Not a `str`, so that the masking of keys leaves its base64 alone."""

    def __init__(self, png: bytes) -> None:
        self._png = png

    def __str__(self) -> str:
        return f"data:image/png;base64,{b64encode(self._png).decode()}"
