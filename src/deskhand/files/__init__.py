"""Reading, finding and changing files. Knows nothing of tools or policy."""
