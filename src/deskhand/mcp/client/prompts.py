"""Lists the prompts of other servers, and fills one in. A person chooses a prompt; no model does."""

import difflib
from collections.abc import Sequence
from typing import Any

import anyio
from mcp import Client, types

from deskhand.errors import Code, DeskhandError
from deskhand.gate.gate import Gate
from deskhand.gate.tool import Data, untrusted_text
from deskhand.i18n import joined, msg
from deskhand.mcp.client.content import as_data, render
from deskhand.mcp.client.pages import read_optional_pages
from deskhand.mcp.client.servers import McpServers
from deskhand.mcp.client.session import GLANCE_SECONDS

MAX_PROMPTS = 5_000
MAX_PROMPT_CHARACTERS = 1_000_000


async def lists_any(client: Client, _on_progress: object) -> bool:
    """Tell whether a server has a prompt. Many announce prompts and have none."""
    with anyio.move_on_after(GLANCE_SECONDS):
        return bool((await client.list_prompts()).prompts)
    return False


async def _read_list(client: Client, _on_progress: object) -> list[types.Prompt]:
    """Fetch every page of `prompts/list`."""
    prompts, _ = await read_optional_pages(client.list_prompts, "prompts", "name", MAX_PROMPTS)
    return prompts


def list_prompts(gate: Gate, server: str | None = None) -> list[Data]:
    """Return the prompts of one server, or of all that start."""
    servers = _servers_of(gate)
    return [
        {
            "server": name,
            "name": prompt.name,
            "description": prompt.description or prompt.title or "",
            "arguments": [argument.model_dump(exclude_none=True) for argument in prompt.arguments or ()],
        }
        for name in servers.announcing("prompts", server)
        for prompt in servers.request(name, _read_list)
    ]


def as_text(prompts: list[Data]) -> str:
    """Return a list of prompts for a person, each as the words that use it."""
    entries = (f"{_usage(it)}\n    {' '.join(it['description'].split())}".rstrip() for it in prompts)
    return "\n".join(entries) or msg("There are no prompts.")


def fill_prompt(gate: Gate, server: str, name: str, words: Sequence[str]) -> str:
    """Return a prompt's text. `words` are its arguments, each as NAME=VALUE or in the prompt's order."""
    prompts = {prompt["name"]: prompt for prompt in list_prompts(gate, server)}
    if name not in prompts:
        near = difflib.get_close_matches(name[:100], prompts, n=10, cutoff=0)
        hint = msg("it has: {near}", near=joined(", ", near)) if near else msg("it has no prompts")
        raise DeskhandError(
            Code.NOT_FOUND, msg("{server} has no prompt {name!r}", server=server, name=name[:100]), hint
        )
    arguments = _arguments(prompts[name], words)
    result = _servers_of(gate).request(server, lambda client, _: client.get_prompt(name, arguments))
    has_turns = any(message.role != "user" for message in result.messages)
    text = "\n\n".join(
        (f"{message.role}: " if has_turns else "") + _block_text(message.content)
        for message in result.messages
    )
    if not text.strip():
        raise DeskhandError(
            Code.FAILED,
            msg("the prompt {name} of {server} is empty", name=name, server=server),
            msg("check the arguments"),
        )
    if len(text) > MAX_PROMPT_CHARACTERS:
        message = msg(
            "the prompt {name} of {server} is over {limit:,} characters",
            name=name,
            server=server,
            limit=MAX_PROMPT_CHARACTERS,
        )
        raise DeskhandError(Code.LIMIT, message, msg("choose arguments that make it shorter"))
    return gate.masker.text(text)


def _block_text(block: Any) -> str:
    """Return a prompt's own words as they are. The user did not choose what it embeds, so that is marked."""
    if isinstance(block, types.TextContent):
        return block.text
    source = block.resource.uri if isinstance(block, types.EmbeddedResource) else ""
    return untrusted_text(f"{source}\n{render(as_data([block]))}".strip())


def _arguments(prompt: Data, words: Sequence[str]) -> dict[str, str]:
    names = [argument["name"] for argument in prompt["arguments"]]
    hint = msg("it is used as: {prompt}", prompt=_usage(prompt))
    given, unnamed = {}, []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in names:
            given[name] = value
        elif equals and name.replace("-", "_").isidentifier():
            raise DeskhandError(
                Code.INVALID_ARGS,
                msg("{name} has no argument {other_name!r}", name=prompt["name"], other_name=name[:100]),
                hint,
            )
        else:
            unnamed.append(word)
    free = [name for name in names if name not in given]
    if len(unnamed) > len(free):
        message = msg(
            "{name} was given too many arguments; put a value with spaces in quotes", name=prompt["name"]
        )
        raise DeskhandError(Code.INVALID_ARGS, message, hint)
    given |= dict(zip(free, unnamed, strict=False))
    if missing := [it["name"] for it in prompt["arguments"] if it["required"] and it["name"] not in given]:
        raise DeskhandError(
            Code.INVALID_ARGS,
            msg("{name} needs {missing}", name=prompt["name"], missing=joined(", ", missing)),
            hint,
        )
    return given


def _usage(prompt: Data) -> str:
    arguments = (f"{it['name']}=…" if it["required"] else f"[{it['name']}=…]" for it in prompt["arguments"])
    return " ".join([prompt["server"], prompt["name"], *arguments])


def _servers_of(gate: Gate) -> McpServers:
    return next(source for source in gate.sources if isinstance(source, McpServers))
