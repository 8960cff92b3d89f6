"""Offers a server's resources through two tools, which the policy and the audit see as any other."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from mcp import Client

from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import Data, Tool
from deskhand.mcp.client.content import as_data, render
from deskhand.mcp.client.pages import read_optional_pages
from deskhand.mcp.client.remote_tool import RemoteTool
from deskhand.mcp.client.session import Send, ServerSession

RESOURCES_PER_CALL = 200  # whole pages are fetched until there are this many
MAX_TEMPLATES = 1_000
_NETWORK_SCHEMES = ("http", "https", "ftp", "ftps", "sftp", "ws", "wss")

Request = Callable[[Send[Any], Call], Any]


@dataclass(frozen=True, eq=False)
class ResourceTool(RemoteTool):
    """Lists or reads a server's resources. Its `function` returns the data."""

    def run(self, call: Call, bound: Data) -> Data:
        """Make the request, and return its result."""
        data: Data = self.function(call, bound)
        return data

    def _names_site(self, name: str, value: str) -> bool:
        """Tell whether a URI is an address on the network. In `notes://inbox/1`, `inbox` is no domain."""
        return name == "uri" and urlsplit(value.strip()).scheme in _NETWORK_SCHEMES


def resource_tools(prefix: str, server: str, session: ServerSession, request: Request) -> list[Tool]:
    """Return the tools `list_resources` and `read_resource` for a server."""
    taken = {tool.name for tool in session.tools}

    def name_of(usual: str) -> str:
        return name_of(f"mcp_{usual}") if usual in taken else prefix + usual

    tool = partial(
        ResourceTool,
        group=server,
        untrusted=True,
        local=bool(session.config.command),
        folder=session.config.cwd,
    )
    reader = name_of("read_resource")
    tools: list[Tool] = [
        tool(
            name=name_of("list_resources"),
            description=f"List the resources (documents and data) of {server}, and its URI templates.",
            function=partial(_list_resources, request),
            effect=Effect.READ,
            render=partial(_render_list, reader),
            schema=_schema("cursor", "Only to go on with a list that gave one.", required=False),
        ),
        tool(
            name=reader,
            description=f"Read a resource (a document or data) of {server} by its URI.",
            function=partial(_read_resource, request),
            effect=Effect.EXTERNAL,  # the server runs code of its own on a URI that a model may have made up
            render=render,
            schema=_schema("uri", "From the list or a result, or a template filled in.", required=True),
        ),
    ]
    return [each for each in tools if session.config.allows_tool(each.name.removeprefix(prefix))]


def _schema(argument: str, description: str, *, required: bool) -> Data:
    properties = {argument: {"type": "string", "description": description}}
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": [argument]} if required else {})


def _list_resources(request: Request, call: Call, args: Data) -> Data:
    async def send(client: Client, _on_progress: object) -> Data:
        start = args.get("cursor") or None
        resources, cursor = await read_optional_pages(
            client.list_resources, "resources", "uri", RESOURCES_PER_CALL, start
        )
        templates: list[Any] = []
        if not start:
            templates, _ = await read_optional_pages(
                client.list_resource_templates, "resource_templates", "uri_template", MAX_TEMPLATES
            )
        listed = {"resources": list(map(_entry, resources)), "templates": list(map(_entry, templates))}
        return listed | ({"cursor": cursor} if cursor else {})

    data: Data = request(send, call)
    return data


def _entry(listed: Any) -> Data:
    entry: Data = listed.model_dump(mode="json", by_alias=False, exclude_none=True)
    return entry


def _render_list(reader: str, data: Data) -> str:
    lines = [_line(entry["uri"], entry) for entry in data["resources"]]
    if data["templates"]:
        lines += ["Templates, whose {parts} you fill in:"]
        lines += [_line(entry["uri_template"], entry) for entry in data["templates"]]
    if "cursor" in data:
        lines.append(f"There are more. List again with the cursor: {data['cursor']}")
    return "\n".join([f"Read one with {reader}.", *lines]) if lines else "There are no resources."


def _line(uri: str, entry: Data) -> str:
    about = (entry.get("title") or entry["name"], entry.get("mime_type"), entry.get("description", "")[:200])
    return " | ".join(dict.fromkeys(" ".join(part.split()) for part in (uri, *about) if part))


def _read_resource(request: Request, call: Call, args: Data) -> Data:
    return as_data(request(lambda client, _: client.read_resource(args["uri"]), call).contents)
