"""Works the screen on Wayland, where each compositor has its own protocols.

`wlroots.py` has sway's windows, and the keyboard and mouse, clipboard and screenshots of sway and its
relatives. `gnome.py` has GNOME's keyboard, mouse and screenshots, and `mutter.py` its clipboard.
"""
