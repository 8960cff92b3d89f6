"""Holds the tools that read, query and write tables."""
