"""Works the Windows desktop, through user32.

`accessibility/` has the tree, and `screen.py` the displays and screenshots. `api.py` declares the Win32
functions, and `hwnds.py` wraps those that query a window or send it a message.
"""
