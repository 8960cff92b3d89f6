"""Helps a small model: a short prompt, few tools, and arguments narrowed to what exists."""
