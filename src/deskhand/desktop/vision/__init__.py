"""Sight: reads and works a window from its pixels, where it has no accessibility tree."""
