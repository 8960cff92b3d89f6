"""Forwards a `deskhand ui` command line. It imports next to nothing: its start is most of a call's time."""

import os
import sys
import zlib

from deskhand import __version__
from deskhand.cli.resident import wire

if sys.platform == "win32":
    from deskhand.cli.resident import pipes as transport
else:
    from deskhand.cli.resident import sockets as transport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

START_SECONDS = 30
FORWARDED = ("DESKHAND_MODE", "DESKHAND_WORKSPACE")
# The resident process may ask a vision model, and must not do so with the keys or settings of another shell.
# These are the endings of their variables' names.
_MODEL_VARIABLES = (
    *("_PROXY", "_KEY", "DESKHAND_API_KEY_ENV", "DESKHAND_LOCAL_ONLY"),
    *("DESKHAND_MODEL", "DESKHAND_VISION", "DESKHAND_BASE_URL"),
)


def forward(argv: list[str]) -> int | None:
    """Run the command in the resident process and return its exit status, or None to run it here."""
    if not _suits_resident(argv):
        return None
    for _attempt in range(2):
        connection = None
        try:
            connection = transport.connect(_address(), _start, START_SECONDS)
            settings = {name: os.environ.get(name) for name in FORWARDED}
            wire.send(connection, argv, os.getcwd(), settings, os.getppid(), list(map(os.isatty, (0, 1, 2))))
            wire.receive(connection)  # until this is confirmed nothing has run, so trying again is safe
            connection.settimeout(None)
        except (OSError, EOFError) as error:
            if connection:
                connection.close()
            if isinstance(error, TimeoutError):
                return None
        else:
            return _relay(connection)
    return None


def _suits_resident(argv: list[str]) -> bool:
    # A launched program needs the caller's environment, and a typed secret the caller's terminal.
    must_run_here = len(argv) < 2 or argv[1] == "launch" or "--help" in argv or "-h" in argv
    must_run_here = must_run_here or ("--stdin" in argv and os.isatty(0))
    return not must_run_here and os.environ.get("DESKHAND_RESIDENT") != "0"


def _address() -> str:
    """Return the socket's path, which differs for each home, version, desktop and way to a model."""
    folder = os.path.join(os.path.expanduser(os.environ.get("DESKHAND_HOME") or "~/.deskhand"), "resident")
    if not os.path.isdir(folder):
        from deskhand.home import home

        (home() / "resident").mkdir(mode=0o700, exist_ok=True)
    settings = sorted(item for item in os.environ.items() if item[0].upper().endswith(_MODEL_VARIABLES))
    identity = repr((__version__, __file__, transport.desktop(), settings))
    return os.path.abspath(os.path.join(folder, f"{zlib.crc32(identity.encode()):08x}.sock"))


def _start(listener: int, path: str, options: "dict[str, Any]") -> None:
    """Start the resident process. It inherits an open listener, so nobody has to poll for it."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name not in FORWARDED}
    subprocess.Popen(
        [sys.executable, "-P", "-m", "deskhand.cli.resident.server", str(listener), path],
        env=environment | {"DESKHAND_HOME": os.path.dirname(os.path.dirname(path))},
        cwd=os.environ.get("SYSTEMROOT", "/"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **options,
    )


def _relay(connection: "wire.ByteStream") -> int:
    """Act as the command's terminal until it ends, and return its exit status."""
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
        if sys.platform == "win32":  # where a console takes UTF-8 only by way of Python's streams
            stream = (sys.stdout if descriptor == 1 else sys.stderr).buffer
            stream.write(data)
            stream.flush()
            return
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
