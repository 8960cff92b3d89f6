"""Parses shell commands, confines them and runs them."""
