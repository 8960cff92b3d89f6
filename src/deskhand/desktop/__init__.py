"""Reads and works desktop programs, through their accessibility trees or their pixels."""
