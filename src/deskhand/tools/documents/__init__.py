"""Holds the tools that make documents."""
