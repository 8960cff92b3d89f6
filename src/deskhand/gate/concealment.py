"""Keeps the passwords that one call handles out of its record, its question, its result and its error."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from deskhand import passwords
from deskhand.errors import Code, DeskhandError
from deskhand.gate.intent import Effect, Intent
from deskhand.gate.tool import Data, Tool, Typing

if TYPE_CHECKING:
    from deskhand.gate.call import Call

SECRET = "[secret]"
_OF_UNKNOWN_TOOL = Typing("value", lambda text: [text], lambda _call: None)

# Programs read these parts of a result, so they stay as they are even if a password is the same word.
_NOT_QUOTED = (
    "status",
    "checked",
    "delivery",
    "found_by",
    "mapping",
    "repair",
    "rule",
    "screenshot",
    "id",
    "tool",
)


class TypedText:
    """The text that a call types. It is held back from the record until its field is known to be ordinary."""

    def __init__(self, typing: Typing, text: str) -> None:
        self._typing = typing
        self.argument = typing.argument
        self.text = text
        self.is_password: bool | None = None  # None until the field has been seen

    @classmethod
    def of(cls, name: str, tool: Tool | None, args: Any) -> "TypedText | None":
        """Find the text of a call, also where the caller got the tool's name or the argument's wrong."""
        typing = tool.types if tool else _OF_UNKNOWN_TOOL if name.startswith("ui_") else None
        if not (typing and isinstance(args, dict)):
            return None
        if args.get(typing.argument) is None:
            known = tool.input_schema["properties"] if tool else ("target", "window")
            stray = next((key for key in args if key not in known and isinstance(args[key], str)), "")
            typing = replace(_OF_UNKNOWN_TOOL, argument=stray)
        given = args.get(typing.argument)
        return cls(typing, str(given)) if given is not None and typing.texts(str(given)) else None

    def settle(self, call: "Call", is_password: bool | None) -> None:
        self.is_password = is_password
        if is_password:
            call.args = call.args | {self.argument: SECRET}
            call.conceal(self._typing.texts(self.text))

    def look(self, call: "Call") -> None:
        """Look at the field, for a call that is asked about or has failed before it got there."""
        if self.is_password is None:
            self.settle(call, self._typing.look(call))

    def record(self, call: "Call") -> None:
        """Complete the record once the call has ended. A text that may be a password is left out."""
        if self.is_password is False:
            call.gate.record.complete_arguments(call.id, call.args)
        elif call.run.can_resume:
            from deskhand.gate.erasure import erase_argument

            erase_argument(call.gate.state, call.run.id, self.text)


def hide_in_result(call: "Call", tool: Tool, data: Data) -> Data:
    """A desktop's or a flow's result quotes programs. A file, a page or a command's output is given whole."""
    if not call.has_passwords or call.parent or tool.effect not in (Effect.DESKTOP, Effect.OTHER):
        return data
    hidden: Data = call.gate.passwords.data(data, _NOT_QUOTED)
    return hidden


def hide_in_error(call: "Call", error: DeskhandError) -> None:
    if call.typed and error.code not in (Code.INTERRUPTED, Code.TIMEOUT):
        call.typed.look(call)
    if call.parent:  # the call that made this one may need the error as it is, and then hides them itself
        return
    hide = call.gate.passwords.text if call.has_passwords else passwords.hide_credentials
    error.message, error.hint = hide(error.message), hide(error.hint)
    if call.has_passwords:
        error.details = call.gate.passwords.data(error.details, _NOT_QUOTED)
    error.args = (error.code, error.message, error.hint, error.details)


def hide_in_preview(call: "Call", intent: Intent, preview: str) -> str:
    """In code that would run, a password that happens to be one of its words must not hide that word."""
    if call.has_passwords and intent.effect in (Effect.WEB, Effect.DESKTOP) and intent.command is None:
        return call.gate.passwords.text(preview)
    return passwords.hide_credentials(preview, in_a_command=True)
