"""Undo for a command that is paused before each change, so that only the files it touches are kept."""
