"""The screen on macOS, through PyObjC. Not run: see docs/macos.md."""
