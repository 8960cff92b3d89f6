"""Builds the report of a run from its record, as Markdown or as one HTML page."""
