"""Lets a model call the tools that its request does not list, so that the list never has to change.

Most servers let a model call only listed tools, so `call_tool` is listed and stands for all others. Only
the model sees it: policy, events and reports get the call of the tool that it names.
"""

from dataclasses import replace

from deskhand.models.messages import Message, Reply, ToolCall, ToolSpec

CALL_TOOL = ToolSpec(
    "call_tool",
    "Call a tool that is not in this list, such as one that find_tools has shown you.",
    {
        "type": "object",
        "properties": {
            "tool": {"type": "string", "description": "its name"},
            "arguments": {"type": "object", "additionalProperties": True},
        },
        "required": ["tool", "arguments"],
    },
)


def unwrap(call: ToolCall) -> ToolCall:
    """Return the call that a call of `call_tool` stands for. Any other, or a malformed one, stays."""
    if call.name != CALL_TOOL.name or not isinstance(call.args, dict):
        return call
    beside = dict(call.args)
    # With `arguments` beside it, `name` cannot be one of the tool's own arguments.
    name_key = "name" if beside.keys() == {"name", "arguments"} else "tool"
    name, args = beside.pop(name_key, None), beside.pop("arguments", None)
    if args is None:  # the tool takes none, or they were put beside its name
        args, beside = beside, {}
    if not (name and isinstance(name, str) and isinstance(args, dict)) or beside:
        return call
    return replace(call, name=name, args=args, indirect=True)


def as_written(message: Message) -> Message:
    """Return a message with its calls as the model wrote them."""
    if not isinstance(message, Reply):
        return message
    return replace(message, calls=tuple(_wrap(call) if call.indirect else call for call in message.calls))


def _wrap(call: ToolCall) -> ToolCall:
    return replace(call, name=CALL_TOOL.name, args={"tool": call.name, "arguments": call.args})
