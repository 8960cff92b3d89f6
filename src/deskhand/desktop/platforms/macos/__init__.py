"""Works the screen on macOS, through PyObjC. Not run: see docs/macos.md.

The clipboard and screenshots are in `screen.py`. The accessibility tree is read by `platforms/xa11y/`.
"""
