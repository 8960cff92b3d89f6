"""Turns the content that a server sends into data, and that data into text for a model."""

import base64
import hashlib
import io
import json
import mimetypes
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from mcp import types

from deskhand.envelope import to_json
from deskhand.files.write import write_atomically
from deskhand.gate.tool import Data
from deskhand.home import home
from deskhand.text import decode as decode_text

KEEP_FILES_DAYS = 30
_TEXT_TYPE = re.compile(r"text/|application/([\w.-]+\+)?(json|xml|(x-)?yaml|toml)\b", re.I)


def render(data: Data) -> str:
    """Return a result as text, without repeating structured content that its text already holds."""
    parts = [data["text"]]
    if "structured" in data and not _text_holds_data(data["text"], data["structured"]):
        parts.append(to_json(data["structured"]))
    parts += [f"saved: {path}" for path in data.get("files", ())]
    return "\n".join(parts).strip() or "done"


def _text_holds_data(text: str, structured: Any) -> bool:
    """Tell whether the text already holds the data: as JSON, or as the only value that the data wraps."""
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    with suppress(ValueError, RecursionError):
        return text in forms or json.loads(text) in forms
    return False


def as_data(blocks: Iterable[Any], structured: Any = None) -> Data:
    """Turn content blocks, or a resource's contents, into data. What is binary is saved as a file."""
    texts: list[str] = []
    files: list[str] = []
    for block in blocks:
        match block.resource if isinstance(block, types.EmbeddedResource) else block:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                texts.append(text)
            case types.ResourceLink(name=name, uri=uri):
                texts.append(uri if name == uri else f"{name}: {uri}")
            case (
                types.ImageContent(data=encoded, mime_type=kind)
                | types.AudioContent(data=encoded, mime_type=kind)
                | types.BlobResourceContents(blob=encoded, mime_type=kind)
            ):
                try:
                    content = _decode(encoded)
                except ValueError:
                    texts.append(f"[{kind} content that is not valid base64]")
                    continue
                files.append(_save(content, kind or "", home() / "received"))
                if _TEXT_TYPE.match(kind or ""):  # a model cannot open the saved file
                    texts.append(decode_text(content))
    image = next((path for path in files if path.endswith(".png")), None)
    extras = {"structured": structured, "image": image, "files": files or None}
    return {"text": "\n".join(texts)} | {name: value for name, value in extras.items() if value is not None}


def _decode(encoded: str) -> bytes:
    """Decode base64, also as a `data:` address, in the URL alphabet, in lines or with no padding."""
    bare = "".join(encoded.rpartition(";base64,")[2].split()).rstrip("=")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)


def _save(content: bytes, kind: str, folder: Path) -> str:
    """Save received content under its hash, an image as PNG, and delete files that have grown old."""
    suffix = mimetypes.guess_extension(kind.partition(";")[0].strip()) or ".bin"
    if kind.startswith("image/") and suffix != ".png":
        from PIL import Image

        with suppress(OSError, Image.DecompressionBombError):
            Image.open(io.BytesIO(content)).convert("RGBA").save(png := io.BytesIO(), "PNG")
            content, suffix = png.getvalue(), ".png"
    path = folder / (hashlib.sha256(content).hexdigest()[:16] + suffix)
    write_atomically(path, content)
    for old in folder.iterdir():
        with suppress(OSError):
            if old.stat().st_mtime < time.time() - KEEP_FILES_DAYS * 86_400:
                old.unlink()
    return str(path)
