"""Works the screen on X11, with no other program's help. `screen.py` puts the parts together."""
