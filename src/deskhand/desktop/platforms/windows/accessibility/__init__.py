"""The accessibility tree on Windows: classic controls by window message, and the rest by UI Automation."""
