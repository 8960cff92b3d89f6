"""Frames the messages between the client and the resident process: a length, then a marshalled tuple."""

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Protocol

    # Starts the resident process, given what listens for it, the file that leads there, and Popen's options.
    Starter = Callable[[int, str, dict[str, Any]], None]

    class ByteStream(Protocol):
        """Lists the methods of a socket that are used here, which a Windows pipe has too."""

        def settimeout(self, seconds: float | None, /) -> None:
            """Limit how long each later operation may wait. None means no limit."""

        def sendall(self, data: bytes, /) -> None:
            """Send all of the bytes."""

        def recv(self, size: int, /) -> bytes:
            """Return up to `size` bytes, or none if the other side has closed."""

        def shutdown(self, how: int, /) -> None:
            """End the exchange, and wake a thread that waits to read."""

        def close(self) -> None:
            """Release the connection."""


def send(connection: "ByteStream", *message: object) -> None:
    """Send the values as one message."""
    data = marshal.dumps(message)  # type: ignore[arg-type]
    connection.sendall(len(data).to_bytes(4, "big") + data)


def receive(connection: "ByteStream") -> "tuple[Any, ...]":
    """Return the next message. Raises EOFError when the other side has gone."""
    message: tuple[Any, ...] = marshal.loads(_read(connection, int.from_bytes(_read(connection, 4), "big")))
    return message


def _read(connection: "ByteStream", size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := connection.recv(size - len(data))):
            raise EOFError
        data += chunk
    return bytes(data)
