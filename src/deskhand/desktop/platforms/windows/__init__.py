"""The screen on Windows, through user32."""
