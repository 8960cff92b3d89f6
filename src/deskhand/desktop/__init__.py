"""Reads and operates desktop programs."""
