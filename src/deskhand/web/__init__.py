"""Sends web requests and reads pages. It knows nothing of tools or policy."""
