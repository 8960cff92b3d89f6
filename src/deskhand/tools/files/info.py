"""Holds the tool `file_info`."""

from typing import NotRequired, cast

from deskhand.files.photos import time_taken
from deskhand.gate.intent import Effect
from deskhand.gate.run import Call
from deskhand.gate.tool import InspectedPath, tool
from deskhand.tools.files.list_search import FileEntry, describe_entry


class FileDetails(FileEntry):
    """Adds when a photo was taken."""

    taken: NotRequired[str]


@tool(effect=Effect.READ)
def file_info(call: Call, path: InspectedPath) -> FileDetails:
    """The type, size, modification time and permissions of one file or folder, and when a photo was taken."""
    info = cast(FileDetails, describe_entry(call.workspace.show(path), path.stat()))
    if info["type"] == "file" and call.read_filter()(str(path)) and (taken := time_taken(path)):
        info["taken"] = taken.isoformat()
    return info
