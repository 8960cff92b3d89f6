"""Regression tasks: files to start from, a prompt, and checks on what a model makes of them."""
