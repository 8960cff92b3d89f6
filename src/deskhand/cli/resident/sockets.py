"""Connects to the resident process on Linux and macOS, through a socket in deskhand's home."""

import _socket
import os
import sys

assert sys.platform != "win32"

_DESKTOP = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "SWAYSOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "AT_SPI_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from deskhand.cli.resident.wire import ByteStream, Starter


def desktop() -> object:
    """Return what tells this desktop from the user's others."""
    return [os.environ.get(name) for name in _DESKTOP]


def connect(path: str, start: "Starter", seconds: float) -> "ByteStream":
    """Connect to the resident process, and start it first if none is listening."""
    folder, name = os.path.split(path)
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(seconds)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # A socket's path may hold only about 100 bytes, so on Linux it goes through the open folder.
        address = f"/proc/self/fd/{descriptor}/{name}" if sys.platform == "linux" else path
        if connection.connect_ex(address):
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX)  # two clients must not both start one
            if connection.connect_ex(address):
                _listen_for(start, address, path)
                connection.connect(address)
    except OSError:
        connection.close()
        raise
    finally:
        os.close(descriptor)
    return connection


def _listen_for(start: "Starter", address: str, path: str) -> None:
    if os.path.lexists(path):
        os.unlink(path)
    listener = _socket.socket(_socket.AF_UNIX)
    try:
        listener.bind(address)
        os.chmod(path, 0o600)
        listener.listen(64)
        start(listener.fileno(), path, {"pass_fds": [listener.fileno()], "start_new_session": True})
    finally:
        listener.close()


class SocketListener:
    """Accepts clients on the socket that the resident process inherited."""

    def __init__(self, descriptor: int, _path: str) -> None:
        import socket

        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)

    def accept(self, seconds: float) -> "ByteStream":
        """Return the next client's connection, or raise TimeoutError after `seconds`."""
        self._socket.settimeout(seconds)
        return self._socket.accept()[0]

    def admits(self, connection: "ByteStream") -> bool:
        """Tell whether a client runs as the same user."""
        if sys.platform != "linux":
            return True  # the folder's permissions already see to it
        import struct

        assert isinstance(connection, _socket.socket)
        credentials = connection.getsockopt(_socket.SOL_SOCKET, _socket.SO_PEERCRED, 12)
        return bool(struct.unpack("3i", credentials)[1] == os.getuid())

    def close(self) -> None:
        """Stop accepting clients."""
        self._socket.close()
