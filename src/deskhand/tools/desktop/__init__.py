"""Defines the ui_ tools, which read and work desktop programs."""
