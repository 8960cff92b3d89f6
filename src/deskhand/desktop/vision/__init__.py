"""Finds targets in a window's pixels, where its tree is empty or lacks them."""
