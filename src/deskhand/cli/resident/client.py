"""Forwards a `deskhand ui` command line. It imports next to nothing: its start is most of a call's time."""

import _socket
import os
import sys
import zlib

from deskhand import __version__
from deskhand.cli.resident import wire

START_SECONDS = 30
FORWARDED = ("DESKHAND_MODE", "DESKHAND_WORKSPACE")
_DESKTOP = (
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "SWAYSOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "AT_SPI_BUS_ADDRESS",
    "XDG_RUNTIME_DIR",
)


def forward(argv: list[str]) -> int | None:
    """Run the command in the resident process and return its exit status, or None to run it here."""
    if not _suits_resident(argv):
        return None
    for _attempt in range(2):
        connection = _socket.socket(_socket.AF_UNIX)
        try:
            connection.settimeout(START_SECONDS)
            _connect(connection)
            settings = {name: os.environ.get(name) for name in FORWARDED}
            wire.send(
                connection, argv, os.getcwd(), settings, os.getppid(), [os.isatty(fd) for fd in (0, 1, 2)]
            )
            wire.receive(connection)  # until this is confirmed nothing has run, so trying again is safe
            connection.settimeout(None)
        except (OSError, EOFError) as error:
            connection.close()
            if isinstance(error, TimeoutError):
                return None
        else:
            return _relay(connection)
    return None


def _suits_resident(argv: list[str]) -> bool:
    # A launched program needs the caller's environment, and a typed secret the caller's terminal.
    local = len(argv) < 2 or argv[1] == "launch" or "--help" in argv or "-h" in argv
    local = local or ("--stdin" in argv and os.isatty(0))
    return os.name == "posix" and not local and os.environ.get("DESKHAND_RESIDENT") != "0"


def _connect(connection: _socket.socket) -> None:
    folder = os.path.join(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand"), "resident")
    identity = repr((__version__, __file__, [os.environ.get(name) for name in _DESKTOP]))
    name = f"{zlib.crc32(identity.encode()):08x}.sock"
    if not os.path.isdir(folder):
        from deskhand.places import home

        (home() / "resident").mkdir(mode=0o700, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        address = wire.address(folder, descriptor, name)
        if connection.connect_ex(address):
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX)  # two clients must not both start one
            if connection.connect_ex(address):
                _start(address, os.path.abspath(os.path.join(folder, name)))
                connection.connect(address)
    finally:
        os.close(descriptor)


def _start(address: str, path: str) -> None:
    """Listen first and hand the socket over, so that nobody has to poll for the process to be up."""
    import socket
    import subprocess

    if os.path.lexists(path):
        os.unlink(path)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        os.chmod(path, 0o600)
        listener.listen(64)
        environment = {name: value for name, value in os.environ.items() if name not in FORWARDED}
        subprocess.Popen(
            [sys.executable, "-P", "-m", "deskhand.cli.resident.server", str(listener.fileno()), path],
            env=environment | {"DESKHAND_HOME": os.path.dirname(os.path.dirname(path))},
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )


def _relay(connection: _socket.socket) -> int:
    """Be the command's terminal until it ends."""
    try:
        while True:
            kind, value = wire.receive(connection)
            if kind == "exit":
                return int(value)
            if kind in ("read", "readline"):
                wire.send(connection, getattr(sys.stdin.buffer, kind)(value))
            else:
                _write(kind, value)
    except KeyboardInterrupt:
        return _fail("INTERRUPTED", "interrupted")
    except (OSError, EOFError):
        return _fail(
            "FAILED", "the resident process ended in mid-call, so an action may or may not have been done"
        )
    finally:
        connection.close()


def _write(descriptor: int, data: bytes) -> None:
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    except BrokenPipeError:
        sys.exit(1)


def _fail(code: str, message: str) -> int:
    from deskhand.cli import output
    from deskhand.errors import DeskhandError

    error = DeskhandError(code, message, "look at the window before you repeat it")
    output.print_error(error, as_json=True)
    return error.exit_status
