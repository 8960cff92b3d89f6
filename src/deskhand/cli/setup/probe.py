"""Finds out whether a model answers, and whether it can call a tool."""

from contextlib import closing

from deskhand.agent.repair.replies import repair_reply
from deskhand.config import Config
from deskhand.errors import Code, DeskhandError
from deskhand.models import providers
from deskhand.models.messages import Listener, Request, ToolSpec, UserMessage

_TOOL = ToolSpec(
    "save_note",
    "Save a note.",
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
)
_REQUEST = Request(
    "You do what the user asks by calling tools.",
    (UserMessage('Call save_note with the text "hello".'),),
    (_TOOL,),
)


class CallsNoTool(DeskhandError):
    def __init__(self, model: str, reply: str) -> None:
        hint = "choose a model that is trained for tool calls, or set `guided = true` in config.toml"
        super().__init__(
            Code.MODEL_ERROR, f"{model} answers, but called no tool: it said {reply[:80]!r}", hint
        )


def examine(config: Config, listener: Listener | None = None) -> str:
    """Says what works, or raises with the fix. A model is downloaded only if `listener` can show that."""
    settings = providers.resolve(config)
    provider, _, name = settings.model.partition(":")
    if provider == providers.EMBEDDED and not listener and not _is_on_disk(config, name):
        return f"{providers.check(config)}; tool calling is not tried until then"
    with closing(providers.opened(settings)) as model:
        reply = model.reply(_REQUEST, listener or Listener())
        if not any(call.name == _TOOL.name for call in repair_reply(reply, _REQUEST).calls):
            raise CallsNoTool(model.name, reply.text)
        return f"{model.name} answers and calls tools"


def _is_on_disk(config: Config, name: str) -> bool:
    providers.check(config)  # the engine may be missing
    from deskhand.models.embedded import weights

    return bool(weights.on_disk(name) if name else weights.default_on_disk())
