"""Puts help pages, and click's own words, into the person's language.

A command's docstring and `help` need no marks: `scripts/translations.py` finds them with `help_texts`.
"""

import copy
import inspect
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from deskhand.cli.columns import wrapped
from deskhand.i18n import translate_template
from deskhand.language import language

_EXAMPLES = "\b\n"  # click's mark for a paragraph that is printed as it is
_CLICK_MODULES = (click.core, click.decorators, click.exceptions, click.formatting, click.parser, click.types)

# Click brings no translations. It fills in these templates itself.
CLICK_WORDS = (
    *("Usage:", "Options", "Commands", "Show this message and exit.", "required", "default: {default}"),
    *("Missing command.", "Missing argument", "Missing option", "Choose from:\n\t{choices}"),
    *("No such command {name!r}.", "No such option {name!r}."),
    *("Did you mean {possibility}?", "(Did you mean one of: {possibilities}?)"),
    *("Got unexpected extra argument ({args})", "Got unexpected extra arguments ({args})"),
    *("Option {name!r} does not take a value.", "Option {name!r} requires an argument."),
    *("Option {name!r} requires {nargs} arguments.", "Invalid value for {param_hint}: {message}"),
    *("{value!r} is not one of {choices}.", "{value} is not in the range {range}."),
    *("{value!r} is not a valid {number_type}.", "{name} {filename!r} does not exist."),
)


@contextmanager
def click_in_language() -> Iterator[None]:
    """Have click look up its own words in our catalogue, since gettext's default one follows no setting."""

    def own_words(text: str) -> str:
        return translate_template(text) if text in CLICK_WORDS else text

    def by_count(one: str, many: str, count: int) -> str:
        return own_words(one if count == 1 else many)

    ours = {"_": own_words, "ngettext": by_count}
    own = [(vars(it), name, vars(it)[name]) for it in _CLICK_MODULES for name in ours if name in vars(it)]
    for names, name, _ in own:
        names[name] = ours[name]
    try:
        yield
    finally:
        for names, name, function in own:
            names[name] = function


def in_language(command: click.Command) -> click.Command:
    """Return a command with its help, and that of its subcommands, in the person's language."""
    if language() == "en":
        return command
    command = copy.copy(command)
    command.context_class = _ContextByColumns
    if command.help:
        command.help = "\n\n".join(map(translate_template, _paragraphs(command.help)))
        command.short_help = re.split("(?<=。)", command.help)[0]
    command.params = [copy.copy(parameter) for parameter in command.params]
    command.add_help_option = False  # Click keeps that one from its first use, in whatever language.
    click.help_option("-h", "--help")(command)
    for option in _options(command):
        words, default = _split_default(option)
        option.help = translate_template(words)
        if default:
            option.help += f" [{translate_template('default: {default}').format(default=default)}]"
    if isinstance(command, click.Group):
        command.commands = {name: in_language(each) for name, each in command.commands.items()}
    return command


def help_texts(command: click.Command) -> Iterator[str]:
    """Yield each English text that `in_language` looks up for a command and its subcommands."""
    yield from (it for it in _paragraphs(command.help or "") if it and not it.startswith(_EXAMPLES))
    yield from filter(None, (_split_default(option)[0] for option in _options(command)))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from help_texts(command.get_command(context, name) or click.Command(name))


def _paragraphs(text: str) -> list[str]:
    paragraphs = inspect.cleandoc(text).split("\n\n")
    return [it if it.startswith(_EXAMPLES) else " ".join(it.split()) for it in paragraphs]


def _options(command: click.Command) -> list[click.Option]:
    return [it for it in command.params if isinstance(it, click.Option) and it.help]


def _split_default(option: click.Option) -> tuple[str, str]:
    """Split a flag's help from the default that `ui_commands` adds to it."""
    words, _, default = (option.help or "").partition("[default: ")
    return " ".join(words.split()), default.removesuffix("]")


class _FormatterByColumns(click.HelpFormatter):
    """Wraps help by the terminal's columns. Click counts characters, and breaks lines only at spaces."""

    def write_heading(self, heading: str) -> None:
        """Write the name of a section."""
        self.write(f"{heading}：\n")

    def write_text(self, text: str) -> None:
        """Write paragraphs. Examples stay as they are."""
        for number, paragraph in enumerate(text.split("\n\n")):
            lines = paragraph.split("\n")[1:]
            if not paragraph.startswith(_EXAMPLES):
                lines = wrapped(paragraph, self.width - self.current_indent)
            self.write("\n" if number else "")
            self._write_lines(lines)

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        """Write names with their help beside them. A long name has a line of its own."""
        rows = list(rows)
        left = min(max(len(name) for name, _ in rows), col_max) + col_spacing
        for name, words in rows:
            lines = [" " * left + it for it in wrapped(words, self.width - left - self.current_indent) if it]
            if lines and len(name) + col_spacing <= left:
                self._write_lines([name.ljust(left) + lines[0].lstrip(), *lines[1:]])
            else:
                self._write_lines([name, *lines])

    def _write_lines(self, lines: list[str]) -> None:
        self.write("".join(f"{' ' * self.current_indent}{line}\n" for line in lines))


class _ContextByColumns(click.Context):
    """Gives a command that formatter."""

    formatter_class = _FormatterByColumns
