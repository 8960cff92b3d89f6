"""Turns a tool's data or error into the result of `tools/call`."""

import base64
from pathlib import Path
from typing import Any

from deskhand.errors import DeskhandError
from deskhand.gate.tool import Data, Tool, error_text, result_text, untrusted_fields
from deskhand.mcp.server.tool_list import output_schema
from deskhand.redaction.keys import Masker

MAX_IMAGE_BYTES = 20_000_000
_PNG = b"\x89PNG\r\n\x1a\n"


def success(tool: Tool, data: Data, run: str, masker: Masker, *, text_only: bool) -> Data:
    """Build a result with text for the model, any screenshot, and `structuredContent` for programs."""
    content = [{"type": "text", "text": encodable(result_text(tool, data, masker))}]
    if picture := _read_png(data.get("image")):
        content.append({"type": "image", "data": base64.b64encode(picture).decode(), "mimeType": "image/png"})
    result = {"content": content, "isError": False, "_meta": {"deskhand/run": run}}
    # Some clients drop all content, pictures included, when there is a structured result.
    if text_only or (picture and not output_schema(tool)):
        return result
    return result | {"structuredContent": _structured(tool, data, masker)}


def failure(tool: Tool | None, error: DeskhandError, masker: Masker) -> Data:
    """Build a result with `isError` set. Unlike a protocol error, it is shown to the model."""
    # Not structured content, which some clients check against the schema of a success.
    meta = {"deskhand/run": error.run, "deskhand/error": encodable(masker.data(error.as_dict()))}
    text = encodable(error_text(tool, error, masker))
    return {"content": [{"type": "text", "text": text}], "isError": True, "_meta": meta}


def encodable(value: Any) -> Any:
    """Return a value as plain JSON that can be written as UTF-8, which an undecodable file name cannot."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {encodable(str(name)): encodable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [encodable(item) for item in value]
    return value if value is None or isinstance(value, int | float) else encodable(str(value))


def _structured(tool: Tool, data: Data, masker: Masker) -> Data:
    """Return the data for `structuredContent`, which some clients show to a model in place of the text."""
    fields: Data = encodable(masker.data(data))
    return untrusted_fields(fields) if tool.untrusted else fields


def _read_png(image: object) -> bytes | None:
    if not isinstance(image, str) or not (path := Path(image)).is_absolute() or not path.is_file():
        return None
    content = path.read_bytes() if path.stat().st_size <= MAX_IMAGE_BYTES else b""
    return content if content.startswith(_PNG) else None
