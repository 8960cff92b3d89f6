"""Tasks and flows that the system's own scheduler starts."""
