"""The tree through xa11y: UI Automation on Windows, and the accessibility API on macOS."""
