"""Holds the backends for each operating system, behind the protocols in `desktop/protocols.py`.

`factory.py` chooses among `linux/`, `windows/` and `macos/`. `xa11y/` reads the accessibility tree on macOS,
and of Windows programs that draw their own controls.
"""
