"""Entering tables into forms, and recording and replaying flows."""
