"""The accessibility tree through the xa11y library: UI Automation on Windows, and the AX API on macOS."""
