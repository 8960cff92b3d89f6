"""The tree on Windows: classic controls by message, and the rest through UI Automation."""
