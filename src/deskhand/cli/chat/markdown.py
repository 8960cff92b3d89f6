"""Renders Markdown that arrives in pieces. A block is printed once it is whole; only the last is redrawn."""

from collections.abc import Iterator
from dataclasses import dataclass

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Heading, Markdown
from rich.segment import Segment

from deskhand.cli.output import printable

# Rich drops HTML and references, such as the <name> in a sentence. An entity could be a control character.
_PARSER = MarkdownIt("js-default").disable(["entity", "reference"])


def split_complete(text: str) -> tuple[str, str]:
    """Split text into the blocks that no later text can change, and the rest."""
    lines = text.split("\n")
    tokens = _PARSER.parse("\n".join(lines[:-1]).replace("\r", " "))
    last = max((token.map[0] for token in tokens if token.level == 0 and token.map), default=0)
    return "\n".join(lines[:last]), "\n".join(lines[last:])


@dataclass
class MarkdownBlocks:
    """Renders each block with one blank line after it. With `max_lines`, only the last lines are shown."""

    text: str
    max_lines: int | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        shown: list[list[Segment]] = []
        for block in _blocks(self.text):
            lines = [
                _trimmed(line) for line in console.render_lines(_MarkdownBlock(block), options, pad=False)
            ]
            if filled := [number for number, line in enumerate(lines) if line]:
                shown += [*lines[filled[0] : filled[-1] + 1], []]
        for line in shown[-self.max_lines : -1] if self.max_lines else shown:
            yield from (*line, Segment.line())


class _Heading(Heading):
    """Renders a heading at the left, where Rich would centre it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text  # not centred


class _MarkdownBlock(Markdown):
    """Renders one parsed block. Links show their addresses, and the model's line breaks stay."""

    elements = Markdown.elements | {"heading_open": _Heading}

    def __init__(self, tokens: list[Token]) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = tokens
        for child in (child for token in tokens for child in token.children or ()):
            if child.type == "softbreak":
                child.type = "hardbreak"


def _blocks(text: str) -> Iterator[list[Token]]:
    block = []
    for token in _PARSER.parse(printable(text)):
        block.append(token)
        if token.level == 0 and token.nesting <= 0:
            yield block
            block = []


def _trimmed(line: list[Segment]) -> list[Segment]:
    """Remove the padding that Rich adds to a line, which would be copied with it."""
    while line and not line[-1].text.strip():
        line.pop()
    return [*line[:-1], Segment(line[-1].text.rstrip(), line[-1].style)] if line else []
