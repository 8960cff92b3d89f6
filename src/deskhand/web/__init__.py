"""Web requests and pages. Knows nothing of tools or policy."""
