"""Reads the accessibility tree through xa11y: UI Automation on Windows, and the AX API on macOS."""
