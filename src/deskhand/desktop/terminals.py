"""Tells a terminal, where typed text runs as commands, by its program's name."""

import re

_TERMINAL = re.compile(
    r"term(inal|inator|inology|ite|it|ius)?(?![a-z])|console|konsole|rxvt|powershell"
    r"|(?<![a-z])(alacritty|kitty|foot(client)?|ghostty|tilix|ptyxis|kgx|guake|yakuake|tilda|sakura|st|rio"
    r"|hyper|tabby|warp|contour|blackbox|putty|mintty|cmd|pwsh|conhost)(?![a-z])"
)


def is_terminal(app: str) -> bool:
    return bool(_TERMINAL.search(app.lower()))
