"""Reads the accessibility tree on Windows: classic controls by window message, the rest by UI Automation."""
