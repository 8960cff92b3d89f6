"""Reads, writes and replays flow files."""
