"""Turns a tool's data or error into the result of `tools/call`."""

import base64
from pathlib import Path
from typing import Any

from mcp import types

from deskhand.errors import DeskhandError
from deskhand.gate.tool import Data, Tool, error_text, result_text
from deskhand.mcp.server.tool_list import output_schema
from deskhand.redaction.keys import Masker

MAX_IMAGE_BYTES = 20_000_000
_PNG = b"\x89PNG\r\n\x1a\n"


def success(tool: Tool, data: Data, run: str, masker: Masker) -> types.CallToolResult:
    """Build a result with text for the model, `structuredContent` for programs, and any screenshot."""
    content: list[types.ContentBlock] = [types.TextContent(text=encodable(result_text(tool, data, masker)))]
    structured = encodable(masker.data(data))
    if picture := _read_png(data.get("image")):
        content.append(types.ImageContent(data=base64.b64encode(picture).decode(), mime_type="image/png"))
        # Some clients drop all content, pictures included, when there is a structured result.
        structured = structured if output_schema(tool) else None
    return types.CallToolResult(content=content, structured_content=structured, _meta={"deskhand/run": run})


def failure(tool: Tool | None, error: DeskhandError, masker: Masker) -> types.CallToolResult:
    """Build a result with `isError` set. Unlike a protocol error, it is shown to the model."""
    # Not structured content, which some clients check against the schema of a success.
    meta = {"deskhand/run": error.run, "deskhand/error": encodable(masker.data(error.as_dict()))}
    text = encodable(error_text(tool, error, masker))
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True, _meta=meta)


def encodable(value: Any) -> Any:
    """Return a value as plain JSON that can be written as UTF-8, which an undecodable file name cannot."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {encodable(str(name)): encodable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [encodable(item) for item in value]
    return value if value is None or isinstance(value, int | float) else encodable(str(value))


def _read_png(image: object) -> bytes | None:
    if not isinstance(image, str) or not (path := Path(image)).is_absolute() or not path.is_file():
        return None
    content = path.read_bytes() if path.stat().st_size <= MAX_IMAGE_BYTES else b""
    return content if content.startswith(_PNG) else None
