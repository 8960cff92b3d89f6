"""Defines the built-in tools. Each module or folder here is a group, which `bootstrap` finds."""
