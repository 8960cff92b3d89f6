"""Reads, finds and changes files. It knows nothing of tools or policy."""
