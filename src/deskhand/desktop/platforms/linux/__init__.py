"""Works the Linux desktop.

`atspi/` has the accessibility tree. Windows, keyboard and mouse, clipboard and screenshots are in `x11/` and
`wayland/`, and input is recorded only on X11. `notifications.py` works under both.
"""
