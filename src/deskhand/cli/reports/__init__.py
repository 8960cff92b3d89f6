"""A run, told from its record: as Markdown, or as one HTML page."""
