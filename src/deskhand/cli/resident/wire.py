"""Messages between the client and the resident process: a length, then a marshalled tuple."""

import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket
    from typing import Any


def send(connection: "socket", *message: object) -> None:
    data = marshal.dumps(message)  # type: ignore[arg-type]
    connection.sendall(len(data).to_bytes(4, "big") + data)


def receive(connection: "socket") -> "tuple[Any, ...]":
    """The next message. Raises EOFError when the other side has gone."""
    message: tuple[Any, ...] = marshal.loads(_read(connection, int.from_bytes(_read(connection, 4), "big")))
    return message


def address(folder: str, descriptor: int, name: str) -> str:
    """A socket's path may hold only about 100 bytes, so on Linux it goes through the open folder."""
    return f"/proc/self/fd/{descriptor}/{name}" if sys.platform == "linux" else os.path.join(folder, name)


def _read(connection: "socket", size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(size - len(data))):
            raise EOFError
        data += chunk
    return bytes(data)
