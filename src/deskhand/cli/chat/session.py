"""Takes each chat message as a slash command, a new task, or a correction of a task that has stopped."""

import difflib
import json
import re
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol

import click

from deskhand import events, text
from deskhand.agent.conversation import MAX_MESSAGE_CHARACTERS, Conversation
from deskhand.agent.event_text import result_lines
from deskhand.cli import pager
from deskhand.cli.commands.undo import diff_command
from deskhand.errors import Code, DeskhandError, explain
from deskhand.gate.gate import Gate
from deskhand.gate.policy.decisions import Mode
from deskhand.gate.undo import diffs, undo_redo
from deskhand.i18n import joined, msg, t, translate

DEBUG_STEPS = 10
LISTED_CHARACTERS = 70  # of each message, in the list that `/undo to` shows

_KEYS = (
    msg(
        "Enter sends; Alt+Enter starts a new line. Tab completes a path, and the arrow keys recall a message."
    ),
    msg("@FILE attaches a file to a message. !COMMAND runs a command, and the model sees its output."),
    msg("What you type while it works reaches the model at its next step."),
    msg("Esc or Ctrl+C stops the step at hand and takes a correction. Ctrl+D leaves."),
)


class ChatOutput(Protocol):
    """Shows the chat's own text, beside the agent's events."""

    def pause(self) -> None:
        """Finish what is being drawn, so that something else can use the terminal."""

    def show(self, text: str, style: str = "") -> None:
        """Print plain text, in a Rich style where styles can be shown."""

    def show_working(self) -> None:
        """Show that work goes on, where that can be shown."""

    def show_markdown(self, text: str) -> None:
        """Print Markdown, rendered where that is possible."""


@dataclass
class ChatSession:
    """Holds the state of one chat, whether at a terminal or through a pipe."""

    gate: Gate
    conversation: Conversation
    view: ChatOutput
    stopped: bool = False  # a task is unfinished, and the next message goes on with it
    working: Callable[[], AbstractContextManager[None]] = nullcontext  # is around each turn and command

    def handle(self, message: str) -> DeskhandError | None:
        """Act on a message, and return what went wrong. Raises EOFError if the user leaves."""
        try:
            if len(message) > MAX_MESSAGE_CHARACTERS:
                reason = msg("the message is over {limit:,} characters", limit=MAX_MESSAGE_CHARACTERS)
                raise DeskhandError(Code.LIMIT, reason, msg("put it in a file, and name that"))
            if _is_shell_command(message):
                self._run_shell_command(message[1:].strip())
            elif _is_command(message):
                if reply := _run_command(self, message):
                    self.view.show(reply)
            elif self.stopped:
                self._run_turn(lambda: self.conversation.go_on(message, attach=True))
            elif message:
                self.begin(message, attach=True)
        except EOFError:
            raise
        except (Exception, KeyboardInterrupt) as error:
            return explain(error)
        finally:
            self.view.pause()
        return None

    def begin(self, task: str, *, plan: bool = False, attach: bool = False) -> None:
        """Start a new task. With `plan`, the agent proposes a plan first. With `attach`, `@file` attaches."""
        self._run_turn(lambda: self.conversation.say(task, plan=plan, attach=attach))

    def status(self) -> str:
        """Return the line below the prompt: the model, the mode and how full the context window is."""
        used, window = self.conversation.context()
        model, mode = self.conversation.model, self.gate.mode
        return t(
            "{model} · {mode} mode · context {used:,} of {window:,} tokens",
            model=model,
            mode=mode,
            used=used,
            window=window,
        )

    def _run_shell_command(self, command: str) -> None:
        if not command:
            raise DeskhandError(
                Code.INVALID_ARGS, msg("there is no command after the !"), msg("write one, as in !git status")
            )
        with self.working():
            self.view.show_working()
            result = self.conversation.run_command(command)
        self.view.pause()
        if result["output"].strip():
            self.view.show(result["output"].rstrip())
        for note in result.get("notes", ()):
            self.view.show(msg("note: {note}", note=note), "dim")
        if result["exit_code"]:
            self.view.show(msg("exit code {exit_code}", exit_code=result["exit_code"]), "red")

    def _run_turn(self, turn: Callable[[], object]) -> None:
        before = len(self.conversation.events)
        try:
            with self.working():
                turn()
        finally:
            if len(self.conversation.events) > before:  # a turn that never began changes nothing
                self.stopped = self.conversation.awaits_correction


# The slash commands. Each returns what to show, and `_COMMANDS` has its line in `/help`.


def _undo(chat: ChatSession, words: str) -> str:
    target, force = words.replace("--force", "").strip(), "--force" in words
    if rewind := re.fullmatch(r"to(?:\s+(\S+))?", target, re.I):
        return _rewind(chat, rewind[1], force) if rewind[1] else _list_messages(chat)
    if re.fullmatch(r"\d{1,4}", target):  # too short for a run's id
        hint = msg(
            "/undo to {target} goes back to before that message, and /undo to lists them", target=target
        )
        raise DeskhandError(Code.INVALID_ARGS, msg("there is no run {target}", target=target), hint)
    undone = undo_redo.undo(chat.gate.writable_journal(), target or None, None, force)
    return undo_redo.as_text(undone, "Undid")


def _list_messages(chat: ChatSession) -> str:
    lines = [f"{number:4}  {_in_short(it.text)}" for number, it in enumerate(chat.conversation.messages, 1)]
    advice = msg("/undo to NUMBER takes the files and the conversation back to just before that message.")
    return joined("\n", [*lines, advice]) if lines else msg("There is no message to go back to.")


def _rewind(chat: ChatSession, number: str, force: bool) -> str:
    messages = chat.conversation.messages
    if not (re.fullmatch(r"\d{1,9}", number) and 0 < int(number) <= len(messages)):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("there is no message {number}", number=number[:20]),
            msg("/undo to lists them"),
        )
    done = chat.conversation.rewind(messages[int(number) - 1], force=force)
    chat.stopped = done.message.run == chat.conversation.run  # it was a correction, so its task is still open
    advice = [msg("Type another correction, or just Enter to go on without one.")] if chat.stopped else []
    return joined(
        "\n",
        [
            *(undo_redo.as_text(result, "Undid") for result in done.results),
            *(msg("note: {note}", note=note) for note in done.warnings),
            msg(
                'The files and the conversation are back to before "{text}". /redo takes that back.',
                text=_in_short(done.message.text),
            ),
            *advice,
        ],
    )


def _in_short(message: str) -> str:
    line = " ".join(message[: 2 * LISTED_CHARACTERS].split())
    return line if len(line) <= LISTED_CHARACTERS else f"{line[:LISTED_CHARACTERS]}…"


def _redo(chat: ChatSession, _words: str) -> str:
    if (results := chat.conversation.redo_rewind()) is not None:
        chat.stopped = chat.conversation.unfinished
        return joined(
            "\n", [*(undo_redo.as_text(it, "Redid") for it in results), msg("The conversation is back.")]
        )
    return undo_redo.as_text(undo_redo.redo(chat.gate.writable_journal()), "Redid")


def _diff(chat: ChatSession, words: str) -> str:
    try:
        given = diff_command.make_context("/diff", _split(words), help_option_names=[]).params
    except click.UsageError as error:
        hint = msg("write /diff [RUN] [--step N] [--stat] [--path GLOB]")
        raise DeskhandError(Code.INVALID_ARGS, error.format_message(), hint) from None
    journal, masker = chat.gate.journal, chat.gate.masker
    shown = diffs.as_text(
        diffs.diff(
            journal, masker, given["run"], given["step"], globs=given["globs"], stat_only=given["stat"]
        )
    )
    if not pager.is_too_long(shown):
        return shown
    chat.view.pause()
    pager.show_diff(shown)
    return ""


def _plan(chat: ChatSession, task: str) -> str:
    if task:
        chat.begin(task, plan=True, attach=True)
        return ""
    return (
        chat.conversation.brief.describe()
        if chat.conversation.brief
        else msg("There is no plan. Ask for one: /plan TASK")
    )


def _prompt(chat: ChatSession, words: str) -> str:
    from deskhand.mcp.client import prompts

    given = _split(words)
    if len(given) < 2:
        return prompts.as_text(prompts.list_prompts(chat.gate, *given))
    chat.begin(prompts.fill_prompt(chat.gate, given[0], given[1], given[2:]))
    return ""


def _model(chat: ChatSession, name: str) -> str:
    if name:
        chat.conversation.use(name)
    named = (
        "\n  " + msg("/model {name}  ({model})", name=name, model=it.model)
        for name, it in chat.gate.config.models.items()
    )
    return msg("The model is {model}.", model=chat.conversation.model) + ("" if name else "".join(named))


def _mode(chat: ChatSession, mode: str) -> str:
    if mode and mode not in list(Mode):
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("there is no mode {mode!r}", mode=mode),
            msg("use one of: {mode}", mode=joined(", ", Mode)),
        )
    chat.gate.mode = Mode(mode or chat.gate.mode)
    return msg("The mode is {mode}.", mode=chat.gate.mode)


def _memory(chat: ChatSession, name: str) -> str:
    folder = chat.gate.home / "memory"
    notes = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*.md"))}
    if not name:
        heading = msg("The notes are Markdown files in {folder}, which you can edit:", folder=folder)
        return joined("\n  ", [heading, *(notes or [msg("none yet; say what to remember")])])
    if not (path := notes.get(name) or notes.get(f"{name}.md")):
        raise DeskhandError(
            Code.NOT_FOUND, msg("there is no note {name!r}", name=name), msg("/memory lists them")
        )
    return text.decode(path.read_bytes()).rstrip()


def _compact(chat: ChatSession, _words: str) -> str:
    count = len(chat.conversation.events)
    chat.conversation.compact()
    return "" if len(chat.conversation.events) > count else msg("There is nothing to shorten.")


def _clear(chat: ChatSession, _words: str) -> str:
    chat.conversation.clear()
    chat.stopped = False
    return msg("This is a new conversation. /undo still reaches the earlier changes.")


def _debug(chat: ChatSession, _words: str) -> str:
    steps: list[list[str]] = []
    for event in chat.conversation.events:
        if isinstance(event, events.Replied):
            counts = msg(
                "{input_tokens:,} tokens in, {output_tokens:,} out, {seconds} s",
                input_tokens=event.input_tokens,
                output_tokens=event.output_tokens,
                seconds=event.seconds,
            )
            number = len(steps) + 1
            steps.append(
                [
                    "── "
                    + msg(
                        "step {number}, run {run}, {model}: {counts}",
                        number=number,
                        run=event.run,
                        model=event.model,
                        counts=counts,
                    ),
                    event.text,
                ]
            )
        elif steps and isinstance(event, events.CallStarted):
            steps[-1].append(f"> {event.tool} {json.dumps(event.args, ensure_ascii=False, indent=2)}")
        elif steps and isinstance(event, events.CallEnded):
            steps[-1] += [f"< {event.outcome}", *result_lines(event)]
        elif steps and isinstance(event, events.Reminded):
            steps[-1].append(f"< {event.text}")
    return joined("\n", (line for step in steps[-DEBUG_STEPS:] for line in step if line)) or msg(
        "No steps yet."
    )


def _help(_chat: ChatSession, _words: str) -> str:
    return joined("\n", [*(f"{name:10}{purpose}" for name, purpose in command_help().items()), "", *_KEYS])


def _exit(_chat: ChatSession, _words: str) -> str:
    raise EOFError


_COMMANDS: dict[str, tuple[Callable[[ChatSession, str], str], str]] = {
    "/undo": (
        _undo,
        msg("Take back the last turn's changes to files. `/undo to` rewinds the conversation too."),
    ),
    "/redo": (_redo, msg("Take back the last undo.")),
    "/diff": (_diff, msg("Show what /undo would take back: /diff [--stat] [--path GLOB].")),
    "/plan": (_plan, msg("With a task: explore, and propose a plan first. Alone: show the plan in force.")),
    "/prompt": (
        _prompt,
        msg("List the MCP servers' prompts, or send one: /prompt SERVER PROMPT NAME=VALUE."),
    ),
    "/model": (_model, msg("Show the model, or go on with another: /model ollama:qwen3:4b-instruct.")),
    "/mode": (_mode, msg("Show or set what runs unasked: read-only, ask or auto.")),
    "/memory": (_memory, msg("List what deskhand remembers between chats, or show one note.")),
    "/compact": (_compact, msg("Shorten the history that the model is sent.")),
    "/clear": (_clear, msg("Start a new conversation, and forget what was allowed for this one.")),
    "/debug": (_debug, msg("Show the last ten steps in full.")),
    "/help": (_help, msg("Show this.")),
    "/exit": (_exit, msg("Leave. `deskhand --continue` reopens the chat.")),
}


def command_help() -> dict[str, str]:
    """Return what each slash command does, by its name."""
    return {name: translate(purpose) for name, (_, purpose) in _COMMANDS.items()}


def _split(words: str) -> list[str]:
    """Split a command's words at spaces, except inside quotes."""
    lexer = shlex.shlex(words, posix=True)
    lexer.whitespace_split = True
    lexer.escape = lexer.commenters = ""  # a value may be a Windows path, or #12
    try:
        return list(lexer)
    except ValueError:
        raise DeskhandError(
            Code.INVALID_ARGS, msg("a quote is not closed"), msg('write NAME="some value"')
        ) from None


def is_for_model(message: str) -> bool:
    """Tell whether a message is words for the model, and neither a slash command nor a shell command."""
    return len(message) <= MAX_MESSAGE_CHARACTERS and not (_is_command(message) or _is_shell_command(message))


def _is_shell_command(message: str) -> bool:
    """Tell a command from a message that starts with a picture in Markdown, or with `!!`."""
    return message.startswith("!") and not re.match(r"!!|!\[[^\]]*\]\(", message)


def _is_command(message: str) -> bool:
    """Tell a slash command from a message that starts with an absolute path."""
    return message.startswith("/") and (message.split()[0][1:].isalpha() or message == "/")


def _run_command(chat: ChatSession, message: str) -> str:
    name, *words = message.split(maxsplit=1)
    if name.lower() == "/rewind":  # what other agents call it
        name, words = "/undo", ["to ", *words]
    if not (command := _COMMANDS.get(name.lower().replace("/quit", "/exit"))):
        near = difflib.get_close_matches(name[:100], _COMMANDS, n=1)
        hint = (
            msg("did you mean {near}?", near=near[0])
            if near
            else msg("/help lists them; put a path in quotes to start with it")
        )
        raise DeskhandError(Code.INVALID_ARGS, msg("there is no command {name}", name=name[:100]), hint)
    return command[0](chat, "".join(words))
