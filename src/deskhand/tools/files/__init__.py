"""Holds the tools for files and folders."""
