"""Runs regression tasks, each of which has files to start from, a prompt, and checks on the result."""
