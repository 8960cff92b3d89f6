"""A scheduler starts a command with almost no variables. These are the ones that a schedule brings along."""

import os
import sys

# They differ from one login to the next, so the scheduler's own are better where it has them.
_OF_THE_SESSION = (
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS"),
    *("XDG_RUNTIME_DIR", "XDG_CURRENT_DESKTOP", "XDG_SESSION_TYPE"),
)
_OF_THE_USER = (
    *("PATH", "LANG", "HF_HOME", "XDG_CACHE_HOME", "DESKHAND_CACHE", "SSL_CERT_FILE"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)


def worth_keeping() -> dict[str, str]:
    return {name: value for name in (*_OF_THE_USER, *_OF_THE_SESSION) if (value := os.getenv(name))}


def to_restore(kept: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in kept.items() if not (name in _OF_THE_SESSION and os.getenv(name))}


def bare() -> dict[str, str]:
    """What cron gives, which is the least of any scheduler."""
    if sys.platform == "win32":  # not run. A task gets the user's stored variables, but not a shell's
        return {name: value for name, value in os.environ.items() if not name.startswith("DESKHAND_")}
    given = {name: value for name in ("HOME", "LOGNAME", "USER") if (value := os.getenv(name))}
    return given | {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
