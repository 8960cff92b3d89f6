"""The environment that commands start with."""

import os
from collections.abc import Collection

# Nobody is there to page, edit or type a password.
_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER", "AWS_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
}


def for_commands(key_variables: Collection[str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in key_variables}
    return inherited | _UNATTENDED
