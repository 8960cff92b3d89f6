"""Connects to the resident process on Windows, through a named pipe.

Anyone can see a pipe, or take its name once it is gone. So a file in deskhand's home has the name and two
passwords, and each side gives its own before anything else is said.
"""

import _thread
import os
import sys
import time

assert sys.platform == "win32"

import _winapi  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from deskhand.cli.resident.wire import ByteStream, Starter

_REJECT_REMOTE_CLIENTS, _OPEN_ALWAYS, _SHARING_VIOLATION = 8, 4, 32
_ANONYMOUS = 0x100000  # the pipe's owner may not act as the client
_BUFFER_BYTES = 65536
_GREETING_SECONDS = 5


class Pipe:
    """Makes a named pipe act as a socket.

    Its I/O is overlapped, so that a wait can be timed and interrupted, and can go on beside a write.
    """

    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._seconds: float | None = None
        self._reading: _winapi.Overlapped | None = None
        self._lock = _thread.allocate_lock()

    def settimeout(self, seconds: float | None, /) -> None:
        """Limit how long each later operation may wait. None means no limit."""
        self._seconds = seconds

    def sendall(self, data: bytes, /) -> None:
        """Send all of the bytes."""
        while data:
            with self._lock:
                writing = _winapi.WriteFile(self._handle, data, overlapped=True)[0]
            data = data[_finish(writing, self._seconds) :]

    def recv(self, size: int, /) -> bytes:
        """Return up to `size` bytes, or none if the other side has closed."""
        try:
            with self._lock:
                self._reading = reading = _winapi.ReadFile(self._handle, size, overlapped=True)[0]
            _finish(reading, self._seconds)
        except BrokenPipeError:
            return b""
        return reading.getbuffer() or b""

    def shutdown(self, _how: int, /) -> None:
        """End the exchange, and wake a thread that waits to read."""
        if self._reading:
            self._reading.cancel()

    def close(self) -> None:
        """Release the connection."""
        with self._lock:
            if self._handle:
                _winapi.CloseHandle(self._handle)
                self._handle = 0


def desktop() -> object:
    """Return what tells this desktop from others. An elevated process reaches other windows."""
    from ctypes import byref, c_ulong, windll

    windll.kernel32.ProcessIdToSessionId(os.getpid(), byref(session := c_ulong()))
    return session.value, windll.shell32.IsUserAnAdmin()


def connect(path: str, start: "Starter", seconds: float) -> "ByteStream":
    """Connect to the resident process, and start it first if none is listening."""
    if not (reached := _reach(path, seconds)):
        lock = _lock(f"{path}.lock", seconds)  # two clients must not both start one
        try:
            if not (reached := _reach(path, seconds)):
                _listen_for(start, path)
                reached = _reach(path, seconds)
        finally:
            _winapi.CloseHandle(lock)
    if not reached:
        raise ConnectionRefusedError
    pipe, ours, theirs = reached
    try:
        pipe.settimeout(seconds)
        pipe.sendall(ours)
        if pipe.recv(len(theirs)) != theirs:
            os.unlink(path)
            raise ConnectionRefusedError
    except OSError:
        pipe.close()
        raise
    return pipe


class PipeListener:
    """Accepts clients on the pipe that the resident process inherited."""

    def __init__(self, handle: int, path: str) -> None:
        os.set_handle_inheritable(handle, False)
        self._name, self._theirs, self._ours = _read_address(path)
        self._handle = handle
        self._connecting = _await_client(handle)

    def accept(self, seconds: float) -> "ByteStream":
        """Return the next client's connection, or raise TimeoutError after `seconds`."""
        connecting = self._connecting
        if connecting and _winapi.WaitForMultipleObjects([connecting.event], False, round(seconds * 1000)):
            raise TimeoutError
        # The next one first, so that the name is never free.
        pipe, self._handle = Pipe(self._handle), _create(self._name)
        self._connecting = _await_client(self._handle)
        return pipe

    def admits(self, connection: "ByteStream") -> bool:
        """Exchange passwords with a client, and tell whether it gave the right one."""
        from hmac import compare_digest

        connection.settimeout(_GREETING_SECONDS)
        if not compare_digest(connection.recv(len(self._theirs)), self._theirs):
            return False
        connection.sendall(self._ours)
        connection.settimeout(None)
        return True

    def close(self) -> None:
        """Stop accepting clients."""
        _winapi.CloseHandle(self._handle)


def _await_client(handle: int) -> "_winapi.Overlapped | None":
    """Begin to wait for a client. Return None if one has come and gone already."""
    try:
        return _winapi.ConnectNamedPipe(handle, overlapped=True)
    except OSError as error:
        if error.winerror != _winapi.ERROR_NO_DATA:
            raise
    return None


def _finish(operation: _winapi.Overlapped, seconds: float | None) -> int:
    try:
        limit = _winapi.INFINITE if seconds is None else round(seconds * 1000)
        if _winapi.WaitForMultipleObjects([operation.event], False, limit):
            raise TimeoutError
    except BaseException:
        operation.cancel()
        raise
    return operation.GetOverlappedResult(True)[0]


def _read_address(path: str) -> tuple[str, bytes, bytes]:
    with open(path, "rb") as file:
        name, clients, servers = file.read().split()
    return rf"\\.\pipe\deskhand-{name.decode()}", clients, servers


def _reach(path: str, seconds: float) -> tuple[Pipe, bytes, bytes] | None:
    """Open the pipe, and return it with both passwords. Return None if no process is listening."""
    access, flags = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE, _winapi.FILE_FLAG_OVERLAPPED | _ANONYMOUS
    while True:
        try:
            name, ours, theirs = _read_address(path)
            _winapi.WaitNamedPipe(name, round(seconds * 1000))
            return Pipe(_winapi.CreateFile(name, access, 0, 0, _winapi.OPEN_EXISTING, flags, 0)), ours, theirs
        except ValueError:
            return None
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                return None


def _lock(path: str, seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return _winapi.CreateFile(path, _winapi.GENERIC_WRITE, 0, 0, _OPEN_ALWAYS, 0, 0)
        except OSError as error:
            if error.winerror != _SHARING_VIOLATION or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _listen_for(start: "Starter", path: str) -> None:
    import subprocess

    with open(path, "w", encoding="ascii") as file:
        file.write(" ".join(os.urandom(16).hex() for _ in range(3)))
    handle = _create(_read_address(path)[0], _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE)
    try:
        os.set_handle_inheritable(handle, True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        detach = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        start(handle, path, {"startupinfo": inherited, "creationflags": detach})
    finally:
        _winapi.CloseHandle(handle)


def _create(name: str, flags: int = 0) -> int:
    mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED | flags
    instances = _winapi.PIPE_UNLIMITED_INSTANCES
    return _winapi.CreateNamedPipe(
        name, mode, _REJECT_REMOTE_CLIENTS, instances, _BUFFER_BYTES, _BUFFER_BYTES, 0, 0
    )
